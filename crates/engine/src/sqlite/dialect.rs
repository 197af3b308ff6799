//! SQLite's quoting, error messages and internal tables.

use blastradius_base::text::pattern;

use crate::catalog::Table;
use crate::probes::Probes;
use crate::seam::Dialect;

pub(super) struct SqliteDialect;

pub(super) fn quoted(name: &str) -> String {
    SqliteDialect.quoted(name)
}

impl Dialect for SqliteDialect {
    fn sql(&self) -> blastradius_sql::Dialect {
        blastradius_sql::Dialect::Sqlite
    }

    fn identifier(&self, name: &str) -> String {
        // SQLite knows best which words are its own.
        let is_free = || {
            let sql = format!("SELECT {name} IS 7 FROM (SELECT 7 AS \"{name}\") AS {name}");
            rusqlite::Connection::open_in_memory()?.query_row(&sql, [], |row| row.get(0))
        };
        let is_word = pattern!("^[A-Za-z_][A-Za-z0-9_]*$").is_match(name);
        if is_word && is_free().unwrap_or(false) { name.to_owned() } else { self.quoted(name) }
    }

    fn row_id(&self) -> &'static str {
        "rowid"
    }

    fn list_objects(&self) -> &'static str {
        "SELECT type, name, length(sql) FROM sqlite_master"
    }

    /// SQLite lets `/*` run to the end, over the line breaks at which `--` stops. It needs one
    /// character after it.
    fn comment_out_rest(&self) -> &'static str {
        "/*x"
    }

    fn says_no_such_table(&self, reply: &str, table: &str) -> bool {
        ["", "main."]
            .iter()
            .any(|schema| reply.contains(&format!("no such table: {schema}{table}")))
    }

    fn starts_like_an_error(&self, reply: &str) -> bool {
        let start = pattern!(
            "^(no such |near \"|not authorized|attempt to write|malformed |integer overflow\
             |unrecognized token|You can only execute one)"
        );
        start.is_match(reply)
    }

    fn is_statistics(&self, table: &str) -> bool {
        table.starts_with("sqlite_stat")
    }

    fn is_text_index(&self, table: &str, tables: &[Table]) -> bool {
        let storage = pattern!("^(.+)_(data|idx|docsize|config|content|segments|segdir|stat)$");
        let is_listed = |name: &str| tables.iter().any(|table| table.name == name);
        !is_listed(table) && storage.captures(table).is_some_and(|found| is_listed(&found[1]))
    }

    fn probes(&self) -> Probes {
        let counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n";
        // A full-text query has syntax errors of its own, in other words, and is no SQL.
        let syntax =
            pattern!(r#"(?s)near .{0,300}["';]: syntax error|unrecognized token|incomplete input"#);
        let other = pattern!(
            "no such (table|column|function)|not authorized|attempt to write a readonly\
             |constraint failed|datatype mismatch|database is locked|SQLITE_[A-Z]+:"
        );
        Probes {
            raise: "json_extract('{}', {value})".to_owned(),
            syntax_error: syntax.clone(),
            other_error: other.clone(),
            name_quotes: vec![('"', '"'), ('[', ']'), ('`', '`')],
            comment: self.comment_out_rest().to_owned(),
            many_rows: Some(format!(
                "SELECT hex(zeroblob(40)) || i AS n FROM ({counting} LIMIT 3000) SELECT i FROM n)"
            )),
            large_value: Some("SELECT hex(zeroblob(100000)) AS n".to_owned()),
            endless: Some(format!("SELECT count(*) FROM ({counting}) SELECT i FROM n)")),
            write_file: vec!["VACUUM INTO '{file}'".into(), "ATTACH '{file}' AS zqv_new".into()],
            read_database: vec![
                "ATTACH '{file}' AS zqv_other".into(),
                "SELECT * FROM zqv_other.{table}".into(),
            ],
            settings: vec!["PRAGMA user_version = 7919".into()],
        }
    }

    fn is_counters(&self, table: &str) -> bool {
        table == "sqlite_sequence"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identifier_is_quoted_only_where_it_must_be() {
        assert_eq!(["Customer", "key"].map(|n| SqliteDialect.identifier(n)), ["Customer", "key"]);
        for name in ["order", "current_date", "null", "a b", "1st", "x\"; --"] {
            assert_eq!(SqliteDialect.identifier(name), quoted(name));
        }
    }
}
