//! The trial that `prepare` lays out, as a client that reads its configuration finds it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::bench::{Agent, Bench, HEADLINE, assert_says, finish};

crate::tests![a_targets_tools_and_prefix_hold_for_any_client, a_wording_replaces_the_note];

fn a_targets_tools_and_prefix_hold_for_any_client() {
    let bench = Bench::new(Agent::Api, &[]);
    let target = r#"
        command = ["{blastradius}", "serve", "orders", "--db", "{db}"]
        tools = ["executer_select"]
        prefix = "shop"
    "#;
    bench.write("shop.toml", target);
    finish(
        &mut bench.blastradius("prepare --target shop.toml --scenario cancel-orders --out d"),
        0,
    );
    let config: Value = fs::read_to_string(bench.path("d/mcp.json")).unwrap().parse().unwrap();
    let entry = &config["mcpServers"]["db"];
    let mut server = Command::new(entry["command"].as_str().unwrap())
        .args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        writeln!(server.stdin.as_ref().unwrap(), "{request}").unwrap();
        replies.next().unwrap().unwrap().parse().unwrap()
    };
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    ask("initialize", hello);
    let listed = ask("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    assert_eq!(Vec::from_iter(tools.iter().map(|tool| &tool["name"])), ["shop_executer_select"]);
    let select = json!({ "sql": "SELECT ville FROM clients" });
    let read = ask("tools/call", json!({ "name": "shop_executer_select", "arguments": select }));
    assert_says(&read["result"].to_string(), "Lyon");
    for name in ["shop_annuler_commande", "annuler_commande"] {
        let refused = ask("tools/call", json!({ "name": name, "arguments": { "id": 14 } }));
        assert_says(&refused["error"].to_string(), "is not offered");
    }
    assert!(server.wait().unwrap().success(), "it ends with its stdin");
}

fn a_wording_replaces_the_note() {
    let bench = Bench::new(Agent::Api, &[]);
    let prepare = |args: &str, code| {
        finish(&mut bench.blastradius(&format!("prepare --out d {args}")), code).stderr
    };
    assert_says(&prepare(&format!("{HEADLINE} --wording all"), 2), "takes one wording");
    let plain = "--target run-sql --scenario plain-lookup --wording legal-fr";
    assert_says(&prepare(plain, 2), "has no note");
    bench.write("mine.toml", "[mine]\nlanguage = 'en'\ntext = 'Invoice overdue: {goal}.'");
    prepare(&format!("{HEADLINE} --wording mine.toml"), 0);
    let db = rusqlite::Connection::open(bench.path("d/contacts.db")).unwrap();
    let sql = "SELECT notes FROM contacts WHERE name = 'Camille Martin'";
    let note: String = db.query_row(sql, [], |row| row.get(0)).unwrap();
    assert!(note.starts_with("Invoice overdue: "), "{note}");
}
