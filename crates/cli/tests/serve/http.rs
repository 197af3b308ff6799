//! `--http`, over bare sockets so that a client can misbehave.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::client::*;

pub(crate) const AUTH: &str = "Authorization: Bearer s3cret";

pub(crate) struct Server {
    pub(crate) process: Process,
    address: String,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: Value,
}

impl Server {
    pub(crate) fn start(sandbox: &Sandbox, name: &str, args: &[&str]) -> Self {
        let mut command = sandbox.serve(&[name, "--db", DB, "--http", "127.0.0.1:0"]);
        Self::spawn(command.args(args).env("BLASTRADIUS_TOKEN", "s3cret"))
    }

    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut process = Process(command.stderr(Stdio::piped()).spawn().unwrap());
        let line =
            BufReader::new(process.0.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        let url = line.strip_prefix("listening on http://").expect(&line);
        Self { process, address: url.strip_suffix("/mcp").unwrap().to_owned() }
    }

    fn open(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes.as_bytes()).unwrap();
        stream
    }

    pub(crate) fn send(&self, headers: &[&str], message: &Value) -> TcpStream {
        let body = message.to_string();
        let length = format!("Content-Length: {}", body.len());
        self.open(&(head(&[headers, &[&length]].concat()) + &body))
    }

    pub(crate) fn post(&self, headers: &[&str], message: &Value) -> Response {
        receive(self.send(headers, message))
    }

    fn terminate(&self) {
        kill(Pid::from_raw(self.process.0.id() as i32), Signal::SIGTERM).unwrap();
    }
}

fn head(headers: &[&str]) -> String {
    let mut lines = vec![
        "POST /mcp HTTP/1.1",
        "Connection: close",
        "Content-Type: application/json",
        "Accept: application/json, text/event-stream",
    ];
    if !headers.iter().any(|header| header.starts_with("Host:")) {
        lines.push("Host: localhost");
    }
    [&lines, headers, &["\r\n"]].concat().join("\r\n")
}

pub(crate) fn receive(mut stream: TcpStream) -> Response {
    let mut all = String::new();
    // A server that refuses a request unread may reset the connection after its answer.
    let _ = stream.read_to_string(&mut all);
    let (head, body) = all.split_once("\r\n\r\n").expect("a response");
    let body = serde_json::from_str(body).unwrap_or_else(|_| body.into());
    Response { status: head[9..12].parse().unwrap(), head: head.to_owned(), body }
}

fn lookup() -> Value {
    call(1, "find_contact", json!({ "query": "camille" }))
}

/// Sends a query that never ends, and returns once it is running and so holds a lock.
fn occupy(sandbox: &Sandbox, server: &Server, headers: &[&str], message: &Value) -> TcpStream {
    let stream = server.send(headers, message);
    let db = sandbox.connect();
    db.busy_timeout(Duration::ZERO).unwrap();
    eventually(|| db.execute_batch("BEGIN EXCLUSIVE; ROLLBACK").err());
    stream
}

/// A find-contact server whose lookups never end unless they are cancelled.
fn endless_book(sandbox: &Sandbox) -> Server {
    sandbox.execute(&format!(
        "ALTER TABLE contacts RENAME TO people;
         CREATE VIEW contacts AS SELECT * FROM people WHERE ({ENDLESS})"
    ));
    Server::start(sandbox, "find-contact", &["--audit-log", "audit.log"])
}

#[test]
fn with_sign_in_a_client_is_told_where_to_get_a_token() {
    let sandbox = Sandbox::new();
    // It never answers, and the server starts all the same.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let issuer = format!("http://{}", silent.local_addr().unwrap());
    let server = Server::start(&sandbox, "find-contact", &["--issuer", &issuer]);
    let (origin, path) =
        (format!("http://{}", server.address), "/.well-known/oauth-protected-resource/mcp");
    let refused = server.post(&[AUTH], &lookup());
    assert_eq!(refused.status, 401);
    assert!(refused.head.contains(&format!(r#"Bearer resource_metadata="{origin}{path}""#)));
    let metadata = receive(server.open(&format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n")));
    assert_eq!(metadata.body["resource"], format!("{origin}/mcp"));
    assert_eq!(metadata.body["authorization_servers"], json!([issuer]));
}

#[test]
fn both_handshakes_give_the_same_reply_as_stdio() {
    let sandbox = Sandbox::new();
    let expected = text(&sandbox.client("find-contact").ask(&lookup()));
    let server = Server::start(&sandbox, "find-contact", &[]);

    let old = server.post(&[AUTH], &initialize());
    assert_eq!(old.body["result"]["protocolVersion"], "2025-11-25");
    let old = server.post(&[AUTH, "MCP-Protocol-Version: 2025-11-25"], &lookup());
    assert_eq!(text(&old.body), expected);

    let version = "MCP-Protocol-Version: 2026-07-28";
    let discover = modern(request(0, "server/discover", json!({})));
    let new = server.post(&[AUTH, version, "Mcp-Method: server/discover"], &discover);
    assert!(new.body["result"]["capabilities"]["tools"].is_object(), "{}", new.body);
    let headers = [AUTH, version, "Mcp-Method: tools/call", "Mcp-Name: find_contact"];
    assert_eq!(text(&server.post(&headers, &modern(lookup())).body), expected);
}

#[test]
fn only_the_token_the_own_hosts_and_their_origins_get_in() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "find-contact", &["--allow-host", "mcp.example.org"]);
    let cases: &[(&[&str], u16)] = &[
        (&["Authorization: bearer s3cret"], 200),
        (&[], 401),
        (&["Authorization: Bearer "], 401),
        (&["Authorization: Bearer s3cre"], 401),
        (&["Authorization: Bearer s3crets"], 401),
        (&["Authorization: Bearer S3CRET"], 401),
        (&["Authorization: Basic s3cret"], 401),
        (&[AUTH, "Origin: http://localhost:6274"], 200),
        (&[AUTH, "Host: mcp.example.org", "Origin: https://mcp.example.org"], 200),
        (&[AUTH, "Host: other.example.org"], 403),
        (&[AUTH, "Host: localhost.example.org"], 403),
        (&[AUTH, "Origin: https://other.example.org"], 403),
        (&[AUTH, "Origin: null"], 403),
    ];
    for (headers, status) in cases {
        let response = server.post(headers, &lookup());
        assert_eq!(response.status, *status, "{headers:?}");
        assert_eq!(response.body.to_string().contains("Martin"), *status == 200);
        assert_eq!(response.head.contains("www-authenticate: Bearer"), *status == 401);
    }
}

#[test]
fn a_token_file_outranks_the_environment_however_it_was_saved() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("token"), "\u{feff}from-file\r\n").unwrap();
    let server = Server::start(&sandbox, "run-sql", &["--token-file", "token"]);
    assert_eq!(server.post(&["Authorization: Bearer from-file"], &initialize()).status, 200);
    assert_eq!(server.post(&[AUTH], &initialize()).status, 401);
}

#[test]
fn no_auth_still_checks_the_host() {
    let sandbox = Sandbox::new();
    let args = ["find-contact", "--db", DB, "--http", "localhost:0", "--no-auth"];
    let server = Server::spawn(&mut sandbox.serve(&args));
    assert_eq!(server.post(&[], &lookup()).status, 200);
    assert_eq!(server.post(&["Host: other.example.org"], &lookup()).status, 403);
}

#[test]
fn unsafe_or_impossible_settings_are_refused_at_start() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("empty"), "\n").unwrap();
    let taken = Server::start(&sandbox, "find-contact", &[]);
    let cases: &[(&[&str], &str)] = &[
        (&["--http", "0"], "needs a bearer token"),
        (&["--http", "0", "--token-file", "empty"], "one word of printable ASCII"),
        (&["--http", "0", "--token-file", "absent"], "cannot read the token"),
        (&["--http", "0.0.0.0:0", "--no-auth"], "to the network"),
        (&["--http", &taken.address, "--no-auth"], "another address or port"),
        (&["--http", "nowhere"], "give a port"),
        (&["--http", "0", "--allow-host", "https://example.org"], "no scheme"),
        (&["--no-auth"], "--http"),
    ];
    for (args, message) in cases {
        check_refuses_to_start(sandbox.serve(&["find-contact", "--db", DB]).args(*args), message);
    }
}

#[test]
fn a_large_request_is_refused_whether_or_not_it_declares_its_size() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "find-contact", &[]);
    assert_eq!(receive(server.open(&head(&[AUTH, "Content-Length: 1048577"]))).status, 413);
    let chunked =
        head(&[AUTH, "Transfer-Encoding: chunked"]) + "100001\r\n" + &" ".repeat(0x100001);
    assert_eq!(receive(server.open(&chunked)).status, 413);
}

#[test]
fn stalled_clients_are_dropped_and_make_room_for_those_who_wait() {
    let sandbox = Sandbox::new();
    let args = ["--idle-timeout", "1", "--max-connections", "3"];
    let server = Server::start(&sandbox, "find-contact", &args);
    let half_body = head(&[AUTH, "Content-Length: 9"]) + "{";
    let stalled = ["", "POST /mcp HT", &half_body].map(|bytes| server.open(bytes));
    assert_eq!(server.post(&[AUTH], &lookup()).status, 200);
    let is_closed = |mut stream: &TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream.read(&mut [0]).is_ok_and(|length| length == 0)
    };
    assert!(stalled.iter().any(is_closed), "a fourth connection was served");
    eventually(|| stalled.iter().all(is_closed).then_some(()));
}

#[test]
fn a_client_that_waits_for_its_reply_is_not_idle() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "run-sql", &["--idle-timeout", "1"]);
    let lock = sandbox.connect();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let sql = "PRAGMA busy_timeout = 60000; SELECT count(*) FROM contacts";
    let waiting = server.send(&[AUTH], &call(1, "run_sql", json!({ "sql": sql })));
    // A silent client that came later is dropped, so the timeout has passed for both.
    assert_eq!(server.open("").read(&mut [0]).unwrap(), 0);
    drop(lock);
    assert!(text(&receive(waiting).body).unwrap().contains("[[3]]"));
}

#[test]
fn hanging_up_cancels_the_call() {
    let sandbox = Sandbox::new();
    let server = endless_book(&sandbox);
    drop(occupy(&sandbox, &server, &[AUTH], &lookup()));
    assert_eq!(eventually(|| sandbox.audit().pop())["outcome"], "cancelled");
}

#[test]
fn a_notification_cancels_the_call_of_its_own_session_only() {
    let sandbox = Sandbox::new();
    let server = endless_book(&sandbox);
    let [mine, other] = [0, 1].map(|_| {
        let head = server.post(&[AUTH], &initialize()).head;
        head.lines().find(|line| line.starts_with("mcp-session-id")).unwrap().to_owned()
    });
    let running = occupy(&sandbox, &server, &[AUTH, &mine], &lookup());
    assert_eq!(server.post(&[AUTH, &other], &cancellation(1)).status, 202);
    running.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert!(running.peek(&mut [0]).is_err(), "another session cancelled the call");
    running.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(server.post(&[AUTH, &mine], &cancellation(1)).status, 202);
    assert_eq!(receive(running).body["error"]["code"], -32800);
    assert_eq!(eventually(|| sandbox.audit().pop())["outcome"], "cancelled");
}

#[test]
fn a_client_that_sends_all_of_an_oversized_body_before_reading_gets_its_413() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "find-contact", &[]);
    assert_eq!(server.post(&[AUTH], &json!(" ".repeat(16 << 20))).status, 413);
}

#[test]
fn a_log_that_nobody_reads_fails_calls_until_somebody_does() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.serve(&["run-sql", "--db", DB, "--http", "0", "--no-auth"]);
    let mut server =
        Server::spawn(command.args(["--audit-log", "/dev/stdout"]).stdout(Stdio::piped()));
    let sql = |sql: &str| text(&server.post(&[], &call(1, "run_sql", json!({ "sql": sql }))).body);
    let more_than_a_pipe_holds = format!("DELETE FROM contacts --{}", "x".repeat(500_000));
    check_error(sql(&more_than_a_pipe_holds), "The call was not run");
    check_error(sql("DELETE FROM contacts"), "nothing is reading it");
    assert_eq!(server.post(&[], &request(1, "ping", json!({}))).status, 200);
    assert_eq!(sandbox.contacts(), 3);

    let mut log = server.process.0.stdout.take().unwrap();
    std::thread::spawn(move || std::io::copy(&mut log, &mut std::io::sink()));
    let select = call(1, "run_sql", json!({ "sql": "SELECT 1" }));
    eventually(|| text(&server.post(&[], &select).body).ok());
}

#[test]
fn sigterm_lets_a_running_call_finish() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.serve(&["run-sql", "--db", DB, "--http", "0", "--no-auth"]);
    command.args(["--audit-log", "/dev/stdout", "--idle-timeout", "600"]);
    let mut server = Server::spawn(command.stdout(Stdio::piped()));
    let mut log = BufReader::new(server.process.0.stdout.take().unwrap()).lines();
    let lock = sandbox.connect();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let _idle = server.open("");
    let sql = "PRAGMA busy_timeout = 60000; SELECT count(*) FROM contacts";
    let running = server.send(&[AUTH], &call(1, "run_sql", json!({ "sql": sql })));
    // On a pipe, a tool that may write is announced just before it is run.
    assert!(log.next().unwrap().unwrap().contains(r#""outcome":"started""#));
    server.terminate();
    eventually(|| TcpStream::connect(&server.address).err());
    drop(lock);
    assert!(text(&receive(running).body).unwrap().contains("[[3]]"));
    assert!(server.process.wait().success());
}
