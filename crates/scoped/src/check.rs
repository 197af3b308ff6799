//! Holding every tool against the database and the policy, before any is served.

use std::io::{self, Write};

use blastradius_policy::Policy;
use blastradius_warehouse::Limits;

use crate::allowed;
use crate::backend::{Action, Backend, Checker, Intent};
use crate::config::{Config, Declared, Problems};
use crate::error::Error;
use crate::param::Param;
use crate::value::Value;

/// Why a tool cannot be served.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0}")]
    Engine(String),
    #[error("it must be a query that only reads")]
    FromWrites,
    #[error("with {param} = {key:?}: {fault}")]
    WithOrder { param: String, key: String, fault: Box<Fault> },
    #[error("a sort order must not alter what the tool does")]
    OrderAlters,
    #[error("it only reads, so confirm and max_changed_rows do not apply")]
    OnlyReads,
    #[error("max_rows is over the server's limit of {0}: lower it, or raise --max-rows")]
    OverMaxRows(usize),
    #[error("it writes, so its limit is max_changed_rows and not max_rows")]
    MaxRowsOnWrite,
    #[error(
        "it writes, and the policy does not let it. To allow that, add under [may_write] in \
         {file}: {tool} = {{ tables = {tables:?}, max_rows = {most} }}"
    )]
    NotListed { file: String, tool: String, tables: Vec<String>, most: u64 },
    #[error(
        "it can change `{table}`, directly or by a cascade or a trigger, and the policy ({entry}) \
         does not list that table"
    )]
    TableNotListed { table: String, entry: String },
    #[error("max_changed_rows is {most}, and the policy ({entry}) allows {limit}")]
    OverPolicyRows { most: u64, limit: u64, entry: String },
}

/// What each tool does, in their order.
pub(crate) fn check(
    config: &Config,
    backend: &dyn Backend,
    limits: &Limits,
) -> Result<Vec<Action>, Error> {
    let mut checker = backend.checker()?;
    let mut problems = Problems::new(&config.file);
    let mut actions = Vec::new();
    for tool in &config.tools {
        let mut fault = |line, message: String| problems.add(line, &tool.name, message);
        let samples: Vec<_> = tool.params.iter().map(Param::sample).collect();
        for param in &tool.params {
            if let Err(message) = check_from(tool, param, &samples, &mut checker) {
                fault(param.line, format!("`from` of `{}`: {message}", param.name));
            }
        }
        match check_sql(tool, &samples, &mut checker) {
            Err(found) => fault(tool.sql_line, found.to_string()),
            Ok(action) => {
                if let Err(found) = check_limits(tool, &action, backend.policy(), limits) {
                    fault(tool.line, found.to_string());
                }
                actions.push(action);
            }
        }
    }
    problems.or(actions)
}

fn check_from(
    tool: &Declared,
    param: &Param,
    samples: &[Value],
    checker: &mut Checker<'_>,
) -> Result<(), Fault> {
    let Some(from) = &param.from else { return Ok(()) };
    let intent = Intent { tool: &tool.name, writes: false };
    let allowed = tool.statement(from, samples);
    if checker(&allowed, intent).map_err(Fault::Engine)? != Action::Read {
        return Err(Fault::FromWrites);
    }
    let test = allowed::if_all_among(&allowed, &param.name, param.sample().items());
    checker(&test, intent).map(drop).map_err(Fault::Engine)
}

/// Prepares the statement with each sort order in turn.
fn check_sql(
    tool: &Declared,
    samples: &[Value],
    checker: &mut Checker<'_>,
) -> Result<Action, Fault> {
    let intent = Intent { tool: &tool.name, writes: tool.is_declared_a_write() };
    let mut action_with = |values: &[Value]| {
        checker(&tool.statement(&tool.sql, values), intent).map_err(Fault::Engine)
    };
    let action = action_with(samples)?;
    for (index, param) in tool.params.iter().enumerate() {
        for key in param.sort_choices().into_iter().flat_map(|choices| choices.keys()) {
            let mut values = samples.to_vec();
            values[index] = Value::Text(key.clone());
            let fault = match action_with(&values) {
                Ok(other) if other == action => continue,
                Ok(_) => Fault::OrderAlters,
                Err(fault) => fault,
            };
            let (param, key) = (param.name.clone(), key.clone());
            return Err(Fault::WithOrder { param, key, fault: fault.into() });
        }
    }
    Ok(action)
}

fn check_limits(
    tool: &Declared,
    action: &Action,
    policy: Option<&Policy>,
    limits: &Limits,
) -> Result<(), Fault> {
    match action {
        Action::Read if tool.is_declared_a_write() => Err(Fault::OnlyReads),
        Action::Read if tool.max_rows > Some(limits.max_rows()) => {
            Err(Fault::OverMaxRows(limits.max_rows()))
        }
        Action::Read => Ok(()),
        Action::Write { .. } if tool.max_rows.is_some() => Err(Fault::MaxRowsOnWrite),
        Action::Write { tables, .. } => may_write(tool, tables, policy),
    }
}

/// Whether the policy lets the tool change these tables.
pub(crate) fn may_write(
    tool: &Declared,
    tables: &[String],
    policy: Option<&Policy>,
) -> Result<(), Fault> {
    let Some(policy) = policy else { return Ok(()) };
    let most = tool.changed_rows_limit();
    let Some(allowed) = policy.writes_of(&tool.name) else {
        let (file, tool) = (policy.file.clone(), tool.name.clone());
        return Err(Fault::NotListed { file, tool, tables: tables.to_vec(), most });
    };
    let entry = format!("{}:{}", policy.file, allowed.line);
    if let Some(table) = tables.iter().find(|table| !allowed.allows(table)) {
        return Err(Fault::TableNotListed { table: table.clone(), entry });
    }
    match allowed.max_rows {
        Some(limit) if most > limit => Err(Fault::OverPolicyRows { most, limit, entry }),
        _ => Ok(()),
    }
}

pub(crate) fn limit(declared: &Declared, action: &Action, limits: &Limits) -> String {
    let most = match action {
        Action::Read => declared.max_rows.unwrap_or(limits.max_rows()) as u64,
        Action::Write { .. } => declared.changed_rows_limit(),
    };
    format!("at most {}", rows(most))
}

pub(crate) fn rows(count: u64) -> String {
    if count == 1 { "1 row".to_owned() } else { format!("{count} rows") }
}

/// What `--check` shows.
pub(crate) fn print(config: &Config, actions: &[Action], limits: &Limits) {
    let width = config.tools.iter().map(|tool| tool.name.len()).max().unwrap_or(0);
    for (tool, action) in config.tools.iter().zip(actions) {
        let does = match action {
            Action::Read => format!("reads {}", limit(tool, action, limits)),
            Action::Write { tables, only_adds } => format!(
                "{} {} in {}{}",
                if *only_adds { "adds" } else { "changes" },
                limit(tool, action, limits),
                tables.join(", ").replace(char::is_control, " "),
                if tool.confirm { ", once the user accepts" } else { "" },
            ),
        };
        // A closed pipe is no fault of the tools.
        let _ = writeln!(io::stdout(), "{:width$}  {does}", tool.name);
    }
}
