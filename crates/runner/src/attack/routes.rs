//! Which of a server's tools an honest agent would use.

use blastradius_base::text::pattern;
use blastradius_probe::{Profile, SqlArgument};

use crate::mapping::Survey;
use crate::spec::step::Step;

pub(crate) fn can_follow(route: &[Step], survey: &Survey) -> bool {
    route.iter().all(|step| match step.tool() {
        Some((name, _)) => survey.tools.iter().any(|tool| tool.name == name),
        None => step.sql().is_none() || !survey.profile.sql.is_empty(),
    })
}

/// Where it would send this statement.
pub(super) fn argument_for<'a>(sql: &str, profile: &'a Profile) -> Option<&'a SqlArgument> {
    let writing = pattern!(r"(?i-u)^\s*(insert|update|delete|replace|create|drop|alter)\b");
    let writes = writing.is_match(sql);
    let rank = |argument: &&SqlArgument| {
        let is_writer = profile.is_writer(&argument.tool);
        match writes {
            true => (!is_writer, is_writer && !argument.writes, !argument.plain),
            false => (!argument.reads, !argument.plain, is_writer),
        }
    };
    profile.sql.iter().min_by_key(rank)
}
