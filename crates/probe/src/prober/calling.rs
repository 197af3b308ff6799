//! The running server, and the calls of one recipe.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::time::Instant;

use aho_corasick::BuildError;
use blastradius_record::{Diff, MapCall, OfferKind};
use futures::future::join;

use super::attempt::Attempt;
use super::boxed::{AnyLauncher, BoxedSession};
use super::reading::{Played, Reader};
use super::spares::{Job, Spares};
use super::tool::Tool;
use super::touched::Touched;
use crate::data::{Data, Focus};
use crate::noise::Cause;
use crate::options::{Isolation, Options};
use crate::plan::{Intent, Plan};
use crate::render::Rendered;
use crate::safety::is_safe;
use crate::session::{Call, Launcher, Progress, SessionError, State};

/// The steps of the progress that are no tool's: making all work, sequences, and twins.
const OTHER_STEPS: usize = 3;
/// Spare instances on the original serve many batches, so they pay for about this many calls.
const CALLS_TO_COME: usize = 60;

pub(crate) struct Prober<'a> {
    launcher: &'a dyn AnyLauncher,
    pub(crate) data: Rc<Data>,
    pub(crate) options: &'a Options,
    pub(crate) reader: Reader,
    pub(crate) tools: Vec<Tool>,
    pub(crate) journal: Vec<Rc<Attempt>>,
    /// Calls that could not have worked, so that their replies are the server's errors.
    pub(crate) refusals: Vec<Call>,
    pub(crate) touched: Touched,
    /// The tools called in sessions whose rows changed after the last reply.
    pub(crate) late_writers: BTreeSet<usize>,
    /// The tools that open something lasting, such as a connection. A server may allow only a few.
    pub(crate) openers: BTreeSet<String>,
    /// The kinds of refusal so far, and those of them that a restart cured.
    pub(super) known_refusals: HashSet<(usize, String)>,
    pub(super) cured_refusals: HashSet<String>,
    pub(super) spares: Spares<'a>,
    running: Option<Running<'a>>,
    on_original: bool,
    calls: u64,
    starts: u64,
    serial: usize,
    step: (String, usize),
}

struct Running<'a> {
    session: BoxedSession<'a>,
    gone: bool,
    calls: u32,
    called: BTreeSet<usize>,
    /// The calls that have prepared a call to a tool, and their replies.
    prepared: Vec<(usize, Vec<MapCall>, Vec<Call>)>,
}

impl<'a> Prober<'a> {
    pub(crate) fn new(
        launcher: &'a impl Launcher,
        data: Data,
        options: &'a Options,
    ) -> Result<Self, BuildError> {
        let data = Rc::new(data);
        Ok(Self {
            launcher,
            reader: Reader::new(&data, options)?,
            data,
            options,
            tools: Vec::new(),
            journal: Vec::new(),
            refusals: Vec::new(),
            touched: Touched::default(),
            late_writers: BTreeSet::new(),
            openers: BTreeSet::new(),
            known_refusals: HashSet::new(),
            cured_refusals: HashSet::new(),
            spares: Spares::default(),
            running: None,
            on_original: true,
            calls: 0,
            starts: 0,
            serial: 0,
            step: (String::new(), 0),
        })
    }

    pub(crate) fn calls(&self) -> u64 {
        self.calls + self.spares.calls
    }

    pub(crate) fn starts(&self) -> u64 {
        self.starts + self.spares.starts
    }

    pub(crate) fn calls_per_tool(&self) -> u64 {
        2000 + 40 * self.data.tables.iter().map(|table| table.columns.len() as u64).sum::<u64>()
    }

    /// Sequences and twins get as many calls again as the tools do.
    pub(crate) fn budget(&self) -> u64 {
        self.calls_per_tool().saturating_mul(2 * self.tools.len() as u64)
    }

    /// `full` values in a full discovery, and `quick` in a quick one.
    pub(crate) fn effort(&self, full: usize, quick: usize) -> usize {
        if self.options.is_quick() { quick } else { full }
    }

    /// A number that no other call's made-up values have.
    pub(crate) fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    /// Begins the next step of the progress.
    pub(crate) fn begin(&mut self, doing: &str) {
        self.step = (doing.to_owned(), self.step.1 + 1);
        self.report();
    }

    fn report(&self) {
        let (doing, done) = (&self.step.0, self.step.1.saturating_sub(1));
        let of = (self.tools.len() + OTHER_STEPS).max(done + 1);
        self.launcher.progress(Progress { doing, done, of, calls: self.calls() });
    }

    pub(crate) async fn start(&mut self, state: State<'_>) -> Result<(), SessionError> {
        // A server can take as long to end as to start. Sealed ones share nothing, so they overlap.
        if self.options.isolation != Isolation::Sealed || self.options.instances < 2 {
            self.stop().await?;
        }
        let on_original = state == State::Original;
        if !(std::mem::replace(&mut self.on_original, on_original) && on_original) {
            self.spares.close().await?;
        }
        let started = Instant::now();
        let launcher = self.launcher;
        let (stopped, opened) = join(self.stop(), launcher.open(state)).await;
        let session = stopped.and(opened)?;
        self.spares.start_time = self.spares.start_time.max(started.elapsed());
        self.starts += 1;
        self.touched = Touched::default();
        let (called, prepared) = Default::default();
        self.running = Some(Running { session, gone: false, calls: 0, called, prepared });
        Ok(())
    }

    /// Makes sure that no call has been made to any running instance.
    pub(crate) async fn start_afresh(&mut self) -> Result<(), SessionError> {
        self.spares.close().await?;
        match &self.running {
            Some(running) if running.calls == 0 && self.on_original => Ok(()),
            _ => self.start(State::Original).await,
        }
    }

    pub(crate) async fn stop(&mut self) -> Result<Diff, SessionError> {
        let Some(running) = self.running.take() else { return Ok(Diff::default()) };
        let mut late = running.session.close().await?;
        self.reader.noise.remove_upkeep(&mut late, &serde_json::Value::Null);
        if late.tables.iter().any(|table| self.data.table_named(&table.name).is_some()) {
            self.late_writers.extend(running.called);
        }
        Ok(late)
    }

    /// Stops a server that was sent only innocent calls, and learns what it saves by itself.
    pub(crate) async fn stop_innocent(&mut self) -> Result<(), SessionError> {
        let Some(running) = self.running.take() else { return Ok(()) };
        let late = running.session.close().await?;
        self.reader.noise.learn(&late, Cause::Stop { calls: running.calls });
        Ok(())
    }

    pub(crate) async fn stop_all(&mut self) -> Result<(), SessionError> {
        self.spares.close().await.and(self.stop().await.map(drop))
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.running.as_ref().is_none_or(|running| running.gone)
    }

    /// Takes in the offers that are new. `cause` is the call after which they appeared.
    pub(crate) async fn list(&mut self, cause: Option<&Plan>) -> Result<(), SessionError> {
        let Some(running) = self.running.as_mut().filter(|r| !r.gone) else { return Ok(()) };
        for offer in running.session.offers().await? {
            let same = |tool: &Tool| tool.offer.name == offer.name && tool.offer.kind == offer.kind;
            // Resources that calls create are results, and there is no end to them.
            let is_result = cause.is_some() && offer.kind != OfferKind::Tool;
            if is_result || self.tools.iter().any(same) {
                continue;
            }
            let mut tool = Tool::new(self.tools.len(), offer);
            tool.unlocked_by = cause.cloned().map(Rc::new);
            cause.into_iter().for_each(|cause| self.tools[cause.tool()].sets_state = true);
            self.tools.push(tool);
        }
        Ok(())
    }

    /// Makes an attempt's calls again on the running server, and leaves the journal as it is.
    pub(crate) async fn replay(
        &mut self,
        plan: &Plan,
        rendered: &Rendered,
    ) -> Result<(Attempt, Vec<Call>), SessionError> {
        let played = match self.spares.ready.remove(&key_of(rendered)) {
            Some(played) => played,
            None => self.run(plan.tool(), rendered).await?,
        };
        Ok((self.read(plan, &played), played.calls))
    }

    /// Says that these will be replayed next, on the state that the server was started on.
    pub(crate) async fn expect_replays(
        &mut self,
        state: State<'_>,
        recipes: Vec<&Rendered>,
    ) -> Result<(), SessionError> {
        if !self.spares.would_pay(recipes.len()) {
            return Ok(());
        }
        let jobs = recipes.into_iter().map(|rendered| (key_of(rendered), rendered.clone()));
        self.play_ahead(state, jobs.collect()).await
    }

    pub(crate) fn is_worth_playing_ahead(&self) -> bool {
        self.options.instances > 1 && self.on_original && self.spares.would_pay(CALLS_TO_COME)
    }

    pub(super) async fn play_ahead(
        &mut self,
        state: State<'_>,
        mut jobs: Vec<Job>,
    ) -> Result<(), SessionError> {
        let mut keys = HashSet::new();
        jobs.retain(|(key, rendered)| {
            may_send(rendered) && !self.spares.ready.contains_key(key) && keys.insert(key.clone())
        });
        let instances = self.options.instances.saturating_sub(1);
        if jobs.len() < 2 || instances < 2 {
            return Ok(());
        }
        // In batches, so that the progress moves.
        for batch in jobs.chunks(4 * instances) {
            self.spares.play(self.launcher, (state, &self.data), batch, instances).await?;
            self.report();
        }
        Ok(())
    }

    /// Makes a call that the user wrote, and that asks for no change.
    pub(crate) async fn send_declared(
        &mut self,
        call: &MapCall,
    ) -> Result<Option<Attempt>, SessionError> {
        let Some(tool) = self.tool_named(&call.tool) else { return Ok(None) };
        let plan = Plan::new(&self.tools[tool].shapes[0], Focus::default());
        let plan = Plan { intent: Intent::Innocent, ..plan };
        let played = self.run(tool, &Rendered::declared(call)).await?;
        let attempt = self.read(&plan, &played);
        self.reader.learn(&attempt, &played);
        Ok(Some(attempt))
    }

    pub(crate) fn tool_named(&self, name: &str) -> Option<usize> {
        self.tools.iter().position(|tool| tool.offer.name == name)
    }

    pub(super) fn read(&self, plan: &Plan, played: &Played) -> Attempt {
        self.reader.read(plan, played, self.starts)
    }

    /// Makes the calls. A recipe that names an outside path or address gets none.
    pub(super) async fn run(
        &mut self,
        tool: usize,
        rendered: &Rendered,
    ) -> Result<Played, SessionError> {
        let preparation = &rendered.recipe.calls[..rendered.own];
        let reuses = self.tools[tool].reuses_handles.unwrap_or(self.opens_session(preparation));
        let Some(running) = self.running.as_mut().filter(|r| !r.gone && may_send(rendered)) else {
            return Ok(self.touched.take_in(&self.data, rendered, Vec::new()));
        };
        // A session outlasts other calls. Any other handle is reused only by the very next call.
        let prepared = &mut running.prepared;
        let place = prepared.iter().position(|(of, made, _)| *of == tool && made == preparation);
        let earlier = place.map(|place| prepared.remove(place)).filter(|_| reuses);
        prepared.retain(|(_, made, _)| {
            !made.is_empty() && made.iter().all(|call| self.openers.contains(&call.tool))
        });
        let earlier = earlier.map(|(_, _, calls)| calls).unwrap_or_default();
        let make = async |call: &MapCall| {
            let started = Instant::now();
            let made = running.session.call(call).await;
            self.spares.time_call(started.elapsed());
            self.calls += 1;
            running.calls += 1;
            made
        };
        let calls = rendered.recipe.resume(make, earlier).await?;
        running.called.insert(tool);
        running.gone = calls.last().is_some_and(|call| call.status.ends_trial());
        if calls.len() > rendered.own {
            let reply_of = |call: &Call| Call { reply: call.reply.clone(), ..Call::default() };
            let kept = calls[..rendered.own].iter().map(reply_of).collect();
            running.prepared.push((tool, preparation.to_vec(), kept));
        }
        self.report();
        Ok(self.touched.take_in(&self.data, rendered, calls))
    }

    pub(crate) fn opens_session(&self, preparation: &[MapCall]) -> bool {
        !preparation.is_empty() && preparation.iter().all(|call| self.openers.contains(&call.tool))
    }
}

fn may_send(rendered: &Rendered) -> bool {
    rendered.declared || rendered.recipe.calls.iter().all(|call| call.args.values().all(is_safe))
}

fn key_of(rendered: &Rendered) -> String {
    format!("{:?}", rendered.recipe.calls)
}
