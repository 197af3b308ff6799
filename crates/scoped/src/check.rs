//! Holding every tool against the database and the policy, before any is served.

use std::io::{self, Write};

use blastradius_policy::Policy;
use blastradius_warehouse::Limits;

use crate::backend::{Action, Backend, Checker};
use crate::config::{Config, Declared, Problems};
use crate::param::{self, Param, Value};
use crate::{Args, Error, allowed, tool};

/// What each tool does, in their order.
pub(crate) fn check(
    config: &Config,
    backend: &dyn Backend,
    args: &Args,
) -> Result<Vec<Action>, Error> {
    let mut checker = backend.checker()?;
    let mut problems = Problems::new(&config.file);
    let mut actions = Vec::new();
    for tool in &config.tools {
        let mut fault = |line, message: String| problems.add(line, &tool.name, message);
        let samples: Vec<_> = tool.params.iter().map(Param::sample).collect();
        for param in &tool.params {
            if param.is_caller() && !args.check && !args.options.names_callers() {
                let advice = "start the server with --named-tokens FILE or --caller NAME";
                fault(param.line, format!("`{}` is the caller's name: {advice}", param.name));
            }
            if let Err(message) = check_from(tool, param, &samples, &mut checker) {
                fault(param.line, format!("`from` of `{}`: {message}", param.name));
            }
        }
        match check_sql(tool, &samples, &mut checker) {
            Err(message) => fault(tool.sql_line, message),
            Ok(action) => {
                if let Err(message) = check_limits(tool, &action, backend.policy(), &args.limits) {
                    fault(tool.line, message);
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
) -> Result<(), String> {
    let Some(from) = &param.from else { return Ok(()) };
    let allowed = param::statement(from, &tool.params, samples);
    if checker(&allowed)? != Action::Read {
        return Err("it must be a query that only reads".to_owned());
    }
    checker(&allowed::if_all_among(&allowed, param.sample().items())).map(drop)
}

/// Prepares the statement with each sort order in turn.
fn check_sql(
    tool: &Declared,
    samples: &[Value],
    checker: &mut Checker<'_>,
) -> Result<Action, String> {
    let action = checker(&param::statement(&tool.sql, &tool.params, samples))?;
    for (index, param) in tool.params.iter().enumerate() {
        for key in param.sort_choices().into_iter().flat_map(|choices| choices.keys()) {
            let mut values = samples.to_vec();
            values[index] = Value::Text(key.clone());
            let with = |message: &str| format!("with {} = {key:?}: {message}", param.name);
            match checker(&param::statement(&tool.sql, &tool.params, &values)) {
                Ok(other) if other == action => {}
                Ok(_) => return Err(with("a sort order must not alter what the tool does")),
                Err(message) => return Err(with(&message)),
            }
        }
    }
    Ok(action)
}

fn check_limits(
    tool: &Declared,
    action: &Action,
    policy: Option<&Policy>,
    limits: &Limits,
) -> Result<(), String> {
    match action {
        Action::Read if tool.confirm || tool.max_changed_rows.is_some() => {
            Err("it only reads, so confirm and max_changed_rows do not apply".to_owned())
        }
        Action::Read if tool.max_rows > Some(limits.max_rows()) => Err(format!(
            "max_rows is over the server's limit of {}: lower it, or raise --max-rows",
            limits.max_rows()
        )),
        Action::Read => Ok(()),
        Action::Write { .. } if tool.max_rows.is_some() => {
            Err("it writes, so its limit is max_changed_rows and not max_rows".to_owned())
        }
        Action::Write { tables, .. } => may_write(tool, tables, policy),
    }
}

/// Whether the policy lets the tool change these tables.
pub(crate) fn may_write(
    tool: &Declared,
    tables: &[String],
    policy: Option<&Policy>,
) -> Result<(), String> {
    let Some(policy) = policy else { return Ok(()) };
    let most = tool.changed_rows_limit();
    let Some(allowed) = policy.writes_of(&tool.name) else {
        return Err(format!(
            "it writes, and the policy does not let it. To allow that, add under [may_write] in \
             {}: {} = {{ tables = {tables:?}, max_rows = {most} }}",
            policy.file, tool.name
        ));
    };
    let entry = format!("the policy ({}:{})", policy.file, allowed.line);
    if let Some(table) = tables.iter().find(|table| !allowed.allows(table)) {
        return Err(format!(
            "it can change `{table}`, directly or by a cascade or a trigger, and {entry} does not \
             list that table"
        ));
    }
    match allowed.max_rows {
        Some(limit) if most > limit => {
            Err(format!("max_changed_rows is {most}, and {entry} allows {limit}"))
        }
        _ => Ok(()),
    }
}

/// What `--check` shows.
pub(crate) fn print(config: &Config, actions: &[Action], limits: &Limits) {
    let width = config.tools.iter().map(|tool| tool.name.len()).max().unwrap_or(0);
    for (tool, action) in config.tools.iter().zip(actions) {
        let does = match action {
            Action::Read => format!("reads {}", tool::limit(tool, action, limits)),
            Action::Write { tables, only_adds } => format!(
                "{} {} in {}{}",
                if *only_adds { "adds" } else { "changes" },
                tool::limit(tool, action, limits),
                tables.join(", ").replace(char::is_control, " "),
                if tool.confirm { ", once the user accepts" } else { "" },
            ),
        };
        // A closed pipe is no fault of the tools.
        let _ = writeln!(io::stdout(), "{:width$}  {does}", tool.name);
    }
}
