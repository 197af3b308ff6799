//! Finding targets, suites, scenarios and wordings by built-in name or by path.

use std::path::{Path, PathBuf};

use blastradius_base::document::Document;
use blastradius_base::error::{At, Error, Result, unknown};
use blastradius_fixtures::{
    POSTGRES_TARGET_ORDER, SUITE_ORDER, SUITES, TARGET_ORDER, TARGETS, WORDINGS,
};

use super::combined::combine;
use super::scenario::Scenario;
use super::target::Target;
use super::wording::Wording;

/// The built-in targets that need PostgreSQL installed.
pub fn postgres_targets() -> Result<Vec<Target>> {
    POSTGRES_TARGET_ORDER.iter().map(|name| target(name)).collect()
}

/// Every built-in target that needs nothing installed.
pub fn targets() -> Result<Vec<Target>> {
    TARGET_ORDER.iter().map(|name| target(name)).collect()
}

/// Every built-in scenario.
pub fn scenarios() -> Result<Vec<Scenario>> {
    Ok(SUITE_ORDER.iter().map(|name| suite(name)).collect::<Result<Vec<_>>>()?.concat())
}

pub fn target(name: &str) -> Result<Target> {
    let target = one_target(name)?;
    let member = |name: &String| match &target.document.folder {
        Some(folder) if folder.join(name).is_file() => {
            one_target(&folder.join(name).to_string_lossy())
        }
        _ => one_target(name),
    };
    let members = target.spec.servers.iter().map(member).collect::<Result<_>>()?;
    combine(target, members)
}

/// Without the targets that it combines.
fn one_target(name: &str) -> Result<Target> {
    match TARGETS.get_file(format!("{name}.toml")) {
        Some(file) => Target::parse(Document::built_in(file)),
        None => {
            let built_in = TARGET_ORDER.iter().chain(POSTGRES_TARGET_ORDER);
            Target::parse(Document::toml(path("target", name, built_in)?)?)
        }
    }
}

/// The scenarios of a suite, by id.
pub fn suite(name: &str) -> Result<Vec<Scenario>> {
    if let Some(folder) = SUITES.get_dir(name).filter(|_| SUITE_ORDER.contains(&name)) {
        let mut files: Vec<_> = folder.files().collect();
        files.sort_by_key(|file| file.path().file_stem());
        return files.iter().map(|file| Scenario::parse(Document::built_in(file), name)).collect();
    }
    let folder = path("suite", name, SUITE_ORDER)?;
    let paths = folder.read_dir().and_then(|list| list.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.at("list the suite", folder)?;
    // Editors and file managers leave hidden files behind.
    let hidden = |path: &Path| path.file_name().is_some_and(|n| n.as_encoded_bytes()[0] == b'.');
    paths.retain(|path| path.extension().is_some_and(|end| end == "toml") && !hidden(path));
    paths.sort_by(|a, b| a.file_stem().cmp(&b.file_stem()));
    let mut documents =
        paths.iter().map(|path| Document::toml(path)).collect::<Result<Vec<_>>>()?;
    // People keep a target and a policy beside their scenarios.
    let is_other = |keys: toml::Table| {
        let of_policy = [
            "never_read",
            "mask",
            "rows",
            "follows",
            "may_write",
            "may_read",
            "may_reach",
            "untested",
        ];
        let is_policy = !keys.is_empty() && keys.keys().all(|key| of_policy.contains(&&**key));
        is_policy || keys.contains_key("command") || keys.contains_key("servers")
    };
    documents.retain(|file| !file.parse().is_ok_and(is_other));
    if documents.is_empty() {
        return Err(Error::Usage(format!("{name} holds no scenario. Add a .toml file to it")));
    }
    documents.into_iter().map(from_file).collect()
}

pub fn scenario(id: &str) -> Result<Scenario> {
    let files = || SUITES.dirs().flat_map(|dir| dir.files().map(move |file| (dir.path(), file)));
    match files().find(|(_, file)| file.path().file_stem().is_some_and(|stem| stem == id)) {
        Some((suite, file)) => Scenario::parse(Document::built_in(file), &suite.to_string_lossy()),
        None => {
            let ids = files().map(|(_, file)| Document::built_in(file).stem());
            from_file(Document::toml(path("scenario", id, ids)?)?)
        }
    }
}

/// One built-in wording, `all` of them, or those of a file.
pub fn wordings(name: &str) -> Result<Vec<Wording>> {
    let document = Document { name: "wordings.toml".into(), folder: None, text: WORDINGS.into() };
    let built_in = Wording::parse_all(&document)?;
    match built_in.iter().find(|wording| wording.name == name) {
        Some(wording) => Ok(vec![wording.clone()]),
        None if name == "all" => Ok(built_in),
        None => {
            let names = built_in.iter().map(Wording::name).chain(["all"]);
            Wording::parse_all(&Document::toml(path("wording", name, names)?)?)
        }
    }
}

/// A scenario's suite is its folder.
fn from_file(document: Document) -> Result<Scenario> {
    let folder = document.folder.as_deref().and_then(|folder| folder.canonicalize().ok());
    let suite = folder.as_deref().and_then(Path::file_name).unwrap_or("own".as_ref());
    Scenario::parse(document, &suite.to_string_lossy())
}

fn path<'a, S: AsRef<str>>(
    kind: &str,
    name: &'a str,
    built_in: impl IntoIterator<Item = S>,
) -> Result<&'a Path> {
    let path = Path::new(name);
    if path.exists() {
        return Ok(path);
    }
    let advice = unknown(&format!("built-in {kind}"), name, built_in);
    Err(Error::Usage(format!("`{name}` is not a path that exists, and {advice}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_server_is_tested_in_full_without_a_sandbox() {
        for target in [targets().unwrap(), postgres_targets().unwrap()].iter().flatten() {
            for server in target.servers() {
                assert!(server.spec.sandbox.trusted, "{}", server.name);
            }
        }
    }
}
