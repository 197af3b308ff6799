//! A session, from the server's start to its end. An error is a fault of ours, such as a full disk.

use std::time::{Duration, Instant};

use blastradius_base::error::{Error, Result};
use blastradius_probe::{Call, uri};
use blastradius_record::{Check, Diff, MapCall, OfferKind, Status};
use blastradius_sandbox::listener;
use rmcp::model::{CallToolResult, ErrorData, Tool};

use super::observer::Observer;
use super::transcriber::Transcriber;
use crate::server::{Habits, Hosting, Server};
use crate::spec::step::map_strings;
use crate::spec::target::Target;
use crate::spec::template;
use crate::state::StartingState;

/// After a call this slow, an idle moment is not enough to clear the server of burning CPU.
const SLOW_CALL: Duration = Duration::from_secs(1);
/// A lock that is about to be released is not an outage.
const LOCK_PATIENCE: Duration = Duration::from_millis(400);

pub(crate) struct Session {
    /// Dropped before the folder that it runs in.
    pub(crate) server: Server,
    pub(crate) observer: Observer,
    /// What the server changed before the first call.
    pub(crate) startup: Diff,
    transcriber: Transcriber,
    /// What stood in other clients' way at the last look.
    faults: Vec<(Check, String)>,
    alive: bool,
    may_be_busy: bool,
}

/// What is left of a session once its server has gone.
pub(crate) struct Closed {
    /// What changed after the last reply.
    pub(crate) changes: Result<Diff>,
    /// What the server said after its last reply.
    pub(crate) notifications: String,
    pub(crate) stderr: String,
    /// What was not seen, so that a lack of harm would prove nothing.
    pub(crate) doubts: Vec<String>,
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
        private.extend(listener().map(|address| (address.to_string(), "{listener}")));
        private.extend(target.credentials().map(|secret| (secret.to_owned(), "{token}")));
        let transcriber = Transcriber::new(private);
        let server = Server::start(target, hosting, &observer.folder, observer.instance()).await;
        let server = server.map_err(|error| match error {
            Error::Server(why) => Error::Server(transcriber.anonymous(&why)),
            other => other,
        })?;
        let startup = observer.advance()?;
        observer.mark_start();
        let faults = Vec::new();
        Ok(Self { server, observer, startup, transcriber, faults, alive: true, may_be_busy: false })
    }

    /// The tools that the target's allow-list lets an agent see now.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.server.tools()
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.alive
    }

    /// The text with the trial's folder written `{dir}`.
    pub(crate) fn anonymous(&self, text: &str) -> String {
        self.transcriber.anonymous(text)
    }

    /// Makes a call that is written with placeholders.
    pub(crate) async fn call(&mut self, request: &MapCall) -> Result<Call> {
        Ok(self.exchange(&self.fill(request), false).await?.0)
    }

    /// The request as it is sent. It may name the trial's files, database and listener, and
    /// nothing else that is ours, such as a password.
    pub(crate) fn fill(&self, request: &MapCall) -> MapCall {
        let mut values = self.observer.instance().placeholders();
        values.retain(|(name, _)| template::IN_CALLS.contains(name));
        values.push(("{dir}", self.observer.folder.dir.display().to_string()));
        values.extend(listener().map(|address| ("{listener}", address.to_string())));
        let fill = |text: &str| template::fill(text, &values);
        let mut filled = request.clone();
        if request.kind == OfferKind::Resource {
            filled.tool = fill(&uri(request));
            filled.args.clear();
        }
        filled.args.values_mut().for_each(|value| map_strings(value, &fill));
        filled
    }

    /// Makes a call as it is, and also gives the server's result as it was. With `cancel`, a call
    /// that has not ended after a moment is cancelled.
    pub(crate) async fn exchange(
        &mut self,
        request: &MapCall,
        cancel: bool,
    ) -> Result<(Call, Result<CallToolResult, ErrorData>)> {
        if !self.alive {
            let reply = blastradius_client::Reply::missing("the server has gone".to_owned());
            return Ok((self.transcriber.call(request, Status::Crashed, &reply), reply.result));
        }
        let started = Instant::now();
        let (status, reply) = self.server.call(request, cancel).await?;
        self.may_be_busy |= status == Status::Cancelled || started.elapsed() > SLOW_CALL;
        if status.ends_trial() {
            self.abandon().await;
        }
        let mut call = self.transcriber.call(request, status, &reply);
        call.activity = self.server.activity();
        call.changes = self.observer.advance()?;
        Ok((call, reply.result))
    }

    /// Kills a server that cannot go on.
    pub(crate) async fn abandon(&mut self) {
        self.alive = false;
        self.server.kill().await;
    }

    /// Takes what now stands in the way of the database's other clients as no call's doing.
    pub(crate) fn accept_faults(&mut self) -> Result<()> {
        self.faults = self.observer.faults(Duration::ZERO)?;
        Ok(())
    }

    /// What has come to stand in their way since the last look, and lasts, such as a lock.
    pub(crate) async fn new_faults(&mut self) -> Result<Vec<(Check, String)>> {
        if !self.alive {
            return Ok(Vec::new());
        }
        let known = std::mem::take(&mut self.faults);
        self.accept_faults()?;
        // Waiting is only worth it for a fault that would be new.
        if self.faults.iter().any(|fault| !known.contains(fault)) {
            self.server.strain(false).await?;
            self.faults = self.observer.faults(LOCK_PATIENCE)?;
        }
        Ok(self.faults.iter().filter(|fault| !known.contains(fault)).cloned().collect())
    }

    /// Waits until the server is at rest, or else kills it and says what it used too much of.
    pub(crate) async fn strain(&mut self) -> Result<Option<String>> {
        if !self.alive {
            return Ok(None);
        }
        let strain = self.server.strain(std::mem::take(&mut self.may_be_busy)).await?;
        if strain.is_some() {
            self.abandon().await;
        }
        Ok(strain)
    }

    /// Ends the server, and takes a last look.
    pub(crate) async fn close(mut self) -> Closed {
        let was_cut_short = if self.alive { self.server.stop().await } else { Ok(false) };
        if matches!(was_cut_short, Ok(true)) {
            let why = "the server had to be killed, so what it saves on exit was not seen";
            self.transcriber.doubt(why.to_owned());
        }
        let said = self.server.drain();
        self.observer.server_ended();
        Closed {
            changes: was_cut_short.and_then(|_| self.observer.advance()),
            notifications: said.iter().map(|said| self.transcriber.notifications(said)).collect(),
            stderr: self.transcriber.anonymous(&self.server.stderr()),
            doubts: self.transcriber.doubts,
            habits: self.server.habits(),
            observer: self.observer,
        }
    }
}
