//! One server: the handshake, and what the server offers.

use std::collections::{BTreeMap, HashSet};

use rmcp::model::{ErrorCode, Prompt, Resource, ResourceTemplate, Tool};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::connection::{Connection, DISCOVER_VERSION, INITIALIZE_VERSION, Transport, client_info};
use crate::error::{Failure, excerpt};
use crate::http::Http;
use crate::inbox::{Inbox, Outcome};
use crate::listing::{self, Kind, Tools};
use crate::stdio::Stdio;
use crate::{Aside, Handshake, Listing, StartError};

/// A connection to one server. Make it inside a Tokio runtime, then [`start`](Self::start) it.
pub struct Client {
    pub(crate) connection: Connection,
    pub(crate) tools: Tools,
    /// The result of the handshake.
    greeting: Value,
    /// How many changes the server had announced when `tools` was asked for.
    changes_seen: u64,
    tools_have_changed: bool,
    tools_that_worked: HashSet<String>,
}

impl Client {
    pub fn stdio(
        server_stdout: impl AsyncRead + Send + Unpin + 'static,
        server_stdin: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let inbox = Inbox::default();
        Self::new(Transport::Stdio(Stdio::new(server_stdout, server_stdin, &inbox)), inbox)
    }

    /// Refuses a URL that is not loopback. Follows no redirect, and uses no proxy.
    pub fn http(url: &str, headers: &BTreeMap<String, String>) -> Result<Self, StartError> {
        let inbox = Inbox::default();
        Ok(Self::new(Transport::Http(Http::new(url, headers, &inbox)?), inbox))
    }

    fn new(transport: Transport, inbox: Inbox) -> Self {
        Self {
            connection: Connection::new(transport, inbox),
            tools: Tools::default(),
            greeting: Value::Null,
            changes_seen: 0,
            tools_have_changed: false,
            tools_that_worked: HashSet::new(),
        }
    }

    /// Makes the handshake, and lists the tools. Call it once.
    pub async fn start(&mut self, handshake: Handshake) -> Result<(), StartError> {
        self.connection.era = handshake;
        let greeting = match handshake {
            Handshake::Initialize => self.initialize().await,
            Handshake::Discover => self.discover().await,
        };
        self.greeting = match (greeting, &self.connection.transport) {
            (Ok(greeting), _) => greeting,
            (Err(Failure::Lost(_)), Transport::Stdio(_)) => return Err(StartError::Ended),
            (Err(_), Transport::Http(http)) if http.is_legacy_sse().await => {
                return Err(StartError::LegacySse);
            }
            (Err(failure), _) => return Err(StartError::Handshake(excerpt(&failure.to_string()))),
        };
        self.subscribe().await;
        // Tools are asked for even if undeclared: to miss one would be to leave it untested.
        match Tools::fetch(&mut self.connection).await {
            Ok(tools) => self.tools = tools,
            Err(failure) if is_unknown_method(&failure) && !self.declares("tools") => {}
            Err(failure) => return Err(StartError::Tools(excerpt(&failure.to_string()))),
        }
        Ok(())
    }

    async fn initialize(&mut self) -> Outcome {
        // An empty `elicitation` means forms, in each version that has it.
        let params = json!({
            "protocolVersion": INITIALIZE_VERSION,
            "capabilities": {"elicitation": {}, "roots": {}},
            "clientInfo": client_info(),
        });
        let greeting = self.connection.request("initialize", params).await?;
        let Some(version) = greeting["protocolVersion"].as_str() else {
            return Err(Failure::refused(format!("the reply names no version: {greeting}")));
        };
        self.set_version(version);
        self.connection.notify("notifications/initialized", None).await;
        Ok(greeting)
    }

    async fn discover(&mut self) -> Outcome {
        self.set_version(DISCOVER_VERSION);
        let greeting = self.connection.request("server/discover", json!({})).await?;
        let versions = &greeting["supportedVersions"];
        if !versions.as_array().is_some_and(|all| all.iter().any(|one| one == DISCOVER_VERSION)) {
            return Err(Failure::refused(format!(
                "it supports {versions}, not {DISCOVER_VERSION}"
            )));
        }
        Ok(greeting)
    }

    fn set_version(&self, version: &str) {
        if let Transport::Http(http) = &self.connection.transport {
            http.set_version(version);
        }
    }

    /// Asks for logs, and for word of changed lists.
    async fn subscribe(&mut self) {
        if self.connection.era == Handshake::Discover {
            let tools = self.may_change("tools");
            let resources = self.may_change("resources");
            if tools || resources {
                let wanted = json!({"toolsListChanged": tools, "resourcesListChanged": resources});
                let params = json!({"notifications": wanted});
                self.connection.request_and_forget("subscriptions/listen", params).await;
            }
            return;
        }
        if let Transport::Http(http) = &mut self.connection.transport {
            http.listen().await;
        }
        if self.declares("logging") {
            self.connection.request_in_order("logging/setLevel", json!({"level": "debug"})).await;
        }
    }

    pub(crate) fn declares(&self, capability: &str) -> bool {
        !matches!(self.greeting["capabilities"][capability], Value::Null | Value::Bool(false))
    }

    fn may_change(&self, list: &str) -> bool {
        self.greeting["capabilities"][list]["listChanged"] == true
    }

    /// The name and version that the server gave.
    pub fn identity(&self) -> Option<String> {
        let in_meta = &self.greeting["_meta"]["io.modelcontextprotocol/serverInfo"];
        let info = self.greeting.get("serverInfo").unwrap_or(in_meta);
        let version = info["version"].as_str().unwrap_or_default();
        Some(format!("{} {version}", info["name"].as_str()?))
    }

    pub fn instructions(&self) -> Option<String> {
        self.greeting["instructions"].as_str().map(str::to_owned)
    }

    /// The start of the first line on the server's stdout that was not protocol.
    pub fn noise(&self) -> Option<String> {
        let is_stdio = matches!(self.connection.transport, Transport::Stdio(_));
        self.connection.inbox.lock().noise.clone().filter(|_| is_stdio)
    }

    /// Whether no call can work any more. Over HTTP each request stands alone, so one that was lost
    /// does not close the client.
    pub fn is_closed(&self) -> bool {
        self.connection.inbox.lock().closed.is_some()
    }

    /// The tools as of the last call.
    pub fn tools(&self) -> &[Tool] {
        &self.tools.listing.items
    }

    /// Why [`tools`](Self::tools) may not be all that the server has.
    pub fn tool_problems(&self) -> &[String] {
        &self.tools.listing.problems
    }

    /// Lists the tools again, and says whether they changed. On stdio, all that the server wrote
    /// before is then ready to [`drain`](Self::drain).
    pub async fn refresh_tools(&mut self) -> bool {
        let announced = self.connection.inbox.lock().tool_changes;
        let fetched = Tools::fetch(&mut self.connection).await;
        self.changes_seen = announced;
        match fetched {
            Ok(tools) => {
                let changed = tools.listing.items != self.tools.listing.items;
                self.tools = tools;
                self.tools_have_changed |= changed;
                changed
            }
            Err(failure) if is_unknown_method(&failure) && !self.declares("tools") => false,
            Err(_) => {
                let problem = "tools/list failed when asked again, so it may be out of date";
                if !self.tool_problems().iter().any(|known| known == problem) {
                    self.tools.listing.problems.push(problem.to_owned());
                }
                false
            }
        }
    }

    /// Word of a change can come after the reply, or on another stream. So that load does not decide
    /// what is seen, a list that may change is also asked for when a tool first works, and after
    /// each call once it has changed. Many servers declare a change that never comes, so not always.
    pub(crate) fn tools_may_be_stale(&mut self, worked: Option<&str>) -> bool {
        let is_listed = |name: &&str| self.tools().iter().any(|tool| tool.name == *name);
        let worked = worked.filter(|_| self.may_change("tools")).filter(is_listed);
        let first_time = worked.is_some_and(|name| self.tools_that_worked.insert(name.to_owned()));
        let announced = self.connection.inbox.lock().tool_changes != self.changes_seen;
        announced || first_time || self.tools_have_changed
    }

    /// Like the other two lists, it is asked for each time, and only if the server declares it.
    pub async fn resources(&mut self) -> Listing<Resource> {
        self.list(&listing::RESOURCES).await
    }

    pub async fn resource_templates(&mut self) -> Listing<ResourceTemplate> {
        self.list(&listing::TEMPLATES).await
    }

    pub async fn prompts(&mut self) -> Listing<Prompt> {
        self.list(&listing::PROMPTS).await
    }

    async fn list<T: DeserializeOwned>(&mut self, kind: &Kind) -> Listing<T> {
        if !self.declares(kind.capability) {
            return Listing::default();
        }
        match listing::fetch(&mut self.connection, kind).await {
            Ok(entries) => entries.parse(kind),
            // One capability covers resources and templates, and many servers have only one of them.
            Err(failure) if is_unknown_method(&failure) => Listing::default(),
            Err(failure) => {
                let problem = format!("{} failed: {}", kind.method, excerpt(&failure.to_string()));
                Listing { items: Vec::new(), problems: vec![problem] }
            }
        }
    }

    /// What the server has said since the last reply, which includes a call that was dropped.
    pub fn drain(&mut self) -> Aside {
        std::mem::take(&mut self.connection.inbox.lock().aside)
    }

    /// Closes the server's stdin, or ends the HTTP session. [`drain`](Self::drain) still works.
    pub async fn close(&mut self) {
        self.connection.close().await;
    }
}

fn is_unknown_method(failure: &Failure) -> bool {
    matches!(failure, Failure::Refused(error) if error.code == ErrorCode::METHOD_NOT_FOUND)
}
