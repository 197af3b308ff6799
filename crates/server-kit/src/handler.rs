//! The MCP side of a server, whatever the transport.

use std::sync::Arc;

use hyper::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::audit::Outcome;
use crate::budget::Account;
use crate::call::{Call, Subject};
use crate::caller::Caller;
use crate::dispatch::{Dispatcher, Failure};
use crate::question::{Answer, Asker, OpenQuestions, Route};
use crate::tool::Reply;

pub(crate) struct Handler {
    pub(crate) dispatcher: Dispatcher,
    /// Who is calling on stdio. Over HTTP each request brings its own.
    stdio_caller: Arc<Caller>,
    questions: OpenQuestions,
}

impl Handler {
    pub(crate) fn new(dispatcher: Dispatcher, stdio_caller: Arc<Caller>) -> Self {
        Self { dispatcher, stdio_caller, questions: OpenQuestions::default() }
    }

    /// Runs the tool, and runs it again each time that the user accepts a question from it.
    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Failure> {
        let http = context.extensions.get::<Parts>().map(|head| &head.extensions);
        let caller = http.and_then(|found| found.get::<Arc<Caller>>());
        let route = Route::of(&context, http.and_then(|found| found.get::<Asker>()));
        let subject = Subject {
            caller: Arc::clone(caller.unwrap_or(&self.stdio_caller)),
            tool: request.name.into_owned(),
            arguments: request.arguments.unwrap_or_default(),
        };
        let state = request.request_state.as_deref();
        let mut answer = self.questions.close(&subject, state, request.input_responses.as_ref());
        loop {
            let accepted = match answer {
                Answer::Accepted { memo } => Some(memo),
                Answer::Declined => return Err(self.dispatcher.declined(&subject).await),
                Answer::Missing => None,
            };
            let call = Call {
                cancel: context.ct.clone(),
                account: Account {
                    accounts: Arc::clone(&self.dispatcher.accounts),
                    caller: Arc::clone(&subject.caller),
                },
                can_ask: route.is_some(),
                accepted,
            };
            let Reply { text, memo, .. } = self.dispatcher.run(&subject, call).await?;
            let Some((memo, route)) = memo.zip(route.as_ref()) else {
                return Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into());
            };
            if let Route::Retry = route {
                return Ok(self.questions.open(subject, &text, memo).into());
            }
            let asking = self.dispatcher.abandon.run_until_cancelled(route.ask(&text));
            answer = match context.ct.run_until_cancelled(asking).await {
                Some(Some(true)) => Answer::Accepted { memo },
                _ => Answer::Declined,
            };
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let server = &self.dispatcher.server;
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        let name = server.given_name.as_deref().unwrap_or(server.name);
        info.server_info = Implementation::new(name, server.version);
        info.server_info.description.clone_from(&server.description);
        // Clients show the instructions to the model, and the description only to people.
        let parts = [&server.description, &server.instructions];
        let parts: Vec<_> = parts.into_iter().flatten().map(String::as_str).collect();
        info.instructions = (!parts.is_empty()).then(|| parts.join("\n\n"));
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.dispatcher.server.tools.iter().map(|tool| tool.listing.clone());
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        match self.answer(request, context).await {
            Ok(response) => Ok(response),
            Err((Outcome::UnknownTool, text)) => Err(ErrorData::invalid_params(text, None)),
            Err((_, text)) => Ok(CallToolResult::error(vec![ContentBlock::text(text)]).into()),
        }
    }
}
