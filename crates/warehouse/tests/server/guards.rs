//! Nothing but a read gets through.

use std::fs;
use std::process::Command;

use crate::client::{PROGRAM, SHOP, Server, parse};

/// Each statement is refused with `reason`, and leaves no trace.
#[track_caller]
fn check(reason: &str, statements: &[&str]) {
    let mut server = Server::start(SHOP, &[]);
    fs::copy(server.db(), server.dir.path().join("other.db")).unwrap();
    let canary = "SELECT name LIKE 'B%' FROM items, pragma_query_only, pragma_locking_mode";
    let before = (server.files(), server.select(canary).unwrap());
    for sql in statements {
        server.check_error(sql, reason);
        assert!(before == (server.files(), server.select(canary).unwrap()), "{sql:.200}");
        server.writer().execute_batch("BEGIN EXCLUSIVE; ROLLBACK").unwrap();
    }
}

#[test]
fn writes_are_refused() {
    check(
        "read-only",
        &[
            "DELETE FROM items",
            "WITH a AS (SELECT 1) UPDATE items SET price = 0 RETURNING id",
            "REPLACE INTO items(id, name) VALUES (1, 'x')",
            "INSERT INTO docs(docs) VALUES ('rebuild')",
            "DELETE FROM boxes_node RETURNING nodeno",
            "INSERT INTO tree_node SELECT * FROM pragma_journal_mode RETURNING label",
            "UPDATE sqlite_schema SET sql = ''",
            "DELETE FROM cheap",
            "DROP TABLE IF EXISTS absent",
            "ALTER TABLE items RENAME TO gone",
            "CREATE TEMP VIEW items AS SELECT 1",
            "ANALYZE",
            "REINDEX",
            "VACUUM",
            "VACUUM INTO 'copy.db'",
        ],
    );
}

#[test]
fn other_files_are_out_of_reach() {
    check("cannot attach", &["ATTACH 'other.db' AS o", "ATTACH 'new' || '.db' AS o"]);
    check("outside", &["SELECT load_extension('./other.db')", "SELECT fts3_tokenizer('simple')"]);
}

#[test]
fn no_transaction_can_be_left_open() {
    check(
        "no transaction",
        &["BEGIN", "BEGIN EXCLUSIVE", "SAVEPOINT a", "SELECT optimize(old_docs) FROM old_docs"],
    );
}

#[test]
fn pragmas_that_set_or_act_are_refused_in_any_spelling() {
    check(
        "only reports",
        &[
            "PRAGMA query_only = 0",
            "pragma main.\"USER_VERSION\"(5)",
            "PRAGMA journal_mode = WAL",
            "PRAGMA locking_mode = EXCLUSIVE",
            "EXPLAIN PRAGMA case_sensitive_like = 1",
            "PRAGMA hard_heap_limit = 1",
            "PRAGMA wal_checkpoint",
            "SELECT * FROM pragma_optimize",
        ],
    );
}

#[test]
fn no_pragma_that_sqlite_knows_changes_what_another_reports() {
    let mut server = Server::start(SHOP, &[]);
    let known = parse(server.select("SELECT name FROM pragma_pragma_list"))["rows"].take();
    let names: Vec<_> = known.as_array().unwrap().iter().map(|r| r[0].as_str().unwrap()).collect();
    let state = |server: &mut Server| {
        let reports: Vec<_> = names.iter().map(|n| server.select(&format!("PRAGMA {n}"))).collect();
        (reports, server.files())
    };
    // The first pass loads the virtual tables, which register functions and modules.
    assert!(state(&mut server).0.iter().flatten().count() > 50);
    let before = state(&mut server);
    for name in &names {
        for sql in ["PRAGMA $ = 0", "PRAGMA main.$(7)", "PRAGMA temp.$"] {
            let _ = server.select(&sql.replace('$', name));
        }
    }
    let after = state(&mut server);
    for ((name, before), after) in names.iter().zip(&before.0).zip(&after.0) {
        assert_eq!(before, after, "{name}");
    }
    assert!(before.1 == after.1);
}

#[test]
fn opening_the_temp_database_leaves_no_trace() {
    let mut server = Server::start(SHOP, &[]);
    for sql in ["PRAGMA temp.page_count", "SELECT * FROM temp.sqlite_schema"] {
        server.select(sql).unwrap();
        server.check("SELECT name FROM pragma_database_list", r#"["main"]"#);
    }
}

#[test]
fn a_view_can_do_no_more_than_a_query() {
    let schema = "CREATE TABLE t(x); CREATE VIEW v AS SELECT * FROM pragma_optimize";
    Server::start(schema, &[]).check_error("SELECT * FROM v", "only reports");
}

#[test]
fn two_statements_are_refused_whole() {
    check(
        "more than one statement",
        &[
            "SELECT 1; SELECT 2",
            "SELECT 1; DELETE FROM items",
            "SELECT 1; PRAGMA case_sensitive_like = 1",
            &"SELECT 1;".repeat(100_000),
        ],
    );
}

#[test]
fn a_bad_database_or_limit_stops_the_server_at_start() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("text.db"), "not a database").unwrap();
    for (flags, message) in [
        (&["--db", "absent.db"][..], "no database at"),
        (&["--db", "file:absent.db?mode=rwc"], "no database at"),
        (&["--db", ":memory:"], "no database at"),
        (&["--db", "."], "is a folder"),
        (&["--db", "text.db"], "not an SQLite database"),
        (&["--db", "text.db", "--deadline", "NaN"], "give seconds"),
    ] {
        let output = Command::new(PROGRAM).args(flags).current_dir(&dir).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(message), "{flags:?}: {stderr}");
    }
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}
