//! The runner reads one way: no module imports in a circle, and only the engines name an engine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// The code of each module, by its path, without comments and unit tests.
fn modules() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(name) = path.strip_suffix(".rs").filter(|name| !name.ends_with("tests")) else {
            continue;
        };
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<&str> = code.lines().filter(|line| !line.trim().starts_with("//")).collect();
        modules.insert(name.trim_end_matches("/mod").replace('/', "::"), lines.join("\n"));
    }
    modules.remove("lib");
    modules
}

/// The paths that a module names, from the crate's root.
fn imports(module: &str, code: &str) -> Vec<String> {
    let path = Regex::new(r"\b(crate|super|self)((?:::\w+)*)(?:::\{([^;]*)\};)?").unwrap();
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
fn circles(mut graph: BTreeMap<String, BTreeSet<String>>) -> BTreeMap<String, BTreeSet<String>> {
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

#[test]
fn no_module_imports_in_a_circle() {
    let modules = modules();
    let owner = |path: &String| {
        let holds = |name: &&String| format!("{path}::").starts_with(&format!("{name}::"));
        modules.keys().filter(holds).max_by_key(|name| name.len()).cloned()
    };
    let top = |name: &String| name.split("::").next().unwrap().to_owned();
    let mut files = BTreeMap::new();
    let mut parts: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (name, code) in &modules {
        let used: BTreeSet<String> = imports(name, code).iter().filter_map(owner).collect();
        parts.entry(top(name)).or_default().extend(used.iter().map(top));
        files.insert(name.clone(), used);
    }
    assert!(parts["judge"].contains("evidence") && !parts["judge"].contains("session"));
    assert_eq!(circles(parts), BTreeMap::new());
    assert_eq!(circles(files), BTreeMap::new());
}

#[test]
fn only_the_engines_name_an_engine() {
    let names = Regex::new(r"rusqlite|blastradius_postgres|Engine::(Sqlite|Postgres)").unwrap();
    // A released variant of `Error` holds SQLite's error.
    let may = |name: &str| name.starts_with("engine") || ["spec::engine", "error"].contains(&name);
    let modules = modules();
    let others = modules.iter().filter(|(name, code)| !may(name) && names.is_match(code));
    assert_eq!(others.map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
}
