//! The database is in use by others.

use std::time::Duration;
use std::{fs, thread};

use crate::client::{SHOP, Server};

#[test]
fn a_live_wal_database_shows_what_is_committed() {
    let mut server = Server::start("PRAGMA journal_mode = WAL; CREATE TABLE t(x)", &[]);
    let writer = server.writer();
    server.check("SELECT x FROM t", "");
    writer.execute_batch("INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (2)").unwrap();
    server.check("SELECT x FROM t", "[1]");
    writer.execute_batch("COMMIT").unwrap();
    server.check("SELECT x FROM t", "[1],[2]");
    let blocked: bool =
        writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |r| r.get(0)).unwrap();
    assert!(!blocked);
}

#[test]
fn schema_changes_are_followed() {
    let schema =
        "PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v AS SELECT 1";
    let mut server = Server::start(schema, &[]);
    let writer = server.writer();
    for (change, sql, expected) in [
        ("SELECT 1", "SELECT * FROM t, v", "[[1,1]]"),
        ("ALTER TABLE t ADD b DEFAULT 2", "SELECT * FROM t", r#"["a","b"],"rows":[[1,2]]"#),
        ("ALTER TABLE t RENAME b TO c", "SELECT * FROM t WHERE 0", r#"["a","c"]"#),
        ("ALTER TABLE t ADD d DEFAULT 4", r#"SELECT "d" FROM t"#, "[[4]]"),
        ("CREATE INDEX new ON t(a)", "EXPLAIN QUERY PLAN SELECT a FROM t WHERE a = 1", "INDEX new"),
        ("DROP VIEW v; CREATE VIEW v AS SELECT 5", "SELECT * FROM v", "[[5]]"),
        ("CREATE TABLE u(z)", "PRAGMA table_info(u)", r#""z""#),
        ("CREATE TABLE w(z)", "PRAGMA table_list", r#""w""#),
    ] {
        writer.execute_batch(change).unwrap();
        let reply = server.select(sql);
        assert!(reply.as_ref().is_ok_and(|text| text.contains(expected)), "{change}: {reply:?}");
    }
}

#[test]
#[cfg(unix)]
fn a_file_that_is_replaced_or_removed_is_followed() {
    let mut server = Server::start("CREATE TABLE t AS SELECT 'old'", &[]);
    let other = Server::start("CREATE TABLE t AS SELECT 'new'", &[]);
    server.check("SELECT * FROM t", r#"["old"]"#);
    fs::rename(other.db(), server.db()).unwrap();
    server.check("SELECT * FROM t", r#"["new"]"#);
    fs::remove_file(server.db()).unwrap();
    server.check_error("SELECT * FROM t", "no database at");
    assert!(server.files().is_empty());
}

#[test]
#[cfg(unix)]
fn an_idle_server_keeps_no_log_alive_to_spoil_the_next_file() {
    let schema = |value| format!("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT '{value}' v");
    let mut server = Server::start(&schema("old"), &[]);
    for round in 0..3 {
        server.select("SELECT * FROM t").unwrap();
        server.writer().execute_batch(&format!("UPDATE t SET v = {round}")).unwrap();
        assert_eq!(server.files().len(), 1, "the last writer removes the side files");
        server.check("SELECT * FROM t", &format!("[{round}]"));
    }
    server.writer().execute_batch("UPDATE t SET v = 'edited'").unwrap();
    let new = server.dir.path().join("new.db");
    rusqlite::Connection::open(&new).unwrap().execute_batch(&schema("new")).unwrap();
    fs::rename(new, server.db()).unwrap();
    server.check("SELECT * FROM t", r#"["new"]"#);
    // This needs every other connection to be closed.
    server.writer().execute_batch("PRAGMA journal_mode = DELETE; UPDATE t SET v = 1").unwrap();
    server.check("SELECT * FROM t", "[1]");
}

#[test]
#[cfg(unix)]
fn a_running_query_holds_the_locks_that_the_idle_server_gave_up() {
    use crate::client::{NUMBERS, eventually};

    let schema = "PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS x";
    let mut server = Server::start(schema, &["--deadline", "600"]);
    let writer = server.writer();
    writer.execute_batch("INSERT INTO t VALUES (2)").unwrap();
    server.check("SELECT count(*) FROM t", "[2]");
    server.send(&format!("{NUMBERS} SELECT count(*) FROM t, n"));
    eventually(|| {
        writer.execute_batch("INSERT INTO t VALUES (3)").unwrap();
        writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap()
    });
    drop(writer);
    assert_eq!(server.files().len(), 3, "the log stays while the query may need it");
}

#[test]
fn a_brief_lock_is_waited_out() {
    let mut server = Server::start(SHOP, &[]);
    server.check("SELECT count(*) FROM items", "[3]");
    let writer = server.writer();
    writer.execute_batch("BEGIN EXCLUSIVE; DELETE FROM items").unwrap();
    server.send("SELECT count(*) FROM items");
    thread::sleep(Duration::from_millis(200));
    writer.execute_batch("COMMIT").unwrap();
    assert!(server.reply().unwrap().contains("[[0]]"));
}

#[test]
fn a_lasting_lock_is_named() {
    let mut server = Server::start(SHOP, &["--lock-wait", "0.3", "--writer-wait", "0.1"]);
    server.check("SELECT count(*) FROM items", "[3]");
    let writer = server.writer();
    writer.execute_batch("BEGIN EXCLUSIVE").unwrap();
    server.check_error("SELECT * FROM items", "database is locked");
}

#[test]
#[cfg(unix)]
fn a_slow_query_gives_way_to_a_writer() {
    use crate::client::{NUMBERS, eventually};

    let mut server = Server::start(SHOP, &["--deadline", "600", "--writer-wait", "0.1"]);
    server.check("SELECT count(*) FROM items", "[3]");
    let writer = server.writer();
    server.send(&format!("{NUMBERS} SELECT count(*) FROM items, n"));
    eventually(|| writer.execute_batch("BEGIN EXCLUSIVE; ROLLBACK").is_err());
    writer.busy_timeout(Duration::from_secs(30)).unwrap();
    writer.execute_batch("DELETE FROM items").unwrap();
    assert!(server.reply().unwrap_err().contains("let another process write"));
}
