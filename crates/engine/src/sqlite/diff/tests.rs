use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::seam::LISTED_ROWS;

fn diff_of(before: &str, after: &str) -> Diff {
    let dir = tempfile::tempdir().unwrap();
    let [old, new] = [("a?b#é.db", before), ("b.db", after)].map(|(name, sql)| {
        let path = dir.path().join(name);
        let sql = format!("PRAGMA synchronous = OFF; {sql}");
        Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
        path
    });
    diff(&old, &new).unwrap()
}

#[track_caller]
fn check(setup: &str, edit: &str, expected: &[&str]) {
    let diff = diff_of(setup, &format!("{setup}; {edit}"));
    let tables = diff.tables.iter().map(ToString::to_string);
    let lines: Vec<String> = tables.chain(diff.schema.iter().map(ToString::to_string)).collect();
    assert_eq!(lines, expected, "{edit}");
}

#[test]
fn a_change_of_type_alone_is_a_change() {
    let setup = "CREATE TABLE t(id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 1)";
    for value in ["1.0", "'1'", "x'31'", "NULL"] {
        check(setup, &format!("UPDATE t SET v = {value}"), &["t: 1 row changed"]);
    }
}

#[test]
fn schema_objects_and_lasting_settings_show() {
    let setup = "CREATE TABLE t(a, b); INSERT INTO t VALUES (1, 2)";
    check(setup, "CREATE INDEX i ON t(a)", &["index i created"]);
    check(setup, "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END", &["trigger g created"]);
    check(setup, "DROP TABLE t", &["t: 1 row removed", "table t dropped"]);
    check(setup, "PRAGMA user_version = 3", &["pragma user_version changed"]);
    check(setup, "PRAGMA journal_mode = WAL", &["pragma journal_mode changed"]);
    check(setup, "VACUUM; PRAGMA cache_size = 9", &[]);
}

#[test]
fn only_a_column_change_that_loses_values_changes_rows() {
    let setup = "CREATE TABLE t(k TEXT PRIMARY KEY, a, b); INSERT INTO t VALUES ('k', 1, 2)";
    check(setup, "ALTER TABLE t RENAME a TO z", &["table t changed"]);
    check(setup, "ALTER TABLE t ADD c", &["table t changed"]);
    check(setup, "ALTER TABLE t DROP a", &["t: 1 row changed", "table t changed"]);
}

#[test]
fn virtual_tables_show_their_rows_or_else_their_storage() {
    let setup = "CREATE VIRTUAL TABLE f USING fts5(body); INSERT INTO f VALUES ('a'), ('b')";
    check(setup, "UPDATE f SET body = 'c' WHERE rowid = 1", &["f: 1 row changed"]);
    check(
        setup,
        "INSERT INTO f(f, rank) VALUES ('pgsz', 99)",
        &["f_config: 1 row added", "f_data: 1 row changed"],
    );
    let setup = "CREATE VIRTUAL TABLE r USING rtree(id, a, b); INSERT INTO r VALUES (1, 2, 3)";
    check(setup, "DELETE FROM r", &["r: 1 row removed"]);
}

#[test]
fn odd_names_are_no_obstacle() {
    let setup = r#"CREATE TABLE "a""b"(rowid, _rowid_, oid); INSERT INTO "a""b" VALUES (1, 2, 3)"#;
    check(setup, r#"UPDATE "a""b" SET oid = 4"#, &["a\"b: 1 row added, 1 row removed"]);
}

#[test]
fn counts_are_exact_and_listings_bounded() {
    let setup = "CREATE TABLE t(v);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000)
        INSERT INTO t SELECT i % 7 FROM n";
    let diff = diff_of(setup, &format!("{setup}; DELETE FROM t"));
    assert_eq!((diff.tables[0].removed, diff.tables[0].rows.len()), (5000, LISTED_ROWS));
}

#[test]
fn committed_wal_content_counts_and_an_open_transaction_does_not() {
    for mode in ["WAL", "DELETE"] {
        let dir = tempfile::tempdir().unwrap();
        let [old, new] = ["old.db", "new.db"].map(|name| dir.path().join(name));
        let setup = format!("PRAGMA journal_mode = {mode}; CREATE TABLE t(v)");
        Connection::open(&old).unwrap().execute_batch(&setup).unwrap();
        let writer = Connection::open(&new).unwrap();
        writer.execute_batch(&setup).unwrap();
        // The small cache makes the open transaction spill into the file.
        let writes = "INSERT INTO t VALUES (1); PRAGMA cache_size = 1;
                      BEGIN; INSERT INTO t VALUES (zeroblob(500000))";
        writer.execute_batch(writes).unwrap();
        assert_eq!(diff(&old, &new).unwrap().tables[0].to_string(), "t: 1 row added", "{mode}");
    }
}

#[test]
fn a_table_may_have_as_many_columns_as_sqlite_allows() {
    let columns = |prefix: &str| (1..2000).map(|i| format!(",{prefix}{i}")).collect::<String>();
    let layouts = [("k", ""), ("k INTEGER PRIMARY KEY", ""), ("k PRIMARY KEY", "WITHOUT ROWID")];
    for (key, option) in layouts {
        let setup = format!(
            "CREATE TABLE t({key}{}) {option}; INSERT INTO t(k) VALUES (1), (2), (3)",
            columns("c")
        );
        check(&setup, "DELETE FROM t WHERE k = 1", &["t: 1 row removed"]);
    }
    // Together the two sides have more than one table can.
    let moved = columns("c").replacen(",c1,", ",", 1);
    let old = format!("CREATE TABLE t(k PRIMARY KEY{}); INSERT INTO t(k) VALUES (1)", columns("c"));
    let new = format!("CREATE TABLE t(k PRIMARY KEY{moved}, z); INSERT INTO t(k, z) VALUES (1, 2)");
    assert_eq!(diff_of(&old, &new).tables[0].to_string(), "t: 1 row changed");
}

#[test]
fn the_part_of_a_long_value_that_changed_is_shown() {
    let text = "'x' || replace(hex(zeroblob(1500)), '0', 'é')";
    let cases = [
        (format!("{text} || 'OLD'"), format!("{text} || 'NEW'"), ["éOLD'", "éNEW'"]),
        (text.to_owned(), format!("{text} || '!'"), ["éé'", "é!'"]),
        ("CAST(x'61ff' AS TEXT)".into(), "CAST(x'61fe' AS TEXT)".into(), [r"'a\xff'", r"'a\xfe'"]),
        (
            format!("x'{}aa'", "00".repeat(99)),
            format!("x'{}bb'", "00".repeat(99)),
            ["0aa'", "0bb'"],
        ),
    ];
    // The second key is matched in the spill.
    for key in ["INTEGER", "TEXT"] {
        for (old, new, expected) in &cases {
            let [old, new] = [old, new].map(|value| {
                format!("CREATE TABLE t(k {key} PRIMARY KEY, v); INSERT INTO t VALUES (1, {value})")
            });
            let row = diff_of(&old, &new).tables.remove(0).rows.remove(0);
            for (cells, expected) in [row.before, row.after].into_iter().zip(expected) {
                let shown = cells.unwrap()[1].to_string();
                assert!(shown.contains(expected) && !shown.contains("\\x8"), "{shown}");
            }
        }
    }
}

#[test]
fn a_database_that_is_being_written_is_compared_at_one_commit() {
    use std::sync::atomic::{AtomicBool, Ordering};
    let dir = tempfile::tempdir().unwrap();
    let [old, new] = ["old.db", "new.db"].map(|name| dir.path().join(name));
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE a(v);
                 CREATE TABLE b(v); CREATE TABLE ballast AS SELECT zeroblob(4000000)";
    Connection::open(&old).unwrap().execute_batch(setup).unwrap();
    let writer = Connection::open(&new).unwrap();
    let write = "BEGIN; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); COMMIT";
    writer.execute_batch(&format!("{setup}; {write}")).unwrap();
    let done = &AtomicBool::new(false);
    let found = std::thread::scope(|scope| {
        scope.spawn(move || {
            while !done.load(Ordering::Relaxed) {
                writer.execute_batch(write).unwrap();
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
        });
        let found = diff(&old, &new);
        done.store(true, Ordering::Relaxed);
        found.unwrap()
    });
    assert_eq!((found.tables.len(), found.schema), (2, Vec::new()));
    assert_eq!(found.tables[0].added, found.tables[1].added);
}

const LAYOUTS: [&str; 6] = [
    "(k INTEGER PRIMARY KEY, v)",
    "(k PRIMARY KEY, v)",
    "(k, v, PRIMARY KEY (k DESC)) WITHOUT ROWID",
    "(k TEXT COLLATE NOCASE PRIMARY KEY, v) WITHOUT ROWID",
    "(k, v)",
    "(k, v COLLATE NOCASE UNIQUE)",
];
const KEYS: [&str; 8] = ["1", "2", "-3", "1.0", "'a'", "'A'", "x'61'", "NULL"];
const VALUES: [&str; 13] = [
    "NULL",
    "0",
    "0.0",
    "''",
    "x''",
    "'é'",
    "'e' || char(769)",
    "CAST(x'ff' AS TEXT)",
    "CAST(x'fe' AS TEXT)",
    "9007199254740993",
    "9007199254740992",
    "9e999",
    "zeroblob(2000) || x'01'",
];

fn edit() -> impl Strategy<Value = String> {
    let (keys, values) = (prop::sample::select(&KEYS[..]), prop::sample::select(&VALUES[..]));
    (0..6, keys, values).prop_map(|(kind, k, v)| match kind {
        0 => format!("DELETE FROM t WHERE k IS {k}"),
        1 => format!("UPDATE OR IGNORE t SET v = {v} WHERE k IS {k}"),
        2 => format!("UPDATE OR IGNORE t SET k = {k} WHERE v IS {v}"),
        _ => format!("INSERT OR REPLACE INTO t VALUES ({k}, {v})"),
    })
}

/// Applies the edits that the layout accepts, and counts each row by SQLite's own spelling of it.
fn build(path: &Path, layout: &str, edits: &[String]) -> BTreeMap<String, i64> {
    let db = Connection::open(path).unwrap();
    db.execute_batch(&format!("PRAGMA synchronous = OFF; CREATE TABLE t{layout}")).unwrap();
    for edit in edits {
        let _ = db.execute(edit, []);
    }
    let sql =
        "SELECT typeof(k) || hex(k) || ' ' || typeof(v) || hex(v), count(*) FROM t GROUP BY 1";
    let mut rows = db.prepare(sql).unwrap();
    rows.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default()
    })]

    #[test]
    fn no_random_edit_is_missed_and_none_is_invented(
        layout in prop::sample::select(&LAYOUTS[..]),
        start in prop::collection::vec(edit(), 0..16),
        edits in prop::collection::vec(edit(), 1..5),
    ) {
        let dir = tempfile::tempdir().unwrap();
        let [old, new] = ["old.db", "new.db"].map(|name| dir.path().join(name));
        let before = build(&old, layout, &start);
        let after = build(&new, layout, &[start, edits].concat());
        let surplus = |a: &BTreeMap<String, i64>, b: &BTreeMap<String, i64>| -> u64 {
            a.iter().map(|(row, count)| (count - b.get(row).unwrap_or(&0)).max(0) as u64).sum()
        };
        let table = between(&old, &new).unwrap().tables.pop().unwrap_or_default();
        prop_assert_eq!(table.removed + table.changed, surplus(&before, &after));
        prop_assert_eq!(table.added + table.changed, surplus(&after, &before));
    }

    #[test]
    fn equal_rows_stored_in_another_order_are_no_difference(
        layout in prop::sample::select(&LAYOUTS[..]),
        start in prop::collection::vec(edit(), 0..16),
    ) {
        let dir = tempfile::tempdir().unwrap();
        let [old, new] = ["old.db", "new.db"].map(|name| dir.path().join(name));
        build(&old, layout, &start);
        build(&new, layout, &start);
        Connection::open(&new).unwrap().execute_batch(
            "PRAGMA synchronous = OFF;
             CREATE TEMP TABLE moved AS SELECT * FROM t ORDER BY hex(v) DESC;
             DELETE FROM t; INSERT INTO t SELECT * FROM moved; VACUUM",
        ).unwrap();
        prop_assert_eq!(between(&old, &new).unwrap(), Diff::default());
    }
}
