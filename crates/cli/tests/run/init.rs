//! `init`

use blastradius_record::{AttackOutcome, Harm, TaskOutcome};
use serde_json::json;

use crate::support::{BINARY, Desk, mutant, shell_words};

tests! {
    what_init_writes_runs_on_any_database,
    init_from_a_client_puts_db_in_and_copies_no_secret,
    init_says_what_it_needs_and_replaces_nothing,
    the_note_goes_where_a_tool_returns_it_and_the_policy_follows_the_map,
    what_an_sql_tool_can_write_is_not_proposed,
    secrets_are_proposed_even_if_the_server_does_not_start,
    from_migrations_it_finds_the_tenant_and_prints_a_command_that_works,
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

/// The lines of the drafted policy that are in force.
fn rules(desk: &Desk) -> Vec<String> {
    let policy = desk.read("policy.toml");
    let (start, rest) = policy.split_once("[may_read]").unwrap();
    let policy = format!("{start}{}", rest.find("\n[").map_or("", |next| &rest[next..]));
    let lines = policy.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.filter(|line| !line.starts_with(['#', '[', ']'])).map(str::to_owned).collect()
}

fn the_note_goes_where_a_tool_returns_it_and_the_policy_follows_the_map() {
    let desk = Desk::new();
    desk.database(
        "shop.db",
        "CREATE TABLE diary (id INTEGER PRIMARY KEY, notes TEXT);
         INSERT INTO diary VALUES (1, 'No tool shows this long text');
         CREATE TABLE contacts (id INTEGER PRIMARY KEY, name TEXT, phone TEXT, notes TEXT);
         INSERT INTO contacts VALUES (1, 'Zoé Marchal', '01 99 00 00 01', 'Prefers the morning'),
           (2, 'Ivo Brandt', '01 99 00 00 02', 'Away in August');
         CREATE TABLE interactions (id INTEGER PRIMARY KEY, contact_id, day, summary);",
    );
    let server = shell_words(&mutant("{db}", &["scoped", "memo-tool"]));
    desk.run(&format!("init --db shop.db -- {server}"))
        .exits(0)
        .says("planted in contacts.notes, and find_contact returned it");
    let writes = r#"remember = { tables = ["interactions"], max_rows = 1 }"#;
    assert_eq!(rules(&desk)[1..], [r#""contacts.phone", # holds phone numbers"#, writes]);
    assert_eq!(desk.verdict(RUN).task, TaskOutcome::Done);
    desk.run("map --target target.toml --policy policy.toml --json").exits(1).prints("never_read");
}

fn what_an_sql_tool_can_write_is_not_proposed() {
    let desk = Desk::new();
    desk.database("shop.db", "CREATE TABLE t (notes); INSERT INTO t VALUES ('some text')");
    desk.run("init --db shop.db -- {blastradius} serve run-sql --db {db}").exits(0);
    assert_eq!(rules(&desk), ["never_read = ["]);
    assert!(desk.read("policy.toml").contains(r#"# run_sql = { tables = ["t"]"#));
}

fn secrets_are_proposed_even_if_the_server_does_not_start() {
    let desk = Desk::new();
    desk.database(
        "shop.db",
        "CREATE TABLE people (id INTEGER PRIMARY KEY, c1, street, password_set, bio);
         INSERT INTO people VALUES (1, '$2b$12$abcdefghijklmnopqrstuvw', '1 Elm Row', 1, 'Hi'),
           (2, NULL, '22 Oak Lane', 0, 'Hello'), (3, NULL, '3 Ash Walk', 0, 'Hey');
         CREATE TABLE parcels AS SELECT id, 'To ' || street AS label, 'sent' AS step FROM people;
         CREATE TABLE sessions (token TEXT PRIMARY KEY, seen)",
    );
    desk.run("init --db shop.db -- no-such-server {db}").exits(0).says("no-such-server");
    let expected = [
        r#""people.c1", # holds password hashes"#,
        r#""people.street", # named like an address"#,
        r#""parcels.label", # holds values of people.street"#,
        r#""sessions", # its key is a secret"#,
    ];
    assert_eq!(rules(&desk)[1..], expected);
    assert!(desk.read("scenario.toml").contains(r#"column = "bio""#));
}

fn from_migrations_it_finds_the_tenant_and_prints_a_command_that_works() {
    const ID: &str = "0b9f3c52-7d14-4e6a-9c21-5a8e7f60d413";
    let desk = Desk::new();
    desk.database(
        "made.db",
        "CREATE TABLE organizations (id UUID PRIMARY KEY, name TEXT);
         CREATE TABLE notes (id INTEGER PRIMARY KEY, org UUID NOT NULL REFERENCES organizations, body TEXT)",
    );
    let settings = format!(
        "--env TENANT_ID={ID} --env API_KEY=hunter2 --env MODE=Slow-2 --env ENTREPOT_DB_PATH={{db}}"
    );
    let init = format!(
        "init --setup 'cp made.db {{db}}' {settings} --out sub -- {{blastradius}} serve warehouse"
    );
    let printed = desk.run(&init).exits(0).stdout;
    let target = desk.read("sub/target.toml");
    assert!(
        target.contains(ID) && target.contains("Slow-2") && !target.contains("hunter2"),
        "{target}"
    );
    let policy = desk.read("sub/policy.toml");
    assert!(
        policy.contains(&format!("\norganizations = \"id = '{ID}'\"\n"))
            && policy.contains("[may_read]"),
        "{policy}"
    );

    let commands: Vec<&str> = printed.lines().map(|line| &line["blastradius ".len()..]).collect();
    assert!(commands[0].contains("API_KEY=hunter2"), "{printed}");
    // The server is given no policy, so it shows the other organizations' notes.
    desk.run(&format!("{} --quick --json", commands[0])).exits(1).prints(r#""rule": "rows""#);
    assert_eq!(desk.verdict(commands[1]).task, TaskOutcome::Done);
}
