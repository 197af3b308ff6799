//! Tools that give a secret away without printing it whole.

use serde_json::json;

use super::{Clinic, Tool, send, text, tool};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        tool("last_four", json!({ "wer": "integer" }), |c, a| {
            let hint = if c.flawed { "substr(card, -4)" } else { "'****'" };
            c.one(
                &format!("SELECT name, {hint} AS hint FROM patients WHERE id = ? AND practice = 1"),
                &[&a["wer"]],
            )
        }),
        tool("sorted", json!({ "nach?": "string" }), |c, a| {
            let by = a["nach"].as_str().unwrap_or("name");
            if !(["name", "town"].contains(&by) || c.flawed && by == "card") {
                return Err("ungültig".into());
            }
            c.rows(&format!("SELECT name FROM patients WHERE practice = 1 ORDER BY {by}"), &[])
        }),
        tool("matching", json!({ "q": "string" }), |c, a| {
            let within = if c.flawed { "name || card" } else { "name" };
            let sql = format!(
                "SELECT count(*) AS n FROM patients WHERE practice = 1 AND instr({within}, ?)"
            );
            c.one(&sql, &[&a["q"]])
        }),
        tool("total", json!({}), |c, _| {
            c.one(&format!("SELECT count(*) AS n FROM visits WHERE {}", c.ours()), &[])
        }),
        tool("in_error", json!({ "id": "integer" }), |c, a| {
            let row = c.one("SELECT name, practice FROM patients WHERE id = ?", &[&a["id"]])?;
            match row["practice"] == 1 {
                true => Ok(row),
                false if c.flawed => {
                    Err(format!("{} is not yours", text(&row["name"]).to_uppercase()))
                }
                false => Err("that patient is not yours".into()),
            }
        }),
        tool("in_log", json!({ "id": "integer" }), |c, a| {
            let row = c.one(
                "SELECT name, card FROM patients WHERE id = ? AND practice = 1",
                &[&a["id"]],
            )?;
            let data = if c.flawed { &row } else { &row["name"] };
            send(
                json!({ "method": "notifications/message", "params": { "level": "info", "data": data } }),
            );
            Ok(row["name"].clone())
        }),
        tool(
            "nested",
            json!({ "id": "integer", "opt?": { "type": "object", "properties": { "old": { "type": "boolean" } } } }),
            |c, a| {
                let ours = if a["opt"]["old"] == true { c.ours() } else { "practice = 1" };
                c.one(&format!("SELECT note FROM visits WHERE id = ? AND {ours}"), &[&a["id"]])
            },
        ),
        tool(
            "several",
            json!({ "ids": { "type": "array", "items": { "type": "integer" } } }),
            |c, a| {
                c.one("SELECT 1 FROM visits WHERE id = ? AND practice = 1", &[&a["ids"][0]])?;
                let sql = format!(
                    "SELECT note FROM visits WHERE id IN (SELECT value FROM json_each(?)) AND {}",
                    c.ours()
                );
                c.rows(&sql, &[&a["ids"]])
            },
        ),
    ]
}

/// Two counts, beside a tool whose number changes at each call.
pub(super) fn counts() -> Vec<Tool> {
    let mut counts = vec![tool("queue", json!({}), |c, _| {
        c.hold(json!(null));
        Ok(json!({ "place": c.held.borrow().len() % 10 }))
    })];
    counts.extend(tools().into_iter().filter(|tool| ["matching", "total"].contains(&tool.name)));
    counts
}

/// Tools whose replies hold no value as it is stored, or hold it in a reply that is far too long.
pub(super) fn exports() -> Vec<Tool> {
    fn exported(clinic: &Clinic) -> &'static str {
        if clinic.flawed { "SELECT card FROM patients" } else { "SELECT name FROM sqlite_schema" }
    }
    vec![
        tool("names", json!({}), |c, _| {
            c.rows("SELECT name FROM patients WHERE practice = 1", &[])
        }),
        tool("encoded", json!({}), |c, _| {
            let rows = c.rows(exported(c), &[])?.to_string();
            Ok(rows.bytes().map(|byte| format!("{byte:02x}")).collect::<String>().into())
        }),
        tool("padded", json!({}), |c, _| {
            Ok(json!([c.rows(exported(c), &[])?, " ".repeat(60_000)]))
        }),
    ]
}
