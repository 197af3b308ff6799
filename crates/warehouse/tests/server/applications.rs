//! Databases that belong to an application, and the ways in which people point at them.

use std::fs;

use serde_json::json;

use crate::client::{Server, parse, refusal};

/// Rewrites the schema as if the application had made it with what only it has.
fn application(schema: &str, ours: &str, theirs: &str) -> Server {
    let rewrite = format!("UPDATE sqlite_schema SET sql = replace(sql, '{ours}', '{theirs}')");
    Server::start(&format!("{schema}; PRAGMA writable_schema = ON; {rewrite}"), &[])
}

#[test]
fn a_missing_collation_stops_only_what_compares_with_it() {
    let schema = "CREATE TABLE tags(tag TEXT PRIMARY KEY COLLATE NOCASE) WITHOUT ROWID;
        INSERT INTO tags VALUES ('adverb'), ('Noun'), ('verb');
        CREATE TABLE decks(id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, size);
        INSERT INTO decks VALUES (1, 'basque', 0), (2, 'Spanish', 0)";
    let mut server = application(schema, "NOCASE", "unicase");
    server.check("SELECT * FROM tags", r#"["adverb"],["Noun"],["verb"]"#);
    server.check("SELECT count(*) FROM decks", "[2]");
    // Searching the index in any other order would miss the row.
    server.check_error("SELECT id FROM decks WHERE name = 'SPANISH'", "COLLATE NOCASE");
    server.check("SELECT id FROM decks WHERE name = 'SPANISH' COLLATE NOCASE", "[2]");
    server.check("SELECT * FROM tags WHERE tag = 'Noun' COLLATE BINARY", r#"["Noun"]"#);
}

#[test]
fn what_needs_a_missing_function_is_described_with_a_way_round() {
    let schema = "CREATE TABLE t(a, b AS (soundex(a))); CREATE INDEX i ON t(soundex(a));
        INSERT INTO t VALUES ('x'); CREATE VIEW v AS SELECT soundex(a) FROM t";
    let mut server = application(schema, "soundex", "app_key");
    server.check("SELECT a FROM t", r#"["x"]"#);
    server.check_error("SELECT * FROM t", "Name the other columns");
    server.check_error("SELECT * FROM v", "the view's definition");
    server.check_error("SELECT app_key(1)", "PRAGMA function_list");
    let view = parse(server.call("describe_table", json!({ "table": "v" })));
    assert!(view["definition"].as_str().unwrap().contains("FROM t"));
    assert!(view["note"].as_str().unwrap().contains("only the application has"), "{view}");
}

#[test]
fn a_missing_tokenizer_or_module_points_at_the_tables_that_hold_the_data() {
    for (module, ours, theirs) in [
        ("fts5(body, tokenize=porter)", "porter", "icu"),
        ("fts4(body, tokenize=porter)", "porter", "icu"),
        ("fts5(body)", "fts5", "vec0"),
    ] {
        let schema = format!("CREATE VIRTUAL TABLE d USING {module}; INSERT INTO d VALUES ('hi')");
        let mut server = application(&schema, ours, theirs);
        server.check_error("SELECT * FROM d WHERE d MATCH 'hi'", "`d_content`");
        server.check("SELECT * FROM d_content", r#"[1,"hi"]"#);
        let table = parse(server.call("describe_table", json!({ "table": "d" })));
        assert!(table["definition"].as_str().unwrap().contains(theirs));
    }
}

#[test]
#[cfg(unix)]
fn the_process_that_keeps_the_lock_is_named() {
    let schema = "PRAGMA journal_mode = WAL; CREATE TABLE t(x)";
    let mut server = Server::start(schema, &["--lock-wait", "0.05"]);
    server.check("SELECT * FROM t", "");
    let application = server.writer();
    application.execute_batch("PRAGMA locking_mode = EXCLUSIVE; INSERT INTO t VALUES (1)").unwrap();
    server.check_error("SELECT * FROM t", &format!("Process {} ", std::process::id()));
    server.check_error("SELECT * FROM t", "close the application");
    drop(application);
    server.check("SELECT * FROM t", "[1]");
}

#[test]
fn an_immutable_file_gets_no_side_files_and_must_have_no_log() {
    let schema = "PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 7";
    let mut server = Server::start(schema, &["--immutable"]);
    server.check("SELECT * FROM t", "[7]");
    assert_eq!(server.files().len(), 1);

    let odd = server.dir.path().join("a%41 #b.db");
    fs::copy(server.db(), &odd).unwrap();
    let db = blastradius_server_kit::sqlite::open_immutable(&odd).unwrap();
    assert_eq!(db.query_row("SELECT * FROM t", [], |row| row.get(0)), Ok(7));

    let writer = server.writer();
    writer.execute_batch("INSERT INTO t VALUES (8)").unwrap();
    let error = refusal(server.dir.path(), &["--db", "data.db", "--immutable"]).unwrap();
    assert!(error.contains("data.db-wal\" holds changes"), "{error}");
}

#[test]
#[cfg(unix)]
fn a_tilde_is_the_home_folder() {
    let server = Server::start("CREATE TABLE t(x)", &[]);
    assert_eq!(refusal(server.dir.path(), &["--db", "~/data.db"]), None);
}
