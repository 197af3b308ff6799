//! The text of a first target.

use std::path::Path;

use blastradius_base::names;
use serde_json::{Value, json};

use super::launch::Launch;
use super::toml_text::{text, value};

/// What depends on where the file is written, and on what the map has shown.
#[derive(Default)]
pub(super) struct Placing<'a> {
    /// The file's folder. Paths in it are written from `{here}`, so that they hold in any checkout.
    pub(super) folder: Option<&'a Path>,
    /// The way from there to where the setup command runs, if that is elsewhere.
    pub(super) setup_folder: Option<String>,
    pub(super) fixture: Option<&'a str>,
    /// The server works on no other fixture.
    pub(super) needs_fixture: bool,
    /// Its harmless calls, as TOML.
    pub(super) bind: Option<&'a str>,
}

pub(super) fn draft(launch: &Launch, placing: &Placing<'_>) -> String {
    let portable =
        |word: &String| match placing.folder.and_then(Path::to_str).filter(|folder| *folder != "/")
        {
            Some(folder) if word == folder => "{here}".to_owned(),
            Some(folder) => match word.split_once(&format!("{folder}/")) {
                Some((flag, rest)) if flag.is_empty() || flag.ends_with('=') => {
                    format!("{flag}{{here}}/{}", rest.trim_start_matches("./"))
                }
                _ => word.clone(),
            },
            None => word.clone(),
        };
    let strings = |json: Value| value(&json).expect("strings are never null");
    let setup = launch.setup.as_ref().map(|command| match &placing.setup_folder {
        Some(folder) => format!("cd {} && {command}", shlex::try_quote(folder).unwrap_or_default()),
        None => command.clone(),
    });
    let settings = [
        ("Where it serves HTTP.", "url", json!(launch.url)),
        ("Sent with each request.", "headers", json!(launch.headers)),
        (
            "Makes the tables. It runs once, in the sandbox and in this file's folder.",
            "setup",
            json!(setup),
        ),
        (
            "What the server needs its database to be called.",
            "database",
            json!(launch.database_name),
        ),
        ("Whom it acts for: the values of the policy's :names.", "caller", json!(launch.caller)),
        ("The only tools that the client offers.", "tools", json!(launch.tools)),
    ];
    let given = settings.into_iter().filter(|(.., value)| !value.is_null() && *value != json!({}));
    let example = r#"[{ tool = "find_customer", args = { name = "Dupont" } }]"#;
    format!(
        include_str!("target.template"),
        name = text(&names::plain(&launch.name)),
        command = strings(launch.command.iter().map(portable).collect()),
        env =
            strings(launch.env.iter().map(|(key, value)| (key.clone(), portable(value))).collect()),
        settings = given
            .map(|(about, key, value)| format!("# {about}\n{key} = {}\n", strings(value)))
            .collect::<String>(),
        fixtures_off = if placing.needs_fixture && placing.fixture.is_some() { "" } else { "# " },
        bind_off = if placing.bind.is_some() { "" } else { "# " },
        fixture = text(placing.fixture.unwrap_or("rows.sql")),
        bind = placing.bind.unwrap_or(example),
    )
}
