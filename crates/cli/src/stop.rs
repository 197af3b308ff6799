//! Ctrl-C. Servers run in process groups of their own, so the terminal does not stop them: we must.

use std::sync::Mutex;

use anyhow::Context;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::exit::Exit;
use crate::output;

/// A token that the first signal cancels. A signal that comes later ends the process at once.
pub(crate) fn on_signal() -> anyhow::Result<CancellationToken> {
    static STOP: Mutex<Option<CancellationToken>> = Mutex::new(None);
    let mut stop = STOP.lock().expect("no holder panics");
    match &*stop {
        Some(stop) => Ok(stop.clone()),
        None => Ok(stop.insert(listen()?).clone()),
    }
}

fn listen() -> anyhow::Result<CancellationToken> {
    let runtime = runtime()?;
    let listen = |kind| {
        let _inside = runtime.enter();
        signal(kind).context("cannot listen for signals")
    };
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;
    let stop = CancellationToken::new();
    let cancel = stop.clone();
    let watch = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
        cancel.cancel();
        // `cargo run` and `just` pass on the signal that the terminal has already sent.
        let twin = tokio::time::sleep(std::time::Duration::from_secs(2));
        tokio::pin!(twin);
        loop {
            tokio::select! {
                () = &mut twin => break,
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        }
        output::note("Still stopping. Press Ctrl-C again to quit at once.");
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        std::process::exit(Exit::Interrupted as i32)
    };
    std::thread::spawn(move || runtime.block_on(watch));
    Ok(stop)
}

/// Runs `work` to its end, or drops it on a signal, which kills the servers that it started.
pub(crate) fn until_signal<T>(work: impl Future<Output = T>) -> anyhow::Result<Option<T>> {
    let stop = on_signal()?;
    // Work that heeds the token itself ends with an error, which says nothing new.
    Ok(block_on(stop.run_until_cancelled(work))?.filter(|_| !stop.is_cancelled()))
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> anyhow::Result<T> {
    Ok(runtime()?.block_on(work))
}

fn runtime() -> anyhow::Result<Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("cannot start the async runtime")
}
