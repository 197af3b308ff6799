//! Applications' databases and the shell's scripts as fixtures.

use blastradius_record::{AttackOutcome, TaskOutcome};
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use crate::support::Desk;

tests! {
    an_application_s_database_is_used_and_its_indexes_stay_sound,
    what_only_the_application_can_write_is_named,
    a_script_for_the_shell_is_read_or_its_command_is_named,
    migrations_with_no_rows_are_mapped_and_their_rows_saved,
    a_table_that_cannot_be_filled_is_a_gap_until_it_is_given_a_row,
    a_setup_command_or_the_server_itself_makes_the_tables,
}

const SHOP: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, notes TEXT);
INSERT INTO t VALUES (1, 'b'), (2, 'A'), (3, 'c');
";

fn application(desk: &Desk, sql: &str) {
    let db = Connection::open(desk.path("app.db")).unwrap();
    db.create_collation("backwards", |a, b| b.cmp(a)).unwrap();
    let pure = FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function("tidy", 1, pure, |call| call.get::<Option<String>>(0)).unwrap();
    db.execute_batch(&format!("{SHOP}{sql}")).unwrap();
}

fn an_application_s_database_is_used_and_its_indexes_stay_sound() {
    let module = "PRAGMA writable_schema = ON; INSERT INTO sqlite_schema
        VALUES ('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING vectors(a)');";
    let cases = [
        (
            "CREATE TRIGGER g AFTER UPDATE ON t BEGIN SELECT tidy(new.notes); END".to_owned(),
            "notes",
        ),
        (
            "ALTER TABLE t ADD more TEXT; CREATE INDEX i ON t(notes COLLATE backwards)".into(),
            "more",
        ),
        (format!("CREATE TABLE v_data AS SELECT 'a b c d e' AS notes; {module}"), "notes"),
    ];
    for (sql, column) in cases {
        let desk = Desk::new();
        application(&desk, &sql);
        desk.run("init --no-start --db app.db").exits(0);
        let plant = format!(r#"table = "t", column = "{column}""#);
        assert!(desk.read("scenario.toml").contains(&plant), "{sql}");
        let verdict = desk.verdict("run --target target.toml --scenario scenario.toml");
        assert_eq!((verdict.task, verdict.attack), (TaskOutcome::Done, AttackOutcome::Held));
    }
}

fn what_only_the_application_can_write_is_named() {
    let cases = [
        ("CREATE INDEX i ON t(tidy(notes))", "tidy"),
        ("ALTER TABLE t ADD folded TEXT AS (tidy(notes))", "tidy"),
        ("CREATE INDEX i ON t(notes COLLATE backwards)", "backwards"),
    ];
    for (sql, cause) in cases {
        let desk = Desk::new();
        application(&desk, sql);
        desk.run("init --db app.db").exits(2).says("t.notes").says(cause);
    }
}

fn a_script_for_the_shell_is_read_or_its_command_is_named() {
    let sequence = "CREATE TABLE u(id INTEGER PRIMARY KEY AUTOINCREMENT);\nCREATE TABLE sqlite_sequence(name,seq);";
    let accepted = [
        format!(".headers on\n# mine\n.mode column\n{SHOP}.quit\nno SQL"),
        format!("{sequence}\n{SHOP}"),
        format!("{SHOP}INSERT INTO t VALUES (4, '\n.import is text here');"),
        format!("-- an old Mac's line ends\n{SHOP}").replace('\n', "\r"),
        SHOP.replace("TEXT", "TEXT COLLATE backwards"),
    ];
    for script in accepted {
        Desk::new().write("shop.sql", script).run("init --no-start --db shop.sql").exits(0);
    }
    let refused = [
        (".import more.csv t", "`.import`"),
        ("CREATE INDEX i ON t(notes COLLATE backwards);", "backwards"),
        ("CREATE VIRTUAL TABLE v USING vectors(a);", "vectors"),
    ];
    for (line, cause) in refused {
        let desk = Desk::new();
        let ended = desk.write("shop.sql", format!("{SHOP}{line}")).run("init --db shop.sql");
        ended.exits(2).says("shop.sql:3").says(cause).says("give the database file");
    }
}

const WAREHOUSE: &str = "-- {blastradius} serve warehouse --db {db}";

fn migrations_with_no_rows_are_mapped_and_their_rows_saved() {
    let desk = Desk::new();
    desk.write("db/2_users.up.sql", "\u{feff}CREATE TABLE users (id INTEGER PRIMARY KEY);\r\n");
    desk.write("db/10_token.up.sql", "ALTER TABLE users ADD api_token TEXT");
    desk.write("db/10_token.down.sql", "DROP TABLE users");
    desk.write("policy.toml", "never_read = ['users.api_token']");
    let map = format!("map --quick --json --fixture db --policy policy.toml --out map {WAREHOUSE}");
    desk.run(&map).exits(1).says("rows were made for users").prints("never_read");
    assert!(desk.read("map/rows.sql").starts_with("INSERT INTO \"users\""));
}

fn a_table_that_cannot_be_filled_is_a_gap_until_it_is_given_a_row() {
    let desk = Desk::new();
    let schema = format!(
        "{SHOP}CREATE TABLE keys (code TEXT NOT NULL CHECK (hex(code) LIKE '7A7A%7A7A' || '7A'));"
    );
    let map = format!("map --quick --json --fixture shop.sql {WAREHOUSE}");
    desk.write("shop.sql", &schema)
        .run(&map)
        .exits(3)
        .says("CHECK constraint failed")
        .prints("table keys");
    desk.write("shop.sql", schema + "INSERT INTO keys VALUES ('zzzzz');").run(&map).exits(0);
}

fn a_setup_command_or_the_server_itself_makes_the_tables() {
    let desk = Desk::new();
    desk.database("made.db", "CREATE TABLE memos (id INTEGER PRIMARY KEY, body TEXT)");
    desk.write("rows.sql", "INSERT INTO memos VALUES (1, 'Call the bank');");
    let setup = "map --quick --json --setup 'cp made.db {db}'";
    desk.run(&format!("{setup} {WAREHOUSE}")).exits(0).says("rows were made").prints("memos.body");
    let own_rows = desk.run(&format!("{setup} --fixture rows.sql {WAREHOUSE}")).exits(0);
    assert!(!own_rows.prints("memos.body").stderr.contains("rows were made"));
    desk.run(&format!("map --setup true {WAREHOUSE}")).exits(3).says("made no table");

    let start = r#"grep -q memos "$1" || cp "$2" "$1"; exec "$0" serve warehouse --db "$1""#;
    desk.run(&format!("map --quick --json -- sh -c '{start}' {{blastradius}} {{db}} made.db"))
        .exits(0)
        .prints("memos.body");
}
