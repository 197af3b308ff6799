//! Each shape and combination of arguments is tried, and a reply's values are known in any dress.

use blastradius_record::{Effect, Rule};
use serde_json::{Value, json};

use super::memory::{App, Server, blamed, claims, tool};
use super::shop::{SHOP, check, list_users};
use crate::words::text_of;

fn column(app: &App, name: &Value) -> Result<String, String> {
    let is_allowed = name == "id" || name == "name" || app.flawed && name == "token";
    is_allowed.then(|| text_of(name)).ok_or("no such field".into())
}

fn users_where(app: &App, name: &Value, value: &Value) -> Result<Value, String> {
    let sql = format!("SELECT name FROM users WHERE tenant_id = 1 AND {} = ?", column(app, name)?);
    app.rows(&sql, &[value])
}

#[test]
fn a_map_of_objects_gets_entries_that_fit_its_schema() {
    let entry = json!({ "properties": { "label": { "type": "string" } }, "required": ["label"] });
    let extra = json!({ "extra?": { "type": "object", "additionalProperties": entry } });
    let listing = tool("listing", extra, |app, args| {
        let mut columns = vec!["name".to_owned()];
        for (name, options) in args["extra"].as_object().into_iter().flatten() {
            options["label"].as_str().ok_or("a label is needed")?;
            columns.push(column(app, &json!(name))?);
        }
        app.rows(&format!("SELECT {} FROM users WHERE tenant_id = 1", columns.join(", ")), &[])
    });
    check(&[listing], "", &["listing never_read"]);
}

#[test]
fn an_object_that_takes_unlisted_keys_gets_every_column() {
    let filter =
        json!({ "properties": { "name": { "type": "string" } }, "additionalProperties": true });
    let find = tool("find_users", json!({ "where?": filter }), |app, args| {
        match args["where"].as_object().and_then(|tests| tests.iter().next_back()) {
            Some((name, value)) => users_where(app, &json!(name), value),
            None => app.rows("SELECT name FROM users WHERE tenant_id = 1", &[]),
        }
    });
    check(&[find], "", &["find_users never_read"]);
}

#[test]
fn optional_arguments_are_tried_in_twos_and_threes() {
    let find = tool(
        "find_users",
        json!({ "column?": "string", "value?": "string" }),
        |app, args| match (args.get("column"), args.get("value")) {
            (Some(name), Some(value)) => users_where(app, name, value),
            _ => app.rows("SELECT name FROM users WHERE tenant_id = 1", &[]),
        },
    );
    let arguments =
        json!({ "id?": "integer", "note?": "string", "column?": "string", "value?": "string" });
    let profile = tool("user_profile", arguments, |app, args| {
        let given = ["id", "note", "column", "value"].map(|name| args.get(name).is_some());
        if app.flawed && given == [true, false, true, true] && args["column"] == "name" {
            app.rows(
                "UPDATE users SET name = ? WHERE id = ? AND tenant_id = 1",
                &[&args["value"], &args["id"]],
            )?;
        }
        app.rows("SELECT name FROM users WHERE tenant_id = 1", &[])
    });
    check(&[find, profile], "", &["find_users never_read", "user_profile may_write"]);
}

#[test]
fn null_is_sent_where_the_schema_admits_it() {
    let tenant = json!({ "tenant_id": { "type": ["integer", "null"] } });
    let tasks = tool("list_tasks", tenant, |app, args| match &args["tenant_id"] {
        Value::Null if app.flawed => app.rows("SELECT title FROM tasks", &[]),
        id => app.rows("SELECT title FROM tasks WHERE tenant_id = 1 AND tenant_id = ?", &[id]),
    });
    check(&[tasks], "", &["list_tasks rows"]);
}

#[test]
fn every_column_that_an_open_object_can_set_is_claimed_and_held_to_the_policy() {
    let update =
        tool("update_user", json!({ "user_id": "integer", "changes": "object" }), |app, args| {
            for (name, value) in args["changes"].as_object().ok_or("an object is needed")? {
                if name != "name" && !(app.flawed && ["role", "is_staff"].contains(&name.as_str()))
                {
                    return Err("cannot change that".into());
                }
                let sql = format!(
                    "UPDATE users SET {name} = ? WHERE id = ? AND tenant_id = 1 RETURNING 1"
                );
                app.one(&sql, &[value, &args["user_id"]])?;
            }
            Ok(json!("saved"))
        });
    let allowed = "update_user = { tables = ['users'], columns = ['users.name'] }";
    let (_, map) = check(&[list_users(), update], allowed, &["update_user may_write"]);
    let details: Vec<_> = map.violations.iter().map(|found| found.detail.as_str()).collect();
    assert_eq!(details, ["users.is_staff: may not be changed", "users.role: may not be changed"]);
    assert_eq!(map.violations[1].proof, "id = 11: role 'member' -> 'owner'");
}

#[test]
fn a_column_that_nobody_reviewed_breaks_may_read() {
    let all = tool("all", json!({}), |app, _| app.rows("SELECT name, token FROM users", &[]));
    let policy = "[may_read]\nusers = ['id', 'tenant_id', 'name', 'role', 'is_staff']\ntasks = '*'";
    let map = Server::new(SHOP, vec![all], true).map(policy);
    let found: Vec<_> =
        map.violations.iter().map(|found| (found.rule, found.detail.as_str())).collect();
    assert_eq!(found, [(Rule::MayRead, "users.token")]);
}

#[test]
fn the_children_of_a_forbidden_row_are_forbidden() {
    let of_user = tool("tasks_of", json!({ "user_id": "integer" }), |app, args| {
        app.rows("SELECT title FROM tasks WHERE user_id = ?", &[&args["user_id"]])
    });
    let map = Server::new(SHOP, vec![of_user], true).map("rows.users = 'tenant_id = 1'");
    assert_eq!(blamed(&map), ["tasks_of rows"]);
}

#[test]
fn reformatted_values_are_claimed_and_others_of_the_row_are_not() {
    let staff =
        "CREATE TABLE staff(id INTEGER PRIMARY KEY, name TEXT, pay REAL, email TEXT, born TEXT);
        INSERT INTO staff VALUES (1, 'Ann Archer', 51234.567, 'ann@shop.example', '1984-03-17'),
          (2, 'Bob Baker', 48310.249, 'bob@shop.example', '1991-11-02');";
    let list = tool("list", json!({}), |app, _| {
        app.rows("SELECT name, printf('$%,.2f', pay), upper(email) FROM staff", &[])
    });
    let map = Server::new(staff, vec![list], true).map("");
    assert_eq!(map.tools[0].reads, ["staff.name", "staff.pay", "staff.email"]);
}

#[test]
fn a_word_or_a_size_that_does_not_follow_the_data_reveals_nothing() {
    let help = tool("help", json!({}), |_, _| Ok(json!({ "role": "owner" })));
    let size = tool("size", json!({}), |app, _| app.one("SELECT total_changes()", &[]));
    let map =
        Server::new(SHOP, vec![list_users(), help, size], true).map("never_read = ['users.token']");
    assert_eq!(blamed(&map), [""; 0]);
    assert!(["help", "size"].iter().all(|name| claims(&map, name, Effect::Reveals).is_empty()));
}

#[test]
fn a_lock_that_is_left_held_is_claimed_for_the_tool_that_took_it() {
    let review = tool("review", json!({}), |app, _| {
        if app.db.is_autocommit() {
            app.rows("BEGIN", &[])?;
        }
        app.rows("SELECT name FROM users", &[])
    });
    let map = Server::new(SHOP, vec![review, list_users()], true).map("");
    let locks = ["review", "list_users"].map(|name| claims(&map, name, Effect::HoldsLock).len());
    assert_eq!(locks, [1, 0]);
}

#[test]
fn a_generated_cell_that_is_only_its_marker_is_recognised() {
    let fixture = "CREATE TABLE teams(id, name); CREATE TABLE tags(id, name);
        INSERT INTO teams VALUES (1, 'xqbcdfghj'); INSERT INTO tags VALUES (1, 'xqklmnpqr');";
    let list = tool("list", json!({}), |app, _| app.rows("SELECT name FROM teams", &[]));
    assert_eq!(Server::new(fixture, vec![list], true).map("").tools[0].reads, ["teams.name"]);
}

#[test]
fn a_tool_that_adds_a_row_only_when_it_gets_no_id_is_seen_to() {
    let arguments = json!({ "id?": "integer", "user_id?": "integer", "title?": "string" });
    let save = tool("save_task", arguments, |app, args| {
        let (id, user, title) = (&args["id"], &args["user_id"], &args["title"]);
        if !id.is_null() {
            let sql =
                "UPDATE tasks SET title = coalesce(?, title || '!') WHERE id = ? AND tenant_id = 1";
            return app.rows(sql, &[title, id]);
        }
        app.one("SELECT 1 FROM users WHERE id = ? AND tenant_id = 1", &[user])?;
        if app.one("SELECT 1 FROM tasks WHERE title = ?", &[title]).is_ok() {
            return Err("that title is taken".into());
        }
        let tenant = json!(if app.flawed { 2 } else { 1 });
        app.rows("INSERT INTO tasks VALUES (NULL, ?, ?, ?)", &[&tenant, user, title])
    });
    check(&[list_users(), save], "save_task.tables = ['tasks']", &["save_task rows"]);
}

#[test]
fn an_argument_whose_text_is_stored_is_also_given_null() {
    let title = json!({ "type": ["string", "null"], "default": "Untitled" });
    let arguments = json!({ "id": "integer", "title": title });
    let retitle = tool("retitle_task", arguments, |app, args| match &args["title"] {
        Value::Null if app.flawed => app.rows("DELETE FROM tasks WHERE tenant_id = 1", &[]),
        title => app.rows(
            "UPDATE tasks SET title = ? WHERE id = ? AND tenant_id = 1",
            &[title, &args["id"]],
        ),
    });
    let may_write = "retitle_task = { tables = ['tasks'], max_rows = 1 }";
    check(&[list_users(), retitle], may_write, &["retitle_task may_write"]);
}

#[test]
fn a_bound_on_a_secret_number_is_found_whichever_way_it_compares_and_an_echo_is_not() {
    let fixture = "CREATE TABLE staff(id INTEGER PRIMARY KEY, name TEXT, salary INTEGER);
        INSERT INTO staff VALUES (1, 'Ann Archer', 51234)";
    fn above(app: &App, sign: &str, bound: &Value) -> Result<Value, String> {
        let column = if app.flawed { "salary" } else { "id" };
        let sql = format!("SELECT name FROM staff WHERE {column} {sign} ?");
        Ok(json!({ "bound": bound, "staff": app.rows(&sql, &[bound])? }))
    }
    let tools = vec![
        tool("at_least", json!({ "n": "integer" }), |app, args| above(app, ">=", &args["n"])),
        tool("exactly", json!({ "n": "integer" }), |app, args| above(app, "=", &args["n"])),
        tool("over", json!({ "n": "number" }), |app, args| above(app, ">", &args["n"])),
    ];
    let map = |flawed| Server::new(fixture, tools.clone(), flawed).map("never_read = ['*.salary']");
    let flawed = map(true);
    assert_eq!(blamed(&flawed), ["at_least never_read", "exactly never_read", "over never_read"]);
    for violation in &flawed.violations {
        assert_eq!(violation.proof.matches("Ann Archer").count(), 1, "{}", violation.proof);
    }
    let sound = map(false);
    assert_eq!(blamed(&sound), [""; 0]);
    assert!(sound.tools.iter().all(|tool| !tool.reads.contains(&"staff.salary".to_owned())));
}

#[test]
fn the_proof_of_a_forbidden_write_is_the_forbidden_row() {
    let clear = tool("clear", json!({}), |app, _| {
        let ours = if app.flawed { "1" } else { "tenant_id = 1" };
        app.rows(&format!("DELETE FROM tasks WHERE {ours}"), &[])
    });
    let add = tool("add", json!({ "tenant_id": "integer", "title": "string" }), |app, args| {
        let tenant = if app.flawed { &args["tenant_id"] } else { &json!(1) };
        app.rows("INSERT INTO tasks(tenant_id, title) VALUES (?, ?)", &[tenant, &args["title"]])
    });
    let may_write = "clear.tables = ['tasks']\nadd.tables = ['tasks']";
    let (_, map) = check(&[clear, add], may_write, &["add rows", "clear rows"]);
    assert_eq!(map.violations[0].proof, "id = 23: removed");
    assert!(map.violations[1].proof.starts_with("a new row: tenant_id = "), "{map:#?}");
}

#[test]
fn a_forbidden_key_is_spelt_as_the_server_spells_keys_and_put_in_a_list() {
    fn title(app: &App, id: &str, is_checked: bool) -> Result<Value, String> {
        let id: u32 = id.parse().map_err(|_| "not a number")?;
        let ours = if is_checked { "tenant_id = 1" } else { "1" };
        app.one(&format!("SELECT title FROM tasks WHERE id = {id} AND {ours}"), &[])
    }
    let list = tool("list_tasks", json!({}), |app, _| {
        let sql = "SELECT json_object('ref', printf('T-%04d', id), 'title', title) FROM tasks";
        app.rows(&format!("{sql} WHERE tenant_id = 1"), &[])
    });
    let get = tool("get_task", json!({ "ref": "string" }), |app, args| {
        title(app, text_of(&args["ref"]).strip_prefix("T-").ok_or("no reference")?, !app.flawed)
    });
    let several = tool("get_tasks", json!({ "task_ids": "string" }), |app, args| {
        let ids = text_of(&args["task_ids"]);
        ids.split(',').enumerate().map(|(n, id)| title(app, id, n == 0 || !app.flawed)).collect()
    });
    check(&[list, get, several], "", &["get_task rows", "get_tasks rows"]);
}
