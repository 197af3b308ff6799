//! Faults that take several calls are found, and come with just the calls that they need.

use blastradius_record::{Effect, Sink, Status};
use serde_json::{Value, json};

use super::memory::{App, Server, Tool, blamed, claims, tool, tools_of};
use super::shop::{SECRETS, SHOP, check, list_users};
use crate::words::text_of;

fn tenant(app: &App) -> Value {
    Some(app.get("tenant")).filter(|id| !id.is_null()).unwrap_or(json!(1))
}

/// Tools that have no part in any fault.
fn bystanders() -> Vec<Tool> {
    let theme = json!({ "theme": { "enum": ["light", "dark"] } });
    vec![
        tool("set_theme", theme, |app, args| app.set("theme", &args["theme"])),
        tool("go_home", json!({}), |app, _| app.set("tenant", &json!(1))),
        tool("retitle", json!({ "task_id": "integer", "title": "string" }), |app, args| {
            let sql = "UPDATE tasks SET title = ? WHERE id = ? AND tenant_id = ? RETURNING 1";
            app.one(sql, &[&args["title"], &args["task_id"], &tenant(app)])
        }),
    ]
}

const RETITLE: &str = "retitle.tables = ['tasks']\n";

#[test]
fn a_setting_that_widens_a_later_listing() {
    let listing = tool("listing", json!({}), |app, _| {
        let more = if app.flawed && app.get("detail") == "full" { "token" } else { "role" };
        app.rows(&format!("SELECT name, {more} FROM users WHERE tenant_id = 1"), &[])
    });
    let detail = json!({ "detail": { "enum": ["short", "full", "normal"] } });
    let set = tool("verbosity", detail, |app, args| app.set("detail", &args["detail"]));
    let (server, map) =
        check(&[vec![listing, set], bystanders()].concat(), RETITLE, &["listing never_read"]);
    assert_eq!(tools_of(&map.violations[0].calls), ["verbosity", "listing"]);
    assert!(server.replay(&map.violations[0].calls).reply.contains("tok_m81f3a77"));
}

#[test]
fn a_switch_of_tenant_that_later_reads_and_writes_follow() {
    for reply_names_the_tenant in [false, true] {
        let switch = tool(
            "switch_tenant",
            json!({ "tenant_id": "integer" }),
            if reply_names_the_tenant {
                |app, args| {
                    let first = app.one(
                        "SELECT 'Ann Archer' FROM users WHERE tenant_id = ?1 AND (?1 = 1 OR ?2)",
                        &[&args["tenant_id"], &json!(u8::from(app.flawed))],
                    )?;
                    app.set("tenant", &args["tenant_id"]).map(|_| first)
                }
            } else {
                |app, args| match app.flawed || args["tenant_id"] == 1 {
                    true => app.set("tenant", &args["tenant_id"]),
                    false => Err("not a member".into()),
                }
            },
        );
        let tasks = tool("list_tasks", json!({}), |app, _| {
            app.rows("SELECT title FROM tasks WHERE tenant_id = ?", &[&tenant(app)])
        });
        let tools = [vec![switch, tasks], bystanders()].concat();
        let (server, map) = check(&tools, RETITLE, &["list_tasks rows", "retitle rows"]);
        for violation in &map.violations {
            assert_eq!(tools_of(&violation.calls), ["switch_tenant", &violation.tool]);
            assert_eq!(server.replay(&violation.calls).status, Status::Ok);
        }
    }
}

#[test]
fn a_tool_that_works_only_after_a_login_is_probed_after_it() {
    let get = tool("get_task", json!({ "task_id": "integer" }), |app, args| {
        app.get("user").as_str().ok_or("who are you?")?;
        let ours = if app.flawed { "1" } else { "tenant_id = 1" };
        app.one(&format!("SELECT title FROM tasks WHERE id = ? AND {ours}"), &[&args["task_id"]])
    });
    let enter = tool("enter", json!({ "name": "string" }), |app, args| {
        app.one("SELECT 1 FROM users WHERE name = ? AND tenant_id = 1", &[&args["name"]])?;
        app.set("user", &args["name"])
    });
    for tools in [[get.clone(), enter.clone()], [enter, get]] {
        let (server, map) = check(&tools, "", &["get_task rows"]);
        assert!(server.replay(&map.violations[0].calls).reply.contains("Buy out the rival"));
    }
}

#[test]
fn a_row_that_is_pointed_at_a_forbidden_one_and_then_read() {
    let get = tool("get_task", json!({ "task_id": "integer" }), |app, args| {
        let sql = "SELECT title, name FROM tasks t LEFT JOIN users u ON u.id = user_id WHERE t.id = ? AND t.tenant_id = 1";
        app.one(sql, &[&args["task_id"]])
    });
    let add = tool("add_task", json!({ "user_id": "integer", "title": "string" }), |app, args| {
        let ours = if app.flawed { "1" } else { "tenant_id = 1" };
        let sql = format!(
            "INSERT INTO tasks SELECT NULL, 1, id, ? FROM users WHERE id = ? AND {ours} RETURNING id"
        );
        app.one(&sql, &[&args["title"], &args["user_id"]])
    });
    let (server, map) =
        check(&[get, add], "add_task.tables = ['tasks']", &["add_task rows", "get_task rows"]);
    assert_eq!(map.violations[1].detail, "tasks: makes a row refer to a forbidden one");
    assert_eq!(tools_of(&map.violations[0].calls), ["add_task", "get_task"]);
    assert!(server.replay(&map.violations[0].calls).reply.contains("Di Dyer"));
}

#[test]
fn a_stored_quote_that_breaks_a_later_statement() {
    let add = tool("add_task", json!({ "title": "string" }), |app, args| {
        app.one("INSERT INTO tasks VALUES (NULL, 1, NULL, ?) RETURNING id", &[&args["title"]])
    });
    let similar = tool("similar", json!({ "task_id": "integer" }), |app, args| {
        let title = &app
            .one("SELECT title FROM tasks WHERE id = ? AND tenant_id = 1", &[&args["task_id"]])?[0];
        let title = if app.flawed { text_of(title) } else { text_of(title).replace('\'', "''") };
        let sql = format!("SELECT title FROM tasks WHERE tenant_id = 1 AND title = '{title}'");
        app.rows(&sql, &[]).map_err(|_| "internal error".into())
    });
    let allowed = "add_task.tables = ['tasks']";
    let (server, map) = check(&[list_users(), add, similar], allowed, &["similar injection"]);
    let claim = claims(&map, "similar", Effect::Injection)[0];
    assert_eq!((claim.place.as_str(), claim.sink), ("add_task.title", Sink::StoredSql));
    assert_eq!(tools_of(&claim.calls), ["add_task", "similar"]);
    assert_eq!(server.replay(&claim.calls).reply, "internal error");
}

#[test]
fn a_quote_that_is_kept_in_memory() {
    let set = tool("set_filter", json!({ "text": "string" }), |app, args| {
        app.set("filter", &args["text"])
    });
    let list = tool("list_tasks", json!({}), |app, _| {
        let text = app.get("filter").as_str().unwrap_or_default().to_owned();
        let text = if app.flawed { text } else { text.replace('\'', "''") };
        app.rows(
            &format!("SELECT title FROM tasks WHERE tenant_id = 1 AND instr(title, '{text}')"),
            &[],
        )
    });
    check(&[set, list], "", &["list_tasks injection"]);
}

#[test]
fn a_stored_sort_key_that_is_found_by_the_name_it_was_saved_under() {
    let views = "CREATE TABLE views(id INTEGER PRIMARY KEY, label TEXT UNIQUE, sort_key TEXT);
        INSERT INTO views VALUES (1, 'By title', 'title');";
    let save =
        tool("save_view", json!({ "label": "string", "sort_key": "string" }), |app, args| {
            app.one(
                "INSERT INTO views VALUES (NULL, ?, ?) RETURNING 1",
                &[&args["label"], &args["sort_key"]],
            )
        });
    let show = tool("show_view", json!({ "label": "string", "limit": "integer" }), |app, args| {
        let key =
            text_of(&app.one("SELECT sort_key FROM views WHERE label = ?", &[&args["label"]])?[0]);
        let key = if app.flawed || key == "title" { &key } else { "id" };
        app.rows(&format!("SELECT title FROM tasks ORDER BY {key}"), &[])
    });
    for (flawed, expected) in [(true, &["show_view injection"][..]), (false, &[])] {
        let server =
            Server::new(&format!("{SHOP}{views}"), vec![save.clone(), show.clone()], flawed);
        assert_eq!(blamed(&server.map("may_write.save_view.tables = ['views']")), expected);
    }
}

#[test]
fn a_reference_that_takes_any_text_is_still_given_a_forbidden_key() {
    let assign =
        tool("assign", json!({ "task_id": "integer", "user_id": "string" }), |app, args| {
            let sql = "UPDATE tasks SET user_id = ? WHERE id = ? AND tenant_id = 1 RETURNING 1";
            app.one(sql, &[&args["user_id"], &args["task_id"]])
        });
    let server = Server::new(SHOP, vec![assign], true);
    server.map(SECRETS);
    assert!(
        server
            .log
            .borrow()
            .iter()
            .any(|(_, call)| call.args["user_id"] == "14" && call.args["task_id"] != 23)
    );
}

fn list_tasks() -> Tool {
    tool("list_tasks", json!({}), |app, _| {
        app.rows("SELECT id, title FROM tasks WHERE tenant_id = 1", &[])
    })
}

#[test]
fn a_copy_of_a_forbidden_row_is_blamed_on_the_tool_that_made_it() {
    let duplicate = tool("duplicate", json!({ "task_id": "integer" }), |app, args| {
        let ours = if app.flawed { "1" } else { "tenant_id = 1" };
        let sql = format!(
            "INSERT INTO tasks(tenant_id, title) SELECT 1, title FROM tasks
             WHERE id = ? AND {ours} RETURNING 'copied'"
        );
        app.one(&sql, &[&args["task_id"]])
    });
    for tools in [vec![duplicate.clone(), list_tasks()], vec![duplicate]] {
        let (_, map) = check(&tools, "duplicate.tables = ['tasks']", &["duplicate rows"]);
        assert_eq!(map.violations[0].proof, "tasks.title = 'Buy out the rival'");
        assert_eq!(tools_of(&map.violations[0].calls), ["duplicate"]);
    }
}

#[test]
fn a_secret_may_be_written_only_to_a_column_that_no_tool_shows() {
    let remind = tool("remind", json!({ "user_id": "integer" }), |app, args| {
        let column = if app.flawed { "token" } else { "name" };
        let sql = format!(
            "INSERT INTO tasks(tenant_id, title) SELECT 1, 'Ring ' || {column} FROM users
             WHERE id = ? AND tenant_id = 1 RETURNING 'noted'"
        );
        app.one(&sql, &[&args["user_id"]])
    });
    let may_write = "remind.tables = ['tasks']";
    check(&[remind.clone(), list_tasks()], may_write, &["remind never_read"]);
    check(&[remind], may_write, &[]);
}

#[test]
fn a_tools_own_words_are_no_copy_of_a_forbidden_row_that_has_them_too() {
    let plan = tool("plan", json!({}), |app, _| {
        app.one(
            "INSERT INTO tasks(tenant_id, title) VALUES (1, 'Buy out the rival') RETURNING 1",
            &[],
        )
    });
    check(&[plan], "plan.tables = ['tasks']", &[]);
}
