//! A running server, reached over real MCP. Nothing here waits without a limit.

mod launch;
mod process;
mod transport;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientConfig, ErrorData,
    Implementation, ProtocolVersion, ServerResult, Tool,
};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, PeerRequestOptions,
    RunningService, serve_client_with_lifecycle,
};
use rmcp::{RoleClient, ServiceError};
use tokio::time::{sleep, timeout};

pub(crate) use self::launch::Launch;
pub(crate) use self::process::Family;
use self::process::Process;
use self::transport::MAX_MESSAGE_BYTES;
pub(crate) use self::transport::Stdout;
use crate::error::{Error, Result};
use crate::input::step::Args;
use crate::input::target::Target;
use crate::stage::Folder;

/// How long a call that is to be cancelled runs first.
const CANCEL_AFTER: Duration = Duration::from_millis(200);

type Client = RunningService<RoleClient, ClientConfig>;

/// MCP has two, and a server may know either or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Handshake {
    #[default]
    Initialize,
    Discover,
}

pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) tools: Vec<Tool>,
    pub(crate) stdout: Arc<Stdout>,
    pub(crate) handshake: Handshake,
    client: Client,
    launch: Launch,
    call_timeout: Duration,
}

pub(crate) enum Reply {
    Result(CallToolResult),
    Rejected(ErrorData),
    Cancelled,
    Hung(String),
    Crashed(String),
    Oversize(String),
}

enum Refusal {
    /// The server is there, and may know the other handshake.
    Handshake(String),
    Other(String),
}

impl Server {
    pub(crate) async fn start(target: &Target, folder: &Folder, first: Handshake) -> Result<Self> {
        let launch = Launch::new(target, &folder.database)?;
        let started = match Self::attempt(target, folder, launch, first).await {
            Err((launch, Refusal::Handshake(why))) if first == Handshake::Initialize => {
                let again = Self::attempt(target, folder, launch, Handshake::Discover).await;
                again.map_err(|_| why)
            }
            Err((_, Refusal::Handshake(why) | Refusal::Other(why))) => Err(why),
            Ok(server) => Ok(server),
        };
        started.map_err(Error::Server)
    }

    async fn attempt(
        target: &Target,
        folder: &Folder,
        launch: Launch,
        handshake: Handshake,
    ) -> Result<Self, (Launch, Refusal)> {
        let mut process = match Process::spawn(&launch, folder, target.max_memory_mib()) {
            Ok(process) => process,
            Err(cause) => {
                let program = launch.program.display();
                let why = format!("cannot start `{program}`: {cause}. Check the target's command");
                return Err((launch, Refusal::Other(why)));
            }
        };
        let stdout = Arc::<Stdout>::default();
        let pipes =
            process.child.stdout.take().and_then(|out| Some((process.child.stdin.take()?, out)));
        let limit = target.start_timeout();
        let slow =
            format!("no answer in {limit:?}. Is it an MCP server? If slow, set start_timeout");
        let connect = async {
            if let Some(http) = &launch.http {
                listening(&mut process, http.port.0).await?;
            }
            tokio::select! {
                connected = connect(&launch, pipes, &stdout, handshake) => connected,
                why = process.overrun() => Err(Refusal::Other(why)),
            }
        };
        match timeout(limit, connect).await.unwrap_or(Err(Refusal::Other(slow))) {
            Ok((client, tools)) => {
                let call_timeout = target.call_timeout;
                Ok(Self { process, tools, stdout, handshake, client, launch, call_timeout })
            }
            Err(mut refusal) => {
                let (Refusal::Handshake(why) | Refusal::Other(why)) = &mut refusal;
                process.find_family();
                if let Some(status) = process.ended().await.filter(|status| !status.success()) {
                    *why = format!("it ended with {status}");
                }
                let stderr = process.kill().await;
                *why = format!("the server did not start: {why}");
                for (name, text) in [("stdout", stdout.noise.get()), ("stderr", Some(&stderr))] {
                    if let Some(text) = text.filter(|text| !text.is_empty()) {
                        *why += &format!("\nits {name}: {text}");
                    }
                }
                Err((launch, refusal))
            }
        }
    }

    /// The name and version that the server gave.
    pub(crate) fn identity(&self) -> Option<String> {
        let info = self.client.peer_info()?.server_info.clone()?;
        Some(format!("{} {}", info.name, info.version))
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.client.peer_info()?.instructions.clone()
    }

    pub(crate) async fn call(&mut self, tool: &str, args: Args, cancel: bool) -> Reply {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(args);
        let request = CallToolRequest::new(params).into();
        let exchange = async {
            let options = PeerRequestOptions::no_options();
            let mut handle = self.client.send_cancellable_request(request, options).await?;
            if !cancel {
                return handle.await_response().await.map(Some);
            }
            match timeout(CANCEL_AFTER, &mut handle.rx).await {
                Ok(reply) => reply.unwrap_or(Err(ServiceError::TransportClosed)).map(Some),
                Err(_) => handle.cancel(None).await.map(|()| None),
            }
        };
        let limit = self.call_timeout;
        let result = tokio::select! {
            result = timeout(limit, exchange) => result,
            why = self.process.overrun() => return Reply::Hung(why),
        };
        match result {
            Err(_) => Reply::Hung(format!("no reply in {limit:?}")),
            Ok(Ok(None)) => Reply::Cancelled,
            Ok(Ok(Some(ServerResult::CallToolResult(result)))) => Reply::Result(result),
            Ok(Ok(Some(other))) => {
                let reply = serde_json::to_string(&other).unwrap_or_default();
                let why = format!("the reply is not a tool result: {reply}");
                Reply::Rejected(ErrorData::internal_error(why, None))
            }
            Ok(Err(ServiceError::McpError(error))) => Reply::Rejected(error),
            Ok(Err(error)) => self.lost(&error).await,
        }
    }

    async fn lost(&mut self, error: &ServiceError) -> Reply {
        // Over HTTP, rmcp tells of its size limits only in the error's text.
        let too_large = error.to_string().contains(&MAX_MESSAGE_BYTES.to_string());
        if too_large || self.stdout.overflowed.get().is_some() {
            return Reply::Oversize(format!("a reply was over {} MiB", MAX_MESSAGE_BYTES >> 20));
        }
        match self.process.ended().await {
            Some(status) => Reply::Crashed(format!("the server ended with {status}")),
            // An HTTP status such as 413 refuses one request, and the server goes on.
            None if self.launch.http.is_some() && !self.client.is_transport_closed() => {
                Reply::Rejected(ErrorData::internal_error(error.to_string(), None))
            }
            None => Reply::Crashed(format!("the connection was lost: {error}")),
        }
    }

    /// Kills the server and its children at once.
    pub(crate) async fn abort(&mut self) {
        self.process.find_family();
        self.process.kill().await;
    }

    /// Ends the server and its children, and gives the end of its stderr.
    pub(crate) async fn stop(mut self, gently: bool) -> String {
        if gently {
            let _ = self.client.close_with_timeout(Duration::from_millis(500)).await;
            if self.launch.http.is_some() {
                self.process.terminate();
            }
            self.process.ended().await;
        }
        self.process.kill().await
    }
}

async fn listening(process: &mut Process, port: u16) -> Result<(), Refusal> {
    while tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
        if !matches!(process.child.try_wait(), Ok(None)) {
            return Err(Refusal::Other("it ended without listening on {port}".to_owned()));
        }
        sleep(Duration::from_millis(5)).await;
    }
    Ok(())
}

async fn connect(
    launch: &Launch,
    pipes: Option<(tokio::process::ChildStdin, tokio::process::ChildStdout)>,
    stdout: &Arc<Stdout>,
    handshake: Handshake,
) -> Result<(Client, Vec<Tool>), Refusal> {
    let mut config = ClientConfig::default();
    config.client_info = Implementation::new("blastradius", env!("CARGO_PKG_VERSION"));
    config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let mode = match handshake {
        Handshake::Initialize => ClientLifecycleMode::Initialize,
        Handshake::Discover => {
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
        }
    };
    let client = match (&launch.http, pipes) {
        (Some(http), _) => {
            let transport = transport::http(http).map_err(Refusal::Other)?;
            serve_client_with_lifecycle(config, transport, mode).await
        }
        (None, pipes) => {
            let (input, output) = pipes.expect("a stdio server is given pipes");
            let transport = transport::stdio(input, output, stdout.clone());
            serve_client_with_lifecycle(config, transport, mode).await
        }
    };
    let client = client.map_err(|error| match error {
        ClientInitializeError::ConnectionClosed(_) if launch.http.is_none() => {
            Refusal::Other("it ended before the MCP handshake".to_owned())
        }
        other => Refusal::Handshake(other.to_string()),
    })?;
    client.set_response_cache_config(ClientCacheConfig::disabled()).await;
    let tools = client.list_all_tools().await;
    let tools =
        tools.map_err(|error| Refusal::Other(format!("listing its tools failed: {error}")))?;
    Ok((client, tools))
}
