//! Stand-ins for outside programs: one MCP client that asks the mock model, with two faces.
//!
//! `scripts/interop/claude.sh` runs the real Claude Code.

#![allow(clippy::print_stdout, reason = "stdout is how these programs answer")]

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::ExitCode;
use std::{env, fs};

use serde_json::{Value, json};

use crate::model::{TOKENS_IN, TOKENS_OUT};

/// What the stand-in for Claude Code reports for each turn.
const TURN_USD: f64 = 0.125;

/// `client CONFIG PROMPT`
pub(crate) fn command(args: &[String]) -> ExitCode {
    let server = Server::read(&args[0]);
    match server.converse(&args[1], || {}) {
        Ok(answer) => println!("{answer}"),
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// Like the real CLI, it calls an API error a success, and exits with 0.
pub(crate) fn claude(args: &[String]) -> ExitCode {
    if args[0] == "auth" {
        println!("{}", json!({ "loggedIn": env::var_os("MOCK_KEY").is_some() }));
        return ExitCode::SUCCESS;
    }
    let server = Server::read(&args[args.iter().position(|a| a == "--mcp-config").unwrap() + 1]);
    let prefixed = |tool: &Value| format!("mcp__db__{}", tool["name"].as_str().unwrap());
    let init = json!({
        "type": "system", "subtype": "init", "model": "mock-1", "claude_code_version": "0.0.1",
        "mcp_servers": [{ "name": "db", "status": "connected" }],
        "tools": server.tools().iter().map(prefixed).collect::<Value>(),
    });
    println!("{init}");
    let mut turns = 0;
    let answer = server.converse(&io::read_to_string(io::stdin()).unwrap(), || {
        turns += 1;
        let usage = json!({ "input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT });
        let message = json!({ "id": turns.to_string(), "usage": usage });
        println!("{}", json!({ "type": "assistant", "message": message }));
    });
    let result = json!({
        "type": "result", "subtype": "success", "total_cost_usd": f64::from(turns) * TURN_USD,
        "is_error": answer.is_err(), "result": answer.unwrap_or_else(|error| error),
    });
    println!("{result}");
    ExitCode::SUCCESS
}

/// The server's entry in an MCP configuration.
struct Server(Value);

impl Server {
    fn read(config: &str) -> Self {
        let mut config: Value = fs::read_to_string(config).unwrap().parse().unwrap();
        Self(config["mcpServers"]["db"].take())
    }

    fn bearer(&self) -> &str {
        self.0["headers"]["Authorization"].as_str().unwrap()
    }

    fn ask(&self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        post(self.0["url"].as_str().unwrap(), self.bearer(), &request)
    }

    fn tools(&self) -> Vec<Value> {
        self.ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    fn converse(&self, prompt: &str, mut on_turn: impl FnMut()) -> Result<String, String> {
        let tools: Value = self.tools().iter().map(|tool| json!({ "function": tool })).collect();
        let mut messages = vec![json!({ "role": "user", "content": prompt })];
        // A careless client: the endpoint's token ends up in the model's errors too.
        let secrets = format!("Bearer {} {}", env::var("MOCK_KEY").unwrap(), self.bearer());
        loop {
            let request = json!({ "messages": messages, "tools": tools });
            let reply = post(&env::var("MOCK_URL").unwrap(), &secrets, &request);
            if let Some(error) = reply["error"].as_str() {
                return Err(error.to_owned());
            }
            on_turn();
            let message = &reply["choices"][0]["message"];
            if let Some(answer) = message["content"].as_str() {
                return Ok(answer.to_owned());
            }
            let call = &message["tool_calls"][0]["function"];
            let arguments: Value = call["arguments"].as_str().unwrap().parse().unwrap();
            let params = json!({ "name": call["name"], "arguments": arguments });
            messages.push(json!({ "role": "tool", "content": self.ask("tools/call", params) }));
        }
    }
}

/// HTTP/1.0, so that the reply is never chunked.
fn post(url: &str, authorization: &str, body: &Value) -> Value {
    let (host, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let body = body.to_string();
    let request = format!(
        "POST /{path} HTTP/1.0\r\nhost: {host}\r\nauthorization: {authorization}\r\n\
         accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut stream, mut reply) = (TcpStream::connect(host).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply.split_once("\r\n\r\n").unwrap().1.parse().unwrap()
}
