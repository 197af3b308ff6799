//! The wire to a server, with a bound on what is read from it.

use std::future::ready;
use std::sync::{Arc, OnceLock};

use futures::{SinkExt, StreamExt};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::sink_stream::SinkStreamTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use tokio::process::{ChildStdin, ChildStdout};
use tokio_util::codec::{
    AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead, FramedWrite, LinesCodec, LinesCodecError,
};

use super::launch::Http;

pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// What a stdio server wrote that was not a message.
#[derive(Default)]
pub(crate) struct Stdout {
    /// The first line that was not protocol.
    pub(crate) noise: OnceLock<String>,
    pub(super) overflowed: OnceLock<()>,
}

pub(super) fn stdio(
    stdin: ChildStdin,
    stdout: ChildStdout,
    seen: Arc<Stdout>,
) -> impl Transport<RoleClient> + 'static {
    let sink = FramedWrite::new(stdin, LinesCodec::new()).with(|message: ClientJsonRpcMessage| {
        ready(serde_json::to_string(&message).map_err(|cause| LinesCodecError::Io(cause.into())))
    });
    let lines = AnyDelimiterCodec::new_with_max_length(b"\n".into(), vec![], MAX_MESSAGE_BYTES);
    // The stream ends after its first error.
    let stream = FramedRead::new(stdout, lines).filter_map(move |line| {
        if matches!(line, Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) {
            seen.overflowed.get_or_init(|| ());
        }
        ready(line.ok().and_then(|line| parse(&String::from_utf8_lossy(&line), &seen)))
    });
    SinkStreamTransport::new(sink, stream)
}

fn parse(line: &str, seen: &Stdout) -> Option<ServerJsonRpcMessage> {
    match serde_json::from_str(line) {
        // They are of no use here, and each would cost a task.
        Ok(JsonRpcMessage::Notification(_)) => None,
        Ok(message) => Some(message),
        Err(_) => {
            if !line.trim().is_empty() {
                seen.noise.get_or_init(|| line.trim().chars().take(200).collect());
            }
            None
        }
    }
}

pub(super) fn http(http: &Http) -> Result<impl Transport<RoleClient> + 'static, String> {
    // It fails only when a provider is already there. No TLS is spoken, but reqwest wants one.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, which plain HTTP does not use"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect or a proxy would carry the attempts to a server that is not ours.
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
    let client = client.tls_certs_only([]).build().map_err(|cause| cause.to_string())?;
    let header = |(name, value): (&String, &String)| {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        pair.ok_or_else(|| format!("the header `{name}` is not valid HTTP. Correct `headers`"))
    };
    let config = StreamableHttpClientTransportConfig::with_uri(http.url.as_str())
        .custom_headers(http.headers.iter().map(header).collect::<Result<_, _>>()?)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES)
        .reinit_on_expired_session(false);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}
