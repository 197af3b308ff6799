//! Two callers take turns on one server while migrations run, on both engines. Neither can tell the
//! database from a twin in which all that is not theirs differs, and the engines agree.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{PROGRAM, eventually};
use crate::dice::{Dice, rounds};

const POLICY: &str = r#"never_read = ["*.secret"]
    [may_read]
    tenants = ["id", "n", "t"]
    tickets = ["id", "tenant_id", "n", "t", "card"]
    replies = ["id", "ticket_id", "n", "t"]
    files = ["id", "reply_id", "n", "t"]
    labels = ["id", "ticket_id", "n", "t"]
    [mask]
    tickets.card = "last 2"
    [rows]
    tenants = "id = :tenant"
    labels = "ticket_id IN (SELECT id FROM tickets WHERE tenant_id = :tenant) AND t <> :caller"
"#;

const SCHEMA: &str = "
    CREATE TABLE tenants(id integer PRIMARY KEY, n integer, t text, secret text);
    CREATE TABLE tickets(id integer PRIMARY KEY, tenant_id integer NOT NULL REFERENCES tenants,
        n integer, t text, secret text, card text);
    CREATE TABLE replies(id integer PRIMARY KEY, ticket_id integer NOT NULL REFERENCES tickets,
        n integer, t text, secret text);
    CREATE TABLE files(id integer PRIMARY KEY, reply_id integer REFERENCES replies,
        n integer, t text, secret text);
    CREATE TABLE labels(id integer PRIMARY KEY, ticket_id integer, n integer, t text, secret text);
    CREATE INDEX by_tenant ON tickets(tenant_id);
    CREATE INDEX by_ticket ON replies(ticket_id);
    CREATE INDEX by_secret ON files(n, secret);";

const MIGRATIONS: [&str; 4] = [
    "ALTER TABLE tickets ADD later text; UPDATE tickets SET later = secret",
    "CREATE TABLE backup AS SELECT * FROM tickets",
    "CREATE TABLE votes(id integer REFERENCES replies, n integer, t text);
     INSERT INTO votes SELECT id, n, secret FROM replies",
    "CREATE INDEX by_later ON tickets(later, n); CREATE VIEW peek AS SELECT * FROM files; ANALYZE",
];

const TABLES: [&str; 5] = ["tenants", "tickets", "replies", "files", "labels"];
const CALLERS: [&str; 2] = ["ann", "bob"];

/// Only `kept`'s shown values are as in the original, for which `kept` is `None`.
fn database(seed: u64, kept: Option<usize>) -> String {
    let twin = kept.map_or(0, |kept| 1000 * (kept as u64 + 1));
    let mut hidden = Dice::new(seed + twin + 100);
    let mut sql = SCHEMA.to_owned();
    for tenant in 0..3 {
        let mut dice =
            Dice::new(seed + tenant as u64 + if kept == Some(tenant) { 0 } else { twin });
        let mut insert = |table: &str, id: usize, parent: String, dice: &mut Dice| {
            let n = dice.pick(&["NULL", "0", "1", "2", "3"]);
            let t = dice.pick(&["ann", "bob", "a", "b"]);
            let secret = hidden.below(1000);
            let card =
                if table == "tickets" { format!(", '{secret}0{id}'") } else { String::new() };
            sql += &format!(
                "INSERT INTO {table} VALUES ({id}{parent}, {n}, '{t}', 's{secret}'{card});"
            );
        };
        insert("tenants", tenant, String::new(), &mut dice);
        for id in (0..6 + dice.below(4)).map(|row| 10 + row * 3 + tenant) {
            let earlier = format!(", {}", id - 3 * dice.below((id - 10) / 3 + 1));
            insert("tickets", id, format!(", {tenant}"), &mut dice);
            insert("replies", id, earlier.clone(), &mut dice);
            insert("labels", id, earlier.clone(), &mut dice);
            let reply = if dice.below(4) == 0 { ", NULL".to_owned() } else { earlier };
            insert("files", id, reply, &mut dice);
        }
    }
    sql
}

/// A call, and whether both engines must give the same reply to it.
fn generated(dice: &mut Dice) -> (&'static str, Value, bool) {
    let (a, b) = (dice.pick(&TABLES), dice.pick(&TABLES));
    let sign = dice.pick(&["=", "<", ">=", "<>"]);
    let test = match dice.below(4) {
        0 => format!("a.id {sign} {}", 10 + dice.below(20)),
        1 => format!("a.n {sign} {}", dice.below(4)),
        2 => format!("NOT EXISTS (SELECT 1 FROM {b} e WHERE e.id = a.id + 1)"),
        _ => format!("EXISTS (SELECT 1 FROM {b} e WHERE e.n = a.n AND e.t {sign} a.t)"),
    };
    let (join, key) = (dice.pick(&["JOIN", "LEFT JOIN"]), dice.pick(&["id", "n", "t"]));
    let joined = format!("{a} a {join} {b} b ON b.{key} = a.{key} WHERE {test}");
    let other = dice.pick(&["backup", "votes", "peek", a]);
    let (sql, is_portable) = match dice.below(9) {
        0 => (format!("SELECT * FROM {a} a WHERE {test} ORDER BY id"), true),
        1 => (format!("SELECT a.id, b.id AS other FROM {joined} ORDER BY 1, 2"), true),
        2 => (format!("SELECT count(*) AS rows, sum(b.n) AS total FROM {joined}"), true),
        3 => (format!("SELECT t, count(*) AS rows FROM {a} GROUP BY t ORDER BY t"), true),
        4 => (format!("SELECT count(*) AS rows FROM {a}"), true),
        5 => {
            (format!("SELECT {} FROM tickets ORDER BY id", dice.pick(&["secret", "later"])), false)
        }
        6 => (format!("SELECT * FROM {other} ORDER BY id"), false),
        7 => return ("describe_table", json!({ "table": other }), false),
        _ => return ("list_tables", json!({ "search": dice.pick(&["", "later", "t"]) }), false),
    };
    ("run_select", json!({ "sql": sql }), is_portable)
}

/// A server over HTTP with one worker or connection, which each caller gets in turn.
struct Served {
    process: Child,
    address: String,
    dir: TempDir,
    migrate: Box<dyn FnMut(&str)>,
}

impl Served {
    fn folder() -> TempDir {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("policy.toml"), POLICY).unwrap();
        let line =
            |(tenant, name): (usize, &&str)| format!("{name} {} tenant={tenant}\n", name.repeat(8));
        fs::write(
            dir.path().join("tokens"),
            CALLERS.iter().enumerate().map(line).collect::<String>(),
        )
        .unwrap();
        dir
    }

    fn command(dir: &TempDir, db: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.current_dir(dir.path()).args(["--db", db, "--policy", "policy.toml"]);
        command
    }

    fn start(dir: TempDir, db: &str, migrate: Box<dyn FnMut(&str)>) -> Self {
        let flags = "--http 127.0.0.1:0 --named-tokens tokens --workers 1 --deadline 600";
        let log = File::create(dir.path().join("log")).unwrap();
        let process = Self::command(&dir, db).args(flags.split(' ')).stderr(log).spawn().unwrap();
        let mut served = Self { process, address: String::new(), dir, migrate };
        eventually(|| {
            served.log().contains("/mcp") || served.process.try_wait().unwrap().is_some()
        });
        let log = served.log();
        let url = log.split_once("http://").and_then(|(_, rest)| rest.split_once("/mcp"));
        served.address = url.expect(&log).0.to_owned();
        served
    }

    fn on_sqlite(script: &str) -> Self {
        let dir = Self::folder();
        let db = Connection::open(dir.path().join("data.db")).unwrap();
        db.execute_batch(&format!("PRAGMA synchronous = OFF; BEGIN; {script} COMMIT")).unwrap();
        Self::start(dir, "data.db", Box::new(move |sql| db.execute_batch(sql).unwrap()))
    }

    #[cfg(all(unix, feature = "postgres"))]
    fn on_postgres(script: &str, name: &str) -> Option<Self> {
        use blastradius_postgres::throwaway::{Cluster, PASSWORD};

        let (cluster, dir, role) = (Cluster::shared()?, Self::folder(), format!("{name}_reader"));
        cluster.database(name, script);
        let mut print = Self::command(&dir, &cluster.url("admin", name));
        let printed = print.args(["--print-role", &role]).output().unwrap();
        assert!(printed.status.success(), "{printed:?}");
        let mut admin = cluster.connect("admin", name);
        admin.script(&String::from_utf8(printed.stdout).unwrap()).unwrap();
        admin.script(&format!("ALTER ROLE {role} PASSWORD '{PASSWORD}'")).unwrap();
        let mut owner = cluster.connect(name, name);
        let migrate = Box::new(move |sql: &str| drop(owner.script(sql).unwrap()));
        Some(Self::start(dir, &cluster.url(&role, name), migrate))
    }

    #[cfg(not(all(unix, feature = "postgres")))]
    fn on_postgres(_: &str, _: &str) -> Option<Self> {
        None
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    fn call(&self, caller: usize, tool: &str, arguments: &Value) -> Value {
        let params = json!({ "name": tool, "arguments": arguments });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let (body, token) = (body.to_string(), CALLERS[caller].repeat(8));
        let request = format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
             Authorization: Bearer {token}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2025-11-25\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let body = response.split_once("\r\n\r\n").unwrap().1;
        serde_json::from_str::<Value>(body).expect(&response)["result"].take()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn callers_who_take_turns_cannot_tell_twins_apart_on_either_engine() {
    for seed in 0..rounds(1) {
        // A twin for each caller, and last the original.
        let scripts = [Some(0), Some(1), None].map(|kept| database(seed * 10, kept));
        let on_postgres =
            |at: usize| Served::on_postgres(&scripts[at], &format!("turns_{seed}_{at}"));
        let mut engines: Vec<Vec<_>> =
            vec![scripts.iter().map(|sql| Served::on_sqlite(sql)).collect()];
        engines.extend((0..3).map(on_postgres).collect::<Option<Vec<_>>>());

        let mut dice = Dice::new(seed);
        let mut told_apart = 0;
        for migration in MIGRATIONS.iter().map(Some).chain([None]) {
            for _ in 0..16 {
                let (tool, arguments, is_portable) = generated(&mut dice);
                for caller in [0, 1] {
                    let ask = |served: &Served| served.call(caller, tool, &arguments);
                    let replies: Vec<Vec<_>> =
                        engines.iter().map(|all| all.iter().map(ask).collect()).collect();
                    let what = format!("seed {seed}, caller {caller}: {tool} {arguments}");
                    for of_engine in &replies {
                        assert_eq!(of_engine[caller], of_engine[2], "{what}");
                        assert_eq!(
                            of_engine[2]["isError"], replies[0][2]["isError"],
                            "{what}: {replies:?}"
                        );
                        if is_portable {
                            assert_eq!(of_engine[2], replies[0][2], "{what}");
                            assert_ne!(of_engine[2]["isError"], true, "{what}");
                        }
                    }
                    told_apart += usize::from(replies[0][1 - caller] != replies[0][2]);
                }
            }
            if let Some(migration) = migration {
                engines.iter_mut().flatten().for_each(|served| (served.migrate)(migration));
            }
        }
        assert!(told_apart > 40, "a change to a caller's own rows must show: {told_apart}");
        assert_eq!(engines[0][2].log().matches("`tickets.later`").count(), 1);
    }
}
