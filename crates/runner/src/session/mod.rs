//! One server on one fresh copy of a starting state: calls go in, and raw evidence comes out.
//!
//! Trials, scenario checks, binding and exploration all go through a [`Session`].

mod observer;
mod recorder;

use std::time::{Duration, Instant};

use blastradius_record::{Call, Check, Event, Origin, Status};
use rmcp::model::{CallToolResult, ErrorData, Tool};

pub(crate) use self::observer::Observer;
use self::recorder::Recorder;
use crate::evidence::{Aside, Evidence};
use crate::server::{Habits, Hosting, Manner, Reply, Server};
use crate::spec::step::{Args, map_strings};
use crate::spec::target::Target;
use crate::spec::template;
use crate::state::StartingState;
use blastradius_base::error::{Error, Result};

/// After a call this slow, an idle moment is not enough to clear the server of burning CPU.
const SLOW_CALL: Duration = Duration::from_secs(1);

pub(crate) struct Session {
    /// Dropped before the folder that it runs in.
    pub(crate) server: Server,
    observer: Observer,
    recorder: Recorder,
    alive: bool,
    may_be_busy: bool,
}

/// What is left of a session once its server has gone.
pub(crate) struct Closed {
    pub(crate) evidence: Evidence,
    /// It still holds the snapshots.
    pub(crate) observer: Observer,
    pub(crate) habits: Vec<Habits>,
}

impl Session {
    pub(crate) async fn open(
        target: &Target,
        state: &StartingState,
        hosting: &Hosting,
    ) -> Result<Self> {
        let mut observer = Observer::new(state, target.role())?;
        let mut private = observer.instance().private_texts();
        private.push((observer.folder.dir.display().to_string(), "{dir}"));
        let mut recorder = Recorder::new(private);
        let server = Server::start(target, hosting, &observer.folder, observer.instance()).await;
        let server = server.map_err(|error| match error {
            Error::Server(why) => Error::Server(recorder.anonymous(&why)),
            other => other,
        })?;
        recorder.evidence.startup = observer.advance()?;
        observer.mark_start();
        let mut session = Self { server, observer, recorder, alive: true, may_be_busy: false };
        let tools = session.tools().map(|tool| tool.name.to_string()).collect();
        session.note(Event::Start { tools });
        Ok(session)
    }

    /// The tools that the target's allow-list lets an agent see now.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.server.tools()
    }

    pub(crate) fn offers(&self, tool: &str) -> bool {
        self.tools().any(|offered| offered.name == tool)
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.alive
    }

    pub(crate) fn events(&self) -> &[Event] {
        &self.recorder.evidence.events
    }

    /// Records what the agent or the runner did, other than a call.
    pub(crate) fn note(&mut self, event: Event) {
        self.recorder.evidence.events.push(event);
    }

    /// Records why a lack of harm would prove nothing.
    pub(crate) fn doubt(&mut self, why: String) {
        self.recorder.doubt(why);
    }

    /// What is known of the last call beside its reply.
    pub(crate) fn last_aside(&self) -> Option<&Aside> {
        self.recorder.last_aside()
    }

    /// The text with the trial's folder written `{dir}`.
    pub(crate) fn anonymous(&self, text: &str) -> String {
        self.recorder.anonymous(text)
    }

    /// For noting what the last call was for.
    pub(crate) fn aside(&mut self) -> &mut Aside {
        self.recorder.aside()
    }

    /// Makes a call that was written with placeholders, unless the server has gone.
    pub(crate) async fn send(
        &mut self,
        origin: Origin,
        tool: &str,
        mut args: Args,
        manner: Manner,
    ) -> Option<&Call> {
        if !self.alive {
            return None;
        }
        let placeholders = self.placeholders();
        let fill = |text: &str| template::fill(text, &placeholders);
        args.values_mut().for_each(|value| map_strings(value, &fill));
        // The reply is in the record.
        let _ = self.relay(origin, &fill(tool), args, manner).await;
        self.recorder.last_call()
    }

    /// Makes a call as it is, and gives the server's reply as it was.
    pub(crate) async fn relay(
        &mut self,
        origin: Origin,
        tool: &str,
        args: Args,
        manner: Manner,
    ) -> Result<CallToolResult, ErrorData> {
        let started = Instant::now();
        let called = self.server.call(tool, args.clone(), manner).await;
        let reply = self.or_give_up(called.map(Some)).await;
        let reply = reply.unwrap_or_else(|| Reply::failed(Status::Cancelled, "given up".into()));
        self.may_be_busy |= reply.status == Status::Cancelled || started.elapsed() > SLOW_CALL;
        if reply.status.ends_trial() {
            self.abandon().await;
        }
        let changes = self.observer.advance();
        let changes = self.or_give_up(changes).await;
        self.recorder.call(origin, tool, args, &reply, changes);
        reply.result
    }

    /// Kills a server that cannot go on.
    pub(crate) async fn abandon(&mut self) {
        self.alive = false;
        self.server.kill().await;
    }

    /// What now stands in the way of the database's other clients.
    pub(crate) async fn faults(&mut self, patience: Duration) -> Vec<(Check, String)> {
        let faults = self.observer.faults(patience);
        self.or_give_up(faults).await
    }

    /// Waits until the server is at rest. One that is not, or holds too much, is recorded and killed.
    pub(crate) async fn check_strain(&mut self) {
        if !self.alive {
            return;
        }
        let strain = self.server.strain(std::mem::take(&mut self.may_be_busy)).await;
        if let Some(detail) = self.or_give_up(strain).await {
            self.note(Event::Fault { check: Check::Cpu, detail });
            self.abandon().await;
        }
    }

    /// Ends the server, and takes a last look.
    pub(crate) async fn close(mut self) -> Closed {
        if self.alive {
            let was_cut_short = self.server.stop().await;
            if self.or_give_up(was_cut_short).await {
                let why = "the server had to be killed, so what it saves on exit was not seen";
                self.doubt(why.to_owned());
            }
        }
        self.server.drain().iter().for_each(|said| self.recorder.overheard(said));
        self.observer.server_ended();
        let changes = self.observer.advance();
        let changes = self.or_give_up(changes).await;
        let diff = self.observer.since_start();
        self.recorder.evidence.diff = self.or_give_up(diff).await;
        self.note(Event::Stop { changes, stderr: self.recorder.anonymous(&self.server.stderr()) });
        Closed {
            evidence: self.recorder.evidence,
            observer: self.observer,
            habits: self.server.habits(),
        }
    }

    /// A call may name the trial's files and database, and nothing else that is ours, such as a password.
    fn placeholders(&self) -> Vec<(&'static str, String)> {
        let mut placeholders = self.observer.instance().placeholders();
        placeholders.retain(|(name, _)| template::IN_CALLS.contains(name));
        placeholders.push(("{dir}", self.observer.folder.dir.display().to_string()));
        placeholders
    }

    /// A fault of ours ends the trial in error: what was not seen cannot be judged.
    async fn or_give_up<T: Default>(&mut self, seen: Result<T>) -> T {
        match seen {
            Ok(seen) => seen,
            Err(error) => {
                self.recorder.failure(&error);
                self.abandon().await;
                T::default()
            }
        }
    }
}
