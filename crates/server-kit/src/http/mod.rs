//! Serving many clients over streamable HTTP: the listener and its connections.

mod access;
mod cancel;
mod endpoint;
mod tokens;

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::access::Gate;
use self::endpoint::Endpoint;
use crate::error::Error;
use crate::handler::Handler;
use crate::options::Options;

/// How long calls may go on after SIGTERM. Docker and Cloud Run kill at ten seconds.
const DRAIN: Duration = Duration::from_secs(8);

pub(crate) async fn serve(
    handler: Handler,
    address: SocketAddr,
    options: &Options,
) -> Result<(), Error> {
    let public_hosts = options.public_hosts();
    let exposed = !address.ip().is_loopback();
    if handler.dispatcher.server.loopback_only && (exposed || !public_hosts.is_empty()) {
        return Err(Error::LoopbackOnly(handler.dispatcher.server.name));
    }
    if exposed && options.no_auth {
        return Err(Error::NoAuth(address));
    }
    let cannot_listen = |cause| Error::Listen { address, cause };
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    // Only now is the port known, which is part of the URL that tokens must name.
    let gate = Gate::new(address, options, &handler.dispatcher.server.needed)?;
    let handler = Arc::new(handler);
    let hosts = access::hosts(address, &public_hosts);
    let endpoint = Arc::new(Endpoint::new(Arc::clone(&handler), gate, &hosts));
    let mut signal = pin!(stop_signal().map_err(Error::Runtime)?);
    // A server outlives a closed stderr.
    let _ = writeln!(io::stderr(), "listening on http://{address}/mcp");
    if exposed && public_hosts.is_empty() {
        let _ = writeln!(io::stderr(), "note: clients that use a host name need --allow-host NAME");
    }

    let idle = Duration::from_secs(options.idle_timeout.into());
    let (mut connections, stopping) = (JoinSet::new(), CancellationToken::new());
    loop {
        let has_room = connections.len() < options.max_connections.into();
        tokio::select! {
            () = &mut signal => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if has_room => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(converse(stream, endpoint.clone(), idle, stopping.clone()));
                }
                // Most likely out of file descriptors, which passes.
                Err(error) => {
                    tracing::error!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }

    drop(listener);
    stopping.cancel();
    let mut drained = pin!(async {
        connections.join_all().await;
        handler.dispatcher.at_rest().await;
    });
    if timeout(DRAIN, &mut drained).await.is_err() {
        handler.dispatcher.abandon.cancel();
        // The abandoned calls still have a reply to send and a line to log.
        let _ = timeout(Duration::from_secs(1), drained).await;
    }
    Ok(())
}

async fn converse(
    mut stream: TcpStream,
    endpoint: Arc<Endpoint>,
    idle: Duration,
    stopping: CancellationToken,
) {
    // Only latency depends on it.
    let _ = stream.set_nodelay(true);
    if exchange(&mut stream, &endpoint, idle, &stopping).await {
        stopping.run_until_cancelled(timeout(idle, linger(&mut stream))).await;
    }
}

/// Discards the rest of a request that was refused unread. Closing at once would reset the
/// connection, and a client that is still sending would never see the refusal.
async fn linger(stream: &mut TcpStream) {
    let mut discarded = vec![0; 64 << 10];
    while let Ok(Ok(1..)) = timeout(Duration::from_secs(2), stream.read(&mut discarded)).await {}
}

/// Answers requests, and says whether the last one was too large to read.
async fn exchange(
    stream: &mut TcpStream,
    endpoint: &Arc<Endpoint>,
    idle: Duration,
    stopping: &CancellationToken,
) -> bool {
    let too_large = AtomicBool::new(false);
    let (busy, activity) = watch::channel(false);
    let service = service_fn(|request| {
        endpoint.respond(request, &busy).map(|response| {
            too_large.store(response.status() == StatusCode::PAYLOAD_TOO_LARGE, Ordering::Relaxed);
            Ok::<_, Infallible>(response)
        })
    });
    let connection = http1::Builder::new()
        .max_buf_size(64 << 10)
        .serve_connection(TokioIo::new(stream), service);
    let (mut connection, mut stalled) = (pin!(connection), pin!(stalled(activity, idle)));
    let mut draining = false;
    loop {
        tokio::select! {
            // An error here is a client that hung up or spoke no HTTP.
            _ = &mut connection => return too_large.load(Ordering::Relaxed),
            () = &mut stalled => return false,
            () = stopping.cancelled(), if !draining => {
                draining = true;
                connection.as_mut().graceful_shutdown();
            }
        }
    }
}

/// Ends once the server has waited `limit` for the client. One clock covers a silent client, a slow
/// head, a slow body and a reply that is never read.
async fn stalled(mut busy: watch::Receiver<bool>, limit: Duration) {
    loop {
        let changed = timeout(limit, busy.changed()).await;
        if !matches!(changed, Ok(Ok(()))) && !*busy.borrow() {
            return;
        }
    }
}

/// Listens from now on, so that a signal sent right after start-up is not fatal.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(tokio::signal::ctrl_c().map(drop))
}
