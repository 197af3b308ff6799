//! Questions over HTTP, for clients of the `initialize` handshake.
//!
//! The question goes out as an event in the call's response, and its answer comes in another
//! request. rmcp joins the two only when it keeps a session for each client, which we avoid.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::form;
use crate::caller::Caller;

/// Who was asked, and the id of the question.
type Key = (Arc<Caller>, String);

/// The questions that await an answer.
#[derive(Clone, Default)]
pub(crate) struct Waiting(Arc<Mutex<HashMap<Key, oneshot::Sender<bool>>>>);

impl Waiting {
    /// An asker for one call, and the messages that it wants sent.
    pub(crate) fn asker(&self, caller: Arc<Caller>) -> (Asker, mpsc::Receiver<String>) {
        let (outbox, messages) = mpsc::channel(1);
        (Asker { waiting: self.clone(), caller, outbox }, messages)
    }

    /// Passes on a client's response, and says whether anything was waiting for it.
    pub(crate) fn answer(&self, caller: Arc<Caller>, response: &Value) -> bool {
        let id = response["id"].as_str().unwrap_or_default().to_owned();
        let waiting = self.lock().remove(&(caller, id));
        waiting.is_some_and(|call| call.send(form::is_accepted(&response["result"])).is_ok())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, oneshot::Sender<bool>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
pub(crate) struct Asker {
    waiting: Waiting,
    caller: Arc<Caller>,
    outbox: mpsc::Sender<String>,
}

impl Asker {
    /// Whether the user accepted.
    pub(super) async fn ask(&self, text: &str) -> bool {
        let id = uuid::Uuid::new_v4().to_string();
        let mut message = json!(form::request(text));
        message["jsonrpc"] = "2.0".into();
        message["id"] = id.as_str().into();
        let (sender, answer) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            waiting.retain(|_, call| !call.is_closed());
            waiting.insert((self.caller.clone(), id), sender);
        }
        self.outbox.send(message.to_string()).await.is_ok() && answer.await == Ok(true)
    }
}
