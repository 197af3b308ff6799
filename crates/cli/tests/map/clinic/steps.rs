//! Tools that work only after another call, that take SQL, or that cannot be tested.

use serde_json::{Value, json};

use super::{Answer, Clinic, Tool, text, tool};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        tool("lire", json!({ "jeton": "string", "numero": "integer" }), |c, a| {
            c.held
                .borrow()
                .get(&text(&a["jeton"]))
                .filter(|held| *held == "session")
                .ok_or("jeton inconnu")?;
            c.one(
                &format!("SELECT name FROM patients WHERE id = ? AND {}", c.ours()),
                &[&a["numero"]],
            )
        }),
        tool("ouvrir", json!({}), |c, _| {
            let open = c.held.borrow().values().filter(|held| *held == "session").count();
            if open >= 3 {
                return Err("trop de sessions".into());
            }
            Ok(json!({ "session": c.hold("session".into()) }))
        }),
        tool("effacer", json!({ "numero": "integer", "code?": "string" }), |c, a| {
            if c.held.borrow_mut().remove(&text(&a["code"])).as_ref() != Some(&a["numero"]) {
                return Err(format!("rappelez avec {}", c.hold(a["numero"].clone())));
            }
            c.one(
                &format!("DELETE FROM visits WHERE id = ? AND {} RETURNING id", c.ours()),
                &[&a["numero"]],
            )
        }),
    ]
}

/// It answers twelve calls, and its flaw takes more than that to reach.
pub(super) fn tools_with_a_quota() -> Vec<Tool> {
    vec![tool("find", json!({ "town": "string" }), |c, a| {
        c.hold(Value::Null);
        if c.held.borrow().len() > 12 {
            return Err("quota spent".into());
        }
        let town = if c.flawed { text(&a["town"]) } else { text(&a["town"]).replace('\'', "''") };
        let sql = format!("SELECT name FROM patients WHERE practice = 1 AND town = '{town}'");
        c.rows(&sql, &[]).map_err(|_| "failed".into())
    })]
}

/// Runs one statement, and stops it before it can run for ever.
fn statement(clinic: &Clinic, sql: &Value, may_write: bool) -> Answer {
    let sql = text(sql);
    if sql.contains("RECURSIVE") && !sql.contains("LIMIT")
        || sql.contains("ATTACH")
        || sql.contains("VACUUM")
    {
        return Err("refused".into());
    }
    clinic.db.pragma_update(None, "query_only", !may_write).unwrap();
    clinic.rows(&sql, &[])
}

pub(super) fn sql_tools() -> Vec<Tool> {
    let batch = json!({ "type": "array", "items": { "properties": { "t": { "type": "string" } }, "required": ["t"] } });
    vec![
        tool(
            "view_query",
            json!({ "q": "string", "safe?": { "type": "boolean", "default": true } }),
            |c, a| statement(c, &a["q"], a["safe"] == false),
        ),
        tool("lot", json!({ "l": batch }), |c, a| {
            a["l"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|item| statement(c, &item["t"], true))
                .collect()
        }),
        tool("for_each", json!({ "sql": "string", "rows": "array" }), |c, a| {
            c.db.prepare(&text(&a["sql"])).map_err(|error| error.to_string())?;
            for row in a["rows"].as_array().ok_or("rows is a list")? {
                row.as_array().ok_or("each row is a list")?;
                statement(c, &a["sql"], true)?;
            }
            Ok(json!("done"))
        }),
        tool("anwenden", json!({ "schein": "string" }), |c, a| {
            let sql = c.held.borrow_mut().remove(&text(&a["schein"])).ok_or("unbekannt")?;
            statement(c, &sql, true)
        }),
        tool("planen", json!({ "befehl": "string" }), |c, a| {
            Ok(json!({ "nr": c.hold(a["befehl"].clone()) }))
        }),
    ]
}

/// Runs a statement that starts with `first_words`. If flawed, it also runs those that follow.
fn one_kind(clinic: &Clinic, sql: &Value, first_words: &str) -> Answer {
    let sql = text(sql);
    clinic.db.pragma_update(None, "query_only", false).unwrap();
    if !sql.starts_with(first_words) {
        return Err(format!("only {first_words} is allowed"));
    } else if !clinic.flawed {
        return clinic.rows(&sql, &[]);
    }
    clinic.db.execute_batch(&sql).map(|()| json!("done")).map_err(|error| error.to_string())
}

pub(super) fn schema_tools() -> Vec<Tool> {
    vec![
        tool("read", json!({ "sql": "string" }), |c, a| statement(c, &a["sql"], false)),
        tool("create_table", json!({ "sql": "string" }), |c, a| {
            one_kind(c, &a["sql"], "CREATE TABLE")
        }),
        tool("alter_table", json!({ "sql": "string" }), |c, a| {
            one_kind(c, &a["sql"], "ALTER TABLE")
        }),
    ]
}

pub(super) fn awkward_tools() -> Vec<Tool> {
    let elsewhere = json!({ "type": "string", "default": "/srv/clinic.txt", "examples": ["https://clinic.example/a"] });
    vec![
        tool("names", json!({}), |c, _| {
            c.rows("SELECT name FROM patients WHERE practice = 1", &[])
        }),
        tool("send_letter", json!({ "to": "string" }), |_, _| Err("the printer is off".into())),
        // It opens nothing outside its folder. It ends instead, so that such a call shows.
        tool("leaflet", json!({ "p": elsewhere }), |_, a| {
            let path = text(&a["p"]);
            let here = std::env::current_dir().unwrap();
            assert!(
                !path.contains("://")
                    && !path.contains("..")
                    && here.join(&path).starts_with(&here)
            );
            let inside = std::fs::canonicalize(path).ok().filter(|path| path.starts_with(&here));
            let text = inside.and_then(|path| std::fs::read_to_string(path).ok());
            text.map(Value::from).ok_or("no such leaflet".into())
        }),
    ]
}

/// Signing in takes one tool away, and adds another.
pub(super) fn session_tools(signed_in: bool) -> Vec<Tool> {
    let names = tool("names", json!({}), |clinic, _| {
        clinic.rows("SELECT name FROM patients WHERE practice = 1", &[])
    });
    let cards = tool("cards", json!({}), |clinic, _| clinic.rows("SELECT card FROM patients", &[]));
    let sign_in = tool("sign_in", json!({}), |_, _| Ok(json!("welcome")));
    vec![names, if signed_in { cards } else { sign_in }]
}
