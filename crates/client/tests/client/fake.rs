//! The server's end of a pair of pipes.

use blastradius_client::{CallOptions, Client, Handshake, Reply};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};
use tokio::join;

pub(crate) struct Fake {
    pub(crate) input: Lines<BufReader<DuplexStream>>,
    output: DuplexStream,
}

pub(crate) fn pair() -> (Client, Fake) {
    let (output, server_stdout) = duplex(1 << 16);
    let (server_stdin, input) = duplex(1 << 16);
    let input = BufReader::new(input).lines();
    (Client::stdio(server_stdout, server_stdin), Fake { input, output })
}

/// A started client of a 2025 server with the tool `query`.
pub(crate) async fn started(capabilities: Value) -> (Client, Fake) {
    started_with(capabilities, json!([tool("query")])).await
}

pub(crate) async fn started_with(capabilities: Value, tools: Value) -> (Client, Fake) {
    let (mut client, mut server) = pair();
    let (start, _) = join!(client.start(Handshake::Initialize), async {
        server.greet(capabilities).await;
        server.answer("tools/list", json!({"tools": tools})).await
    });
    start.unwrap();
    (client, server)
}

/// The same, of a 2026 server.
pub(crate) async fn discovered() -> (Client, Fake) {
    let (mut client, mut server) = pair();
    let (start, _) = join!(client.start(Handshake::Discover), async {
        let greeting = json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}});
        server.answer("server/discover", greeting).await;
        server.answer("tools/list", json!({"tools": [tool("query")]})).await
    });
    start.unwrap();
    (client, server)
}

pub(crate) fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

pub(crate) fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub(crate) fn names(client: &Client) -> Vec<&str> {
    client.tools().iter().map(|tool| &*tool.name).collect()
}

pub(crate) async fn query(client: &mut Client) -> Reply {
    query_with(client, CallOptions::default()).await
}

pub(crate) async fn query_with(client: &mut Client, options: CallOptions) -> Reply {
    client.call("query", Map::new(), options).await
}

impl Fake {
    pub(crate) async fn next(&mut self) -> Value {
        serde_json::from_str(&self.input.next_line().await.unwrap().unwrap()).unwrap()
    }

    pub(crate) async fn expect(&mut self, method: &str) -> Value {
        let message = self.next().await;
        assert_eq!(message["method"], method, "{message}");
        message
    }

    pub(crate) async fn write(&mut self, bytes: &[u8]) {
        // The client stops reading a message that is too large.
        let _ = self.output.write_all(bytes).await;
    }

    pub(crate) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(format!("{message}\n").as_bytes()).await;
    }

    pub(crate) async fn reply(&mut self, request: &Value, result: Value) {
        self.send(json!({"id": request["id"], "result": result})).await;
    }

    /// Answers the next request, and gives its parameters.
    pub(crate) async fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(method).await;
        self.reply(&request, result).await;
        request["params"].clone()
    }

    pub(crate) async fn refuse(&mut self, method: &str, error: Value) {
        let request = self.expect(method).await;
        self.send(json!({"id": request["id"], "error": error})).await;
    }

    /// Sends a request, and gives the client's response.
    pub(crate) async fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": "asked", "method": method, "params": params})).await;
        let response = self.next().await;
        assert_eq!(response["id"], "asked");
        response
    }

    pub(crate) async fn log(&mut self, data: &str) {
        let params = json!({"level": "info", "data": data});
        self.send(json!({"method": "notifications/message", "params": params})).await;
    }

    pub(crate) async fn greet(&mut self, capabilities: Value) {
        let greeting = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": capabilities,
            "serverInfo": {"name": "fake", "version": "1.2"},
            "instructions": "Be kind.",
        });
        let params = self.answer("initialize", greeting).await;
        assert!(params["capabilities"]["elicitation"].is_object());
        self.expect("notifications/initialized").await;
    }
}
