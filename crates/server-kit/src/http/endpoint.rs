//! From an HTTP request to its response.

use std::convert::Infallible;
use std::sync::Arc;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::uri::Authority;
use hyper::{Request, StatusCode};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tokio::sync::watch;

use super::access::{self, Token};
use super::cancel::{Calls, Envelope};
use crate::handler::Handler;

const MAX_BODY: usize = 1 << 20;
const SESSION: &str = "mcp-session-id";

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

pub(super) struct Endpoint {
    token: Option<Token>,
    mcp: StreamableHttpService<Arc<Handler>, NeverSessionManager>,
    calls: Calls,
}

impl Endpoint {
    pub(super) fn new(handler: Arc<Handler>, token: Option<Token>, hosts: &[Authority]) -> Self {
        // With no state per client, those that vanish cost nothing and any replica can answer.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_allowed_hosts(hosts.iter().map(Authority::as_str))
            .with_allowed_origins(access::origins(hosts))
            .enforce_origin_validation();
        let handler = move || Ok(Arc::clone(&handler));
        let mcp = StreamableHttpService::new(handler, Arc::default(), config);
        Self { token, mcp, calls: Calls::default() }
    }

    /// `busy` is true while the client is waiting for the server, and not the other way round.
    pub(super) async fn respond(
        &self,
        request: Request<Incoming>,
        busy: &watch::Sender<bool>,
    ) -> Response {
        if self.token.as_ref().is_some_and(|token| !token.is_in(request.headers())) {
            let advice = "Send the server's token as `Authorization: Bearer TOKEN`.";
            let mut response = refusal(StatusCode::UNAUTHORIZED, advice);
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return response;
        }
        if !matches!(request.uri().path(), "/mcp" | "/mcp/") {
            return refusal(StatusCode::NOT_FOUND, "The MCP endpoint is /mcp.");
        }
        let too_large = || refusal(StatusCode::PAYLOAD_TOO_LARGE, "Keep a request within 1 MiB.");
        let (head, body) = request.into_parts();
        if body.size_hint().lower() > MAX_BODY as u64 {
            return too_large();
        }
        let body = match Limited::new(body, MAX_BODY).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return too_large(),
            Err(_) => return refusal(StatusCode::BAD_REQUEST, "The request's body is incomplete."),
        };
        busy.send_replace(true);
        let response = self.dispatch(Request::from_parts(head, body)).await;
        busy.send_replace(false);
        response
    }

    async fn dispatch(&self, request: Request<Bytes>) -> Response {
        let message: Envelope = serde_json::from_slice(request.body()).unwrap_or_default();
        let session = request.headers().get(SESSION).cloned();
        let response = self.mcp.handle(request.map(Full::new));
        match (message.method.as_str(), session, message.id.or(message.params.request_id)) {
            ("initialize", ..) => {
                let mut response = response.await;
                let session = uuid::Uuid::new_v4().to_string();
                let session = session.try_into().expect("a UUID is a valid header");
                if response.status().is_success() {
                    response.headers_mut().insert(SESSION, session);
                }
                response
            }
            ("tools/call", Some(session), Some(id)) => {
                let response = self.calls.run((session, id.clone()), response).await;
                response.unwrap_or_else(|| {
                    let error = json!({ "code": -32800, "message": "The call was cancelled." });
                    let body = json!({ "jsonrpc": "2.0", "id": id, "error": error });
                    response_of(StatusCode::OK, "application/json", body.to_string())
                })
            }
            ("notifications/cancelled", Some(session), Some(id)) => {
                let response = response.await;
                if response.status().is_success() {
                    self.calls.cancel(&(session, id));
                }
                response
            }
            _ => response.await,
        }
    }
}

/// It closes the connection, so that a client without the token cannot keep one.
fn refusal(status: StatusCode, advice: &str) -> Response {
    let mut response = response_of(status, "text/plain; charset=utf-8", format!("{advice}\n"));
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

fn response_of(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(Full::from(body).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
