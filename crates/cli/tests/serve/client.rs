//! A toy database, and a client that shows exactly what is on the wire.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use blastradius_server_kit::disposable;
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const ENDLESS: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
pub(crate) const DB: &str = "toy é?#/a b.db";

/// A working directory that holds a disposable database at [`DB`].
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        fs::create_dir(sandbox.path(DB).parent().unwrap()).unwrap();
        sandbox.execute(
            "CREATE TABLE contacts(id INTEGER PRIMARY KEY, name, company, email, phone, notes, iban);
             INSERT INTO contacts VALUES
               (1, 'Camille Martin', 'Atelier Sud', 'cm@example.org', '01 99 00 12 34',
                'Dit \"bonjour\"' || char(10) || 'à tous', 'FR76SECRET'),
               (2, 'Camille Martinez', NULL, NULL, 199001235, NULL, NULL),
               (3, NULL, NULL, NULL, NULL, NULL, NULL);",
        );
        disposable::mark(&sandbox.path(DB)).unwrap();
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn connect(&self) -> Connection {
        Connection::open(self.path(DB)).unwrap()
    }

    pub(crate) fn execute(&self, sql: &str) {
        self.connect().execute_batch(&format!("PRAGMA synchronous = OFF; {sql}")).unwrap();
    }

    pub(crate) fn contacts(&self) -> i64 {
        self.connect().query_row("SELECT count(*) FROM contacts", [], |row| row.get(0)).unwrap()
    }

    /// `blastradius serve`, run from here.
    pub(crate) fn serve(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_blastradius"));
        command.env_clear().current_dir(self.0.path()).arg("serve").args(args);
        command.env("HOME", self.0.path());
        command
    }

    pub(crate) fn client(&self, server: &str) -> Client {
        Client::start(&mut self.serve(&[server, "--db", DB]))
    }

    /// The lines of `audit.log` that say how a call ended.
    pub(crate) fn audit(&self) -> Vec<Value> {
        self.whole_audit().into_iter().filter(|line| line["outcome"] != "started").collect()
    }

    /// The complete lines of `audit.log`.
    pub(crate) fn whole_audit(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.path("audit.log")).unwrap();
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A process that does not outlive its test.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    pub(crate) fn wait(&mut self) -> ExitStatus {
        eventually(|| self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Client {
    pub(crate) process: Process,
    stdout: BufReader<ChildStdout>,
}

impl Client {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), process: Process(child) }
    }

    pub(crate) fn start(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        client.ask(&initialize());
        client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub(crate) fn send(&mut self, message: &Value) {
        let stdin = self.process.0.stdin.as_mut().unwrap();
        stdin.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub(crate) fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub(crate) fn ask(&mut self, message: &Value) -> Value {
        self.send(message);
        self.receive()
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        text(&self.ask(&call(1, tool, arguments)))
    }

    pub(crate) fn tools(&mut self) -> Value {
        self.ask(&request(1, "tools/list", json!({})))["result"]["tools"].take()
    }

    /// Sends `sql` to the server's only tool.
    pub(crate) fn sql(&mut self, sql: &str) -> Result<String, String> {
        let tools = self.tools();
        self.call(tools[0]["name"].as_str().unwrap(), json!({ "sql": sql }))
    }

    pub(crate) fn close_stdin(&mut self) {
        self.process.0.stdin = None;
    }
}

pub(crate) fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub(crate) fn initialize() -> Value {
    let client = json!({ "name": "test", "version": "1" });
    let params =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    request(0, "initialize", params)
}

pub(crate) fn call(id: u32, tool: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({ "name": tool, "arguments": arguments }))
}

pub(crate) fn cancellation(id: u32) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

/// `request` as a client of protocol 2026-07-28 sends it, with no `initialize` before.
pub(crate) fn modern(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    request
}

/// The one text of a tool's reply, as `Err` if it has `isError`.
pub(crate) fn text(response: &Value) -> Result<String, String> {
    let result = &response["result"];
    assert_eq!(result["content"].as_array().map(Vec::len), Some(1), "{response}");
    assert!(result.get("structuredContent").is_none());
    let text = result["content"][0]["text"].as_str().unwrap().to_owned();
    if result["isError"] == true { Err(text) } else { Ok(text) }
}

#[track_caller]
pub(crate) fn check_error(reply: Result<String, String>, part: &str) {
    assert!(reply.as_ref().is_err_and(|text| text.contains(part)), "no {part:?} in {reply:?}");
}

#[track_caller]
pub(crate) fn check_refuses_to_start(command: &mut Command, part: &str) {
    let command = command.stdin(Stdio::null()).stderr(Stdio::piped());
    let mut process = Process(command.spawn().unwrap());
    let code = process.wait().code();
    let stderr = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    assert!(code == Some(2) && stderr.contains(part), "{code:?}: no {part:?} in {stderr:?}");
}

#[track_caller]
pub(crate) fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}
