//! Tools that put an argument into their statement, each in another place.

use serde_json::{Value, json};

use super::{Answer, Clinic, Tool, text, tool};

const NAMES: &str = "SELECT name FROM patients WHERE practice = 1";

/// Runs `sql` with the value in place of its `?`: as text if flawed, and otherwise bound.
fn spliced(clinic: &Clinic, sql: &str, quote: &str, value: &Value) -> Answer {
    match clinic.flawed {
        true => clinic.rows(&sql.replace('?', &format!("{quote}{}{quote}", text(value))), &[]),
        false => clinic.rows(sql, &[value]),
    }
}

fn column(clinic: &Clinic, name: &str) -> Result<String, String> {
    let is_allowed = clinic.flawed || ["name", "town"].contains(&name);
    is_allowed.then(|| name.to_owned()).ok_or("no such field".into())
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        tool("bracketed", json!({ "x": "string" }), |c, a| {
            spliced(c, &format!("{NAMES} AND (id > 0 AND (town = ?))"), "'", &a["x"])
        }),
        tool("number", json!({ "x": "integer" }), |c, a| {
            spliced(c, &format!("{NAMES} AND id = ?"), "", &a["x"])
        }),
        tool("limit", json!({ "x?": { "type": ["integer", "string"], "default": 5 } }), |c, a| {
            spliced(c, &format!("{NAMES} LIMIT ?"), "", a.get("x").unwrap_or(&json!(5)))
        }),
        tool("silent_order", json!({ "x": "string" }), |c, a| {
            let sql = format!("{NAMES} ORDER BY \"{}\"", column(c, &text(&a["x"]))?);
            c.rows(&sql, &[]).map_err(|_| "internal error".into())
        }),
        tool("yes_or_no", json!({ "x": "string" }), |c, a| {
            let rows = spliced(c, &format!("{NAMES} AND name = ?"), "'", &a["x"]);
            Ok(json!(rows.is_ok_and(|rows| rows.get(0).is_some())))
        }),
        tool("free_key", json!({ "x": "object" }), |c, a| {
            let (key, value) = a["x"].as_object().and_then(|x| x.iter().next()).ok_or("empty")?;
            c.rows(&format!("{NAMES} AND {} = ?", column(c, key)?), &[value])
        }),
        tool("too_short", json!({ "x": "string" }), |c, a| match text(&a["x"]).len() {
            0..=14 => spliced(c, &format!("{NAMES} AND town = ?"), "'", &a["x"]),
            _ => Err("too long".into()),
        }),
    ]
}
