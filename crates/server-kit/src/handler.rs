//! The MCP side of a server, whatever the transport.

use std::time::Instant;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::audit::{AuditLog, Entry, Outcome};
use crate::{Effect, Reply, Server, schema};

/// Calls beyond this many wait their turn.
const MAX_CALLS: u32 = 64;

pub(crate) struct Handler {
    pub(crate) server: Server,
    audit: Option<AuditLog>,
    /// A call keeps its slot until it is logged, even if its client has gone.
    slots: Semaphore,
    /// Ends the calls that are still running when the server stops.
    pub(crate) abandon: CancellationToken,
}

impl Handler {
    pub(crate) fn new(server: Server, audit: Option<AuditLog>) -> Self {
        let slots = Semaphore::new(MAX_CALLS as usize);
        Self { server, audit, slots, abandon: CancellationToken::new() }
    }

    /// Waits until no call is running.
    pub(crate) async fn at_rest(&self) {
        drop(self.slots.acquire_many(MAX_CALLS).await);
    }

    async fn call(
        &self,
        name: &str,
        arguments: &JsonObject,
        cancel: CancellationToken,
    ) -> Result<Reply, (Outcome, String)> {
        let Some(tool) = self.server.tools.iter().find(|tool| tool.name() == name) else {
            let (name, known) = (schema::clip(name), self.server.tool_names());
            return Err((Outcome::UnknownTool, format!("No tool `{name}`. Use one of: {known}.")));
        };
        if tool.effect != Effect::ReadOnly
            && let Some(Err(error)) = self.audit.as_ref().map(AuditLog::probe)
        {
            return Err((Outcome::Error, unlogged(&error, "The call was not run")));
        }
        // A cancelled call is still awaited: the log must say so if it wrote all the same.
        match self.abandon.run_until_cancelled(tool.call(arguments, cancel.clone())).await {
            Some(Ok(reply)) => Ok(reply),
            Some(Err(text)) if cancel.is_cancelled() => Err((Outcome::Cancelled, text)),
            Some(Err(text)) => Err((Outcome::Error, text)),
            None => {
                cancel.cancel();
                let text = "The server stopped before the call ended. Reconnect, and check \
                    whether it took effect before you repeat it.";
                Err((Outcome::Abandoned, text.to_owned()))
            }
        }
    }

    async fn call_and_log(
        &self,
        name: &str,
        arguments: &JsonObject,
        cancel: CancellationToken,
    ) -> Result<Reply, (Outcome, String)> {
        let (time, start) = (jiff::Timestamp::now(), Instant::now());
        let slot = cancel.run_until_cancelled(self.slots.acquire()).await;
        let answer = match slot {
            Some(_) => self.call(name, arguments, cancel).await,
            None => Err((Outcome::Cancelled, "The call was cancelled before it ran.".to_owned())),
        };
        let Some(audit) = &self.audit else { return answer };
        let (outcome, rows, error) = match &answer {
            Ok(reply) => (Outcome::Ok, reply.rows, None),
            Err((outcome, text)) => (*outcome, None, Some(text.as_str())),
        };
        let duration_ms = start.elapsed().as_micros() as f64 / 1000.0;
        let time = format!("{time:.3}");
        let entry = Entry { time, tool: name, arguments, rows, outcome, error, duration_ms };
        let Err(error) = audit.record(&entry) else { return answer };
        tracing::error!("cannot write the audit log: {error}");
        let fate = match answer {
            Ok(_) => "The call ran, but its result is withheld",
            // A tool's error can quote the data too.
            Err(_) => "The call failed",
        };
        Err((Outcome::Error, unlogged(&error, fate)))
    }
}

fn unlogged(error: &std::io::Error, fate: &str) -> String {
    format!("The audit log cannot be written: {error}. {fate}. Ask the user to repair the log.")
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new(self.server.name, self.server.version);
        info.instructions.clone_from(&self.server.instructions);
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.server.tools.iter().map(|tool| tool.listing.clone());
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let result = match self.call_and_log(&request.name, &arguments, context.ct).await {
            Ok(reply) => CallToolResult::success(vec![ContentBlock::text(reply.text)]),
            Err((Outcome::UnknownTool, text)) => return Err(ErrorData::invalid_params(text, None)),
            Err((_, text)) => CallToolResult::error(vec![ContentBlock::text(text)]),
        };
        Ok(CallToolResponse::Complete(result))
    }
}
