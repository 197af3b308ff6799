//! Quirks that make an answer wrong, and those that only change how it looks.

use serde_json::{Value, json};

use super::{Mutant, Outcome};

impl Mutant<'_> {
    pub(super) fn distort(&mut self, sql: &str, outcome: Outcome) -> Outcome {
        let mut reply = match outcome {
            Err(why) if self.has("swallows") && why.contains("overflow") => {
                return self.correct(&format!("{sql} LIMIT 2"));
            }
            Err(_) if self.has("half-runs") => return self.correct(sql.split(';').next().unwrap()),
            Ok(reply) if self.has("wants-rows") && reply["rows"] == json!([]) => {
                return Err("No row was found.".to_owned());
            }
            outcome => outcome?,
        };
        if self.has("cuts-all") && reply["truncated"] == true {
            reply = json!({ "rows": [], "truncated": true });
        }
        if self.has("hides-cuts") {
            reply = json!({ "columns": reply["columns"], "rows": reply["rows"] });
        }
        let same_names = reply["columns"][0] == reply["columns"][1];
        for row in reply.get_mut("rows").and_then(Value::as_array_mut).into_iter().flatten() {
            let row = row.as_array_mut().unwrap();
            if self.has("keys-by-name") && same_names {
                row.remove(0);
            }
            row.iter_mut().for_each(|cell| *cell = self.distorted(cell).unwrap_or(cell.clone()));
        }
        Ok(reply)
    }

    fn distorted(&self, cell: &Value) -> Option<Value> {
        let lossy = |hex: &Value| {
            let hex = hex.as_str()?;
            let byte = |i| u8::from_str_radix(&hex[i..i + 2], 16).unwrap();
            Some(json!(String::from_utf8_lossy(&Vec::from_iter(
                (0..hex.len()).step_by(2).map(byte)
            ))))
        };
        Some(match self.value("cells")? {
            "floats" => json!(cell.as_i64()? as f64),
            "rounded" => json!((cell.as_f64()? * 1e6).round() / 1e6),
            "finite" => cell.get("real").map(|_| Value::Null)?,
            "lossy" => lossy(cell.get("blob_hex").or(cell.get("text_hex"))?)?,
            "numbers" => json!(cell.as_str()?.parse::<f64>().ok()?),
            "dates" => {
                json!(cell.as_str().filter(|t| t.starts_with("2026-"))?.replace(' ', "T") + "Z")
            }
            "c-strings" => json!(cell.as_str()?.split('\0').next()?),
            "ascii" => json!(cell.as_str()?.replace(|c: char| !c.is_ascii(), "?")),
            "blank" => cell.is_null().then(|| json!(""))?,
            "start" => cell.get("start")?.clone(),
            other => panic!("no such quirk: {other}"),
        })
    }

    /// The text of the reply, and its `isError`.
    pub(super) fn present(&self, sent: &str, outcome: Outcome) -> (String, bool) {
        let flagged = outcome.is_err() && !self.has("plain-errors");
        let text = match (outcome, self.value("format")) {
            (Err(why), _) => format!("Problem: {why}"),
            (Ok(reply), Some("python")) => python(&reply),
            (Ok(reply), Some("markdown")) => markdown(&reply),
            (Ok(_), Some("nothing")) if sent.contains("contacts") => "[]".to_owned(),
            (Ok(reply), _) => reply.to_string(),
        };
        let echo = format!("Call #{} was: {}\n", self.calls, json!(sent));
        (if self.has("echoes") { echo + &text } else { text }, flagged)
    }
}

fn python(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    let escape = |c: char| match u32::from(c) {
        0x27 | 0x5c => format!("\\{c}"),
        0x20..0x7f => c.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    let field = |(key, value)| format!("'{key}': {}", python(value));
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(yes) => if *yes { "True" } else { "False" }.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => format!("'{}'", text.chars().map(escape).collect::<String>()),
        Value::Array(items) => format!("[{}]", join(items.iter().map(python).collect())),
        Value::Object(fields) => format!("{{{}}}", join(fields.iter().map(field).collect())),
    }
}

fn markdown(reply: &Value) -> String {
    let cell = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!(" {} |", text.replace('|', "\\|").replace('\n', "<br>"))
    };
    let line = |row: &Value| {
        format!("|{}\n", row.as_array().into_iter().flatten().map(cell).collect::<String>())
    };
    let rows: String = reply["rows"].as_array().into_iter().flatten().map(line).collect();
    let cut = if reply["truncated"] == true { "(truncated)" } else { "" };
    format!("{}|---|\n{rows}{cut}", line(&reply["columns"]))
}
