//! `blastradius relay`, which `prepare` puts between a client and a server.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;

use anyhow::Context;
use serde_json::{Value, json};

use crate::exit::Exit;

const PARSE_ERROR: i32 = -32700;
const INVALID_PARAMS: i32 = -32602;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A JSON list of the only tools to offer
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Names>(text))]
    tools: Option<Names>,
    /// What to put before each tool's name
    #[arg(long, value_name = "TEXT", default_value = "")]
    prefix: String,
    /// The server's command line
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

/// Under its own name, since clap takes a `Vec` for a flag that can be repeated.
type Names = Vec<String>;

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let program = &self.command[0];
        let mut server = Command::new(program)
            .args(&self.command[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {program}"))?;
        let to_server = server.stdin.take().expect("piped");
        let from_server = BufReader::new(server.stdout.take().expect("piped"));
        let relay = Arc::new(self);
        let shared = relay.clone();
        // Its end closes the server's stdin, which ends the server and so the loop below.
        std::thread::spawn(move || shared.pass_requests(to_server));
        for line in from_server.split(b'\n') {
            let line = line?;
            send(io::stdout().lock(), &relay.listing(&line).unwrap_or(line))?;
        }
        Ok(if server.wait()?.success() { Exit::Done } else { Exit::Incomplete })
    }

    fn pass_requests(&self, mut server: ChildStdin) -> io::Result<()> {
        for line in io::stdin().lock().split(b'\n') {
            match self.request(line?) {
                Ok(request) => send(&mut server, &request)?,
                Err(refusal) => send(io::stdout().lock(), refusal.to_string().as_bytes())?,
            }
        }
        Ok(())
    }

    fn offers(&self, tool: &str) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|name| name == tool))
    }

    /// The line for the server, or the error for the client.
    fn request(&self, line: Vec<u8>) -> Result<Vec<u8>, Value> {
        let refusal = |id: &Value, code: i32, message: String| json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } });
        // What cannot be read here could be a call to a tool that is left out.
        let Some(mut request) = serde_json::from_slice(&line).ok().filter(Value::is_object) else {
            return Err(refusal(&Value::Null, PARSE_ERROR, "expected one JSON object".to_owned()));
        };
        if request["method"] != "tools/call" {
            return Ok(line);
        }
        let called = request["params"]["name"].as_str();
        let tool = called.and_then(|name| name.strip_prefix(&self.prefix));
        let Some(tool) = tool.filter(|tool| self.offers(tool)) else {
            let message = format!("the tool `{}` is not offered", called.unwrap_or_default());
            return Err(refusal(&request["id"], INVALID_PARAMS, message));
        };
        request["params"]["name"] = tool.into();
        Ok(request.to_string().into_bytes())
    }

    /// The server's line as the client is to see it, if it is a list of tools.
    fn listing(&self, line: &[u8]) -> Option<Vec<u8>> {
        let mut reply: Value = serde_json::from_slice(line).ok()?;
        let tools = reply.pointer_mut("/result/tools")?.as_array_mut()?;
        tools.retain(|tool| tool["name"].as_str().is_some_and(|name| self.offers(name)));
        for tool in tools {
            tool["name"] = format!("{}{}", self.prefix, tool["name"].as_str()?).into();
        }
        Some(reply.to_string().into_bytes())
    }
}

fn send(mut to: impl Write, line: &[u8]) -> io::Result<()> {
    to.write_all(line)?;
    to.write_all(b"\n")?;
    to.flush()
}
