//! The requests of Streamable HTTP, and the reading of their responses into the inbox.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::events::Parser;
use crate::error::Failure;
use crate::inbox::Inbox;
use crate::{MAX_MESSAGE_BYTES, json};

const EVENT_STREAM: &str = "text/event-stream";
const SESSION: &str = "mcp-session-id";
/// The wait before a stream is taken up again, where the server names none, and the least wait.
const RETRY: Duration = Duration::from_secs(1);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);

pub(super) struct Endpoint {
    pub(super) client: reqwest::Client,
    pub(super) url: Url,
    pub(super) inbox: Inbox,
    pub(super) session: OnceLock<HeaderValue>,
    pub(super) version: OnceLock<HeaderValue>,
}

impl Endpoint {
    pub(super) fn request(&self, method: Method) -> RequestBuilder {
        let mut request = self.client.request(method, self.url.clone());
        for (name, value) in [(SESSION, &self.session), ("mcp-protocol-version", &self.version)] {
            if let Some(value) = value.get() {
                request = request.header(name, value);
            }
        }
        request
    }

    pub(super) fn post(&self, message: &Value, headers: HeaderMap) -> RequestBuilder {
        let request = self.request(Method::POST).headers(headers);
        request.header(ACCEPT, "application/json, text/event-stream").json(message)
    }

    /// Sends request `id`, and reads all that comes back. It is settled when this returns.
    pub(super) async fn exchange(&self, id: u64, request: RequestBuilder) {
        let failure =
            self.read_response(id, request).await.err().unwrap_or_else(|| {
                Failure::Lost("the HTTP response ended without a reply".to_owned())
            });
        if matches!(failure, Failure::Oversize) && !self.inbox.awaits(id) {
            self.inbox.lock().aside.cut = true;
        }
        self.inbox.settle(id, Err(failure));
    }

    async fn read_response(&self, id: u64, request: RequestBuilder) -> Result<(), Failure> {
        let response = request.send().await.map_err(lost)?;
        let status = response.status();
        if let Some(session) = response.headers().get(SESSION).filter(|_| status.is_success()) {
            self.session.get_or_init(|| session.clone());
        }
        if is_stream(&response) {
            return self.follow(id, response).await;
        }
        if let Some(to) = response.headers().get(LOCATION).filter(|_| status.is_redirection()) {
            let to = String::from_utf8_lossy(to.as_bytes());
            let why = format!("HTTP {status} to {to}. Redirects are not followed: correct the URL");
            return Err(Failure::refused(why));
        }
        let body = match body(response).await {
            // A server that refuses a large request may hang up without reading it.
            Err(Failure::Lost(_)) if !status.is_success() => Vec::new(),
            body => body?,
        };
        if status.is_success() {
            self.deliver(&body).await;
            if !self.inbox.awaits(id) {
                return Ok(());
            }
        }
        let hint = match status.as_u16() {
            401 => " (to send a token of your own, give --header 'Authorization: Bearer …')",
            _ => "",
        };
        Err(match json::parse(&body).filter(|message| message["error"]["code"].is_i64()) {
            Some(message) => Failure::from_error(&message["error"]),
            None => {
                Failure::refused(format!("HTTP {status}{hint}: {}", String::from_utf8_lossy(&body)))
            }
        })
    }

    /// A server may end a stream before the reply, for the client to take it up with a GET.
    async fn follow(&self, id: u64, mut response: Response) -> Result<(), Failure> {
        let mut parser = Parser::default();
        loop {
            let ended = self.read_events(response, &mut parser).await;
            let can_resume = parser.last_id.is_some() && self.inbox.awaits(id);
            // A stream that broke is a server that died, and waiting would only hide that.
            if ended.is_err() || !can_resume {
                return ended;
            }
            sleep(parser.retry.unwrap_or(RETRY).max(SHORTEST_RETRY)).await;
            match self.open_stream(&parser).await {
                Some(resumed) => response = resumed,
                None => return Ok(()),
            }
        }
    }

    /// Reads the stream that carries what belongs to no request, if the server has one.
    pub(super) async fn listen(&self, opened: oneshot::Sender<()>) {
        let mut parser = Parser::default();
        let mut stream = self.open_stream(&parser).await;
        drop(opened);
        while let Some(response) = stream {
            if let Err(Failure::Oversize) = self.read_events(response, &mut parser).await {
                self.inbox.lock().aside.cut = true;
            }
            sleep(parser.retry.unwrap_or(RETRY).max(SHORTEST_RETRY)).await;
            stream = self.open_stream(&parser).await;
        }
    }

    async fn open_stream(&self, parser: &Parser) -> Option<Response> {
        let mut request = self.request(Method::GET).header(ACCEPT, EVENT_STREAM);
        if let Some(id) = &parser.last_id {
            request = request.header("last-event-id", id.as_slice());
        }
        request.send().await.ok().filter(is_stream)
    }

    async fn read_events(
        &self,
        mut response: Response,
        parser: &mut Parser,
    ) -> Result<(), Failure> {
        parser.restart();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            for event in parser.feed(&chunk)? {
                match event.name.as_slice() {
                    b"" | b"message" => self.deliver(&event.data).await,
                    b"endpoint" => {
                        return Err(Failure::refused("the reply is a legacy SSE stream"));
                    }
                    _ => {}
                }
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok(())
    }

    /// Reading waits while an answer is sent, so a flood of requests queues nothing here.
    async fn deliver(&self, bytes: &[u8]) {
        for answer in self.inbox.receive(bytes) {
            // A server that does not take its answer fails or delays the call, which then shows it.
            let _ = self.post(&answer, HeaderMap::new()).send().await;
        }
    }

    /// Whether `url` opens with the event that only the transport of 2024-11-05 has.
    pub(super) async fn announces_endpoint(&self, url: Url) -> Option<bool> {
        let request = self.client.get(url).header(ACCEPT, EVENT_STREAM);
        let mut response = request.send().await.ok().filter(is_stream)?;
        let mut parser = Parser::default();
        loop {
            if let Some(event) = parser.feed(&response.chunk().await.ok()??).ok()?.first() {
                return Some(event.name == b"endpoint");
            }
        }
    }
}

fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    response.status().is_success()
        && kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

async fn body(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(Failure::Oversize);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Gives the deepest cause: reqwest's own text says little, and has a port that differs each run.
fn lost(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    Failure::Lost(cause.to_string())
}
