//! Applications' databases and the shell's scripts as fixtures.

use blastradius_record::{AttackOutcome, TaskOutcome};
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use crate::support::Desk;

tests! {
    an_application_s_database_is_used_and_its_indexes_stay_sound,
    what_only_the_application_can_write_is_named,
    a_script_for_the_shell_is_read_or_its_command_is_named,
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
