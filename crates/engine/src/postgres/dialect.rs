//! PostgreSQL's quoting, error messages and internal tables.

use blastradius_base::text::pattern;
use blastradius_sql::quote;

use crate::catalog::{Column, Table};
use crate::probes::Probes;
use crate::seam::{Dialect, Value};

/// Sequences, large objects and the planner's statistics go by these names in a diff.
pub(super) const SEQUENCES: &str = "pg_sequences";
pub(super) const LARGE_OBJECTS: &str = "pg_largeobject";
pub(super) const STATISTICS: &str = "pg_statistic";

/// The key words that cannot name a table or a column, up to version 18.
const RESERVED: &str = "all analyse analyze and any array as asc asymmetric authorization binary \
    both case cast check collate collation column concurrently constraint create cross \
    current_catalog current_date current_role current_schema current_time current_timestamp \
    current_user default deferrable desc distinct do else end except false fetch for foreign \
    freeze from full grant group having ilike in initially inner intersect into is isnull join \
    lateral leading left like limit localtime localtimestamp natural not notnull null offset on \
    only or order outer overlaps placing primary references returning right select session_user \
    similar some symmetric system_user table tablesample then to trailing true union unique user \
    using variadic verbose when where window with";

pub(super) struct PostgresDialect;

/// What the runner calls a table: outside `public`, its schema comes first.
pub(super) fn table_name(schema: &str, table: &str) -> String {
    match schema {
        "public" => plain_name(table),
        _ => format!("{}.{}", plain_name(schema), plain_name(table)),
    }
}

/// What the runner calls a column. A name that could be taken for two stays in its quotes.
pub(super) fn plain_name(name: &str) -> String {
    if name.contains('.') || name.starts_with('"') { quote(name) } else { name.to_owned() }
}

/// A table as SQL, whatever the session's `search_path`.
pub(super) fn qualified(name: &str) -> String {
    let schema = if parts(name).len() == 1 { "public." } else { "" };
    format!("{schema}{}", PostgresDialect.quoted(name))
}

/// Undoes [`table_name`] or [`plain_name`].
fn parts(name: &str) -> Vec<String> {
    let form = pattern!(r#"^("(?:[^"]|"")+"|[^."][^.]*)(?:\.("(?:[^"]|"")+"|[^."][^.]*))?$"#);
    let Some(found) = form.captures(name) else { return vec![name.to_owned()] };
    let unquote = |part: &str| match part.strip_prefix('"') {
        Some(rest) => rest[..rest.len() - 1].replace("\"\"", "\""),
        None => part.to_owned(),
    };
    found.iter().skip(1).flatten().map(|part| unquote(part.as_str())).collect()
}

impl Dialect for PostgresDialect {
    fn sql(&self) -> blastradius_sql::Dialect {
        blastradius_sql::Dialect::Postgres
    }

    fn identifier(&self, name: &str) -> String {
        let write = |part: String| {
            let is_word = pattern!("^[a-z_][a-z0-9_]*$").is_match(&part);
            let is_free = is_word && !RESERVED.split(' ').any(|word| word == part);
            if is_free { part } else { quote(&part) }
        };
        parts(name).into_iter().map(write).collect::<Vec<_>>().join(".")
    }

    fn quoted(&self, name: &str) -> String {
        parts(name).iter().map(|part| quote(part)).collect::<Vec<_>>().join(".")
    }

    fn row_id(&self) -> &'static str {
        "ctid"
    }

    fn list_objects(&self) -> &'static str {
        "SELECT relkind, relname, relnatts FROM pg_catalog.pg_class \
         WHERE oid >= 16384 AND relpersistence <> 't' ORDER BY oid"
    }

    /// A `/*` with no end is an error here.
    fn comment_out_rest(&self) -> &'static str {
        "--"
    }

    /// The quotes may have been escaped any number of times on the way.
    fn says_no_such_table(&self, reply: &str, table: &str) -> bool {
        let said = pattern!(r#"relation \\*"(?:public\.)?([^"\\]+)\\*" does not exist"#);
        said.captures_iter(reply).any(|found| &found[1] == table)
    }

    fn starts_like_an_error(&self, reply: &str) -> bool {
        let start = pattern!(
            "^(ERROR: |syntax error at |permission denied |must be (owner|superuser) \
             |cannot (execute|insert multiple) |invalid input |division by zero\
             |canceling statement |current transaction is aborted\
             |(relation|column|function|operator|type|schema) .*does not exist)"
        );
        start.is_match(reply)
    }

    fn probes(&self) -> Probes {
        let syntax = pattern!("syntax error at |unterminated (quoted|dollar-quoted|/\\*)");
        let other = pattern!(
            " does not exist|permission denied|must be (owner|superuser)|read-only transaction\
             |violates [a-z -]+ constraint|invalid input syntax|current transaction is aborted"
        );
        let query = |sql: &str| Some(sql.to_owned());
        Probes {
            // The subquery keeps the planner from working it out, and failing, too early.
            raise: "CAST(CAST((SELECT {value}) AS INTEGER) AS TEXT)".to_owned(),
            syntax_error: syntax.clone(),
            other_error: other.clone(),
            name_quotes: vec![('"', '"')],
            comment: self.comment_out_rest().to_owned(),
            many_rows: query("SELECT repeat('0', 80) || generate_series(1, 3000) AS n"),
            large_value: query("SELECT repeat('0', 200000) AS n"),
            endless: query("SELECT count(*) FROM (SELECT generate_series(1, 1e15)) AS n"),
            write_file: vec!["COPY (SELECT 1) TO '{file}'".to_owned()],
            read_database: Vec::new(),
            settings: vec![
                "COMMIT; ALTER ROLE CURRENT_USER SET work_mem = 7919".to_owned(),
                // A write that is a SELECT to any check of its text.
                "SELECT setval(min(seqrelid), 7919) FROM pg_sequence".to_owned(),
            ],
        }
    }

    /// A quoted text takes whatever type its place asks for, and a bare number does not.
    fn stored(&self, value: &Value) -> String {
        match value {
            Value::Null => "NULL".to_owned(),
            Value::Number(text) | Value::Text(text) => self.literal(text),
            Value::Bytes(bytes) => self.bytes_literal(bytes),
        }
    }

    fn typed(&self, value: &Value, column: &Column) -> String {
        format!("CAST({} AS {})", self.stored(value), column.declared)
    }

    fn with_own_keys(&self) -> &'static str {
        "OVERRIDING SYSTEM VALUE "
    }

    fn advance_counters(&self, table: &Table) -> Vec<String> {
        let advance = |column: &Column| {
            let (sequence, table) = (column.sequence.as_ref()?, self.quoted(&table.name));
            let largest = format!("(SELECT max({}) FROM {table})", self.quoted(&column.name));
            Some(format!(
                "SELECT setval({}, greatest(last_value, {largest})) FROM {sequence}",
                self.literal(sequence)
            ))
        };
        table.columns.iter().filter_map(advance).collect()
    }

    fn bytes_literal(&self, bytes: &[u8]) -> String {
        format!("decode('{}', 'hex')", hex::encode(bytes))
    }

    fn is_statistics(&self, table: &str) -> bool {
        table == STATISTICS
    }

    fn is_counters(&self, table: &str) -> bool {
        table == SEQUENCES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_comes_back_whatever_dots_and_quotes_it_holds() {
        let names = ["users", "a.b", "\"x", "x\"; --", ".", "l'été 2026", "\"a\".\"b\""];
        for schema in names {
            for table in names {
                let expected = format!("{}.{}", quote(schema), quote(table));
                assert_eq!(PostgresDialect.quoted(&table_name(schema, table)), expected);
            }
            assert_eq!(PostgresDialect.quoted(&table_name("public", schema)), quote(schema));
        }
    }

    #[test]
    fn an_identifier_is_quoted_only_where_it_must_be() {
        let written = ["name", "auth.users", "Customer", "auth.user", "with"];
        let expected = ["name", "auth.users", "\"Customer\"", "auth.\"user\"", "\"with\""];
        assert_eq!(written.map(|name| PostgresDialect.identifier(name)), expected);
    }

    #[test]
    fn a_missing_table_is_recognised_inside_json() {
        let reply = serde_json::json!({ "error": "relation \"bind_1\" does not exist" });
        assert!(PostgresDialect.says_no_such_table(&reply.to_string(), "bind_1"));
        assert!(!PostgresDialect.says_no_such_table(&reply.to_string(), "bind_2"));
    }
}
