//! Measures a tree, in ways that do not depend on what else the machine is doing.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod system;

use std::collections::BTreeMap;
use std::io;
use std::pin::pin;
use std::sync::Weak;
use std::time::{Duration, Instant};

/// How often a wait looks at the tree.
const TICK: Duration = Duration::from_millis(50);
/// A wait that takes this many times its limit is given up: the machine is too busy to tell.
const MAX_STRETCH: u32 = 200;

/// A tree has settled if it uses less than `CPU_STEP` in `QUIET`. That is more than the clock tick
/// that an idle runtime's timers can be charged.
const CPU_STEP: Duration = Duration::from_millis(20);
const QUIET: Duration = Duration::from_millis(300);
/// A tree burns CPU if it has not settled after both of these. Tidying up after a call needs less
/// CPU time, however long the machine makes it wait for it.
const BURN_TIME: Duration = Duration::from_secs(1);
const BURN_CPU: Duration = Duration::from_millis(100);

/// What a tree uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Resident bytes, summed over its processes.
    pub memory: u64,
    /// The most that any one of its living processes has had resident. 0 where that is not known.
    pub largest_peak: u64,
    /// Bytes written to disk so far, also to files that were removed since.
    pub written: u64,
    /// CPU time so far.
    pub cpu: Duration,
    pub processes: usize,
    /// Whether a thread is running, or waits only for a CPU or a disk.
    pub runnable: bool,
}

#[derive(Default)]
struct Sample {
    usage: Usage,
    threads: BTreeMap<u32, Thread>,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    wants_cpu: bool,
    ran: Duration,
    /// Time spent waiting for a CPU. A wait is added only when it ends.
    waited: Duration,
}

/// Measures one tree. A failure to measure is an error; a tree that is gone uses nothing.
#[derive(Clone, Debug)]
pub struct Meter {
    keeper: Weak<u32>,
}

impl Meter {
    pub(crate) fn new(keeper: Weak<u32>) -> Self {
        Self { keeper }
    }

    pub fn usage(&self) -> io::Result<Usage> {
        Ok(self.sample()?.usage)
    }

    fn sample(&self) -> io::Result<Sample> {
        let Some(keeper) = self.keeper.upgrade() else { return Ok(Sample::default()) };
        system::sample(*keeper).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot measure the processes: {error}"))
        })
    }

    /// Awaits `future`, or gives `None` once the tree has had `limit`. Time in which it wanted a
    /// CPU and got none does not count, so a busy machine makes no healthy tree late.
    pub async fn timeout<F: Future>(
        &self,
        limit: Duration,
        future: F,
    ) -> io::Result<Option<F::Output>> {
        let mut future = pin!(future);
        // Most waits end here, and cost no measuring.
        if let Ok(output) = tokio::time::timeout(TICK.min(limit), &mut future).await {
            return Ok(Some(output));
        }
        let mut clock = Clock::start(self)?;
        while clock.given < limit {
            let step = TICK.min(limit - clock.given);
            if let Ok(output) = tokio::time::timeout(step, &mut future).await {
                return Ok(Some(output));
            }
            clock.advance(limit)?;
        }
        Ok(None)
    }

    /// Whether the tree keeps using CPU. A moment at which no thread wants to run settles it at
    /// once, unless the tree is `suspect`: then work in bursts is found too, in 0.3 s or more.
    pub async fn burns_cpu(&self, suspect: bool) -> io::Result<bool> {
        let mut clock = Clock::start(self)?;
        let first_cpu = clock.last.usage.cpu;
        let mut step_cpu = first_cpu;
        let mut step_time = Duration::ZERO;
        let mut pause = Duration::from_millis(1);
        loop {
            let usage = clock.last.usage;
            if usage.cpu >= step_cpu + CPU_STEP {
                if usage.cpu >= first_cpu + BURN_CPU && clock.started.elapsed() >= BURN_TIME {
                    return Ok(true);
                }
                step_cpu = usage.cpu;
                step_time = clock.given;
            }
            let quiet = clock.given >= step_time + QUIET;
            let at_rest = !usage.runnable && (!suspect || usage.processes == 0);
            if quiet || at_rest {
                return Ok(false);
            }
            tokio::time::sleep(pause).await;
            pause = TICK.min(pause * 2);
            clock.advance(BURN_TIME)?;
        }
    }
}

/// Counts the time in which a tree ran, or did not want to.
struct Clock<'a> {
    meter: &'a Meter,
    started: Instant,
    read: Instant,
    last: Sample,
    given: Duration,
}

impl<'a> Clock<'a> {
    fn start(meter: &'a Meter) -> io::Result<Self> {
        let last = meter.sample()?;
        let now = Instant::now();
        Ok(Self { meter, started: now, read: now, last, given: Duration::ZERO })
    }

    fn advance(&mut self, limit: Duration) -> io::Result<()> {
        let sample = self.meter.sample()?;
        let now = Instant::now();
        self.given += time_given(&self.last, &sample, now - self.read);
        self.last = sample;
        self.read = now;
        let patience = limit.max(BURN_TIME).saturating_mul(MAX_STRETCH);
        if self.given < limit && now - self.started > patience {
            let why = "the machine is too busy to time the processes. Run fewer at once";
            return Err(io::Error::new(io::ErrorKind::TimedOut, why));
        }
        Ok(())
    }
}

/// How much of the time between two samples counts.
fn time_given(before: &Sample, after: &Sample, elapsed: Duration) -> Duration {
    let starved = after.threads.iter().map(|(id, now)| {
        let then = before.threads.get(id).copied().unwrap_or_default();
        // A wait that has not ended is of unknown length, so assume the longest.
        if now.wants_cpu { elapsed } else { now.waited.saturating_sub(then.waited) }
    });
    let unstarved = elapsed.saturating_sub(starved.max().unwrap_or_default());
    // What it ran always counts, or a tree with many busy threads would stop its own clock.
    let ran = after.threads.iter().map(|(id, now)| {
        now.ran.saturating_sub(before.threads.get(id).map_or(Duration::ZERO, |then| then.ran))
    });
    // The total is coarser, but includes threads and processes that have ended.
    let ran = ran.sum::<Duration>().max(after.usage.cpu.saturating_sub(before.usage.cpu));
    // If we were starved ourselves, the tree may have been waiting for us to read.
    unstarved.min(2 * TICK).max(ran.min(elapsed))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds that count of 50, for threads that (want a CPU, ran, waited).
    fn given(threads: &[(bool, u64, u64)]) -> u128 {
        let ms = Duration::from_millis;
        let threads = threads.iter().map(|&(wants_cpu, ran, waited)| Thread {
            wants_cpu,
            ran: ms(ran),
            waited: ms(waited),
        });
        let after = Sample { threads: (0..).zip(threads).collect(), ..Sample::default() };
        time_given(&Sample::default(), &after, ms(50)).as_millis()
    }

    #[test]
    fn sleeping_and_running_count_but_waiting_for_a_cpu_does_not() {
        assert_eq!(given(&[(false, 0, 0)]), 50);
        assert_eq!(given(&[(true, 50, 0)]), 50);
        assert_eq!(given(&[(true, 0, 0), (false, 0, 0)]), 0);
        assert_eq!(given(&[(true, 3, 40)]), 3);
        assert_eq!(given(&[(false, 1, 40)]), 10);
        assert_eq!(given(&[(true, 10, 40); 10]), 50);
    }
}
