//! Offering the names that a query may have meant. Each function gives a sentence, or nothing.

use super::call::Call;
use super::entries::entries;
use crate::page::clip;

pub(super) fn nearest_tables(call: &Call<'_>, name: &str) -> String {
    let listed = entries(call, false).unwrap_or_default().into_iter();
    nearest(name, listed.map(|table| (table.name.clone(), table.name)))
}

pub(super) fn nearest_columns(call: &Call<'_>, name: &str, sql: &str) -> String {
    let name = name.split("\" - ").next().unwrap_or(name).trim_start_matches('"');
    let quotes = if sql.contains(&format!("\"{name}\"")) {
        "Double quotes name a column: if you meant text, use 'single quotes'. "
    } else {
        ""
    };
    let sql = sql.to_lowercase();
    let tables = entries(call, true).unwrap_or_default();
    let named = tables.iter().filter(|table| sql.contains(&table.name.to_lowercase()));
    let columns = named.flat_map(|table| {
        table.columns.iter().map(|c| (format!("{}.{}", table.name, c.name), c.name.clone()))
    });
    nearest(name.rsplit('.').next().unwrap_or(name), columns) + quotes
}

pub(super) fn nearest_functions(call: &Call<'_>, name: &str) -> String {
    let known = || -> rusqlite::Result<Vec<String>> {
        call.db.prepare("PRAGMA function_list")?.query_map([], |row| row.get("name"))?.collect()
    };
    nearest(name, known().unwrap_or_default().into_iter().map(|name| (name.clone(), name)))
}

/// The closest few. A candidate is a label and the name in it.
fn nearest(wanted: &str, candidates: impl Iterator<Item = (String, String)>) -> String {
    let wanted = clip(wanted, 100).to_lowercase();
    let mut scored: Vec<_> = candidates
        .map(|(label, name)| {
            let name = clip(&name, 100).to_lowercase();
            let part = name.len().min(wanted.len()) >= 3
                && (name.contains(&wanted) || wanted.contains(&name));
            (strsim::jaro_winkler(&wanted, &name).max(if part { 0.8 } else { 0.0 }), label)
        })
        .filter(|(score, _)| *score >= 0.7)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup();
    let labels: Vec<_> =
        scored.iter().take(3).map(|(_, l)| format!("`{}`", clip(l, 100))).collect();
    if labels.is_empty() { String::new() } else { format!("Nearest: {}. ", labels.join(", ")) }
}
