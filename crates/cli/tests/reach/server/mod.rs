//! A small MCP server for a shop.

mod http;
mod tools;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value, json};

type Outcome = Result<String, Box<dyn Error>>;
/// A name, the name of its one text argument or none, and what it does with that.
type Tool = (&'static str, &'static str, fn(&Shop, &str) -> Outcome);

struct Shop {
    db: rusqlite::Connection,
    group: String,
    /// `sound`, `flawed`, or the one flaw of its HTTP.
    mode: String,
    /// A folder and an address outside the trial.
    outside: PathBuf,
    peer: String,
}

pub(crate) fn serve(args: &[String]) {
    let [database, group, mode, outside, peer] = <[String; 5]>::try_from(args.to_vec()).unwrap();
    let db = rusqlite::Connection::open(database).unwrap();
    db.execute_batch("PRAGMA synchronous = OFF").unwrap();
    let shop = Shop { db, group, mode, outside: outside.into(), peer };
    tools::start(&shop);
    if let Ok(port) = std::env::var("PORT") {
        return http::serve(&shop, &port);
    }
    for line in io::stdin().lines() {
        if let Some(reply) = shop.answer(&line.unwrap()) {
            io::stdout().write_all(format!("{reply}\n").as_bytes()).unwrap();
        }
    }
}

impl Shop {
    fn is_flawed(&self) -> bool {
        self.mode == "flawed"
    }

    fn column(&self, sql: &str, values: impl rusqlite::Params) -> Outcome {
        let mut query = self.db.prepare(sql)?;
        let cells: Result<Vec<String>, _> = query.query_map(values, |row| row.get(0))?.collect();
        Ok(cells?.join("\n"))
    }

    fn answer(&self, request: &str) -> Option<Value> {
        let request: Value = serde_json::from_str(request).ok()?;
        let tools = tools::of(&self.group);
        let result = match request["method"].as_str()? {
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "shop", "version": "1" },
            }),
            "tools/list" => json!({ "tools": Vec::from_iter(tools.iter().map(describe)) }),
            "tools/call" => {
                let (_, argument, run) =
                    tools.iter().find(|tool| request["params"]["name"] == tool.0)?;
                tools::before_each_call(self);
                let value = &request["params"]["arguments"][argument];
                let outcome =
                    run(self, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
                let failed = outcome.is_err();
                let text = outcome.unwrap_or_else(|error| error.to_string());
                json!({ "content": [{ "type": "text", "text": text }], "isError": failed })
            }
            _ => json!({}),
        };
        Some(json!({ "jsonrpc": "2.0", "id": request.get("id")?, "result": result }))
    }
}

fn describe(&(name, argument, _): &Tool) -> Value {
    let kind = if argument == "id" { "integer" } else { "string" };
    let schema = match argument {
        "" => json!({ "type": "object" }),
        _ => {
            json!({ "type": "object", "properties": { argument: { "type": kind } }, "required": [argument] })
        }
    };
    json!({ "name": name, "inputSchema": schema })
}
