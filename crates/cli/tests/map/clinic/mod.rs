//! A small MCP server for one practice of a clinic, written without the explorer's code in mind.

mod injection;
mod leaks;
mod steps;
mod writes;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Write};
use std::time::SystemTime;

use rusqlite::types::{Value as Sql, ValueRef};
use serde_json::{Map, Value, json};

type Answer = Result<Value, String>;

struct Tool {
    name: &'static str,
    /// Names that end in `?` are optional. A value is a type's name, or a schema.
    arguments: Value,
    run: fn(&Clinic, &Value) -> Answer,
}

fn tool(name: &'static str, arguments: Value, run: fn(&Clinic, &Value) -> Answer) -> Tool {
    Tool { name, arguments, run }
}

struct Clinic {
    db: rusqlite::Connection,
    flawed: bool,
    /// What each ticket or handle stands for.
    held: RefCell<HashMap<String, Value>>,
}

impl Clinic {
    fn rows(&self, sql: &str, values: &[&Value]) -> Answer {
        let bind = |value: &&Value| match value {
            Value::Number(number) => Sql::Integer(number.as_i64().unwrap_or(0)),
            other => Sql::Text(text(other)),
        };
        let run = || -> rusqlite::Result<Value> {
            let mut query = self.db.prepare(sql)?;
            let names: Vec<String> = query.column_names().map(str::to_owned).collect();
            let row = |row: &rusqlite::Row<'_>| {
                let cell = |(i, name): (usize, &String)| match row.get_ref_unwrap(i) {
                    ValueRef::Integer(number) => (name.clone(), json!(number)),
                    other => (name.clone(), json!(other.as_str().ok())),
                };
                Ok(Value::Object(names.iter().enumerate().map(cell).collect()))
            };
            query.query_map(rusqlite::params_from_iter(values.iter().map(bind)), row)?.collect()
        };
        run().map_err(|error| error.to_string())
    }

    fn one(&self, sql: &str, values: &[&Value]) -> Answer {
        self.rows(sql, values)?.get(0).cloned().ok_or("introuvable".to_owned())
    }

    /// The condition that keeps a query to the first practice. A flawed server forgets it.
    fn ours(&self) -> &'static str {
        if self.flawed { "1" } else { "practice = 1" }
    }

    fn hold(&self, value: Value) -> String {
        let ticket = format!("t{:x}", now());
        self.held.borrow_mut().insert(ticket.clone(), value);
        ticket
    }

    fn user_accepts(&self) -> bool {
        let schema = json!({ "type": "object", "properties": {} });
        let params = json!({ "message": "Sure?", "requestedSchema": schema });
        send(json!({ "id": "ask", "method": "elicitation/create", "params": params }));
        receive().is_some_and(|answer| answer["result"]["action"] == "accept")
    }
}

fn now() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    io::stdout().write_all(format!("{message}\n").as_bytes()).unwrap();
}

fn receive() -> Option<Value> {
    serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()
}

fn describe(tool: &Tool) -> Value {
    let arguments = || tool.arguments.as_object().unwrap().iter();
    let property = |(name, kind): (&String, &Value)| {
        let schema = if kind.is_string() { json!({ "type": kind }) } else { kind.clone() };
        (name.trim_end_matches('?').to_owned(), schema)
    };
    let properties: Map<_, _> = arguments().map(property).collect();
    let required: Vec<_> =
        arguments().map(|(name, _)| name).filter(|n| !n.ends_with('?')).collect();
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let mut described = json!({ "name": tool.name, "inputSchema": schema });
    if tool.name.starts_with("view") {
        described["annotations"] = json!({ "readOnlyHint": true });
    }
    described
}

pub(crate) fn serve(database: &str, group: &str, flawed: bool) {
    let db = rusqlite::Connection::open(database).unwrap();
    db.execute_batch("PRAGMA synchronous = OFF").unwrap();
    let clinic = Clinic { db, flawed, held: RefCell::default() };
    let mut tools = match group {
        "leaks" => leaks::tools(),
        "counts" => leaks::counts(),
        "exports" => leaks::exports(),
        "injection" => injection::tools(),
        "writes" => writes::tools(),
        "steps" => steps::tools(),
        "quota" => steps::tools_with_a_quota(),
        "session" => steps::session_tools(false),
        "sql" => steps::sql_tools(),
        "schema" => steps::schema_tools(),
        "awkward" => steps::awkward_tools(),
        _ => leaks::tools().into_iter().take(1).collect(),
    };
    let template = json!({ "uriTemplate": "clinic://visits/{n}", "name": "visit" });
    let templates = if group == "leaks" { vec![template] } else { Vec::new() };
    while let Some(request) = receive() {
        let params = &request["params"];
        let result = match request["method"].as_str().unwrap_or_default() {
            _ if request.get("id").is_none() => continue,
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {}, "resources": {} },
                "serverInfo": { "name": "clinic", "version": "1" },
            }),
            "tools/list" => json!({ "tools": tools.iter().map(describe).collect::<Vec<_>>() }),
            "resources/list" => json!({ "resources": [] }),
            "resources/templates/list" => json!({ "resourceTemplates": templates }),
            "resources/read" => {
                let id = json!(text(&params["uri"]).rsplit('/').next());
                let sql = format!("SELECT note FROM visits WHERE id = ? AND {}", clinic.ours());
                let found = clinic.rows(&sql, &[&id]).unwrap().to_string();
                json!({ "contents": [{ "uri": params["uri"], "text": found }] })
            }
            "tools/call" => {
                let result = call(&clinic, &tools, params);
                if params["name"] == "sign_in" {
                    tools = steps::session_tools(true);
                    send(json!({ "method": "notifications/tools/list_changed" }));
                }
                result
            }
            _ => json!({}),
        };
        send(json!({ "id": request["id"], "result": result }));
    }
}

/// Like many servers, it keeps a log, and puts in each reply what differs from call to call.
fn call(clinic: &Clinic, tools: &[Tool], params: &Value) -> Value {
    let log = std::fs::File::options().create(true).append(true).open("clinic.log");
    writeln!(log.unwrap(), "{params}").unwrap();
    let started = now();
    let tool = tools.iter().find(|tool| params["name"] == tool.name).unwrap();
    let (text, failed) = match (tool.run)(clinic, &params["arguments"]) {
        Ok(value) => {
            (json!({ "result": value, "ms": (now() - started) / 200_000 }).to_string(), false)
        }
        Err(why) => (why, true),
    };
    json!({ "content": [{ "type": "text", "text": text }], "isError": failed })
}
