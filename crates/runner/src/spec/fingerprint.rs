//! Noticing any change to a target between a run and its resumption.

use std::path::Path;

use blastradius_base::{files, names};

use super::target::Target;
use super::template;

/// A hash of the target's definition, its variables, and the files that its command names.
pub(crate) fn of(target: &Target) -> String {
    let spec = &target.spec;
    let here = target.document.folder.clone().unwrap_or_default();
    let placeholders = [("{here}", here.display().to_string())];
    let program = spec.command.first().and_then(|name| on_path(name));
    let words = spec.command.iter().chain(spec.env.values());
    // As in `--config=server.toml`.
    let words = words.map(|word| word.rsplit('=').next().unwrap_or(word));
    let paths = words.map(|word| here.join(template::fill(word, &placeholders))).chain(program);
    let is_output = |path: &Path| spec.sandbox.write.iter().any(|own| path.starts_with(own));
    let inputs = paths.filter(|path| path.is_file() && !is_output(path));
    let contents: Vec<Option<u128>> = inputs.map(|path| files::hash(&path).ok()).collect();
    let definition = target.definition();
    let all = format!("{definition} {:?} {:?} {:?}", spec.command, spec.env, spec.url);
    let all = spec.headers.iter().fold(all, |all, header| format!("{all} {header:?}"));
    let members: String = target.members.iter().map(of).collect();
    names::hash(format!("{all} {:?} {contents:?}{members}", target.sandbox).as_bytes())
}

fn on_path(program: &str) -> Option<std::path::PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}
