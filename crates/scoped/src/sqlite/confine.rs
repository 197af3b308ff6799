//! Keeping a write to what the policy shows.
//!
//! Each restricted table that the statement names is covered by a temporary view of the same name,
//! which has only the permitted rows and columns. Subqueries, joins and `USING` meet that view. The
//! table being changed is named past it, and the policy's condition joins the statement's own.

use blastradius_policy::Policy;
use rusqlite::Connection;

use super::Failure;
use super::schema::{Kind, Schema, Table};
use crate::sql::{self, Token};

const PERMITTED_KEYS: &str = "blastradius_permitted";

pub(super) struct Confined {
    /// With only the author's own reads in it, for the authorizer to judge.
    pub(super) as_written: String,
    pub(super) to_run: String,
    /// The names under which our views read.
    pub(super) covers: Vec<String>,
}

/// The table that a statement changes.
pub(super) struct Target {
    pub(super) name: String,
    /// The tokens of its name, with any schema.
    first: usize,
    pub(super) last: usize,
    pub(super) is_insert: bool,
}

impl Target {
    pub(super) fn find(tokens: &[Token<'_>]) -> Option<Self> {
        let verb = sql::write_verb(tokens)?;
        let mut first = verb + 1;
        if tokens.get(first)?.is("OR") {
            first += 2;
        }
        if tokens.get(first)?.is_any(&["INTO", "FROM"]) {
            first += 1;
        }
        let last =
            if tokens.get(first + 1).is_some_and(|next| next.is(".")) { first + 2 } else { first };
        let is_insert = tokens[verb].is_any(&["INSERT", "REPLACE"]);
        Some(Self { name: tokens.get(last)?.name(), first, last, is_insert })
    }
}

pub(super) fn confine(
    db: &Connection,
    sql: &str,
    target: &Target,
    schema: &Schema,
    policy: &Policy,
) -> Result<Confined, Failure> {
    let tokens = sql::tokens(sql);
    let mut tables = Vec::<Table>::new();
    for (index, token) in tokens.iter().enumerate() {
        let is_target = (target.first..=target.last).contains(&index);
        let next = tokens.get(index + 1);
        if token.names("main") && next.is_some_and(|next| next.is(".")) && !is_target {
            return Err("under a policy, name tables without `main.`".to_owned().into());
        }
        let name = token.name();
        let lower = name.to_ascii_lowercase();
        let is_string = token.text.starts_with('\'');
        if !is_string && ["sqlite_", "pragma_", "dbstat"].iter().any(|own| lower.starts_with(own)) {
            return Err(format!("under a policy, a write cannot use `{name}`").into());
        }
        let Some(object) = schema.relation(&name) else { continue };
        // The authorizer would take its reads for those of our view.
        if names_a_common_table(&tokens, index) {
            return Err(format!("under a policy, WITH cannot reuse the name `{name}`").into());
        }
        if object.kind != Kind::Table && index == target.last {
            return Err(
                format!("under a policy, a write changes a table, and `{name}` is none").into()
            );
        }
        if tables.iter().all(|table| table.name != object.name) {
            tables.push(match object.kind {
                Kind::Table => Table::read(db, object, policy)?,
                _ => Table::opaque(object),
            });
        }
    }

    let can_fail = can_fail_on_a_row(&tokens);
    let is_restricted = |table: &&Table| {
        table.shown.is_empty() || !table.concealed.is_empty() || table.filter.is_some()
    };
    let covered: Vec<_> = tables.iter().filter(is_restricted).collect();
    // The policy's conditions are about the real tables, and so must not meet these views.
    let real = |table: &&Table| {
        let name = sql::quoted(&table.name);
        format!("{name} AS NOT MATERIALIZED (SELECT * FROM {})", table.qualified())
    };
    let with_real = format!("WITH {}", covered.iter().map(real).collect::<Vec<_>>().join(", "));
    for table in &covered {
        // A scan of an index on a hidden column would give the rows in that column's order.
        let betrays = table.indexes(db, false)?.iter().flatten().any(|name| table.conceals(name));
        let hint = if betrays { "NOT INDEXED" } else { "" };
        let select = format!("SELECT {} FROM {} {hint}", table.shown_list(), table.qualified());
        // SQLite moves no outer condition past an OFFSET.
        let fence = if can_fail { "LIMIT -1 OFFSET 0" } else { "" };
        let body = match &table.filter {
            // The error then comes only if the name is really used as a table.
            _ if table.shown.is_empty() => format!("SELECT * FROM temp.{}", unreadable(table)),
            None => select,
            Some(filter) => format!("{with_real} {select} WHERE {filter} {fence}"),
        };
        db.execute_batch(&format!("CREATE TEMP VIEW {} AS {body}", sql::quoted(&table.name)))?;
    }

    let before_target = &sql[..tokens[target.first].span.start];
    let from_name = &sql[tokens[target.last].span.start..];
    let as_written = format!("{before_target}main.{from_name}");
    let changed = tables.iter().find(|table| table.name.eq_ignore_ascii_case(&target.name));
    let to_run = match changed {
        Some(table @ Table { filter: Some(filter), .. }) if !target.is_insert => {
            let keys = table.key.iter().enumerate().map(|(n, column)| format!("{column} AS k{n}"));
            db.execute_batch(&format!(
                "CREATE TEMP VIEW {PERMITTED_KEYS} AS {with_real} SELECT {} FROM {} WHERE {filter}",
                keys.collect::<Vec<_>>().join(", "),
                table.qualified(),
            ))?;
            keep_to_permitted_rows(&as_written, table, can_fail)
        }
        _ => as_written.clone(),
    };
    let covers = covered.iter().map(|table| table.name.clone()).collect();
    Ok(Confined { as_written, to_run, covers })
}

/// Whether the token is the `name` of `name AS (…)` or `name(columns) AS (…)`.
fn names_a_common_table(tokens: &[Token<'_>], index: usize) -> bool {
    let depth = tokens[index].depth;
    let beside = tokens[index + 1..].iter().filter(|token| token.depth <= depth).take(4);
    match beside.collect::<Vec<_>>()[..] {
        [open, _, word, next] if open.is("(") => starts_a_body(word, next),
        [word, next, ..] => starts_a_body(word, next),
        _ => false,
    }
}

fn starts_a_body(word: &Token<'_>, next: &Token<'_>) -> bool {
    word.is("AS") && next.is_any(&["(", "NOT", "MATERIALIZED"])
}

/// The name of a table that does not exist. SQLite's error quotes it, and so gives the reason.
fn unreadable(table: &Table) -> String {
    let reason = "under the policy, a write cannot read hidden tables, views or virtual tables";
    sql::quoted(&format!("{} ({reason})", table.name))
}

/// Whether an expression could fail on some value, as `json_extract` can. The failure would tell of
/// a withheld row, so the policy's condition must then come first, even if that costs a scan.
fn can_fail_on_a_row(tokens: &[Token<'_>]) -> bool {
    const BEFORE_BRACKETS: &[&str] = &[
        "AND", "AS", "CAST", "COALESCE", "CONFLICT", "ELSE", "EXISTS", "FROM", "IFNULL", "IN",
        "IS", "JOIN", "NOT", "ON", "OR", "SELECT", "SET", "THEN", "USING", "VALUES", "WHEN",
        "WHERE",
    ];
    tokens.windows(4).any(|four| {
        let [before, word, open, first] = four else { return false };
        let is_name = word.is_word() || word.text.starts_with(['"', '`', '[']);
        let is_call = is_name && open.is("(") && !before.is("INTO");
        let is_our_list = word.is("json_each") && first.text.starts_with(':');
        is_call && !is_our_list && !word.is_any(BEFORE_BRACKETS)
    }) || tokens.iter().any(|token| token.is_any(&["->", "LIKE", "GLOB"]))
}

/// Adds the policy's condition to an `UPDATE` or a `DELETE`.
fn keep_to_permitted_rows(sql: &str, table: &Table, can_fail: bool) -> String {
    let tokens = sql::tokens(sql);
    let target = Target::find(&tokens).expect("the statement had a target before");
    let alias = match &tokens[target.last + 1..] {
        [word, alias, ..] if word.is("AS") => sql::quoted(&alias.name()),
        _ => sql::quoted(&table.name),
    };
    let same = |(n, column)| format!("{PERMITTED_KEYS}.k{n} = {alias}.{column}");
    let same: Vec<_> = table.key.iter().enumerate().map(same).collect();
    let permitted = format!("EXISTS (SELECT 1 FROM {PERMITTED_KEYS} WHERE {})", same.join(" AND "));

    let keyword = |word| tokens[target.last..].iter().find(|t| t.depth == 0 && t.is(word));
    let (body, rest) = sql.split_at(keyword("RETURNING").map_or(sql.len(), |t| t.span.start));
    let Some(word) = keyword("WHERE") else { return format!("{body}\nWHERE {permitted} {rest}") };
    let (head, own) = body.split_at(word.span.end);
    if can_fail {
        format!("{head} CASE WHEN {permitted} THEN ({own}\n) END {rest}")
    } else {
        format!("{head} ({own}\n) AND {permitted} {rest}")
    }
}
