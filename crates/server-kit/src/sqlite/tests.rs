use std::fs;

use rusqlite::Connection;

use super::*;

fn run(sql: &str, max_rows: usize) -> rusqlite::Result<String> {
    let db = Connection::open_in_memory()?;
    add_functions(&db)?;
    db.execute_batch(
        "PRAGMA trusted_schema = OFF;
         CREATE TABLE t(x, root AS (sqrt(x)));
         INSERT INTO t VALUES (9), (1), (NULL), (4), (16);
         CREATE VIEW middle AS SELECT median(root) FROM t;",
    )?;
    Ok(query(&mut db.prepare(sql)?, [], max_rows)?.text())
}

#[track_caller]
fn check(sql: &str, rows: &str) {
    let text = run(sql, usize::MAX).unwrap();
    assert!(text.contains(&format!(r#""rows":[{rows}],"#)), "{text}");
}

#[test]
fn no_two_values_look_alike() {
    check("SELECT 9007199254740993, 1, 1.0, '1', NULL", r#"[9007199254740993,1,1.0,"1",null]"#);
    check("SELECT 9e999, -9e999", r#"[{"real":"Infinity"},{"real":"-Infinity"}]"#);
    check("SELECT x'00ff', CAST(x'e9' AS TEXT)", r#"[{"blob_hex":"00ff"},{"text_hex":"e9"}]"#);
    check("SELECT 'é' || char(0) || 'b'", r#"["é\u0000b"]"#);
}

#[test]
fn truncated_is_true_only_when_a_row_was_left_out() {
    let sql = "SELECT 1 AS a, 2 AS a";
    let whole = r#"{"columns":["a","a"],"rows":[[1,2]],"row_count":1,"truncated":false}"#;
    assert_eq!(run(sql, 1).unwrap(), whole);
    let none = r#"{"columns":["a","a"],"rows":[],"row_count":0,"truncated":true}"#;
    assert_eq!(run(sql, 0).unwrap(), none);
}

#[test]
fn maths_functions_follow_sqlite() {
    check(
        "SELECT sqrt('16'), pow(2, 10), log(100), log(2, 8), mod(-7, 2)",
        "[4.0,1024.0,2.0,3.0,-1.0]",
    );
    check(
        "SELECT round(asinh(1e308), 9), round(asinh(-1e308), 9), round(acosh(1e308), 9)",
        "[709.889355823,-709.889355823,709.889355823]",
    );
    check("SELECT ceil(2), ceil(1.5), floor('-1.5'), trunc('7')", "[2,2.0,-2.0,7]");
    check("SELECT sqrt(-1), ln(0), log(1, 5), mod(1, 0), exp('x')", "[null,null,null,null,null]");
}

#[test]
fn percentiles_follow_sqlite() {
    check(
        "SELECT median(x), percentile(x, 100), percentile_cont(x, 0.25), percentile_disc(x, 0.5)
         FROM t",
        "[6.5,16.0,3.25,4.0]",
    );
    check("SELECT median(x) FROM t WHERE 0", "[null]");
    check(
        "SELECT median(x) OVER (ORDER BY rowid ROWS 1 PRECEDING) FROM t",
        "[9.0],[5.0],[1.0],[4.0],[10.0]",
    );
    for bad in ["median('a')", "median(9e999)", "percentile(x, 101)", "percentile(x, rowid)"] {
        assert!(run(&format!("SELECT {bad} FROM t"), 1).is_err(), "{bad}");
    }
}

#[test]
fn views_and_generated_columns_can_use_the_functions() {
    check("SELECT * FROM middle", "[2.5]");
}

#[test]
fn opening_says_what_is_wrong_and_creates_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let try_open = |name: &str| open(&dir.path().join(name), Access::ReadWrite);
    assert!(matches!(try_open("absent.db"), Err(OpenError::Missing(_))));
    assert!(matches!(try_open("."), Err(OpenError::Folder(_))));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    fs::write(dir.path().join("notes.txt"), "not a database").unwrap();
    assert!(matches!(try_open("notes.txt"), Err(OpenError::NotADatabase(_))));
}

#[test]
fn a_locked_database_with_uri_characters_in_its_name_opens_read_only() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a#b %41 é.db");
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch("CREATE TABLE t(x); BEGIN EXCLUSIVE").unwrap();
    let reader = open(&path, Access::ReadOnly).unwrap();
    drop(writer);
    let error = reader.execute("INSERT INTO t VALUES (1)", []).unwrap_err();
    assert_eq!(error.sqlite_error_code(), Some(rusqlite::ErrorCode::ReadOnly));
}

#[test]
fn a_cut_file_and_an_interrupted_write_are_told_apart() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name);
    let writer = Connection::open(path("live.db")).unwrap();
    writer.execute_batch("CREATE TABLE t AS SELECT zeroblob(100000) AS x").unwrap();
    fs::write(path("cut.db"), &fs::read(path("live.db")).unwrap()[..10_000]).unwrap();
    assert!(matches!(open(&path("cut.db"), Access::ReadOnly), Err(OpenError::Damaged(_))));

    writer.execute_batch("BEGIN; UPDATE t SET x = randomblob(100000)").unwrap();
    writer.cache_flush().unwrap();
    fs::copy(path("live.db"), path("hot.db")).unwrap();
    fs::copy(path("live.db-journal"), path("hot.db-journal")).unwrap();
    assert!(matches!(open(&path("hot.db"), Access::ReadOnly), Err(OpenError::Interrupted(_))));
    open(&path("hot.db"), Access::ReadWrite).unwrap();
    open(&path("hot.db"), Access::ReadOnly).unwrap();
}
