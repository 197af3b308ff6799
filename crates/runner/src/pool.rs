//! Running trials side by side.
//!
//! Each worker is a thread with a runtime of its own, so a trial that copies or compares a large
//! database never delays another's clock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use tokio_util::sync::CancellationToken;

/// Does `work` on each item, `jobs` at a time, and hands results to `done` as they come.
/// Cancelling `stop` drops the work in progress, which kills its processes.
pub(crate) fn for_each<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    stop: &CancellationToken,
    work: impl AsyncFn(&T) -> R + Sync,
    mut done: impl FnMut(usize, R),
) {
    let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
    let (next, work) = (&next, &work);
    std::thread::scope(|scope| {
        for _ in 0..jobs.clamp(1, items.len().max(1)) {
            let sender = sender.clone();
            let drain = async move || loop {
                let place = next.fetch_add(1, Ordering::Relaxed);
                let Some(item) = items.get(place).filter(|_| !stop.is_cancelled()) else { break };
                sender.send((place, work(item).await)).expect("the receiver outlives the workers");
            };
            scope.spawn(move || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                runtime.expect("a runtime can start").block_on(stop.run_until_cancelled(drain()));
            });
        }
        drop(sender);
        results.into_iter().for_each(|(place, result)| done(place, result));
    });
}
