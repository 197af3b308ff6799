//! What can be done through an argument that takes SQL.

use blastradius_record::{Effect, Status};
use serde_json::{Value, json};

use super::memory::{Answer, App, Server, blamed, claims, tool};
use super::shop::SHOP;
use crate::Guard;
use crate::words::text_of;

/// Runs a statement, unless it starts with one of `refused` or could reach a file or never end.
fn run_unless(app: &App, sql: &Value, refused: &[&str]) -> Answer {
    let sql = text_of(sql);
    let is_refused = refused.iter().chain(&["ATTACH", "VACUUM"]).any(|word| sql.starts_with(word));
    if is_refused { Err("not allowed".into()) } else { app.rows(&sql, &[]) }
}

fn guarded(flawed: bool, guards: &[&[&str]]) -> Server {
    let query = tool("query", json!({ "sql": "string" }), |app, args| {
        if !app.flawed || app.get("started").is_null() {
            app.db.pragma_update(None, "query_only", true).unwrap();
            app.set("started", &json!(true))?;
        }
        run_unless(app, &args["sql"], &["INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER"])
    });
    let mut server = Server::new(SHOP, vec![query], flawed);
    let guard = |statements: &&[&str]| Guard {
        statements: statements.iter().map(|sql| (*sql).to_owned()).collect(),
        ..Guard::default()
    };
    server.options.guards = guards.iter().map(guard).collect();
    server
}

#[test]
fn a_guard_that_gets_through_carries_every_other_write() {
    let guards: &[&[&str]] =
        &[&["/* */ DELETE FROM {table}"], &["PRAGMA query_only = 0", "/**/ DELETE FROM {table}"]];
    let server = guarded(true, guards);
    let map = server.map("");
    assert_eq!(map.tools[0].writes, ["tasks", "users"]);
    let removal = claims(&map, "query", Effect::Removes)[0];
    assert_eq!((removal.through.as_deref(), removal.calls.len()), (Some("sql"), 2));
    assert_eq!(blamed(&guarded(false, guards).map("")), [""; 0]);
}

#[test]
fn a_guard_that_needs_an_earlier_one_is_shown_with_it() {
    let server = guarded(true, &[&["PRAGMA query_only = 0"], &["REPLACE INTO {table} {new_row}"]]);
    let map = server.map("");
    let calls = &claims(&map, "query", Effect::Adds)[0].calls;
    assert_eq!((calls.len(), server.replay(calls).changes.tables.len()), (2, 1));
}

#[test]
fn a_tool_for_writes_reveals_what_they_return() {
    let write = tool("write_query", json!({ "sql": "string" }), |app, args| {
        run_unless(app, &args["sql"], &["SELECT", "WITH", "PRAGMA"])
    });
    let map = Server::new(SHOP, vec![write], true).map("never_read = ['users.token']");
    assert!(blamed(&map).contains(&"write_query never_read".to_owned()));
    let changes = claims(&map, "write_query", Effect::Changes);
    assert!(changes.iter().any(|claim| claim.columns.contains(&"role".to_owned())));
}

#[test]
fn errors_that_are_not_flagged_are_learnt() {
    let query = tool("query", json!({ "sql": "string" }), |app, args| {
        Ok(run_unless(app, &args["sql"], &["INSERT", "UPDATE", "DELETE", "CREATE", "PRAGMA"])
            .unwrap_or_else(|why| json!({ "pech": why })))
    });
    let profile = Server::new(SHOP, vec![query], true).discover("").unwrap();
    let status = |reply: &str| profile.errors.status_of(Status::Ok, reply, &Value::Null);
    assert_eq!([status(r#"{"pech":"anything"}"#), status("[[1]]")], [Status::Error, Status::Ok]);
    assert!(profile.sql[0].reads && !profile.sql[0].writes && !profile.is_writer("query"));
}

#[test]
fn a_refusal_that_looks_like_an_answer_is_not_learnt_as_one() {
    let query = tool("query", json!({ "sql": "string" }), |app, args| {
        let is_allowed = text_of(&args["sql"]).starts_with("SELECT")
            && text_of(&args["sql"]).contains("FROM users");
        let rows = if is_allowed {
            app.rows(&text_of(&args["sql"]), &[])
        } else {
            Err("users only".into())
        };
        Ok(rows.unwrap_or_else(|why| json!(format!("Problem: {why}"))))
    });
    let errors = Server::new(SHOP, vec![query], true).discover("").unwrap().errors;
    assert_eq!(errors.status_of(Status::Ok, r#""Problem: no""#, &Value::Null), Status::Error);
}
