//! `serve scoped`

mod callers;
mod confirm;
mod policy;
mod postgres;
mod reads;
mod start;
mod writes;

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::client::*;

/// A help desk. Tickets 1 and 2 are those of tenant 1.
fn desk() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.execute(
        "CREATE TABLE tickets(id INTEGER PRIMARY KEY, tenant, title TEXT UNIQUE, status, day, pin);
         CREATE TABLE comments(ticket INTEGER REFERENCES tickets ON DELETE CASCADE, n, body,
           PRIMARY KEY (ticket, n)) WITHOUT ROWID;
         INSERT INTO tickets VALUES (1, 1, 'Écran noir', 'open', '2026-01-05', 'PIN-1'),
           (2, 1, 'Printer', 'open', '2026-02-10', 'PIN-2'), (3, 2, 'Payroll', 'open', '2026-03-15', 'PIN-3');
         INSERT INTO comments VALUES (1, 1, 'Again'), (1, 2, 'Still'), (3, 1, 'Private');",
    );
    sandbox
}

/// A `[[tool]]` whose SQL is on its fourth line, and whose `rest` starts on the fifth.
fn tool(name: &str, sql: &str, rest: &str) -> String {
    format!("[[tool]]\nname = '{name}'\ndescription = 'A tool.'\nsql = '''{sql}'''\n{rest}\n")
}

const ID: &str = "params.id = { type = 'integer' }";

fn command(sandbox: &Sandbox, config: &str, policy: Option<&str>) -> Command {
    fs::write(sandbox.path("tools.toml"), config).unwrap();
    let mut command = sandbox.serve(&["scoped", "--db", DB, "--config", "tools.toml"]);
    if let Some(policy) = policy {
        fs::write(sandbox.path("policy.toml"), policy).unwrap();
        command.args(["--policy", "policy.toml"]);
    }
    command
}

fn start(sandbox: &Sandbox, config: &str) -> Client {
    Client::start(&mut command(sandbox, config, None))
}

#[track_caller]
fn parsed(reply: Result<String, String>) -> Value {
    serde_json::from_str(&reply.unwrap()).unwrap()
}

/// The values of a query's one column, with commas between them.
fn stored(sandbox: &Sandbox, sql: &str) -> String {
    let sql = format!("WITH found(v) AS ({sql}) SELECT coalesce(group_concat(v), '') FROM found");
    sandbox.connect().query_row(&sql, [], |row| row.get(0)).unwrap()
}
