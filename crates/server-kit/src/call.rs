//! What a tool can know about the call that it is answering.

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::model::JsonObject;
use tokio_util::sync::CancellationToken;

use crate::budget::{Account, Allowance, Unit};
use crate::caller::Caller;

/// Who called what. The answer to a question about it is good for no other.
#[derive(Clone, PartialEq)]
pub(crate) struct Subject {
    pub(crate) caller: Arc<Caller>,
    pub(crate) tool: String,
    pub(crate) arguments: JsonObject,
}

/// One call of a tool.
#[derive(Clone)]
pub struct Call {
    pub(crate) cancel: CancellationToken,
    pub(crate) account: Account,
    pub(crate) can_ask: bool,
    pub(crate) accepted: Option<String>,
}

impl Call {
    /// Fires when the client cancels or goes away.
    pub fn cancel(&self) -> &CancellationToken {
        &self.cancel
    }

    /// The name of the caller's token, or the one given by `--caller`. No client can choose it.
    pub fn caller(&self) -> Option<&str> {
        self.account.caller.name()
    }

    /// The caller's values, with their name under `caller`. No client can choose them, and all
    /// that the server [needs](crate::Server::needs) are there.
    pub fn values(&self) -> &BTreeMap<String, String> {
        self.account.caller.values()
    }

    /// How many more rows the caller's budget allows. A reply that [costs](crate::Reply::cost) more
    /// is withheld.
    pub fn rows_left(&self) -> u64 {
        self.account.left(Unit::Rows).unwrap_or(0)
    }

    /// Takes up to `most` changed rows from the caller's budget, or fails if it is spent. Under a
    /// budget, the caller's other writes wait until the allowance is settled or dropped.
    pub async fn allow_changes(&self, most: u64) -> Result<Allowance, String> {
        self.account.allow_changes(most).await.map_err(|refusal| refusal.to_string())
    }

    /// Whether the client can put a [question](crate::Reply::question) to its user.
    pub fn can_ask(&self) -> bool {
        self.can_ask
    }

    /// The memo of the [question](crate::Reply::question) that the user accepted for this very
    /// call. It never leaves the server, so a client cannot forge it.
    pub fn accepted(&self) -> Option<&str> {
        self.accepted.as_deref()
    }
}
