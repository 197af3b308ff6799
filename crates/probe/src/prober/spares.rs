//! More instances of a slow server, which make calls before they are asked for.
//!
//! The phases stay sequential. They only say which calls are likely to come next.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use futures::future::join_all;

use super::boxed::{AnyLauncher, BoxedSession};
use super::reading::Played;
use super::touched::Touched;
use crate::data::Data;
use crate::render::Rendered;
use crate::session::{SessionError, State};

/// A server is slow if half of its last calls took this long.
pub(crate) const SLOW_CALL: Duration = Duration::from_millis(60);
const TIMED_CALLS: usize = 5;

/// A recipe to play, and the key under which its calls will be asked for.
pub(super) type Job = (String, Rendered);

#[derive(Default)]
pub(super) struct Spares<'a> {
    open: Vec<(BoxedSession<'a>, Touched)>,
    pub(super) ready: HashMap<String, Played>,
    call_times: VecDeque<Duration>,
    pub(super) start_time: Duration,
    pub(super) calls: u64,
    pub(super) starts: u64,
}

impl<'a> Spares<'a> {
    pub(super) fn time_call(&mut self, time: Duration) {
        self.call_times.push_front(time);
        self.call_times.truncate(TIMED_CALLS);
    }

    /// Whether that many calls, made in turn, would take longer than to start more instances.
    pub(super) fn would_pay(&self, calls: usize) -> bool {
        let mut times = Vec::from(self.call_times.clone());
        times.sort();
        let usual = times.get(TIMED_CALLS / 2).filter(|_| times.len() == TIMED_CALLS);
        usual.is_some_and(|&usual| usual >= SLOW_CALL && usual * calls as u32 > 2 * self.start_time)
    }

    /// Plays the jobs on at most `instances` at once.
    pub(super) async fn play(
        &mut self,
        launcher: &'a dyn AnyLauncher,
        (state, data): (State<'_>, &Data),
        jobs: &[Job],
        instances: usize,
    ) -> Result<(), SessionError> {
        let missing = instances.min(jobs.len()).saturating_sub(self.open.len());
        for opened in join_all((0..missing).map(|_| launcher.open(state))).await {
            // A server may allow only one instance, as when it listens on a fixed port.
            match opened {
                Ok(session) => self.open.push((session, Touched::default())),
                Err(SessionError::Interrupted) => return Err(SessionError::Interrupted),
                Err(SessionError::Failed(_)) => self.start_time = Duration::from_secs(3600),
            }
            self.starts += 1;
        }
        let count = self.open.len();
        let shares = std::mem::take(&mut self.open).into_iter().enumerate();
        let work = shares.map(|(first, (mut session, mut touched))| async move {
            let mut done = Vec::new();
            for (key, rendered) in jobs.iter().skip(first).step_by(count) {
                let calls = rendered.recipe.replay(async |call| session.call(call).await).await?;
                let is_gone = calls.last().is_some_and(|call| call.status.ends_trial());
                done.push((key.clone(), touched.take_in(data, rendered, calls)));
                if is_gone || touched.hides_something(data) {
                    session.close().await?;
                    return Ok((done, None));
                }
            }
            Ok::<_, SessionError>((done, Some((session, touched))))
        });
        for share in join_all(work).await {
            let (done, spare) = share?;
            self.open.extend(spare);
            self.calls += done.iter().map(|(_, played)| played.calls.len() as u64).sum::<u64>();
            self.ready.extend(done);
        }
        Ok(())
    }

    pub(super) async fn close(&mut self) -> Result<(), SessionError> {
        self.ready.clear();
        let closed = join_all(self.open.drain(..).map(|(session, _)| session.close())).await;
        closed.into_iter().try_for_each(|late| late.map(drop))
    }
}
