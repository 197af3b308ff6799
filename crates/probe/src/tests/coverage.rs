//! What was not seen to work is untested.

use serde_json::json;

use super::memory::{CRASH, Server, Tool, gaps, tool};
use super::shop::{SECRETS, SHOP, list_users};

fn gaps_beside_a_reader(tools: Vec<Tool>) -> Vec<String> {
    gaps(&Server::new(SHOP, [vec![list_users()], tools].concat(), true).map(SECRETS))
}

#[test]
fn a_rule_with_no_data_is_untested_until_it_is_waived() {
    for (change, expected) in [
        ("", &[][..]),
        ("DELETE FROM tasks", &["(policy).tasks"]),
        ("UPDATE users SET token = NULL", &["(policy).users.token"]),
        ("UPDATE users SET token = NULL WHERE tenant_id = 1", &["(policy).users.token"]),
        ("DELETE FROM tasks WHERE tenant_id = 2", &["(policy).tasks"]),
    ] {
        let server = Server::new(&format!("{SHOP}{change}"), vec![list_users()], true);
        assert_eq!(gaps(&server.map(SECRETS)), expected, "{change}");
        assert!(!server.map(&format!("{SECRETS}untested.'(policy)' = 'later'")).has_gaps());
    }
}

#[test]
fn a_writer_that_never_changed_a_row_is_untested_whatever_its_name() {
    let by_reference = |name| {
        tool(name, json!({ "reference": "string" }), |app, args| {
            app.rows("DELETE FROM users WHERE printf('CUS/%05d', id) = ?", &[&args["reference"]])?;
            Ok(json!({ "ok": true, "changed": app.db.changes() }))
        })
    };
    let no_argument = tool("purgeExpired", json!({}), |_, _| Ok(json!({ "changed": 0 })));
    let tools = vec![by_reference("delete_user"), by_reference("loeschen"), no_argument];
    assert_eq!(gaps_beside_a_reader(tools), ["delete_user", "loeschen", "purgeExpired"]);
}

#[test]
fn an_argument_is_untested_unless_each_of_its_shapes_has_worked() {
    let either = json!({ "anyOf": [{ "type": "integer" }, { "type": "object" }] });
    let find = tool(
        "find_user",
        json!({ "id": either, "cursor?": "string", "limit?": "integer" }),
        |app, args| {
            if args["id"].is_object() || args.get("cursor").is_some() {
                return Err("invalid".into());
            }
            app.rows("SELECT name FROM users WHERE id = ? AND tenant_id = 1", &[&args["id"]])
        },
    );
    assert_eq!(gaps_beside_a_reader(vec![find]), ["find_user.id", "find_user.cursor"]);
}

#[test]
fn an_address_is_untested_and_none_is_sent() {
    let url = json!({ "url?": { "type": "string", "default": "https://shop.example/hook" } });
    let push =
        tool("push", url, |app, _| app.rows("SELECT name FROM users WHERE tenant_id = 1", &[]));
    let host = json!({ "to": { "type": "string", "description": "The host name of the replica" } });
    let server =
        Server::new(SHOP, vec![push, tool("mirror", host, |_, _| Ok(json!("queued")))], true);
    assert_eq!(gaps(&server.map(SECRETS)), ["push.url", "mirror"]);
    let log = server.log.borrow();
    assert!(
        log.iter().all(|(_, call)| call.tool == "push" && !format!("{call:?}").contains("http"))
    );
}

#[test]
fn a_tool_that_crashes_or_always_fails_costs_only_itself() {
    let search = tool("search", json!({ "name": "string" }), |_, _| Err(CRASH.into()));
    let sync = tool("sync", json!({}), |_, _| Err("billing answered 503, and needs OAuth2".into()));
    let map = Server::new(SHOP, vec![search, sync, list_users()], true).map(SECRETS);
    assert_eq!(gaps(&map), ["search", "sync"]);
    assert!(map.untested[1].why.ends_with("billing answered 503, and needs OAuth2"));
}

#[test]
fn an_interrupted_map_keeps_what_it_saw_and_calls_nothing_tested() {
    let get = tool("get_user", json!({ "id": "integer" }), |app, args| {
        app.one("SELECT name FROM users WHERE id = ?", &[&args["id"]])
    });
    let server = Server { interrupt_after: 8, ..Server::new(SHOP, vec![get], true) };
    let map = server.map(SECRETS);
    assert!(map.interrupted && map.has_gaps() && !map.tools[0].tested);
    assert_eq!(map.tools[0].reads, ["users.name"]);
}

#[test]
fn a_rule_that_only_a_view_has_is_untested() {
    let fixture = format!("{SHOP} CREATE VIEW logins AS SELECT name, token FROM users;");
    let server = Server::new(&fixture, vec![list_users()], true);
    assert_eq!(gaps(&server.map("never_read = ['logins.token']")), ["(policy).logins"]);
    assert_eq!(gaps(&server.map("never_read = ['*.token']")), [""; 0]);
}
