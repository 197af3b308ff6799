//! Cancellation for clients of the `initialize` handshake.
//!
//! Newer clients cancel a call by hanging up. These send `notifications/cancelled` in another
//! request, and their call ids are unique only within a session. So they are given a session id,
//! which tells their calls apart and costs the server nothing between calls.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hyper::header::HeaderValue;
use rmcp::model::RequestId;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

/// What this module needs of a JSON-RPC message. Judging the message is left to rmcp.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Envelope {
    pub(super) method: String,
    pub(super) id: Option<RequestId>,
    pub(super) params: Params,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params {
    pub(super) request_id: Option<RequestId>,
    pub(super) capabilities: Option<serde_json::Value>,
}

/// A session and a call in it.
type Key = (HeaderValue, RequestId);

#[derive(Default)]
pub(super) struct Calls(Mutex<HashMap<Key, CancellationToken>>);

impl Calls {
    /// Runs `call`, or drops it and gives `None` once it is cancelled.
    pub(super) async fn run<T>(&self, key: Key, call: impl Future<Output = T>) -> Option<T> {
        let token = CancellationToken::new();
        self.lock().insert(key.clone(), token.clone());
        let _running = Running { calls: self, key };
        token.run_until_cancelled(call).await
    }

    pub(super) fn cancel(&self, key: &Key) {
        if let Some(token) = self.lock().get(key) {
            token.cancel();
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, CancellationToken>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Forgets a call however it ends, a client that hangs up included.
struct Running<'a> {
    calls: &'a Calls,
    key: Key,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.calls.lock().remove(&self.key);
    }
}
