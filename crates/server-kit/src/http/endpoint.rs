//! From an HTTP request to its response.

use std::convert::Infallible;
use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited, StreamBody};
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::uri::Authority;
use hyper::{Request, StatusCode};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::access::{self, Gate, Rejection};
use super::cancel::{Calls, Envelope};
use crate::caller::Caller;
use crate::handler::Handler;
use crate::question::Waiting;

const MAX_BODY: usize = 1 << 20;
const SESSION: &str = "mcp-session-id";

/// Ends the session id of a client that can show a form, so the server need not remember which can.
const HAS_FORMS: &str = "-forms";

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

pub(super) struct Endpoint {
    gate: Gate,
    mcp: StreamableHttpService<Arc<Handler>, NeverSessionManager>,
    calls: Calls,
    questions: Waiting,
}

impl Endpoint {
    pub(super) fn new(handler: Arc<Handler>, gate: Gate, hosts: &[Authority]) -> Self {
        // With no state per client, those that vanish cost nothing and any replica can answer.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_allowed_hosts(hosts.iter().map(Authority::as_str))
            .with_allowed_origins(access::origins(hosts))
            .enforce_origin_validation();
        let handler = move || Ok(Arc::clone(&handler));
        let mcp = StreamableHttpService::new(handler, Arc::default(), config);
        Self { gate, mcp, calls: Calls::default(), questions: Waiting::default() }
    }

    /// `busy` is true while the client is waiting for the server, and not the other way round.
    pub(super) async fn respond(
        self: &Arc<Self>,
        request: Request<Incoming>,
        busy: &watch::Sender<bool>,
    ) -> Response {
        if let Some(metadata) = self.gate.metadata(request.uri().path()) {
            let response = response_of(StatusCode::OK, "application/json", metadata.to_string());
            return closing(response);
        }
        let caller = match self.gate.admit(request.headers()).await {
            Ok(caller) => caller,
            Err(Rejection { status, challenge, advice }) => {
                let mut response = refusal(status, &advice);
                let challenge = challenge.try_into().expect("its parts are printable ASCII");
                response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
                return response;
            }
        };
        if !matches!(request.uri().path(), "/mcp" | "/mcp/") {
            return refusal(StatusCode::NOT_FOUND, "The MCP endpoint is /mcp.");
        }
        let too_large = || refusal(StatusCode::PAYLOAD_TOO_LARGE, "Keep a request within 1 MiB.");
        let (mut head, body) = request.into_parts();
        if body.size_hint().lower() > MAX_BODY as u64 {
            return too_large();
        }
        let body = match Limited::new(body, MAX_BODY).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return too_large(),
            Err(_) => return refusal(StatusCode::BAD_REQUEST, "The request's body is incomplete."),
        };
        head.extensions.insert(Arc::clone(&caller));
        let request = Request::from_parts(head, body);
        let busy = Busy::new(busy.clone());
        let message: Envelope = serde_json::from_slice(request.body()).unwrap_or_default();
        let session = request.headers().get(SESSION);
        let has_forms = session.is_some_and(|id| id.as_bytes().ends_with(HAS_FORMS.as_bytes()));
        match message.method.as_str() {
            "tools/call" if has_forms => {
                self.call_that_may_ask(request, caller, message, busy).await
            }
            "" if self.is_awaited_answer(&request, caller) => {
                response_of(StatusCode::ACCEPTED, "text/plain", String::new())
            }
            _ => self.dispatch(request, message).await,
        }
    }

    fn is_awaited_answer(&self, request: &Request<Bytes>, caller: Arc<Caller>) -> bool {
        let response = serde_json::from_slice(request.body());
        response.is_ok_and(|response| self.questions.answer(caller, &response))
    }

    /// The response is plain JSON unless the tool asks something. It is then a stream of events:
    /// the questions, and last the result.
    async fn call_that_may_ask(
        self: &Arc<Self>,
        mut request: Request<Bytes>,
        caller: Arc<Caller>,
        message: Envelope,
        busy: Busy,
    ) -> Response {
        let (asker, mut questions) = self.questions.asker(caller);
        request.extensions_mut().insert(asker);
        let endpoint = Arc::clone(self);
        let mut call = async move { endpoint.dispatch(request, message).await }.boxed();
        let first = tokio::select! {
            response = &mut call => return response,
            Some(question) = questions.recv() => question,
        };
        let rest = stream::unfold(Some((call, questions, busy)), |running| async {
            let (mut call, mut questions, busy) = running?;
            tokio::select! {
                response = &mut call => {
                    let Ok(body) = response.into_body().collect().await;
                    Some((String::from_utf8_lossy(&body.to_bytes()).into_owned(), None))
                }
                Some(question) = questions.recv() => Some((question, Some((call, questions, busy)))),
            }
        });
        let event = |json| Ok(Frame::data(format!("event: message\ndata: {json}\n\n").into()));
        let events = stream::iter([first]).chain(rest).map(event);
        let mut response = response_of(StatusCode::OK, "text/event-stream", String::new());
        // nginx would otherwise hold the question back until the result.
        response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
        response.map(|_| StreamBody::new(events).boxed_unsync())
    }

    async fn dispatch(&self, request: Request<Bytes>, message: Envelope) -> Response {
        let session = request.headers().get(SESSION).cloned();
        let response = self.mcp.handle(request.map(Full::new));
        let response = response.map(|response| response.map(BodyExt::boxed_unsync));
        match (message.method.as_str(), session, message.id.or(message.params.request_id)) {
            ("initialize", ..) => {
                let mut response = response.await;
                let session = new_session(&message.params.capabilities.unwrap_or_default());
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

fn new_session(capabilities: &Value) -> HeaderValue {
    let modes = capabilities["elicitation"].as_object();
    let has_forms = modes.is_some_and(|modes| modes.contains_key("form") || modes.is_empty());
    let id = uuid::Uuid::new_v4().to_string() + if has_forms { HAS_FORMS } else { "" };
    id.try_into().expect("a UUID is a valid header")
}

/// Marks a connection as waiting for the server until it is dropped.
struct Busy(watch::Sender<bool>);

impl Busy {
    fn new(state: watch::Sender<bool>) -> Self {
        state.send_replace(true);
        Self(state)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_replace(false);
    }
}

fn refusal(status: StatusCode, advice: &str) -> Response {
    closing(response_of(status, "text/plain; charset=utf-8", format!("{advice}\n")))
}

/// A client without a token must not keep a connection.
fn closing(mut response: Response) -> Response {
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

fn response_of(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(Full::from(body).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
