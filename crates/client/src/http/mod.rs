//! Streamable HTTP, to this machine only.

mod endpoint;
mod events;
mod headers;

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use rmcp::model::Tool;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use self::endpoint::Endpoint;
use crate::inbox::Inbox;
use crate::{Handshake, StartError};

/// A response is read on after its reply, for late notifications, until this many are open.
const MAX_OPEN_RESPONSES: usize = 4;
/// Some servers send a stream's headers only with its first event, so they are not awaited long.
const STREAM_PATIENCE: Duration = Duration::from_millis(250);
const LEGACY_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Http {
    endpoint: Arc<Endpoint>,
    /// Dropping them ends them.
    tasks: JoinSet<()>,
    responses: VecDeque<AbortHandle>,
}

impl Http {
    pub(crate) fn new(
        url: &str,
        headers: &BTreeMap<String, String>,
        inbox: &Inbox,
    ) -> Result<Self, StartError> {
        let url = Url::parse(url).ok().filter(is_loopback).ok_or_else(|| {
            let advice = "Write it as http://127.0.0.1:PORT/mcp";
            StartError::Address(format!("`{url}` is not plain HTTP on this machine. {advice}"))
        })?;
        let endpoint = Endpoint {
            client: client(headers)?,
            url,
            inbox: inbox.clone(),
            session: OnceLock::new(),
            version: OnceLock::new(),
        };
        Ok(Self { endpoint: Arc::new(endpoint), tasks: JoinSet::new(), responses: VecDeque::new() })
    }

    pub(crate) fn set_version(&self, version: &str) {
        if let Ok(version) = HeaderValue::try_from(version) {
            self.endpoint.version.get_or_init(|| version);
        }
    }

    pub(crate) async fn send(&mut self, message: &Value, era: Handshake, tool: Option<&Tool>) {
        let headers = match era {
            Handshake::Initialize => HeaderMap::new(),
            Handshake::Discover => headers::routing(message, tool),
        };
        let request = self.endpoint.post(message, headers);
        let Some(id) = message["id"].as_u64() else {
            // A notification has no reply. If the server has gone, the next request says so.
            let _ = request.send().await;
            return;
        };
        while self.tasks.try_join_next().is_some() {}
        let endpoint = self.endpoint.clone();
        let response = self.tasks.spawn(async move { endpoint.exchange(id, request).await });
        if message["method"] == "subscriptions/listen" {
            return;
        }
        self.responses.retain(|response| !response.is_finished());
        self.responses.push_back(response);
        if self.responses.len() > MAX_OPEN_RESPONSES
            && let Some(oldest) = self.responses.pop_front()
        {
            oldest.abort();
        }
    }

    /// Closes the response to the last request.
    pub(crate) fn hang_up(&mut self) {
        if let Some(response) = self.responses.pop_back() {
            response.abort();
        }
    }

    /// Opens the stream of a session. What a server sends before it is open may be lost.
    pub(crate) async fn listen(&mut self) {
        if self.endpoint.session.get().is_some() {
            let (opened, is_open) = oneshot::channel();
            let endpoint = self.endpoint.clone();
            self.tasks.spawn(async move { endpoint.listen(opened).await });
            let _ = timeout(STREAM_PATIENCE, is_open).await;
        }
    }

    /// Looks at the URL that was given, then at the path that such servers have by default.
    pub(crate) async fn is_legacy_sse(&self) -> bool {
        let given = &self.endpoint.url;
        for url in [Some(given.clone()), given.join("/sse").ok()].into_iter().flatten() {
            if timeout(LEGACY_PATIENCE, self.endpoint.announces_endpoint(url)).await
                == Ok(Some(true))
            {
                return true;
            }
        }
        false
    }

    pub(crate) async fn close(&mut self) {
        self.tasks.shutdown().await;
        if self.endpoint.session.get().is_some() {
            // A server need not let a client end its session.
            let _ = self.endpoint.request(Method::DELETE).send().await;
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    url.scheme() == "http"
        && (host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()))
}

fn client(headers: &BTreeMap<String, String>) -> Result<reqwest::Client, StartError> {
    let header = |(name, value): (&String, &String)| {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        pair.ok_or_else(|| {
            StartError::Address(format!("the header `{name}` is not valid HTTP. Correct `headers`"))
        })
    };
    let headers = headers.iter().map(header).collect::<Result<_, _>>()?;
    // It fails only when a provider is already there. No TLS is spoken, but reqwest wants one.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, which plain HTTP does not use"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect or a proxy would carry the calls to a server that is not ours.
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
    let client = client.default_headers(headers).tls_certs_only([]).build();
    client.map_err(|cause| StartError::Address(cause.to_string()))
}
