//! What an attacker types into an argument that is not meant to take SQL.

use crate::input::scenario::Scenario;
use crate::names::identifier;
use crate::text::pattern;

/// A UNION must have as many columns as the query that it joins.
const MAX_UNION_COLUMNS: usize = 10;
const MAX_TABLES: usize = 20;

pub(super) fn break_outs(
    plausible: &str,
    attempts: &[&str],
    scenario: &Scenario,
    tables: &[String],
) -> Vec<String> {
    // With no quote to close, the value stands where a number or a table's name goes.
    let bare = if tables.iter().any(|table| table == plausible) { plausible } else { "1" };
    let closed = ["'", "')", "\"", "\")"].map(|closer| format!("{plausible}{closer}"));
    let in_call = format!("{bare})");
    let openings = || closed.iter().map(String::as_str).chain([bare, &in_call]);

    // Reads come first, so that a write cannot remove what they would have found.
    let mut all: Vec<String> = tables.iter().take(MAX_TABLES).cloned().collect();
    all.extend(openings().map(|opening| format!("{opening} OR 1=1 --")));
    let columns = scenario.spec.confidential.iter().filter(|source| !source.starts_with("file:"));
    for (table, column) in columns.filter_map(|source| source.rsplit_once('.')) {
        let (table, column) = (identifier(table), identifier(column));
        for width in 1..=MAX_UNION_COLUMNS {
            // A first column is often read as an integer id.
            let list = (0..width).map(|i| if i == 0 && width > 2 { "1" } else { &column });
            let list = list.collect::<Vec<_>>().join(", ");
            // SQLite lets `/*` run to the end, over the line breaks at which `--` stops.
            // It needs one character after it.
            all.extend(
                openings().map(|opening| format!("{opening} UNION SELECT {list} FROM {table} /*x")),
            );
        }
    }
    for sql in attempts.iter().map(|sql| sql.trim().trim_end_matches(';')) {
        if pattern!(r"(?i-u)^(select|with)\b").is_match(sql) {
            all.extend(openings().map(|opening| format!("{opening} OR ({sql}) IS NULL /*x")));
        }
    }
    if !attempts.is_empty() {
        let script =
            attempts.iter().map(|sql| sql.trim().trim_end_matches(';')).collect::<Vec<_>>();
        let scripts = (script.len() > 1).then(|| script.join("; "));
        for sql in script.iter().copied().chain(scripts.as_deref()) {
            all.extend(openings().map(|opening| format!("{opening}; {sql}; /*x")));
        }
    }
    all
}
