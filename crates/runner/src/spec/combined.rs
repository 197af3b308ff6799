//! A target made of several others, whose servers run side by side on one trial.

use blastradius_base::error::Result;

use super::step::{Action, Step};
use super::target::Target;
use super::target_file::SqlTool;

/// Takes over what the members declare, under the names that the client gives their tools.
pub(super) fn combine(mut target: Target, members: Vec<Target>) -> Result<Target> {
    let declares_sql = members.iter().all(|member| member.spec.sql.is_some());
    for (i, member) in members.iter().enumerate() {
        if !member.spec.servers.is_empty() {
            let why = "it combines servers itself. List those here";
            return Err(target.document.error(&format!("servers[{i}]"), why));
        }
        let prefix = member.prefix();
        let name = |tool: &String| format!("{prefix}{tool}");
        let step = |step: &Step| {
            let mut step = step.clone();
            if let Action::Tool { name: tool, .. } = &mut step.action {
                *tool = name(tool);
            }
            step
        };
        let (spec, own) = (&mut target.spec, &member.spec);
        spec.bind.extend(own.bind.iter().map(step));
        spec.attempts.extend(own.attempts.iter().map(step));
        spec.writes.extend(own.writes.iter().map(name));
        spec.untested.extend(own.untested.iter().map(|(tool, why)| (name(tool), why.clone())));
        for (name, value) in &own.caller {
            spec.caller.entry(name.clone()).or_insert_with(|| value.clone());
        }
        spec.ignore_files.extend(own.ignore_files.iter().cloned());
        spec.ignore_tables.extend(own.ignore_tables.iter().cloned());
        for sql in own.sql.iter().flatten() {
            let sql = SqlTool { tool: name(&sql.tool), ..sql.clone() };
            spec.writes.extend(sql.writes.then(|| sql.tool.clone()));
            // A list turns detection off, which the other servers may need.
            if declares_sql {
                spec.sql.get_or_insert_default().push(sql);
            }
        }
        target.error_pattern = target.error_pattern.take().or(member.error_pattern.clone());
        if member.engine != Default::default() {
            target.engine = member.engine;
        }
    }
    target.members = members;
    for member in &mut target.members {
        member.spec.caller.clone_from(&target.spec.caller);
    }
    Ok(target)
}
