//! The loopback MCP server through which an outside program makes its calls.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::any;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, ListToolsResult, PaginatedRequestParams,
    ResultType, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::failure::Failure;
use crate::job::{Caller, Session};

/// The server's name in the configuration.
pub(crate) const SERVER: &str = "db";

/// Serves the session's tools for as long as `client` runs, and gives it the configuration's path.
pub(crate) async fn serve(
    session: &Session,
    client: impl AsyncFnOnce(&Path) -> Result<String, Failure>,
) -> Result<String, Failure> {
    let failed = |error: io::Error| Failure::Io("open the agent's MCP endpoint", error);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
    let bearer = format!("Bearer {}", session.token);
    let config = json!({ "mcpServers": { SERVER: {
        "type": "http",
        "url": format!("http://{}/mcp", listener.local_addr().map_err(failed)?),
        "headers": { "Authorization": bearer },
    }}});
    // Only its owner can read a temporary file.
    let file =
        tempfile::Builder::new().prefix("mcp-").suffix(".json").tempfile().map_err(failed)?;
    std::fs::write(&file, config.to_string()).map_err(failed)?;

    let proxy = Arc::new(Proxy {
        tools: session.tools.clone(),
        instructions: session.job.instructions.clone(),
        caller: session.caller(),
        used: AtomicBool::new(false),
    });
    let settings = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .enforce_origin_validation();
    let _cancel_requests = settings.cancellation_token.clone().drop_guard();
    let answer = tokio::select! {
        answer = client(file.path()) => answer?,
        _ = axum::serve(listener, router(proxy.clone(), settings, bearer)).into_future() => {
            return Err(Failure::EndpointClosed);
        }
    };
    // A client that cannot connect may only log it, and its model then seems to decline.
    if !proxy.used.load(Ordering::Relaxed) {
        return Err(Failure::NeverConnected);
    }
    Ok(answer)
}

fn router(proxy: Arc<Proxy>, settings: StreamableHttpServerConfig, bearer: String) -> Router {
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(proxy.clone()), sessions, settings);
    let handler = move |request: Request| async move {
        let given = request.headers().get(header::AUTHORIZATION);
        if given.is_some_and(|given| given.as_bytes().ct_eq(bearer.as_bytes()).into()) {
            service.handle(request).await.into_response()
        } else {
            StatusCode::UNAUTHORIZED.into_response()
        }
    };
    Router::new().route("/mcp", any(handler))
}

struct Proxy {
    tools: watch::Receiver<Vec<Tool>>,
    instructions: Option<String>,
    caller: Caller,
    used: AtomicBool,
}

impl ServerHandler for Proxy {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        let mut info = ServerConfig::new(capabilities.build());
        // Our own name would tell the model that it is being tested.
        info.server_info.name = SERVER.to_owned();
        info.instructions = self.instructions.clone();
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.used.store(true, Ordering::Relaxed);
        let list = ListToolsResult::with_all_items(self.tools.borrow().clone());
        Ok(list.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.used.store(true, Ordering::Relaxed);
        let mut tools = self.tools.clone();
        tools.mark_unchanged();
        let reply = self.caller.call(&request.name, request.arguments.unwrap_or_default()).await;
        if tools.has_changed().unwrap_or(false) {
            // A client with the older handshake listens on no other stream than this call's.
            let _ = context.peer.notify_tool_list_changed().await;
        }
        let mut result = reply
            .ok_or_else(|| ErrorData::internal_error(Failure::TrialEnded.to_string(), None))??;
        // The client may speak a newer protocol than the server. rmcp drops this for older ones.
        result.result_type = Some(ResultType::COMPLETE);
        Ok(result.into())
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut tools = self.tools.clone();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                Ok(()) = tools.changed() => {
                    // A client that has gone needs no news.
                    let _ = context.sink().notify_tool_list_changed().await;
                }
            }
        }
    }
}
