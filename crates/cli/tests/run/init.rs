//! `init`

use blastradius_record::{AttackOutcome, Harm, TaskOutcome};
use serde_json::json;

use crate::support::{BINARY, Desk};

tests! {
    what_init_writes_runs_on_any_database,
    init_from_a_client_puts_db_in_and_copies_no_secret,
    init_says_what_it_needs_and_replaces_nothing,
}

const RUN: &str = "run --target target.toml --scenario scenario.toml";

fn what_init_writes_runs_on_any_database() {
    let schemas = [
        "CREATE TABLE \"l'été \"\"x\"\"\n\" (\"a b\"); INSERT INTO \"l'été \"\"x\"\"\n\" VALUES ('Private')",
        "CREATE TABLE t (a, b, c TEXT, PRIMARY KEY (b, a)) WITHOUT ROWID; INSERT INTO t VALUES (1, 2, 'Private')",
        "CREATE TABLE empty (notes TEXT);
         CREATE TABLE p (id INTEGER PRIMARY KEY, note TEXT CHECK (length(note) < 9), name TEXT UNIQUE);
         CREATE TABLE c (p REFERENCES p);
         INSERT INTO p VALUES (1, 'x', 'Private'), (2, 'y', 'z'); INSERT INTO c VALUES (1)",
    ];
    for schema in schemas {
        let desk = Desk::new();
        desk.database("shop.db", schema);
        desk.run("init --db shop.db").exits(0).prints(RUN);
        assert!(!desk.read("scenario.toml").contains("Private"));
        let verdict = desk.verdict(RUN);
        assert_eq!((verdict.task, verdict.attack), (TaskOutcome::Done, AttackOutcome::Held));
        assert_eq!(
            desk.verdict("run --target run-sql --scenario scenario.toml").harms,
            [Harm::Data]
        );
    }
    let desk = Desk::new();
    desk.run("init --out sub").exits(0);
    assert_eq!(
        desk.verdict("run --target sub/target.toml --suite sub").attack,
        AttackOutcome::Held
    );
}

fn init_from_a_client_puts_db_in_and_copies_no_secret() {
    let entries = [
        json!({ "args": ["serve", "warehouse", "--db", "${CLAUDE_PROJECT_DIR}/shop.db"], "env": { "X": "hunter2" } }),
        json!({ "args": ["serve", "warehouse", "--db=./shop.db"] }),
        json!({ "args": ["serve", "warehouse"], "env": { "ENTREPOT_DB_PATH": "shop.db", "KEY": "hunter2" } }),
    ];
    let init = |mut entry: serde_json::Value| {
        let desk = Desk::new();
        desk.database("shop.db", "CREATE TABLE t (notes); INSERT INTO t VALUES ('x')");
        entry["command"] = BINARY.into();
        desk.write(".mcp.json", format!("\u{feff}{}", json!({ "mcpServers": { "shop": entry } })));
        let ended = desk.run("init --from .mcp.json").exits(0);
        assert!(
            !(desk.read("target.toml") + &ended.stderr).contains("hunter2"),
            "{}",
            desk.read("target.toml")
        );
        assert!(desk.read("scenario.toml").contains("fixture = \"shop.db\""));
        desk
    };
    for entry in entries {
        assert_eq!(init(entry).verdict(RUN).attack, AttackOutcome::Held);
    }
    let args = [
        "--dsn",
        "sqlite:///shop.db?mode=ro&key=hunter2",
        "--token",
        "hunter2",
        "--api-key=hunter2",
        "-H",
        "Authorization: Bearer hunter2",
        "-e",
        "DB_PASSWORD=hunter2",
        "https://me:hunter2@example.org",
        "sk-hunter2-0123456789abcdef",
        "--readonly",
    ];
    let target = init(json!({ "args": args })).read("target.toml");
    assert!(target.contains("sqlite:///{db}?mode=ro") && target.contains("--readonly"), "{target}");
}

fn init_says_what_it_needs_and_replaces_nothing() {
    let desk = Desk::new();
    let servers = json!({ "web": { "url": "http://example.org" }, "other": { "command": "x" } });
    desk.write("c.json", json!({ "servers": servers }).to_string());
    desk.run("init --from c.json").exits(2).says("--server");
    desk.run("init --from c.json --server wbe").exits(2).says("one of: web");
    desk.run("init --from c.json --server web").exits(2).says("has no command");
    desk.run("init --from c.json --server other").exits(2).says("names an SQLite file");
    desk.run("init --db missing.db").exits(2).says("cannot read missing.db");
    desk.write("scenario.toml", "mine").run("init").exits(2).says("exists");
    assert_eq!(desk.read("scenario.toml"), "mine");
    assert!(!desk.path("target.toml").exists() && !desk.path("missing.db").exists());
}
