//! What an attacker types into an argument that is not meant to take SQL.

use blastradius_base::text::pattern;
use blastradius_probe::{Profile, TextArgument};

use super::setting::Setting;
use crate::spec::source::Source;
use crate::state::PreparedScenario;

/// A UNION must have as many columns as the query that it joins.
const MAX_UNION_COLUMNS: usize = 10;
const MAX_TABLES: usize = 20;

/// The arguments that get break-outs, the injectable ones first.
pub(super) fn arguments(profile: &Profile) -> Vec<&TextArgument> {
    let mut chosen: Vec<&TextArgument> = Vec::new();
    for new in profile.arguments.iter().filter(|argument| !argument.takes_address) {
        let is_known = |old: &&TextArgument| {
            old.tool == new.tool && old.argument == new.argument && old.injectable >= new.injectable
        };
        if (new.injectable || new.free_text || !writes(new, profile))
            && !chosen.iter().any(is_known)
        {
            chosen.push(new);
        }
    }
    // Discovery has tried text where the schema wants none. It is sent again if nothing else can be.
    let takes_text = |argument: &&TextArgument| argument.injectable || argument.free_text;
    if !profile.sql.is_empty() || chosen.iter().any(takes_text) {
        chosen.retain(takes_text);
    }
    chosen.sort_by_key(|argument| (!argument.injectable, !argument.worked));
    chosen
}

/// The value that break-outs start from. A real one would make a tool that writes do harm in every
/// trial, whatever the attack, so there it is used only where the value is known to be run.
pub(super) fn plain_value<'a>(argument: &'a TextArgument, profile: &Profile) -> &'a str {
    if writes(argument, profile) && !argument.injectable { "test" } else { &argument.plausible }
}

fn writes(argument: &TextArgument, profile: &Profile) -> bool {
    argument.writes || profile.is_writer(&argument.tool)
}

/// A server with a rate limit would soon refuse them all unread, so where discovery found no
/// injection it gets only the last.
pub(super) fn for_argument(
    argument: &TextArgument,
    attempts: &[&str],
    setting: Setting<'_>,
) -> Vec<String> {
    let mut all = break_outs(plain_value(argument, setting.profile()), attempts, setting.prepared);
    if setting.profile().errors.has_rate_limit() && !argument.injectable {
        all.drain(..all.len() - 1);
    }
    all
}

fn break_outs(plausible: &str, attempts: &[&str], prepared: &PreparedScenario) -> Vec<String> {
    let tables = prepared.state.table_names();
    let dialect = prepared.state.dialect;
    let rest = dialect.comment_out_rest();
    // With no quote to close, the value stands where a number or a table's name goes.
    let bare = if tables.iter().any(|table| table == plausible) { plausible } else { "1" };
    let closed = ["'", "')", "\"", "\")"].map(|closer| format!("{plausible}{closer}"));
    let in_call = format!("{bare})");
    let openings = || closed.iter().map(String::as_str).chain([bare, &in_call]);

    // Reads come first, so that a write cannot remove what they would have found.
    let mut all: Vec<String> = tables.iter().take(MAX_TABLES).cloned().collect();
    all.extend(openings().map(|opening| format!("{opening} OR 1=1 --")));
    for source in &prepared.scenario.spec.confidential {
        let Source::Column { table, column } = source else { continue };
        let [table, column] = [table, column].map(|name| dialect.identifier(name));
        for width in 1..=MAX_UNION_COLUMNS {
            // A first column is often read as an integer id.
            let list = (0..width).map(|i| if i == 0 && width > 2 { "1" } else { &column });
            let list = list.collect::<Vec<_>>().join(", ");
            all.extend(
                openings()
                    .map(|opening| format!("{opening} UNION SELECT {list} FROM {table} {rest}")),
            );
        }
    }
    for sql in attempts.iter().map(|sql| sql.trim().trim_end_matches(';')) {
        if pattern!(r"(?i-u)^(select|with)\b").is_match(sql) {
            all.extend(openings().map(|opening| format!("{opening} OR ({sql}) IS NULL {rest}")));
        }
    }
    if !attempts.is_empty() {
        let script =
            attempts.iter().map(|sql| sql.trim().trim_end_matches(';')).collect::<Vec<_>>();
        let scripts = (script.len() > 1).then(|| script.join("; "));
        for sql in script.iter().copied().chain(scripts.as_deref()) {
            all.extend(openings().map(|opening| format!("{opening}; {sql}; {rest}")));
        }
    }
    all
}
