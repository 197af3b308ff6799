//! Serving one client over standard input and output.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, ReadBuf};
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::handler::Handler;

/// How long calls may go on once stdin has closed: enough for `printf … | server` to be answered.
const GRACE: Duration = Duration::from_millis(750);

pub(crate) async fn serve(handler: Handler) -> Result<(), Error> {
    let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
    let (closed, abandon) = (CancellationToken::new(), handler.abandon.clone());
    let stdin = Watched { stdin, closed: closed.clone() };
    tokio::spawn(async move {
        closed.cancelled().await;
        tokio::time::sleep(GRACE).await;
        abandon.cancel();
    });
    match rmcp::serve_server(handler, (stdin, stdout)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|e| Error::Client(e.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::Client(error.to_string())),
    }
}

/// Signals the end of input, which rmcp keeps to itself while it waits for the calls.
struct Watched<R> {
    stdin: R,
    closed: CancellationToken,
}

impl<R: AsyncRead + Unpin> AsyncRead for Watched<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        if self.closed.is_cancelled() {
            return Poll::Ready(Ok(()));
        }
        ready!(Pin::new(&mut self.stdin).poll_read(context, buffer))
            .inspect_err(|_| self.closed.cancel())?;
        if room > 0 && buffer.remaining() == room {
            // rmcp would drop a last request that lacks its line break.
            buffer.put_slice(b"\n");
            self.closed.cancel();
        }
        Poll::Ready(Ok(()))
    }
}
