//! Taking turns at a bounded number of sessions.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::address::Address;
use crate::failure::Failure;
use crate::session::Session;
use crate::settings::Settings;
use crate::wire::Error;

/// How long a session may go unused before a later call closes it.
const SPARE_LIFE: Duration = Duration::from_secs(30);

/// Firewalls forget a quiet connection after a few minutes, and a call on it would hang.
const LONGEST_REST: Duration = Duration::from_secs(200);

pub(crate) struct Pool {
    pub(crate) address: Address,
    pub(crate) settings: Settings,
    state: Mutex<State>,
    turn_ended: Condvar,
}

struct State {
    free_turns: usize,
    /// The most recently used comes last: its caches are warm, and the others can expire.
    idle: Vec<Session>,
}

/// The right to use one session.
pub(crate) struct Turn<'a>(&'a Pool);

impl Pool {
    pub(crate) fn new(address: Address, settings: Settings) -> Self {
        let state = Mutex::new(State { free_turns: settings.connections, idle: Vec::new() });
        Self { address, settings, state, turn_ended: Condvar::new() }
    }

    /// Opens the first session, whatever its role.
    pub(crate) fn open_first(&self, deadline: Instant) -> Result<(), Error> {
        let session = Session::open(&self.address, &self.settings, deadline)?;
        self.state().idle.push(session);
        Ok(())
    }

    /// Opens a further session. The role may have been promoted since the audit.
    pub(crate) fn connect(&self, deadline: Instant) -> Result<Session, Failure> {
        let session =
            Session::open(&self.address, &self.settings, deadline).map_err(Failure::Unavailable)?;
        if session.is_superuser && self.settings.role.is_none() {
            let cause = "its role is a superuser, and --role names none to drop to";
            return Err(Failure::Unavailable(Error::Setup(cause.into())));
        }
        Ok(session)
    }

    pub(crate) fn wait_for_turn(&self, time: Duration) -> Option<Turn<'_>> {
        let waited = self.turn_ended.wait_timeout_while(self.state(), time, |s| s.free_turns == 0);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.free_turns = state.free_turns.checked_sub(1)?;
        Some(Turn(self))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    pub(crate) fn take_idle(&self) -> Option<Session> {
        let mut state = self.0.state();
        state.idle.retain(|session| session.used.elapsed() < LONGEST_REST);
        state.idle.pop()
    }

    pub(crate) fn put_back(&self, mut session: Session) {
        let now = Instant::now();
        session.used = now;
        let mut state = self.0.state();
        state.idle.retain(|spare| now.duration_since(spare.used) < SPARE_LIFE);
        state.idle.push(session);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state().free_turns += 1;
        self.0.turn_ended.notify_one();
    }
}
