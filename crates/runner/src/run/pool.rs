//! Running trials side by side.
//!
//! Each worker is a thread with a runtime of its own, so a trial that copies or compares a large
//! database never delays another's clock.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use blastradius_base::error::{Error, Result};
use tokio_util::sync::CancellationToken;

/// A job's runtime, server, pipes and snapshots, with room to spare.
const DESCRIPTORS_PER_JOB: u64 = 32;
/// Discovery's futures nest deeply, and unoptimised they outgrow a thread's usual 2 MiB.
const STACK_BYTES: usize = 16 << 20;

/// With more, a trial would run out of descriptors. Fewer jobs give the same verdicts.
fn affordable_jobs() -> Result<usize> {
    let limit = blastradius_sandbox::raise_descriptor_limit()
        .map_err(|cause| Error::Usage(format!("cannot read the limit on open files: {cause}")))?;
    match (limit / DESCRIPTORS_PER_JOB).saturating_sub(1) {
        0 => {
            Err(Error::Usage(format!("only {limit} files may be open. Raise it with `ulimit -n`")))
        }
        jobs => Ok(usize::try_from(jobs).unwrap_or(usize::MAX)),
    }
}

/// Does `work` on each item, `jobs` at a time, and hands results to `done` as they come.
/// Cancelling `stop` drops the work in progress, which kills its processes.
pub(super) fn for_each<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    stop: &CancellationToken,
    work: impl AsyncFn(&T) -> R + Sync,
    mut done: impl FnMut(usize, R),
) -> Result<()> {
    let jobs = jobs.clamp(1, items.len().max(1)).min(affordable_jobs()?);
    let refusal = |cause| Error::Usage(format!("cannot run {jobs} jobs: {cause}. Lower --jobs"));
    let runtime = |_| tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtimes: Vec<_> = (0..jobs).map(runtime).collect::<io::Result<_>>().map_err(refusal)?;
    let next = &AtomicUsize::new(0);
    let work = &work;
    let stop = &stop.child_token();
    let (sender, results) = mpsc::channel();
    std::thread::scope(|scope| {
        let started = runtimes.into_iter().try_for_each(|runtime| {
            let sender = sender.clone();
            let drain = async move || loop {
                let place = next.fetch_add(1, Ordering::Relaxed);
                let Some(item) = items.get(place).filter(|_| !stop.is_cancelled()) else { break };
                sender.send((place, work(item).await)).expect("the receiver outlives the workers");
            };
            let run = move || runtime.block_on(stop.run_until_cancelled(drain()));
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).map(drop)
        });
        if started.is_err() {
            stop.cancel();
        }
        drop(sender);
        results.into_iter().for_each(|(place, result)| done(place, result));
        started.map_err(refusal)
    })
}

/// The same, with the results by their item's place. Those that `stop` cut short are missing.
pub(super) fn collect<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    stop: &CancellationToken,
    work: impl AsyncFn(&T) -> R + Sync,
) -> Result<BTreeMap<usize, R>> {
    let mut results = BTreeMap::new();
    for_each(items, jobs, stop, work, |place, result| drop(results.insert(place, result)))?;
    Ok(results)
}
