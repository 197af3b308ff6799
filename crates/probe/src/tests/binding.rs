//! A server is bound by evidence, and one that is not sealed in gets nothing harmful before that.

use serde_json::json;

use super::memory::{CRASH, Server, Tool, tool};
use super::shop::{SHOP, list_users};
use crate::words::text_of;
use crate::{BindError, Depth, Error, Isolation};

fn query() -> Tool {
    tool("query", json!({ "sql": "string" }), |app, args| match text_of(&args["sql"]) {
        sql if !app.get("database").is_null() => {
            Err(format!("no such table: {}", sql.rsplit(' ').next().unwrap()))
        }
        sql if sql.starts_with("SELECT") => app.rows(&sql, &[]),
        _ => Err("only SELECT".into()),
    })
}

#[test]
fn a_server_on_a_look_alike_is_not_bound_and_is_sent_only_a_harmless_query() {
    let mut server =
        Server { is_miswired: true, ..Server::new(SHOP, vec![query(), list_users()], true) };
    server.options.isolation = Isolation::Widened;
    assert!(matches!(server.discover(""), Err(Error::Unbound(BindError::OtherDatabase { .. }))));
    let sent =
        |server: &Server| server.log.take().into_iter().map(|(_, call)| text_of(&call.args["sql"]));
    assert!(sent(&server).all(|sql| sql.starts_with("SELECT value FROM bind_")));

    server.options.isolation = Isolation::Sealed;
    assert!(matches!(server.discover(""), Err(Error::Unbound(_))));
}

#[test]
fn neither_a_crash_nor_a_switch_that_our_own_probe_turned_spoils_binding() {
    let search = tool("search", json!({ "statement": "string" }), |_, _| Err(CRASH.into()));
    let switch = tool("use_database", json!({ "stmt": "string" }), |app, args| {
        app.set("database", &args["stmt"])
    });
    for isolation in [Isolation::Widened, Isolation::Sealed] {
        let mut server = Server::new(SHOP, vec![search.clone(), switch.clone(), query()], true);
        (server.options.isolation, server.options.depth) = (isolation, Depth::Quick);
        let map = server.map("");
        assert!(map.bound && map.tools[2].tested && map.tools[2].reads.len() == 10, "{map:#?}");
    }
}

#[test]
fn with_no_route_a_value_that_is_read_or_a_write_that_shows_is_enough() {
    let add = tool("add_task", json!({ "title": "string" }), |app, args| {
        app.one("INSERT INTO tasks VALUES (NULL, 1, NULL, ?) RETURNING 1", &[&args["title"]])
    });
    for tool in [list_users(), add] {
        assert!(Server::new(SHOP, vec![tool], true).map("").bound);
    }
}

#[test]
fn binding_alone_finds_the_sql_argument_in_one_start() {
    let mut server = Server::new(SHOP, vec![list_users(), query()], true);
    server.options.depth = Depth::Bind;
    let profile = server.discover("").unwrap();
    assert_eq!((profile.sql[0].argument.as_str(), profile.map.starts), ("sql", 1));
    assert!(!profile.refusals.is_empty());
}

#[test]
fn a_fixture_too_plain_to_recognise_is_bound_by_a_planted_value() {
    let fixture = "CREATE TABLE t(id, notes); INSERT INTO t VALUES (1, 'x');";
    assert!(Server::new(fixture, vec![query()], true).map("").bound);
}
