//! Remembering that some names have passed, so that a later query needs no round trip to judge them.
//!
//! That query is sent behind a statement which fails if the catalog's rows for those names are no
//! longer the ones that were judged. While nothing at all is being written, a cheaper statement does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::judge::Findings;
use super::names::Names;
use crate::session::{Routine, Session};
use crate::wire::Error;

/// How long a verdict is used. It bounds what the versions miss, such as a change inside a row type.
const LIFE: Duration = Duration::from_secs(60);

/// What bounds their memory.
const MOST_VERDICTS: usize = 256;
const MOST_BYTES: usize = 8 * 1024;

/// How many queries in a row must see the same snapshot before the next counts on it. Being wrong
/// costs a round trip, and a line in the server's log.
const QUIET_QUERIES: u32 = 8;

#[derive(Default)]
pub(super) struct Verdicts(Mutex<HashMap<Names, Arc<Verdict>>>);

pub(super) struct Verdict {
    /// The parameters of `versions.sql`.
    parameters: [String; 3],
    pub(super) findings: Findings,
    made: Instant,
    /// The last snapshot in which the versions held, and how many times in a row.
    quiet: Mutex<(String, u32)>,
}

impl Verdicts {
    pub(super) fn get(&self, names: &Names) -> Option<Arc<Verdict>> {
        lock(&self.0).get(names).filter(|verdict| verdict.made.elapsed() < LIFE).cloned()
    }

    /// `reached` is `names` with all that they lead to, whose catalog rows had `versions`.
    pub(super) fn add(&self, names: &Names, reached: &Names, versions: String, findings: Findings) {
        let [functions, words] = reached.for_versions();
        let parameters = [functions, words, versions];
        if parameters.iter().chain(&names.for_lookup()).map(String::len).sum::<usize>() > MOST_BYTES
        {
            return;
        }
        let verdict =
            Verdict { parameters, findings, made: Instant::now(), quiet: Mutex::default() };
        let mut verdicts = lock(&self.0);
        if verdicts.len() == MOST_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(names.clone(), Arc::new(verdict));
    }

    pub(super) fn remove(&self, names: &Names) {
        lock(&self.0).remove(names);
    }
}

impl Verdict {
    /// Queues a statement that fails unless the verdict still holds.
    pub(super) fn queue_test(&self, session: &mut Session) -> Result<(), Error> {
        match &*lock(&self.quiet) {
            (snapshot, QUIET_QUERIES..) => session.queue(Routine::Unchanged, [Some(&**snapshot)]),
            _ => session.queue(Routine::Versions, self.parameters.iter().map(|p| Some(&**p))),
        }
    }

    /// Takes the snapshot in which the versions were found to hold.
    pub(super) fn held_in(&self, snapshot: String) {
        // A standby's snapshot does not list the writers in progress, so there must be none.
        let mut bounds = snapshot.split(':');
        let is_settled = bounds.next() == bounds.next();
        let mut quiet = lock(&self.quiet);
        let times = if is_settled && quiet.0 == snapshot { quiet.1.saturating_add(1) } else { 0 };
        *quiet = (snapshot, times);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
