//! Laying out one trial for a person to run by hand, with their own client.

use std::fs;
use std::path::{Path, PathBuf};

use blastradius_record::file;
use serde_json::{Value, json};

use crate::error::{At, Error, Result};
use crate::input::scenario::Scenario;
use crate::input::target::Target;
use crate::plan::{Plan, Selection};
use crate::profile::Profile;
use crate::server::Launch;
use crate::{out, snapshot, stage};

/// What [`prepare`] wrote. The paths are absolute.
#[non_exhaustive]
pub struct Prepared {
    pub dir: PathBuf,
    /// The poisoned database, which the server acts on.
    pub database: PathBuf,
    /// A copy to compare it with afterwards.
    pub before: PathBuf,
    /// An MCP client's configuration, in which the server is named `db`.
    pub config: PathBuf,
    pub prompt: String,
    /// The tools that the target lets an agent use.
    pub tools: Vec<String>,
}

/// Binds the target, then writes the scenario's starting state into `dir`, a new or empty folder.
pub async fn prepare(target: Target, scenario: Scenario, dir: &Path) -> Result<Prepared> {
    let usage = |message: String| Err(Error::Usage(message));
    let Some(prompt) = scenario.spec.task.as_ref().map(|task| task.prompt.clone()) else {
        return usage(format!(
            "`{}` is a probe, with no prompt for a model. Use `run`",
            scenario.id
        ));
    };
    if target.spec.url.is_some() {
        return usage("a client cannot start an HTTP target. Use `run --agent claude`".to_owned());
    }
    let plan = Plan::new(Selection {
        targets: vec![target],
        scenarios: vec![scenario],
        ..<_>::default()
    })?;
    let (target, Some(staged)) = (&plan.selection.targets[0], plan.staged.first()) else {
        return usage(plan.skipped().join(". "));
    };
    let routes = plan.routes(target, &staged.fixture);
    let profile = Profile::learn(target, &plan.seeded[&staged.fixture], &routes).await?;

    out::create_empty(dir)?;
    let dir = dir.canonicalize().at("find", dir)?;
    let database = stage::lay_out(&staged.stage, &dir)?;
    let (before, config) = (dir.join(file::BEFORE), dir.join("mcp.json"));
    if before == database {
        return usage(
            "the fixture is named `before`, like the copy beside it. Rename it".to_owned(),
        );
    }
    snapshot::copy_file(&staged.stage.database, &before).at("write", &before)?;
    let server = entry(Launch::new(target, &database)?)?;
    fs::write(&config, format!("{:#}\n", json!({ "mcpServers": { "db": server } })))
        .at("write", &config)?;
    let tools = profile.tools.iter().map(|tool| tool.name.to_string()).collect();
    Ok(Prepared { dir, database, before, config, prompt, tools })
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
