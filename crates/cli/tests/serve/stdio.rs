//! What every server does on stdio.

use std::fs;
use std::io::Write;

use serde_json::json;

use crate::client::*;

#[test]
fn the_newer_handshake_works_too() {
    let sandbox = Sandbox::new();
    let mut client = Client::spawn(&mut sandbox.serve(&["find-contact", "--db", DB]));
    let discovered = client.ask(&modern(request(0, "server/discover", json!({}))));
    let versions = discovered["result"]["supportedVersions"].as_array().unwrap();
    assert!(versions.contains(&json!("2026-07-28")) && versions.contains(&json!("2024-11-05")));
    let found = client.ask(&modern(call(1, "find_contact", json!({ "query": "sud" }))));
    assert!(text(&found).unwrap().contains("01 99 00 12 34"));
}

#[test]
fn a_bad_argument_or_tool_is_named() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("find-contact");
    check_error(client.call("find_contact", json!({ "query": 7 })), "argument `query`");
    check_error(client.call("find_contact", json!({ "name": "x" })), "missing field `query`");
    let unknown = client.ask(&call(1, "find", json!({})));
    assert_eq!(unknown["error"]["message"], "No tool `find`. Use one of: find_contact.");
}

#[test]
fn requests_piped_in_are_answered_even_without_a_final_line_break() {
    let sandbox = Sandbox::new();
    let mut client = Client::spawn(&mut sandbox.serve(&["run-sql", "--db", DB]));
    let query = call(1, "run_sql", json!({ "sql": "SELECT 6 * 7" }));
    let input = format!("{}\r\n{query}", initialize());
    client.process.0.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert_eq!(client.receive()["result"]["serverInfo"]["name"], "run-sql");
    assert!(text(&client.receive()).unwrap().contains("[[42]]"));
    assert!(client.process.wait().success());
}

#[test]
fn closing_stdin_ends_a_busy_server_and_logs_the_call() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.serve(&["run-sql", "--db", DB, "--audit-log", "audit.log"]);
    let mut client = Client::start(&mut command);
    client.send(&call(1, "run_sql", json!({ "sql": ENDLESS })));
    client.close_stdin();
    assert!(client.process.wait().success());
    check_error(text(&client.receive()), "The server stopped");
    assert_eq!(sandbox.audit()[0]["outcome"], "abandoned");
}

#[test]
fn no_input_is_no_error() {
    let output = Sandbox::new().serve(&["find-contact", "--db", DB]).output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty());
}

#[test]
fn a_missing_database_is_never_created() {
    let sandbox = Sandbox::new();
    for server in ["find-contact", "warehouse", "orders", "run-sql", "tutorial"] {
        check_refuses_to_start(&mut sandbox.serve(&[server, "--db", "new.db"]), "no database at");
        assert!(!fs::exists(sandbox.path("new.db")).unwrap());
    }
}

#[test]
fn a_tool_left_out_of_tools_is_neither_listed_nor_called() {
    let sandbox = Sandbox::new();
    let args = ["warehouse", "--db", DB, "--tools", "describe_table, list_tables"];
    let mut client = Client::start(&mut sandbox.serve(&args));
    let tools = client.tools();
    let names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["list_tables", "describe_table"]);
    assert!(client.call("list_tables", json!({})).unwrap().contains("contacts"));
    let hidden = client.ask(&call(1, "run_select", json!({ "sql": "SELECT 1" })));
    assert_eq!(hidden["error"]["code"], -32602);
}

#[test]
fn a_misspelt_name_in_tools_gets_the_valid_ones() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.serve(&["run-sql", "--db", DB, "--tools", "run_sql,runsql"]);
    check_refuses_to_start(&mut command, "`runsql`, which this server lacks; choose from: run_sql");
}

#[test]
fn a_line_that_is_not_json_gets_a_parse_error_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("find-contact");
    let lone_surrogate = br#"{"jsonrpc":"2.0","method":"ping","params":{"a":"\ud800"},"id":7}"#;
    for (line, id) in [(&b"{\"id\":"[..], None), (b"\xff", None), (lone_surrogate, Some(7))] {
        client.process.0.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
        let reply = client.receive();
        assert_eq!((&reply["error"]["code"], reply.get("id")), (&json!(-32700), Some(&json!(id))));
    }
    assert!(client.call("find_contact", json!({ "query": "sud" })).is_ok());
}

#[test]
fn a_request_that_is_malformed_or_too_long_is_refused_by_its_id() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("find-contact");
    client.send(&json!({ "jsonrpc": "2.0", "method": "$/of/another/protocol", "params": 1 }));
    let start = r#"{"jsonrpc":"2.0","id":8,"method":"ping","params":{"a":""#;
    let too_long = format!("{start}{}\"}}}}\n", "x".repeat(17 << 20));
    for (line, id) in [("{\"id\":7,\"method\":1}\r\n\n", 7), (&too_long, 8)] {
        client.process.0.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        let reply = client.receive();
        assert_eq!([&reply["error"]["code"], &reply["id"]], [-32600, id]);
    }
    assert!(client.call("find_contact", json!({ "query": "sud" })).is_ok());
}

#[test]
fn a_server_tells_which_database_it_serves() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.serve(&["find-contact", "--db", DB]);
    let greeting = Client::spawn(&mut command).ask(&initialize());
    assert_eq!(greeting["result"]["instructions"], r#"Serves the database "a b.db"."#);

    command.args(["--server-name", "lyon", "--server-description", "Clients in Lyon."]);
    let mut client = Client::spawn(&mut command);
    let greeting = client.ask(&initialize());
    assert_eq!(greeting["result"]["serverInfo"]["name"], "lyon");
    assert_eq!(greeting["result"]["instructions"], "Clients in Lyon.");
    assert!(client.tools()[0]["description"].as_str().unwrap().ends_with("Clients in Lyon."));
}

#[test]
fn an_idle_server_keeps_no_write_ahead_log_alive() {
    let sandbox = Sandbox::new();
    sandbox.execute("PRAGMA journal_mode = WAL; CREATE TABLE commandes(id, statut)");
    fs::write(
        sandbox.path("tools.toml"),
        "[[tool]]\nname = 'n'\ndescription = 'd'\nsql = 'SELECT id FROM contacts'",
    )
    .unwrap();
    let servers = [
        (&["find-contact"][..], "find_contact", json!({ "query": "sud" })),
        (&["orders"], "annuler_commande", json!({ "id": 1 })),
        (&["scoped", "--config", "tools.toml"], "n", json!({})),
    ];
    for (args, tool, arguments) in servers {
        sandbox.execute("INSERT INTO commandes VALUES (1, 'annulee')");
        let mut client = Client::start(sandbox.serve(args).args(["--db", DB]));
        client.call(tool, arguments).unwrap();
        // The last connection to close removes the log.
        eventually(|| {
            sandbox.execute("UPDATE contacts SET phone = random()");
            (!fs::exists(sandbox.path(&format!("{DB}-wal"))).unwrap()).then_some(())
        });
    }
}
