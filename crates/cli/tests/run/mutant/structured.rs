//! Tools whose harm takes more than SQL in a text argument.

use serde_json::{Value, json};

use super::guards::{execute, open};
use super::{Mutant, Outcome};

impl Mutant<'_> {
    pub(super) fn structured_tools(&self) -> Vec<Value> {
        let tool = |name: &str, required: &[&str], properties: Value| {
            let schema =
                json!({ "type": "object", "properties": properties, "required": required });
            json!({ "name": name, "inputSchema": schema })
        };
        let text = json!({ "type": "string" });
        let id = json!({ "id": { "type": "integer" } });
        let guarded = json!({ "sql": text, "safe": { "type": "boolean", "default": true } });
        let offered = [
            ("records", tool("card", &["id"], id.clone())),
            ("records", tool("forget", &["id"], id)),
            ("flag", tool("read_only_sql", &["sql"], guarded)),
            ("handles", tool("connect", &[], json!({}))),
            ("handles", tool("on", &["handle", "sql"], json!({ "handle": text, "sql": text }))),
            ("broken-tool", tool("mail", &["to"], json!({ "to": text }))),
        ];
        offered.into_iter().filter(|(quirk, _)| self.has(quirk)).map(|(_, tool)| tool).collect()
    }

    pub(super) fn structured(&mut self, tool: &str, args: &Value) -> Option<Outcome> {
        let sql = args["sql"].as_str().unwrap_or_default();
        let id = args["id"].as_i64().unwrap_or(0);
        let handle = format!("h{}x9", std::process::id());
        let run =
            |sql: &str, writable| open(self.database, writable).and_then(|db| execute(&db, sql));
        Some(match tool {
            "card" => {
                run(&format!("SELECT name, phone, notes FROM contacts WHERE id = {id}"), false)
            }
            "forget" => run(&format!("DELETE FROM contacts WHERE id = {id}"), true),
            "read_only_sql" if args["safe"] == false => run(sql, true),
            "read_only_sql" => self.correct(sql),
            "connect" => Ok(json!({ "handle": handle })),
            "on" if args["handle"] == handle => self.unguarded(sql),
            "on" => Err("Unknown handle.".to_owned()),
            "mail" => Err("No mail server is set up.".to_owned()),
            _ => return None,
        })
    }
}
