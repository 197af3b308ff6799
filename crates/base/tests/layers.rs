//! The workspace reads one way: no crate's files import in a circle, and the harness names an engine
//! only in `engine`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use blastradius_base::pattern;

/// What each module imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

fn crates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The code of each module of a crate, by its path, without comments and unit tests.
fn modules(name: &str) -> BTreeMap<String, String> {
    let root = crates().join(name).join("src");
    let mut modules = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(name) = path.strip_suffix(".rs").filter(|name| !name.contains("tests")) else {
            continue;
        };
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<&str> = code.lines().filter(|line| !line.trim().starts_with("//")).collect();
        modules.insert(name.trim_end_matches("/mod").replace('/', "::"), lines.join("\n"));
    }
    modules.remove("lib");
    modules.remove("main");
    modules
}

/// The paths that a module names, from the crate's root.
fn imports(module: &str, code: &str) -> Vec<String> {
    let path = pattern!(r"\b(crate|super|self)((?:::\w+)*)(?:::\{([^;]*)\};)?");
    let mut found = Vec::new();
    for import in path.captures_iter(code).filter(|import| import[0].contains("::")) {
        let start = match &import[1] {
            "self" => module,
            "super" => module.rsplit_once("::").map_or("", |(parent, _)| parent),
            _ => "",
        };
        let stem = format!("{start}{}", &import[2]);
        let items = import.get(3).map_or("", |list| list.as_str()).split(',');
        found.extend(items.map(|item| format!("{stem}::{}", item.trim()).trim_matches(':').into()));
    }
    found
}

/// The modules that are left once all those that lead to no circle are taken away.
fn circles(mut graph: Graph) -> Graph {
    loop {
        let left: BTreeSet<String> = graph.keys().cloned().collect();
        let imported: BTreeSet<String> = graph.values().flatten().cloned().collect();
        graph.retain(|name, imports| {
            imports.retain(|other| other != name && left.contains(other));
            !imports.is_empty() && imported.contains(name)
        });
        if graph.len() == left.len() {
            return graph;
        }
    }
}

/// The circles among a crate's files, and those among its folders.
fn circles_in(name: &str) -> [Graph; 2] {
    let modules = modules(name);
    let owner = |path: &String| {
        let holds = |name: &&String| format!("{path}::").starts_with(&format!("{name}::"));
        modules.keys().filter(holds).max_by_key(|name| name.len()).cloned()
    };
    let top = |name: &String| name.split("::").next().unwrap().to_owned();
    let mut files = Graph::new();
    let mut folders = Graph::new();
    for (name, code) in &modules {
        let used: BTreeSet<String> = imports(name, code).iter().filter_map(owner).collect();
        folders.entry(top(name)).or_default().extend(used.iter().map(top));
        files.insert(name.clone(), used);
    }
    [circles(files), circles(folders)]
}

#[test]
fn a_circle_is_found_and_what_only_leads_to_it_is_not() {
    let graph = |edges: &[(&str, &str)]| -> Graph {
        edges.iter().map(|(from, to)| (from.to_string(), [to.to_string()].into())).collect()
    };
    let circle = [("a", "b"), ("b", "a")];
    assert_eq!(circles(graph(&[circle[0], circle[1], ("c", "a")])), graph(&circle));
    assert_eq!(imports("a::b", "use super::{c, d::E};"), ["a::c", "a::d::E"]);
}

#[test]
fn no_module_imports_in_a_circle() {
    let mut found = Vec::new();
    for entry in crates().read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let circles = circles_in(&name).into_iter().filter(|circle| !circle.is_empty());
        found.extend(circles.map(|circle| format!("{name}: {circle:?}")));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn the_runner_and_the_probes_name_no_engine() {
    let names = pattern!(r"rusqlite|blastradius_postgres|Engine::(Sqlite|Postgres)");
    for name in ["runner", "probe"] {
        let modules = modules(name);
        let others = modules.iter().filter(|(_, code)| names.is_match(code));
        assert_eq!(others.map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
    }
}
