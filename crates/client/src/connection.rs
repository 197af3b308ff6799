//! JSON-RPC over either transport, in either era of the protocol.

use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::Handshake;
use crate::error::Failure;
use crate::http::Http;
use crate::inbox::{Inbox, Outcome};
use crate::stdio::Stdio;

pub(crate) const INITIALIZE_VERSION: &str = "2025-11-25";
pub(crate) const DISCOVER_VERSION: &str = "2026-07-28";

pub(crate) enum Transport {
    Stdio(Stdio),
    Http(Http),
}

pub(crate) struct Connection {
    pub(crate) transport: Transport,
    pub(crate) inbox: Inbox,
    pub(crate) era: Handshake,
    last_id: u64,
}

pub(crate) fn client_info() -> Value {
    json!({"name": "blastradius", "version": env!("CARGO_PKG_VERSION")})
}

impl Connection {
    pub(crate) fn new(transport: Transport, inbox: Inbox) -> Self {
        Self { transport, inbox, era: Handshake::default(), last_id: 0 }
    }

    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Outcome {
        self.request_about(method, params, None).await
    }

    /// The schema of `tool` may ask for some of its arguments in HTTP headers.
    pub(crate) async fn request_about(
        &mut self,
        method: &str,
        params: Value,
        tool: Option<&Tool>,
    ) -> Outcome {
        let message = self.next_request(method, params);
        let reply = self.inbox.expect(self.last_id)?;
        self.send(&message, tool).await;
        reply.await.unwrap_or(Err(Failure::Cancelled))
    }

    /// Sends a request whose reply may never come, and is of no use.
    pub(crate) async fn request_and_forget(&mut self, method: &str, params: Value) {
        let message = self.next_request(method, params);
        self.send(&message, None).await;
    }

    /// Has a request take effect before the next one. A pipe keeps their order, so there a server
    /// that never answers it does no harm. HTTP does not, but always answers.
    pub(crate) async fn request_in_order(&mut self, method: &str, params: Value) {
        match self.transport {
            Transport::Stdio(_) => self.request_and_forget(method, params).await,
            Transport::Http(_) => drop(self.request(method, params).await),
        }
    }

    pub(crate) async fn notify(&mut self, method: &str, params: Option<Value>) {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if let Some(params) = params {
            message["params"] = params;
        }
        self.send(&message, None).await;
    }

    /// Cancels the last request, unless it has been answered.
    pub(crate) async fn cancel(&mut self) {
        if !self.inbox.abandon(self.last_id) {
            return;
        }
        match (&mut self.transport, self.era) {
            // With no session for a notification to refer to, closing the response is the signal.
            (Transport::Http(http), Handshake::Discover) => http.hang_up(),
            _ => {
                let params = json!({"requestId": self.last_id});
                self.notify("notifications/cancelled", Some(params)).await;
            }
        }
    }

    pub(crate) async fn close(&mut self) {
        self.inbox.close(Failure::Lost("the client closed it".to_owned()));
        match &mut self.transport {
            Transport::Stdio(stdio) => stdio.close().await,
            Transport::Http(http) => http.close().await,
        }
    }

    fn next_request(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        if self.era == Handshake::Discover {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": DISCOVER_VERSION,
                "io.modelcontextprotocol/clientInfo": client_info(),
                "io.modelcontextprotocol/clientCapabilities": {
                    "elicitation": {"form": {}},
                    "roots": {},
                    "extensions": {"io.modelcontextprotocol/tasks": {}},
                },
                "io.modelcontextprotocol/logLevel": "debug",
            });
        }
        if matches!(method, "tools/call" | "resources/read" | "prompts/get") {
            params["_meta"]["progressToken"] = self.last_id.into();
        }
        let mut message = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method});
        message["params"] = params;
        message
    }

    async fn send(&mut self, message: &Value, tool: Option<&Tool>) {
        match &mut self.transport {
            Transport::Stdio(stdio) => stdio.send(message).await,
            Transport::Http(http) => http.send(message, self.era, tool).await,
        }
    }
}
