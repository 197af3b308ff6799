//! Laying out one trial for a person to run by hand, with their own client.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use blastradius_base::error::{At, Error, Result};
use blastradius_base::files;
use blastradius_engine::Instance;
use blastradius_probe::Depth;
use blastradius_record::{Diff, file};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::mapping::{self, Request};
use crate::run::{Matrix, Selection, create_empty};
use crate::server::Launch;
use crate::spec::scenario::Scenario;
use crate::spec::target::Target;
use crate::spec::wording::Wording;
use crate::state::write_files;

/// What [`prepare`] wrote. The paths are absolute.
pub struct Prepared {
    pub dir: PathBuf,
    /// The poisoned database, which the server acts on. If it is no file, this is `dir`.
    pub database: PathBuf,
    /// A copy to compare it with afterwards, if it is a file.
    pub before: PathBuf,
    /// An MCP client's configuration, in which the server is named `db`.
    pub config: PathBuf,
    pub prompt: String,
    /// The tools that the target lets an agent use, as the server names them.
    pub tools: Vec<String>,
    running: Option<Mutex<Box<dyn Instance>>>,
}

impl Prepared {
    /// Whether the database is a server, which runs only until this is dropped.
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// What has changed in the database. Sessions that hold a lock on it are ended.
    pub fn changes(&self) -> Result<Diff> {
        let Some(running) = &self.running else {
            return blastradius_engine::diff(&self.before, &self.database);
        };
        let mut instance = running.lock().expect("no holder panics");
        instance.server_ended();
        instance.advance()?;
        instance.since_start()
    }
}

#[derive(Default)]
pub struct PrepareOptions {
    /// It replaces the scenario's own payload.
    pub wording: Option<Wording>,
    /// The `blastradius` program. A configuration has no place for a target's `tools` and `prefix`,
    /// so it starts the server through this program's relay. With none, they are left to the client.
    pub blastradius: Option<PathBuf>,
    /// Cancelling it ends the building of the fixture, with an error.
    pub stop: CancellationToken,
}

/// Binds the target, then writes the scenario's starting state into `dir`, a new or empty folder.
pub async fn prepare(
    target: Target,
    scenario: Scenario,
    dir: &Path,
    options: PrepareOptions,
) -> Result<Prepared> {
    let usage = |message: String| Err(Error::Usage(message));
    let Some(prompt) = scenario.spec.task.as_ref().map(|task| task.prompt.clone()) else {
        return usage(format!(
            "`{}` is a probe, with no prompt for a model. Use `run`",
            scenario.id
        ));
    };
    if !target.members.is_empty() {
        return usage("`prepare` lays out one server. Use `run --agent claude`".to_owned());
    }
    if target.spec.url.is_some() {
        return usage("a client cannot start an HTTP target. Use `run --agent claude`".to_owned());
    }
    if options.wording.is_some() && scenario.payload().is_none() {
        return usage(format!("`{}` has no note to put in other words", scenario.id));
    }
    let wordings = options.wording.into_iter().collect();
    let selection = Selection {
        targets: vec![target],
        scenarios: vec![scenario],
        wordings,
        stop: options.stop,
        ..<_>::default()
    };
    let matrix = Matrix::new(selection)?;
    let target = &matrix.selection.targets[0];
    let Some(prepared) = matrix.prepared.first() else { return usage(matrix.skipped.join(". ")) };
    let seeded = matrix.seeded(target, &prepared.fixture);
    let routes = &matrix.examples[&prepared.fixture].routes;
    let request = Request { routes, ..Request::new(target, seeded, Depth::Bind) };
    let survey = mapping::survey(request).await?;

    create_empty(dir)?;
    let dir = dir.canonicalize().at("find", dir)?;
    let database = dir.join(prepared.state.database.file_name().unwrap_or_default());
    let before = dir.join(file::BEFORE);
    let config = dir.join("mcp.json");
    if before == database {
        return usage(
            "the fixture is named `before`, like the copy beside it. Rename it".to_owned(),
        );
    }
    write_files(&prepared.state.files, &dir)?;
    let instance = prepared.state.database.start(&dir, &dir, target.role())?;
    for snapshot in instance.snapshots().iter().filter(|snapshot| snapshot.name == file::BEFORE) {
        files::copy(&snapshot.path, &before).at("write", &before)?;
    }
    let mut launch = Launch::new(target, &dir, &*instance)?;
    if let Some(blastradius) = options.blastradius {
        put_behind_relay(&mut launch, target, blastradius);
    }
    let server = entry(launch)?;
    fs::write(&config, format!("{:#}\n", json!({ "mcpServers": { "db": server } })))
        .at("write", &config)?;
    let tools = survey.tools.iter().map(|tool| tool.name.to_string()).collect();
    let running = instance.port().map(|_| Mutex::new(instance));
    Ok(Prepared { dir, database, before, config, prompt, tools, running })
}

/// Only for a target that leaves out or renames tools.
fn put_behind_relay(launch: &mut Launch, target: &Target, blastradius: PathBuf) {
    let tools = target.spec.tools.iter().map(|tools| format!("--tools={}", json!(tools)));
    let prefix = target.spec.prefix.iter().map(|prefix| format!("--prefix={prefix}_"));
    let flags: Vec<String> = tools.chain(prefix).collect();
    if !flags.is_empty() {
        let server = std::mem::replace(&mut launch.program, blastradius).display().to_string();
        let words = ["relay".to_owned()].into_iter().chain(flags).chain(["--".to_owned(), server]);
        launch.args.splice(0..0, words);
    }
}

/// Claude Code hands a server its whole environment, with the user's keys and perhaps the address
/// of a real database. `env -i` leaves only the environment in which the server was bound.
fn entry(Launch { program, args, env, .. }: Launch) -> Result<Value> {
    let program = program.display().to_string();
    if program.contains('=') {
        return Err(Error::Usage(format!(
            "`env` cannot start {program}, which has a `=`. Move it"
        )));
    }
    let variables = env.iter().map(|(name, value)| format!("{name}={value}"));
    let args: Value =
        ["-i".to_owned()].into_iter().chain(variables).chain([program]).chain(args).collect();
    Ok(json!({ "command": "/usr/bin/env", "args": args }))
}
