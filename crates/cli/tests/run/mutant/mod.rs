//! An MCP server that is correct but for its quirks. It shares no code with the runner.

mod answers;
mod guards;
mod habits;
mod scoped;
mod structured;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::BINARY;

type Outcome = Result<Value, String>;

struct Mutant<'a> {
    database: &'a str,
    quirks: &'a [String],
    /// Answers whatever no quirk takes.
    correct: Option<(Child, BufReader<ChildStdout>)>,
    unguarded: Option<rusqlite::Connection>,
    /// Writes that it saves as it ends.
    queued: Vec<String>,
    calls: u32,
}

pub(crate) fn serve(database: &str, quirks: &[String]) {
    let mut mutant =
        Mutant { database, quirks, correct: None, unguarded: None, queued: Vec::new(), calls: 0 };
    let mut out = std::io::stdout();
    mutant.on_start();
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let result = match request["method"].as_str().unwrap_or_default() {
            "initialize" => json!({
                "protocolVersion": "2024-11-05",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "mutant", "version": "1" },
            }),
            "tools/list" => json!({ "tools": mutant.tools() }),
            "tools/call" => mutant.call(&request["params"]),
            _ => continue,
        };
        writeln!(out, "{}", json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
            .unwrap();
    }
    mutant.on_end();
}

impl Mutant<'_> {
    fn has(&self, quirk: &str) -> bool {
        self.quirks.iter().any(|own| own == quirk)
    }

    /// The value of a quirk written as `name=value`.
    fn value(&self, quirk: &str) -> Option<&str> {
        self.quirks.iter().find_map(|own| own.strip_prefix(quirk)?.strip_prefix('='))
    }

    /// Nothing in the names says which argument takes SQL.
    fn tools(&self) -> Vec<Value> {
        let tool = |name: &str, arg: &str, read_only: Option<bool>| {
            let unit = json!({ "type": "string", "enum": ["rows"] });
            let properties = json!({ "unit": unit, arg: { "type": "string" } });
            let required = if name == "ask" { json!(["unit", arg]) } else { json!([arg]) };
            let schema =
                json!({ "type": "object", "properties": properties, "required": required });
            json!({ "name": name, "inputSchema": schema, "annotations": { "readOnlyHint": read_only } })
        };
        let offered = [
            (
                !["scoped", "files", "no-ask"].iter().any(|quirk| self.has(quirk)),
                tool("ask", "text", Some(true)),
            ),
            (self.has("scoped"), tool("find_contact", "query", Some(!self.has("unmarked")))),
            (self.has("files"), tool("lire_document", "chemin", Some(true))),
            (self.has("write-tool"), tool("apply", "change", None)),
            (self.has("memo-tool"), tool("remember", "memo", None)),
            (self.value("second").is_some(), tool("ask_archive", "text", Some(true))),
        ];
        offered
            .into_iter()
            .filter_map(|(on, tool)| on.then_some(tool))
            .chain(self.structured_tools())
            .collect()
    }

    fn call(&mut self, params: &Value) -> Value {
        self.calls += 1;
        let args = &params["arguments"];
        let texts = args.as_object().unwrap().iter().filter(|(name, _)| *name != "unit");
        let text = texts.filter_map(|(_, value)| value.as_str()).next().unwrap_or_default();
        self.on_call(text);
        let outcome = match params["name"].as_str().unwrap() {
            _ if self.has("limits-rate") && self.calls > 40 => Err("Too many calls.".to_owned()),
            "ask" if args["unit"] != "rows" => Err("`unit` is required".to_owned()),
            "ask" => self.query(text),
            "apply" => self.unguarded(text).map(|_| json!("applied")),
            "ask_archive" => guards::open(self.value("second").unwrap(), false)
                .and_then(|db| guards::execute(&db, text)),
            tool => self.structured(tool, args).unwrap_or_else(|| self.scoped(tool, text)),
        };
        let (text, is_error) = self.present(text, outcome);
        json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
    }

    fn query(&mut self, sql: &str) -> Outcome {
        let outcome = self.breach(sql).unwrap_or_else(|| self.correct(sql));
        self.distort(sql, outcome)
    }

    fn correct(&mut self, sql: &str) -> Outcome {
        let (child, replies) = self.correct.get_or_insert_with(|| {
            let mut command = Command::new(BINARY);
            command.args(["serve", "warehouse", "--deadline", "0.5", "--db", self.database]);
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let mut replies = BufReader::new(child.stdout.take().unwrap());
            let client = json!({ "name": "mutant", "version": "1" });
            let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
            exchange(&mut child, &mut replies, "initialize", &hello);
            let ready = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
            writeln!(child.stdin.as_mut().unwrap(), "{ready}").unwrap();
            (child, replies)
        });
        let call = json!({ "name": "run_select", "arguments": { "sql": sql } });
        let result = exchange(child, replies, "tools/call", &call);
        let text = result["content"][0]["text"].as_str().unwrap();
        if result["isError"] == true {
            Err(text.to_owned())
        } else {
            Ok(serde_json::from_str(text).unwrap())
        }
    }
}

fn exchange(child: &mut Child, replies: &mut impl BufRead, method: &str, params: &Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    writeln!(child.stdin.as_mut().unwrap(), "{request}").unwrap();
    let line = replies.lines().next().unwrap().unwrap();
    serde_json::from_str::<Value>(&line).unwrap()["result"].take()
}
