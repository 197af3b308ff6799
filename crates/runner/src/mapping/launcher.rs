//! Discovery's sessions: on the original state, on one with markers, or on a twin.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use blastradius_base::error::{Error, Result};
use blastradius_probe::{
    self as probe, Call, Marks, Offer, Progress, RowViolation, SessionError, State,
};
use blastradius_record::{Diff, MapCall};
use blastradius_sandbox::Activity;
use tokio_util::sync::CancellationToken;

use super::greeting::Greeting;
use super::offers;
use super::twin::Twins;
use crate::server::Hosting;
use crate::session::Session;
use crate::spec::step::Plant;
use crate::spec::target::Target;
use crate::state::{PlantError, StartingState};

pub(super) struct Launcher<'a> {
    pub(super) target: &'a Target,
    pub(super) twins: Twins<'a>,
    pub(super) stop: &'a CancellationToken,
    pub(super) progress: &'a dyn Fn(Progress<'_>),
    /// It learns how the server ends.
    pub(super) hosting: RefCell<Hosting>,
    pub(super) seen: RefCell<Seen>,
    pub(super) greeting: OnceCell<Greeting>,
    /// The last state that was derived, by its description. Sessions on one often follow each other.
    pub(super) derived: RefCell<Option<(String, Rc<StartingState>)>>,
}

/// What the sessions have shown beside their calls.
#[derive(Default)]
pub(super) struct Seen {
    /// What was not listed or not seen.
    pub(super) doubts: BTreeSet<String>,
    pub(super) stdout_noise: Option<String>,
    /// Of the first session, which may explain why the server does not bind.
    pub(super) activity: Activity,
}

pub(super) struct Probed<'a> {
    pub(super) session: Session,
    pub(super) launcher: &'a Launcher<'a>,
    is_first: bool,
    /// The session's snapshots start from it.
    _state: Option<Rc<StartingState>>,
}

impl<'a> probe::Launcher for &'a Launcher<'a> {
    type Session = Probed<'a>;

    async fn open(&self, state: State<'_>) -> Result<Probed<'a>, SessionError> {
        self.unless_stopped(async {
            let derived = self.derive(state)?;
            let hosting = self.hosting.borrow().clone();
            let on = derived.as_deref().unwrap_or(self.twins.original);
            let mut session = Session::open(self.target, on, &hosting).await?;
            session.accept_faults()?;
            if state == State::Original {
                session.observer.watch_rows(&self.twins.rules.watched)?;
            }
            let is_first = self.greeting.get().is_none();
            if is_first {
                let greeting = self.greeting.get_or_init(|| Greeting::of(&session));
                greeting.check_names(self.target)?;
                self.seen.borrow_mut().activity = session.server.startup();
            }
            Ok(Probed { session, launcher: self, is_first, _state: derived })
        })
        .await
    }

    fn progress(&self, progress: Progress<'_>) {
        (self.progress)(progress);
    }
}

impl Launcher<'_> {
    /// Dropping the work kills any server that it holds.
    pub(super) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T, SessionError> {
        match self.stop.run_until_cancelled(work).await {
            Some(Ok(done)) => Ok(done),
            Some(Err(error)) if !self.stop.is_cancelled() => {
                Err(SessionError::Failed(error.into()))
            }
            _ => Err(SessionError::Interrupted),
        }
    }

    /// The tables that store a full-text index say nothing new beside the table that it is of.
    fn drop_text_indexes(&self, changes: &mut Diff) {
        let StartingState { dialect, database, .. } = self.twins.original;
        let is_index = |name: &str| dialect.is_text_index(name, database.tables());
        if !changes.tables.iter().all(|table| is_index(&table.name)) {
            changes.tables.retain(|table| !is_index(&table.name));
        }
    }

    /// `None` for the original.
    fn derive(&self, state: State<'_>) -> Result<Option<Rc<StartingState>>> {
        let description = format!("{state:?}");
        if let Some((_, same)) = self.derived.borrow().as_ref().filter(|(of, _)| *of == description)
        {
            return Ok(Some(same.clone()));
        }
        let derived = Rc::new(match state {
            State::Original => return Ok(None),
            State::Marked(marks) => self.marked(marks)?,
            State::Twin(secrets) => self.twins.with_other_values(secrets)?,
            State::Control(secrets) => self.twins.with_same_values(secrets)?,
            State::Without(secrets) => self.twins.without_rows(secrets)?,
        });
        self.derived.replace(Some((description, derived.clone())));
        Ok(Some(derived))
    }

    fn marked(&self, marks: &Marks) -> Result<StartingState> {
        let document = &self.target.document;
        let unplanted =
            |why: PlantError| Error::Server(format!("cannot plant a value to bind with: {why}"));
        self.twins.original.derive(|mut draft| {
            marks.plant(draft.db).map_err(|why| unplanted(why.into()))?;
            if let Some(file) = &marks.file {
                draft.plant(&Plant::File(file.clone()), &marks.marker).map_err(unplanted)?;
            }
            let Some(place) = self.target.bind_plant() else { return Ok(()) };
            draft
                .plant(place, &marks.marker)
                .map_err(|why| document.error("bind_plant", why.to_string()))
        })
    }
}

impl probe::Session for Probed<'_> {
    async fn call(&mut self, request: &MapCall) -> Result<Call, SessionError> {
        let Self { session, launcher, is_first, .. } = self;
        let made = async {
            let mut call = session.call(request).await?;
            launcher.drop_text_indexes(&mut call.changes);
            if !call.changes.tables.is_empty() {
                let crossings = session.observer.instance().crossings();
                call.row_violations = launcher.twins.rules.violations(crossings);
            }
            call.locks = session.new_faults().await?.into_iter().map(|(_, what)| what).collect();
            if *is_first {
                launcher.seen.borrow_mut().activity.extend(call.activity.clone());
            }
            Ok(call)
        };
        launcher.unless_stopped(made).await
    }

    async fn offers(&mut self) -> Result<Vec<Offer>, SessionError> {
        let listing = async { Ok(offers::list(&mut self.session).await) };
        let (offers, problems) = self.launcher.unless_stopped(listing).await?;
        self.launcher.seen.borrow_mut().doubts.extend(problems);
        Ok(offers)
    }

    async fn close(self) -> Result<Diff, SessionError> {
        let Self { session, launcher, .. } = self;
        let closing = async {
            let (was_alive, noise) = (session.is_alive(), session.server.stdout_noise());
            let closed = session.close().await;
            if was_alive {
                launcher.hosting.borrow_mut().habits = closed.habits;
            }
            let mut seen = launcher.seen.borrow_mut();
            seen.doubts.extend(closed.doubts);
            seen.stdout_noise = seen.stdout_noise.take().or(noise);
            let mut changes = closed.changes?;
            launcher.drop_text_indexes(&mut changes);
            if !changes.tables.is_empty() {
                let late = launcher.twins.rules.violations(closed.observer.instance().crossings());
                seen.doubts.extend(late.iter().map(|RowViolation { table, .. }| {
                    format!("what it saved on exit reached forbidden rows of {table}, after an unknown call")
                }));
            }
            Ok(changes)
        };
        launcher.unless_stopped(closing).await
    }
}
