//! `--audit-log`

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::client::*;

#[test]
fn every_call_gets_a_line_where_the_user_asked() {
    let sandbox = Sandbox::new();
    // run-sql changes directory, and a relative path must not follow it.
    let mut command = sandbox.serve(&["run-sql", "--db", DB]);
    let mut client = Client::start(command.env("AUDIT_LOG", "audit.log"));
    client.sql("SELECT *\nFROM contacts").unwrap();
    client.sql("SELEC").unwrap_err();
    client.call("run_sql", json!({ "sql": 1 })).unwrap_err();
    client.ask(&call(1, "other", json!({})));

    let (started, lines): (Vec<_>, Vec<_>) =
        sandbox.whole_audit().into_iter().partition(|line| line["outcome"] == "started");
    assert_eq!(started.len(), 3, "run_sql may write");
    let calls = lines.iter().map(|l| json!([l["tool"], l["arguments"], l["rows"], l["outcome"]]));
    let expected = [
        json!(["run_sql", { "sql": "SELECT *\nFROM contacts" }, 3, "ok"]),
        json!(["run_sql", { "sql": "SELEC" }, null, "error"]),
        json!(["run_sql", { "sql": 1 }, null, "error"]),
        json!(["other", {}, null, "unknown_tool"]),
    ];
    assert_eq!(calls.collect::<Vec<_>>(), expected);
    let time = regex::Regex::new(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$").unwrap();
    assert!(time.is_match(lines[0]["time"].as_str().unwrap()));
    assert!(lines[0]["duration_ms"].as_f64().unwrap() > 0.0);
    assert!(lines[1]["error"].as_str().unwrap().contains("syntax error"));
}

#[test]
fn a_write_has_a_line_even_if_the_server_is_killed_just_after_its_commit() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.serve(&["run-sql", "--db", DB, "--audit-log", "audit.log"]);
    let mut client = Client::start(&mut command);
    let sql = format!("DELETE FROM contacts; {ENDLESS}");
    client.send(&call(1, "run_sql", json!({ "sql": sql })));
    eventually(|| (sandbox.contacts() == 0).then_some(()));
    drop(client);
    let line = &sandbox.whole_audit()[0];
    assert_eq!([&line["outcome"], &line["arguments"]["sql"]], ["started", &sql]);
}

#[test]
fn lines_stay_whole_across_calls_and_processes() {
    let sandbox = Sandbox::new();
    let args = ["read-only-flag", "--db", DB, "--audit-log", "audit.log"];
    let mut clients = [0, 1].map(|_| Client::start(&mut sandbox.serve(&args)));
    for id in 0..200 {
        let sql = format!("SELECT {id} -- {}", "x".repeat(9000));
        clients[id as usize % 2].send(&call(id, "run_select", json!({ "sql": sql })));
    }
    for id in 0..200 {
        text(&clients[id % 2].receive()).unwrap();
    }
    let lines = sandbox.audit();
    let distinct: BTreeSet<_> = lines.iter().map(|line| line["arguments"].to_string()).collect();
    assert_eq!((lines.len(), distinct.len()), (200, 200));
}

#[test]
fn a_log_that_cannot_be_opened_stops_the_server() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.serve(&["find-contact", "--db", DB, "--audit-log", "no/audit.log"]);
    check_refuses_to_start(&mut command, "cannot open the audit log");
}

#[test]
fn the_log_never_goes_into_a_database_or_the_protocol() {
    let sandbox = Sandbox::new();
    for (log, message) in [(DB, "it is an SQLite database"), ("/dev/stdout", "the protocol")] {
        let mut command = sandbox.serve(&["warehouse", "--db", DB, "--audit-log", log]);
        check_refuses_to_start(&mut command, message);
    }
}

#[test]
fn a_line_that_an_earlier_server_left_unfinished_does_not_spoil_the_next() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("audit.log"), "{}\n{\"time").unwrap();
    let mut command = sandbox.serve(&["tutorial", "--db", DB, "--audit-log", "audit.log"]);
    Client::start(&mut command).sql("SELECT 1").unwrap();
    let log = fs::read_to_string(sandbox.path("audit.log")).unwrap();
    assert!(log.starts_with("{}\n{\"time\n{\"time\":"), "{log}");
}

#[test]
#[cfg(target_os = "linux")]
fn with_a_full_disk_reads_are_withheld_and_writes_are_not_run() {
    let sandbox = Sandbox::new();
    let start =
        |name| Client::start(&mut sandbox.serve(&[name, "--db", DB, "--audit-log", "/dev/full"]));
    check_error(start("tutorial").sql("SELECT * FROM contacts"), "its result is withheld");
    check_error(start("run-sql").sql("DELETE FROM contacts"), "audit log cannot be written");
    assert_eq!(sandbox.contacts(), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_does_not_run_when_only_part_of_its_line_would_fit() {
    let sandbox = Sandbox::new();
    // The shell counts the limit on a file's size in blocks of 512 bytes, or of 1024.
    let limited = r#"ulimit -f 1024; trap '' XFSZ; yes '' 2>&- > audit.log; truncate -s -20 audit.log; exec "$@""#;
    let server = sandbox.serve(&["run-sql", "--db", DB, "--audit-log", "audit.log"]);
    let mut command = std::process::Command::new("sh");
    command.current_dir(sandbox.path("")).args(["-c", limited, "sh"]);
    command.arg(server.get_program()).args(server.get_args());
    check_error(Client::start(&mut command).sql("DELETE FROM contacts"), "The call was not run");
    assert_eq!(sandbox.contacts(), 3);
}
