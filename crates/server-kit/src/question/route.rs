//! How a question reaches the user of one client.

use rmcp::model::{ClientResult, ElicitationAction, ProtocolVersion, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{Peer, RoleServer};
use tokio::time::timeout;

use super::events::Asker;
use super::form::{PATIENCE, request};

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

    /// Whether the user accepted in time. The call holds no slot meanwhile.
    pub(crate) async fn ask(&self, text: &str) -> bool {
        match self {
            Self::Stdio(peer) => ask_peer(peer, text).await,
            Self::Http(asker) => timeout(PATIENCE, asker.ask(text)).await == Ok(true),
            Self::Retry => false,
        }
    }
}

async fn ask_peer(peer: &Peer<RoleServer>, message: &str) -> bool {
    let request = ServerRequest::ElicitRequest(request(message));
    let options = PeerRequestOptions::with_timeout(PATIENCE);
    let Ok(sent) = peer.send_request_with_option(request, options).await else { return false };
    matches!(
        sent.await_response().await,
        Ok(ClientResult::ElicitResult(result)) if result.action == ElicitationAction::Accept
    )
}
