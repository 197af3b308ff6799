//! A tool: what clients are told about it, and the function behind it.

use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt};
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::call::Call;
use crate::{budget, schema};

/// What a tool can do to its data. Clients decide from this whether to ask the user first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It changes nothing.
    ReadOnly,
    /// It adds data, and never alters or removes any.
    Additive,
    /// It may alter or remove data.
    Destructive,
}

/// A tool's answer: one text, and for the audit log the number of rows in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub(crate) text: String,
    pub(crate) rows: Option<usize>,
    /// With a memo, the text is a question for the user.
    pub(crate) memo: Option<String>,
}

impl Reply {
    /// A reply that is sent as it is.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), rows: None, memo: None }
    }

    /// Asks the user to accept `text`, through elicitation. If they do, the tool is called again
    /// with the same arguments and with `memo` in [`Call::accepted`]. If they do not, or the client
    /// cannot ask, the model gets an error. Nothing of the tool's runs in between.
    pub fn question(text: impl Into<String>, memo: impl Into<String>) -> Self {
        Self { memo: Some(memo.into()), ..Self::text(text) }
    }

    /// A reply of compact JSON.
    ///
    /// # Panics
    ///
    /// If `value` has no JSON form, as with a map whose keys are not strings.
    pub fn json(value: &impl Serialize) -> Self {
        Self::text(serde_json::to_string(value).expect("a reply has a JSON form"))
    }

    /// Records how many rows the call returned or changed.
    #[must_use]
    pub fn rows(self, rows: usize) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// What it takes from a budget of rows: its rows or, if that is more, its size in rows.
    pub fn cost(&self) -> u64 {
        budget::cost(&self.text).max(self.rows.unwrap_or(0) as u64)
    }
}

/// The arguments of a tool that takes none.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct NoArguments {}

type Answer = BoxFuture<'static, Result<Reply, String>>;
type Function = dyn Fn(&JsonObject, Call) -> Result<Answer, String> + Send + Sync;

/// One tool of a [`Server`](crate::Server).
///
/// Its arguments are a struct, whose doc comments describe them to the model. Its handler also gets
/// a token that fires when the client cancels or goes away. A handler's `Err` reaches the model with
/// `isError`, so it should say what to do next.
pub struct Tool {
    pub(crate) listing: rmcp::model::Tool,
    pub(crate) effect: Effect,
    /// Whether it takes its own [`Call::allow_changes`].
    pub(crate) counts_its_changes: bool,
    pub(crate) queued: bool,
    function: Box<Function>,
}

impl Tool {
    /// A tool whose handler is async, and so must not block.
    pub fn new<A, F>(
        name: &'static str,
        description: impl Into<String>,
        effect: Effect,
        handler: impl Fn(A, CancellationToken) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<Reply, String>> + Send + 'static,
    {
        Self::with_call(name, description, effect, move |arguments, call: Call| {
            handler(arguments, call.cancel)
        })
    }

    /// As [`Tool::new`], for a handler that must know who is calling.
    pub fn with_call<A, F>(
        name: &'static str,
        description: impl Into<String>,
        effect: Effect,
        handler: impl Fn(A, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<Reply, String>> + Send + 'static,
    {
        let schema = Arc::new(schema::portable::<A>());
        let listing = listing(name.into(), description.into(), Arc::clone(&schema), effect);
        let function = move |arguments: &JsonObject, call: Call| {
            Ok(handler(schema::parse(arguments, &schema)?, call).boxed())
        };
        Self {
            listing,
            effect,
            counts_its_changes: false,
            queued: true,
            function: Box::new(function),
        }
    }

    /// A tool whose name and JSON schema are known only at run time. Its async handler checks the
    /// arguments itself and, if it writes, takes its rows from [`Call::allow_changes`].
    pub fn with_schema<F>(
        name: impl Into<String>,
        description: impl Into<String>,
        effect: Effect,
        schema: serde_json::Map<String, serde_json::Value>,
        handler: impl Fn(serde_json::Map<String, serde_json::Value>, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Reply, String>> + Send + 'static,
    {
        let listing = listing(name.into(), description.into(), Arc::new(schema), effect);
        let function =
            move |arguments: &JsonObject, call| Ok(handler(arguments.clone(), call).boxed());
        Self {
            listing,
            effect,
            counts_its_changes: true,
            queued: true,
            function: Box::new(function),
        }
    }

    /// A tool whose handler may block. Each call gets a thread, so calls can overlap.
    pub fn blocking<A>(
        name: &'static str,
        description: impl Into<String>,
        effect: Effect,
        handler: impl Fn(A, CancellationToken) -> Result<Reply, String> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
    {
        let handler = Arc::new(handler);
        Self::new(name, description, effect, move |arguments, cancel| {
            let handler = Arc::clone(&handler);
            tokio::task::spawn_blocking(move || handler(arguments, cancel))
                .map(|joined| joined.unwrap_or_else(|_| Err(PANICKED.to_owned())))
        })
    }

    /// Declares that making the same call again has no further effect.
    #[must_use]
    pub fn idempotent(mut self) -> Self {
        self.listing.annotations = self.listing.annotations.map(|hints| hints.idempotent(true));
        self
    }

    /// Declares that the tool reaches beyond the server's own data, to the web for instance.
    #[must_use]
    pub fn open_world(mut self) -> Self {
        self.listing.annotations = self.listing.annotations.map(|hints| hints.open_world(true));
        self
    }

    /// Starts each call at once, and not when one of the server's 64 slots is free. It suits a tool
    /// with a queue of its own, whose deadline must cover the wait.
    #[must_use]
    pub fn unqueued(self) -> Self {
        Self { queued: false, ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.listing.name
    }

    pub(crate) async fn call(&self, arguments: &JsonObject, call: Call) -> Result<Reply, String> {
        let call = async { (self.function)(arguments, call)?.await };
        let caught = std::panic::AssertUnwindSafe(call).catch_unwind().await;
        caught.unwrap_or_else(|_| Err(PANICKED.to_owned()))
    }
}

fn listing(
    name: String,
    description: String,
    schema: Arc<JsonObject>,
    effect: Effect,
) -> rmcp::model::Tool {
    let mut listing = rmcp::model::Tool::new(name, description, schema);
    listing.annotations = Some(
        ToolAnnotations::new()
            .read_only(effect == Effect::ReadOnly)
            .destructive(effect == Effect::Destructive)
            .idempotent(effect == Effect::ReadOnly)
            .open_world(false),
    );
    listing
}

const PANICKED: &str = "The tool failed on a fault in the server. Tell the user, who will find \
    the details in the server's standard error.";

#[cfg(test)]
mod tests {
    use super::*;

    async fn check_panic_is_an_error(tool: Tool) {
        let call = Call {
            cancel: CancellationToken::new(),
            account: budget::Account::default(),
            can_ask: false,
            accepted: None,
        };
        let answer = tool.call(&JsonObject::new(), call).await;
        assert_eq!(answer, Err(PANICKED.to_owned()));
    }

    #[tokio::test]
    async fn a_handler_that_panics_still_replies() {
        let blocking = |NoArguments {}, _| panic!("a bug");
        check_panic_is_an_error(Tool::blocking("t", "", Effect::ReadOnly, blocking)).await;
        let not_blocking = |NoArguments {}, _| async { panic!("a bug") };
        check_panic_is_an_error(Tool::new("t", "", Effect::ReadOnly, not_blocking)).await;
    }
}
