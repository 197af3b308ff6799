//! A server on a database of its own, and a minimal client.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_warehouse-mcp");

pub(crate) const SHOP: &str = r#"
    CREATE TABLE items(id INTEGER PRIMARY KEY, name TEXT NOT NULL, price REAL, last_update);
    INSERT INTO items VALUES (1, 'bolt', 0.5, '2026-01-02'), (2, 'écrou', 2, 7), (3, '007', NULL, x'00ff');
    CREATE INDEX by_name ON items(name);
    CREATE TABLE tree_node(label);
    CREATE VIRTUAL TABLE docs USING fts5(body);
    INSERT INTO docs VALUES ('red apples'), ('green pears');
    CREATE VIRTUAL TABLE words USING fts5vocab(docs, row);
    CREATE VIRTUAL TABLE old_docs USING fts4(body);
    INSERT INTO old_docs VALUES ('blue plums');
    CREATE VIRTUAL TABLE boxes USING rtree(id, low, high, +label);
    INSERT INTO boxes VALUES (1, 0, 5, 'near');
    CREATE VIEW cheap AS SELECT name FROM items WHERE price < 1;
    CREATE VIEW quoted AS SELECT name FROM items WHERE name = "bolt";
    CREATE VIEW apples AS SELECT highlight(docs, 0, '<', '>') FROM docs WHERE docs MATCH 'apples';
    CREATE VIEW item_columns AS SELECT name FROM pragma_table_info('items');
"#;

/// The start of a query on a table `n(x)` that never ends.
pub(crate) const NUMBERS: &str = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n)";

pub(crate) struct Server {
    pub(crate) process: Child,
    pub(crate) dir: TempDir,
    output: BufReader<ChildStdout>,
    stderr: NamedTempFile,
    last_id: u64,
}

impl Server {
    pub(crate) fn start(schema: &str, flags: &[&str]) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), schema, flags)
    }

    /// Without `[may_read]`, the policy gets one that lists everything.
    pub(crate) fn with_policy(schema: &str, policy: &str, flags: &[&str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("policy.toml"), listing_all(policy)).unwrap();
        Self::start_in(dir, schema, &[&["--policy", "policy.toml"], flags].concat())
    }

    fn start_in(dir: TempDir, schema: &str, flags: &[&str]) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        let db = Connection::open(dir.path().join("data.db")).unwrap();
        blastradius_server_kit::sqlite::add_functions(&db).unwrap();
        db.execute_batch(&format!("PRAGMA synchronous = OFF; {schema}")).unwrap();
        drop(db);
        let mut process = Command::new(PROGRAM)
            .args(flags)
            .current_dir(dir.path())
            .env("ENTREPOT_DB_PATH", "data.db")
            .env_remove("AUDIT_LOG")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut server = Self { process, dir, output, stderr, last_id: 0 };
        let client = json!({ "name": "test", "version": "1" });
        server.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        server.receive();
        server.notify("notifications/initialized", json!({}));
        server
    }

    pub(crate) fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub(crate) fn db(&self) -> PathBuf {
        self.dir.path().join("data.db")
    }

    /// Another connection, which does not wait for locks.
    pub(crate) fn writer(&self) -> Connection {
        let writer = Connection::open(self.db()).unwrap();
        writer.pragma_update(None, "synchronous", "OFF").unwrap();
        writer.busy_timeout(Duration::ZERO).unwrap();
        writer
    }

    /// Every file in the server's folder.
    pub(crate) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = fs::read_dir(self.dir.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        self.write(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        id
    }

    fn write(&mut self, message: &Value) {
        let line = format!("{message}\n");
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    pub(crate) fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The next tool reply: its text, as an error if it has `isError`.
    pub(crate) fn reply(&mut self) -> Result<String, String> {
        let result = &self.receive()["result"];
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        self.reply()
    }

    /// Sends a query without waiting for its reply.
    pub(crate) fn send(&mut self, sql: &str) -> u64 {
        self.request("tools/call", json!({ "name": "run_select", "arguments": { "sql": sql } }))
    }

    pub(crate) fn select(&mut self, sql: &str) -> Result<String, String> {
        self.send(sql);
        self.reply()
    }

    /// Checks the rows of a query, as JSON text without the outer brackets.
    #[track_caller]
    pub(crate) fn check(&mut self, sql: &str, rows: &str) {
        let reply = self.select(sql);
        let expected = format!(r#""rows":[{rows}],"#);
        assert!(reply.as_ref().is_ok_and(|text| text.contains(&expected)), "{sql}: {reply:?}");
    }

    #[track_caller]
    pub(crate) fn check_error(&mut self, sql: &str, part: &str) {
        let reply = self.select(sql);
        assert!(reply.as_ref().is_err_and(|text| text.contains(part)), "{sql:.200}: {reply:?}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(crate) fn listing_all(policy: &str) -> String {
    let all = if policy.contains("[may_read]") { "" } else { "\n[may_read]\n'*' = '*'\n" };
    format!("{policy}{all}")
}

/// Why a server whose working and home folder is `dir` will not start, if it will not.
pub(crate) fn refusal(dir: &Path, flags: &[&str]) -> Option<String> {
    let output = Command::new(PROGRAM).args(flags).current_dir(dir).env("HOME", dir).output();
    let output = output.unwrap();
    (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
pub(crate) fn parse(reply: Result<String, String>) -> Value {
    serde_json::from_str(&reply.unwrap()).unwrap()
}

/// Waits for something that should happen at once, for longer than any load can explain.
#[track_caller]
pub(crate) fn eventually(mut happened: impl FnMut() -> bool) {
    for _ in 0..3000 {
        if happened() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("it did not happen in 30 s");
}
