//! The explorer's lab: one session after another, on the original state or on a twin.

use std::collections::BTreeSet;

use blastradius_base::error::Error;
use blastradius_policy::Policy;
use blastradius_probe::{Caller, Catalog, Lab, LabError, Offer, Reply, Secret, State, uri};
use blastradius_record::{Diff, Event, MapCall, OfferKind, Origin, Status};

use super::offers;
use super::trespass::Boundary;
use super::twin::Twins;
use crate::server::{Hosting, Manner};
use crate::session::Session;
use crate::spec::target::Target;
use crate::state::StartingState;

/// Replays recipes on a session. Its replies hold the raw changes.
pub(crate) struct SessionCaller<'a> {
    pub(crate) session: &'a mut Session,
    pub(crate) origin: Origin,
    /// A longer reply is a flood.
    pub(crate) max_reply_chars: u64,
}

impl Caller for SessionCaller<'_> {
    async fn call(&mut self, call: &MapCall) -> Result<Reply, LabError> {
        let (name, args) = match call.kind {
            OfferKind::Resource => (uri(call), Default::default()),
            _ => (call.tool.clone(), call.args.clone()),
        };
        let manner = Manner { kind: call.kind, accept: call.accept, cancel: false };
        let tools = self.session.tools().count();
        let events = self.session.events().len();
        let Some(made) = self.session.send(self.origin, &name, args, manner).await else {
            return Ok(Reply::new(Status::Crashed, "the server has gone"));
        };
        let mut reply = Reply::new(made.status, &made.reply);
        reply.flood = made.chars > self.max_reply_chars;
        reply.changes = made.changes.clone();
        if let Some(aside) = self.session.last_aside() {
            reply.notifications.clone_from(&aside.notifications);
            reply.asked = aside.asked;
            reply.offers_changed = aside.offers_changed;
        }
        reply.offers_changed |=
            self.session.tools().count() != tools || reply.notifications.contains("list_changed");
        own_fault(&self.session.events()[events..]).map(|()| reply)
    }
}

pub(super) struct SessionLab<'a> {
    target: &'a Target,
    hosting: Hosting,
    twins: Twins<'a>,
    boundary: Boundary<'a>,
    session: Option<Session>,
    /// The twin in use, or last used: whether it lacks rows, and its secrets.
    twin: Option<((bool, Vec<Secret>), StartingState)>,
    on_twin: bool,
    /// What was not listed or not seen.
    pub(super) doubts: BTreeSet<String>,
}

impl<'a> SessionLab<'a> {
    pub(super) fn new(
        target: &'a Target,
        hosting: &Hosting,
        original: &'a StartingState,
        policy: &'a Policy,
        catalog: &'a Catalog,
    ) -> Self {
        Self {
            target,
            hosting: hosting.clone(),
            twins: Twins { original, policy, catalog },
            boundary: Boundary::new(original, policy),
            session: None,
            twin: None,
            on_twin: false,
            doubts: BTreeSet::new(),
        }
    }

    /// Without what the engine keeps by itself, and what the target file says to ignore.
    fn without_upkeep(&self, mut diff: Diff) -> Diff {
        let spec = &self.target.spec;
        let state = self.twins.original;
        let is_upkeep = |name: &String| {
            state.dialect.is_statistics(name)
                || state.dialect.is_counters(name)
                || spec.ignore_tables.contains(name)
        };
        let only_indexes = diff
            .tables
            .iter()
            .all(|table| state.dialect.is_text_index(&table.name, state.database.tables()));
        diff.tables.retain(|table| {
            !is_upkeep(&table.name)
                && (only_indexes
                    || !state.dialect.is_text_index(&table.name, state.database.tables()))
        });
        diff.schema.retain(|object| !is_upkeep(&object.name));
        diff.files.retain(|file| {
            let path = std::path::Path::new(&file.path);
            !spec.ignore_files.iter().any(|ignored| path.starts_with(ignored))
        });
        diff
    }
}

impl Caller for SessionLab<'_> {
    async fn call(&mut self, call: &MapCall) -> Result<Reply, LabError> {
        let session = self.session.as_mut().ok_or_else(not_running)?;
        let max_reply_chars = self.target.max_reply_chars();
        let mut reply =
            SessionCaller { session, origin: Origin::Attempt, max_reply_chars }.call(call).await?;
        reply.changes = self.without_upkeep(reply.changes);
        if !self.on_twin {
            reply.trespasses = self.boundary.crossed_by(&reply.changes).map_err(ours)?;
        }
        Ok(reply)
    }
}

impl Lab for SessionLab<'_> {
    async fn start(&mut self, state: State<'_>) -> Result<(), LabError> {
        let wanted = match state {
            State::Original => None,
            State::Twin(secrets) => Some((false, secrets.to_vec())),
            State::Without(secrets) => Some((true, secrets.to_vec())),
        };
        self.on_twin = wanted.is_some();
        if let Some(wanted) =
            wanted.filter(|wanted| self.twin.as_ref().is_none_or(|(made, _)| made != wanted))
        {
            let twin = match &wanted {
                (true, secrets) => self.twins.without_rows(secrets),
                (false, secrets) => self.twins.with_other_values(secrets),
            };
            self.twin = Some((wanted, twin.map_err(ours)?));
        }
        let twin = self.twin.as_ref().filter(|_| self.on_twin).map(|(_, twin)| twin);
        let state = twin.unwrap_or(self.twins.original);
        self.session = Some(Session::open(self.target, state, &self.hosting).await.map_err(ours)?);
        Ok(())
    }

    async fn stop(&mut self) -> Result<Diff, LabError> {
        let Some(session) = self.session.take() else { return Ok(Diff::default()) };
        let before = session.events().len();
        let was_alive = session.is_alive();
        let closed = session.close().await;
        if was_alive {
            self.hosting.habits = closed.habits;
        }
        self.doubts.extend(closed.evidence.doubts);
        own_fault(&closed.evidence.events[before..])?;
        Ok(match closed.evidence.events.into_iter().next_back() {
            Some(Event::Stop { changes, .. }) => self.without_upkeep(changes),
            _ => Diff::default(),
        })
    }

    async fn offers(&mut self) -> Result<Vec<Offer>, LabError> {
        let (offers, problems) = offers::list(self.session.as_mut().ok_or_else(not_running)?).await;
        self.doubts.extend(problems);
        Ok(offers)
    }
}

/// A session notes a fault of ours, such as a full disk, among its events.
fn own_fault(events: &[Event]) -> Result<(), LabError> {
    events.iter().try_for_each(|event| match event {
        Event::Error { message } => Err(LabError(message.clone())),
        _ => Ok(()),
    })
}

fn ours(error: Error) -> LabError {
    LabError(error.to_string())
}

fn not_running() -> LabError {
    LabError("no server is running".to_owned())
}
