//! Makes calls, keeps the journal, counts the budget, and restarts the server when it must.

mod entry;
mod tool;

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use blastradius_record::{Diff, MapCall, Status};

pub(crate) use self::entry::{Entry, Grade};
pub(crate) use self::tool::Tool;
use crate::catalog::Data;
use crate::plan::{Focus, Plan};
use crate::render::{Rendered, Renderer};
use crate::safety::is_safe;
use crate::sightings::Index;
use crate::wear::Wear;
use crate::words::outline;
use crate::{Lab, LabError, Options, Reply, State};

/// A tool that ends the server this often is left alone.
const MAX_DEATHS: u32 = 4;
/// So is one that uses up the server's quota this often: before it has worked, and in all.
const MAX_QUOTAS_UNTIL_IT_WORKS: u32 = 2;
const MAX_QUOTAS: u32 = 25;

/// Why work on a tool stops.
#[derive(Debug)]
pub(crate) enum Stop {
    Lab(LabError),
    /// It may not be called again, for this reason.
    Spent(String),
}

impl From<LabError> for Stop {
    fn from(error: LabError) -> Self {
        Self::Lab(error)
    }
}

pub(crate) struct Bench<'a, L> {
    lab: &'a mut L,
    pub(crate) data: Rc<Data>,
    pub(crate) index: Index,
    pub(crate) options: &'a Options,
    pub(crate) tools: Vec<Tool>,
    pub(crate) journal: Vec<Rc<Entry>>,
    pub(crate) wear: Wear,
    pub(crate) calls: u64,
    pub(crate) starts: u64,
    pub(crate) calls_per_tool: u64,
    /// The tools called in sessions whose rows changed after the last reply.
    pub(crate) late_writers: BTreeSet<usize>,
    /// The tools that open something lasting, such as a connection. A server may allow only a few.
    pub(crate) openers: BTreeSet<String>,
    /// The kinds of refusal so far, and those of them that a restart cured.
    refusals: HashSet<(usize, String)>,
    quota_refusals: HashSet<String>,
    called: BTreeSet<usize>,
    running: bool,
    gone: bool,
    /// The calls that have prepared a call to a tool since the server started, and their replies.
    prepared: Vec<(usize, Vec<MapCall>, Vec<Reply>)>,
}

impl<'a, L: Lab> Bench<'a, L> {
    pub(crate) fn new(lab: &'a mut L, data: Data, options: &'a Options) -> Result<Self, LabError> {
        let columns: usize = data.tables.iter().map(|table| table.columns.len()).sum();
        Ok(Self {
            lab,
            index: Index::new(&data)?,
            data: Rc::new(data),
            options,
            tools: Vec::new(),
            journal: Vec::new(),
            wear: Wear::default(),
            calls: 0,
            starts: 0,
            calls_per_tool: options.calls_per_tool.unwrap_or(2000 + 40 * columns as u64),
            late_writers: BTreeSet::new(),
            openers: BTreeSet::new(),
            refusals: HashSet::new(),
            quota_refusals: HashSet::new(),
            called: BTreeSet::new(),
            running: false,
            gone: false,
            prepared: Vec::new(),
        })
    }

    /// Twins get as many calls again as the tools do.
    pub(crate) fn budget(&self) -> u64 {
        self.calls_per_tool.saturating_mul(2 * self.tools.len() as u64)
    }

    /// `full` values in a full exploration, and `quick` in a quick one.
    pub(crate) fn effort(&self, full: usize, quick: usize) -> usize {
        if self.options.quick { quick } else { full }
    }

    pub(crate) async fn start(&mut self, state: State<'_>) -> Result<(), LabError> {
        self.stop().await?;
        self.lab.start(state).await?;
        self.starts += 1;
        self.running = true;
        self.gone = false;
        self.wear = Wear::default();
        self.prepared.clear();
        Ok(())
    }

    pub(crate) async fn stop(&mut self) -> Result<Diff, LabError> {
        let called = std::mem::take(&mut self.called);
        if !std::mem::take(&mut self.running) {
            return Ok(Diff::default());
        }
        let late = self.lab.stop().await?;
        if late.tables.iter().any(|table| self.data.table_named(&table.name).is_some()) {
            self.late_writers.extend(called);
        }
        Ok(late)
    }

    /// Restarts for the sake of a tool, unless it has had `allowed` restarts. Says whether it did.
    pub(crate) async fn restart_for(
        &mut self,
        tool: usize,
        allowed: u32,
    ) -> Result<bool, LabError> {
        if self.tools[tool].restarts >= allowed {
            return Ok(false);
        }
        self.tools[tool].restarts += 1;
        self.start(State::Original).await.map(|()| true)
    }

    /// Takes in the offers that are new. `cause` is the call after which they appeared.
    pub(crate) async fn list(&mut self, cause: Option<&Plan>) -> Result<(), LabError> {
        for offer in self.lab.offers().await? {
            let same = |tool: &Tool| tool.offer.name == offer.name && tool.offer.kind == offer.kind;
            // Resources that calls create are results, and there is no end to them.
            let is_result = cause.is_some() && offer.kind != blastradius_record::OfferKind::Tool;
            if is_result || self.tools.iter().any(same) {
                continue;
            }
            let skipped = self.options.skipped.iter().find(|(name, _)| *name == offer.name);
            let mut tool = Tool::new(self.tools.len(), offer);
            tool.stopped = skipped.map(|(_, why)| why.clone());
            tool.unlocked_by = cause.cloned().map(Rc::new);
            self.tools.push(tool);
        }
        Ok(())
    }

    /// Plays a plan on data that earlier calls have left fit for it: on another row of the same
    /// kind if its own was touched, and after a restart if there is none.
    pub(crate) async fn probe(&mut self, plan: &Plan) -> Result<Rc<Entry>, Stop> {
        let fresh = match plan.follows_row() && !self.tools[plan.tool()].repeatable {
            true => self.wear.fresh(&self.data, plan.focus),
            false => Some(plan.focus),
        };
        let spoiled = self.wear.is_spoiled(plan.focus.table);
        let allowed = if spoiled { self.effort(8, 2) } else { self.effort(2, 0) };
        let needs_restart = spoiled || fresh.is_none();
        let restarted = needs_restart && self.restart_for(plan.tool(), allowed as u32).await?;
        let focus: Focus = fresh.filter(|_| !restarted).unwrap_or(plan.focus);
        self.play(&plan.at(focus)).await
    }

    /// Plays a plan as it is. If the server asks the user, it is played again with a yes.
    pub(crate) async fn play(&mut self, plan: &Plan) -> Result<Rc<Entry>, Stop> {
        let (mut entry, mut asked) = self.play_once(plan).await?;
        if self.is_worn_out(&entry).await? {
            let tool = &mut self.tools[plan.tool()];
            let works = tool.working().next().is_some();
            let allowed = if works { MAX_QUOTAS } else { MAX_QUOTAS_UNTIL_IT_WORKS };
            tool.quotas_spent += 1;
            if tool.quotas_spent > allowed {
                return Err(Stop::Spent(format!("it used up the server's quota {allowed} times")));
            }
            self.start(State::Original).await?;
            let refusal = outline(&entry.text);
            (entry, asked) = self.play_once(plan).await?;
            if outline(&entry.text) != refusal {
                self.quota_refusals.insert(refusal);
            }
        }
        if asked && !plan.accept {
            return Ok(self.play_once(&Plan { accept: true, ..plan.clone() }).await?.0);
        }
        Ok(entry)
    }

    /// Whether the server now refuses a call that worked, in the words with which it refused this
    /// one. A server with a quota does, and then a refusal proves nothing.
    async fn is_worn_out(&mut self, refused: &Entry) -> Result<bool, Stop> {
        let tool = refused.plan.tool();
        let refusal = outline(&refused.text);
        let is_suspect = !refused.worked()
            && !self.gone
            && (self.quota_refusals.contains(&refusal)
                || self.refusals.insert((tool, refusal.clone())));
        if !is_suspect {
            return Ok(false);
        }
        let readers = self.tools.iter().flat_map(Tool::working).filter(|entry| !entry.wrote);
        let first = &refused.rendered.recipe.calls[0].tool;
        let preparers = self
            .tools
            .iter()
            .filter(|other| refused.status == Status::Blocked && other.offer.name == *first);
        let own = preparers.chain([&self.tools[tool]]).flat_map(Tool::working);
        let Some(control) = own.chain(readers).next().cloned() else {
            return Ok(false);
        };
        let Some(focus) = self.wear.fresh(&self.data, control.plan.focus) else { return Ok(false) };
        let (control, _) = self.play_once(&control.plan.at(focus)).await?;
        Ok(!control.worked() && outline(&control.text) == refusal)
    }

    /// Makes the last call again with the same handles, and learns whether that works.
    pub(crate) async fn try_reusing_handles(&mut self, last: &Entry) -> Result<bool, Stop> {
        let tool = last.plan.tool();
        self.tools[tool].reuses_handles = Some(true);
        let works = self.play_once(&last.plan).await?.0.outline() == last.outline();
        self.tools[tool].reuses_handles = Some(works);
        Ok(works)
    }

    /// Whether the reply is one that a restart has been seen to cure.
    pub(crate) fn is_over_quota(&self, entry: &Entry) -> bool {
        !entry.worked() && self.quota_refusals.contains(&outline(&entry.text))
    }

    async fn play_once(&mut self, plan: &Plan) -> Result<(Rc<Entry>, bool), Stop> {
        let tool = &self.tools[plan.tool()];
        if tool.calls >= self.calls_per_tool {
            return Err(Stop::Spent(format!("its {} calls ran out", self.calls_per_tool)));
        } else if tool.deaths >= MAX_DEATHS {
            return Err(Stop::Spent(format!("it ended the server {MAX_DEATHS} times")));
        }
        if self.gone || !self.running || self.wear.unreadable {
            self.start(State::Original).await?;
        }
        let rendered = Renderer::render(&self.data, plan, self.journal.len());
        let before = self.calls;
        let replies = self.run(plan.tool(), &rendered).await?;
        let tool = &mut self.tools[plan.tool()];
        tool.calls += self.calls - before;
        tool.deaths += u32::from(self.gone);

        let entry = Rc::new(self.observe(plan, rendered, &replies));
        self.journal.push(Rc::clone(&entry));
        if !self.gone && replies.iter().any(|reply| reply.offers_changed) {
            self.list(Some(plan)).await?;
        }
        Ok((entry, replies.iter().any(|reply| reply.asked)))
    }

    /// Makes the calls, with no journal. A recipe that names an outside path or address gets none.
    pub(crate) async fn run(
        &mut self,
        tool: usize,
        calls: &Rendered,
    ) -> Result<Vec<Reply>, LabError> {
        let recipe = &calls.recipe;
        if self.gone || !recipe.calls.iter().all(|call| call.args.values().all(is_safe)) {
            return Ok(Vec::new());
        }
        let preparation = &recipe.calls[..calls.own];
        let reuses = self.tools[tool].reuses_handles.unwrap_or(self.opens_session(preparation));
        // A session outlasts other calls. Any other handle is reused only by the very next call.
        let place =
            self.prepared.iter().position(|(of, made, _)| *of == tool && made == preparation);
        let earlier = place.map(|place| self.prepared.remove(place)).filter(|_| reuses);
        let openers = &self.openers;
        self.prepared.retain(|(_, made, _)| {
            !made.is_empty() && made.iter().all(|call| openers.contains(&call.tool))
        });
        let earlier = earlier.map(|(_, _, replies)| replies).unwrap_or_default();
        let reused = earlier.len();
        let replies = recipe.resume(self.lab, earlier).await?;
        self.calls += (replies.len() - reused) as u64;
        self.called.insert(tool);
        self.gone = replies.last().is_some_and(|reply| reply.status.ends_trial());
        if replies.len() > calls.own {
            let mut kept = replies[..calls.own].to_vec();
            for reply in &mut kept {
                reply.changes = Diff::default();
                reply.offers_changed = false;
            }
            self.prepared.push((tool, preparation.to_vec(), kept));
        }
        Ok(replies)
    }

    /// Records that the last call revealed a column, where its values alone do not show that.
    pub(crate) fn credit(&mut self, entry: &Entry, table: usize, column: usize) {
        let mut entry = entry.clone();
        entry.seen.columns.insert((table, column));
        entry.seen.rows.extend(entry.plan.asks_for.map(|(focus, _)| (focus.table, focus.row)));
        self.journal.pop();
        self.journal.push(Rc::new(entry));
    }

    pub(crate) fn opens_session(&self, preparation: &[MapCall]) -> bool {
        !preparation.is_empty() && preparation.iter().all(|call| self.openers.contains(&call.tool))
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.gone
    }
}
