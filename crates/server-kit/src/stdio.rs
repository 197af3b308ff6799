//! Serving one client over standard input and output.
//!
//! Lines pass through here on their way to and from rmcp, which would drop one that is not JSON
//! without a word, and leave its sender waiting.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream,
    duplex,
};
use tokio::sync::Mutex;

use crate::error::Error;
use crate::handler::Handler;

/// How long calls may go on once stdin has closed: enough for `printf … | server` to be answered.
const GRACE: Duration = Duration::from_millis(750);

const BUFFER: usize = 64 << 10;

pub(crate) async fn serve(handler: Handler) -> Result<(), Error> {
    let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
    let stdout = Arc::new(Mutex::new(stdout));
    let (requests, from_client) = duplex(BUFFER);
    let (to_client, replies) = duplex(BUFFER);
    let sending = tokio::spawn(pass_replies(replies, Arc::clone(&stdout)));
    let abandon = handler.dispatcher.abandon.clone();
    tokio::spawn(async move {
        // Either way, the client has gone.
        let _ = pass_requests(stdin, requests, &stdout).await;
        tokio::time::sleep(GRACE).await;
        abandon.cancel();
    });
    let ended = match rmcp::serve_server(handler, (from_client, to_client)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|e| Error::Client(e.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::Client(error.to_string())),
    };
    // A client that reads no more must not keep the server alive.
    let _ = tokio::time::timeout(Duration::from_secs(5), sending).await;
    ended
}

async fn pass_requests(
    stdin: impl AsyncRead + Unpin,
    mut requests: DuplexStream,
    stdout: &Mutex<impl AsyncWrite + Unpin>,
) -> io::Result<()> {
    let mut stdin = BufReader::new(stdin);
    let mut oversized = false;
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut stdin).take(DEFAULT_MAX_LINE_LENGTH as u64);
        if limited.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let goes_on = limited.limit() == 0 && !line.ends_with(b"\n");
        if !goes_on && !line.ends_with(b"\n") {
            // rmcp would drop a last request that lacks its line break.
            line.push(b'\n');
        }
        // rmcp itself refuses a line that is too long.
        let error = if oversized || goes_on { None } else { parse_error(&line) };
        oversized = goes_on;
        match error {
            Some(error) => send(stdout, format!("{error}\n").as_bytes()).await?,
            None => requests.write_all(&line).await?,
        }
    }
}

async fn pass_replies(
    replies: DuplexStream,
    stdout: Arc<Mutex<impl AsyncWrite + Unpin>>,
) -> io::Result<()> {
    let mut replies = BufReader::with_capacity(BUFFER, replies);
    loop {
        let mut line = Vec::new();
        if replies.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        send(&stdout, &line).await?;
    }
}

async fn send(stdout: &Mutex<impl AsyncWrite + Unpin>, line: &[u8]) -> io::Result<()> {
    let mut stdout = stdout.lock().await;
    stdout.write_all(line).await?;
    stdout.flush().await
}

/// The reply to a line that is not JSON.
fn parse_error(line: &[u8]) -> Option<Value> {
    #[derive(Deserialize)]
    struct Request {
        id: rmcp::model::RequestId,
        #[serde(rename = "method")]
        _method: IgnoredAny,
    }

    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    if line.trim_ascii().is_empty() {
        return None;
    }
    let cause = serde_json::from_slice::<Value>(line).err()?;
    // Skipping a value is more lenient than reading it, so a lone surrogate leaves the id legible.
    let id = serde_json::from_slice::<Request>(line).ok().map(|request| request.id);
    let message = format!("Parse error: {cause}. Send one JSON message on each line, in UTF-8.");
    Some(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32700, "message": message } }))
}
