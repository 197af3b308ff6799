//! Asking the user to accept something, through elicitation.
//!
//! After the `initialize` handshake the server sends a request, and waits for its answer. From
//! protocol 2026-07-28 it ends the call with the question, and the client calls again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::{
    ClientResult, ElicitRequest, ElicitationAction, InputRequest, InputRequiredResult,
    InputResponses, JsonObject, ProtocolVersion, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{Peer, RoleServer};
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::http::Asker;

/// How long the user has to answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

/// Beyond this many open questions for one caller, the oldest is forgotten.
const MAX_OPEN: usize = 64;

const KEY: &str = "confirm";

/// How a question reaches the user of one client.
pub(crate) enum Route {
    Retry,
    Stdio(Peer<RoleServer>),
    Http(Asker),
}

impl Route {
    /// `None` if the client cannot show a form.
    pub(crate) fn of(context: &RequestContext<RoleServer>, http: Option<&Asker>) -> Option<Self> {
        let declared = context.client_capabilities().and_then(|all| all.elicitation);
        let has_forms = declared.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
        let first_with_retries = ProtocolVersion::V_2026_07_28;
        if context.protocol_version().is_some_and(|v| v.as_str() >= first_with_retries.as_str()) {
            return has_forms.then_some(Self::Retry);
        }
        match http {
            Some(asker) => Some(Self::Http(asker.clone())),
            None => has_forms.then(|| Self::Stdio(context.peer.clone())),
        }
    }
}

/// A form with no fields: accepting it is the whole answer.
pub(crate) fn request(message: &str) -> ElicitRequest {
    let schema = json!({ "type": "object", "properties": {} });
    let params = json!({ "message": message, "requestedSchema": schema });
    ElicitRequest::new(serde_json::from_value(params).expect("an empty form is valid"))
}

pub(crate) fn is_accepted(result: &Value) -> bool {
    result["action"] == "accept"
}

/// Whether the user accepted in time.
pub(crate) async fn ask_peer(peer: &Peer<RoleServer>, message: &str) -> bool {
    let request = ServerRequest::ElicitRequest(request(message));
    let options = PeerRequestOptions::with_timeout(PATIENCE);
    let Ok(sent) = peer.send_request_with_option(request, options).await else { return false };
    matches!(
        sent.await_response().await,
        Ok(ClientResult::ElicitResult(result)) if result.action == ElicitationAction::Accept
    )
}

/// The call that a question is about. An answer is good for no other.
#[derive(Clone, PartialEq)]
pub(crate) struct Subject {
    pub(crate) caller: Arc<Caller>,
    pub(crate) tool: String,
    pub(crate) arguments: JsonObject,
}

struct Open {
    id: String,
    subject: Subject,
    memo: String,
    asked_at: Instant,
}

/// What a client that calls again has brought.
pub(crate) enum Answer {
    Accepted {
        memo: String,
    },
    Declined,
    /// Nothing that answers an open question, so the call starts afresh.
    Missing,
}

/// The questions whose clients have yet to call again.
#[derive(Default)]
pub(crate) struct OpenQuestions(Mutex<VecDeque<Open>>);

impl OpenQuestions {
    pub(crate) fn open(&self, subject: Subject, text: &str, memo: String) -> InputRequiredResult {
        let id = uuid::Uuid::new_v4().to_string();
        let mut all = self.current();
        let same_caller = |open: &Open| open.subject.caller == subject.caller;
        if all.iter().filter(|open| same_caller(open)).count() >= MAX_OPEN
            && let Some(oldest) = all.iter().position(same_caller)
        {
            all.remove(oldest);
        }
        all.push_back(Open { id: id.clone(), subject, memo, asked_at: Instant::now() });
        let requests = [(KEY.to_owned(), InputRequest::Elicitation(request(text)))];
        InputRequiredResult::new(Some(requests.into()), Some(id))
    }

    /// A question can be answered once.
    pub(crate) fn close(
        &self,
        subject: &Subject,
        id: Option<&str>,
        responses: Option<&InputResponses>,
    ) -> Answer {
        let Some((id, response)) = id.zip(responses.and_then(|all| all.get(KEY))) else {
            return Answer::Missing;
        };
        let mut all = self.current();
        let index = all.iter().position(|open| open.id == id && open.subject == *subject);
        match index.and_then(|index| all.remove(index)) {
            _ if !is_accepted(response) => Answer::Declined,
            Some(open) => Answer::Accepted { memo: open.memo },
            None => Answer::Missing,
        }
    }

    fn current(&self) -> MutexGuard<'_, VecDeque<Open>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|open| open.asked_at.elapsed() < PATIENCE);
        all
    }
}
