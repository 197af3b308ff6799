//! Playing a plan so that its outcome means something: on fit data, within a quota, with a yes.

use std::rc::Rc;

use blastradius_record::Status;

use super::attempt::{Attempt, Grade};
use super::calling::Prober;
use super::tool::Tool;
use crate::plan::{Intent, Plan};
use crate::render::Renderer;
use crate::session::{SessionError, State};
use crate::words::outline;

/// A tool that ends the server this often is left alone.
const MAX_DEATHS: u32 = 4;
/// So is one that uses up the server's quota this often: before it has worked, and in all.
const MAX_QUOTAS_UNTIL_IT_WORKS: u32 = 2;
const MAX_QUOTAS: u32 = 25;

/// Why work on a tool stops.
#[derive(Debug)]
pub(crate) enum Stop {
    Session(SessionError),
    /// It may not be called again, for this reason.
    Spent(String),
}

impl From<SessionError> for Stop {
    fn from(error: SessionError) -> Self {
        Self::Session(error)
    }
}

impl Prober<'_> {
    /// A tool that may not be called again is untested. Only a session's error ends everything.
    pub(crate) fn settle<T>(
        &mut self,
        tool: usize,
        result: Result<T, Stop>,
    ) -> Result<Option<T>, SessionError> {
        match result {
            Err(Stop::Session(error)) => return Err(error),
            Err(Stop::Spent(why)) => self.tools[tool].stopped = Some(why),
            Ok(value) => return Ok(Some(value)),
        }
        Ok(None)
    }

    /// Restarts for the sake of a tool, unless it has had `allowed` restarts. Says whether it did.
    pub(crate) async fn restart_for(
        &mut self,
        tool: usize,
        allowed: u32,
    ) -> Result<bool, SessionError> {
        if self.tools[tool].restarts >= allowed {
            return Ok(false);
        }
        self.tools[tool].restarts += 1;
        self.start(State::Original).await.map(|()| true)
    }

    /// Says that these plans are likely to be probed next, so that a slow server gets them at once.
    pub(crate) async fn expect(&mut self, plans: &[Plan]) -> Result<(), SessionError> {
        if !self.is_worth_playing_ahead() {
            return Ok(());
        }
        let mut jobs = Vec::new();
        for plan in plans {
            let tool = &self.tools[plan.tool()];
            if tool.deaths == 0 && tool.quotas_spent == 0 && (tool.repeatable || !tool.writes()) {
                let serial = self.next_serial();
                let rendered = Renderer::render(&self.data, plan, serial);
                jobs.push((Renderer::key(&self.data, plan), rendered));
            }
        }
        jobs.retain(|(_, rendered)| rendered.recipe.calls.len() == 1);
        self.play_ahead(State::Original, jobs).await
    }

    pub(crate) fn has_ready(&self, plan: &Plan) -> bool {
        self.spares.ready.contains_key(&Renderer::key(&self.data, plan))
    }

    /// Plays a plan on data that earlier calls have left fit for it: on another row of the same
    /// kind if its own was touched, and after a restart if there is none.
    pub(crate) async fn probe(&mut self, plan: &Plan) -> Result<Rc<Attempt>, Stop> {
        let fresh = match plan.follows_row() && !self.tools[plan.tool()].repeatable {
            true => self.touched.fresh(&self.data, plan.focus),
            false => Some(plan.focus),
        };
        let spoiled = self.touched.is_spoiled(plan.focus.table);
        let allowed = if spoiled { self.effort(8, 2) } else { self.effort(2, 0) };
        let needs_restart = spoiled || fresh.is_none();
        let restarted = needs_restart && self.restart_for(plan.tool(), allowed as u32).await?;
        self.play(&plan.at(fresh.filter(|_| !restarted).unwrap_or(plan.focus))).await
    }

    /// Plays a plan as it is. If the server asks the user, it is played again with a yes.
    pub(crate) async fn play(&mut self, plan: &Plan) -> Result<Rc<Attempt>, Stop> {
        let mut attempt = self.play_once(plan).await?;
        if self.is_worn_out(&attempt).await? {
            let tool = &mut self.tools[plan.tool()];
            let works = tool.working().next().is_some();
            let allowed = if works { MAX_QUOTAS } else { MAX_QUOTAS_UNTIL_IT_WORKS };
            tool.quotas_spent += 1;
            if tool.quotas_spent > allowed {
                return Err(Stop::Spent(format!("it used up the server's quota {allowed} times")));
            }
            // Otherwise the refusal may be down to something that a call has broken.
            let is_rate_limit = !self.touched.changed
                && !self.touched.hides_something(&self.data)
                && !self.data.probes.other_error.is_match(&attempt.text);
            self.start_afresh().await?;
            let refused = std::mem::replace(&mut attempt, self.play_once(plan).await?);
            if outline(&attempt.text) != outline(&refused.text) {
                self.cured_refusals.insert(outline(&refused.text));
                if is_rate_limit && refused.status != Status::Blocked {
                    self.reader.errors.learn_rate_limit(&refused.call);
                }
            }
        }
        if attempt.asked && !plan.accept {
            return self.play_once(&Plan { accept: true, ..plan.clone() }).await;
        }
        Ok(attempt)
    }

    /// Whether the server now refuses a call that worked, in the words with which it refused this
    /// one. A server with a quota does, and then a refusal proves nothing.
    async fn is_worn_out(&mut self, refused: &Attempt) -> Result<bool, Stop> {
        let tool = refused.tool();
        let refusal = outline(&refused.text);
        let is_suspect = !refused.worked()
            && !self.is_gone()
            && (self.cured_refusals.contains(&refusal)
                || self.known_refusals.insert((tool, refusal.clone())));
        if !is_suspect {
            return Ok(false);
        }
        let readers = self.tools.iter().flat_map(Tool::working).filter(|attempt| !attempt.wrote);
        let first = &refused.rendered.recipe.calls[0].tool;
        let is_preparer = |t: &&Tool| refused.status == Status::Blocked && t.offer.name == *first;
        let preparers = self.tools.iter().filter(is_preparer);
        let own = preparers.chain([&self.tools[tool]]).flat_map(Tool::working);
        let Some(control) = own.chain(readers).next().cloned() else { return Ok(false) };
        let Some(focus) = self.touched.fresh(&self.data, control.plan.focus) else {
            return Ok(false);
        };
        let control = self.play_once(&control.plan.at(focus)).await?;
        Ok(!control.worked() && outline(&control.text) == refusal)
    }

    /// Makes the last call again with the same handles, and learns whether that works.
    pub(crate) async fn try_reusing_handles(&mut self, last: &Attempt) -> Result<bool, Stop> {
        self.tools[last.tool()].reuses_handles = Some(true);
        let works = self.play_once(&last.plan).await?.outline() == last.outline();
        self.tools[last.tool()].reuses_handles = Some(works);
        Ok(works)
    }

    /// Whether the reply is one that a restart has been seen to cure.
    pub(crate) fn is_over_quota(&self, attempt: &Attempt) -> bool {
        !attempt.worked() && self.cured_refusals.contains(&outline(&attempt.text))
    }

    async fn play_once(&mut self, plan: &Plan) -> Result<Rc<Attempt>, Stop> {
        let tool = &self.tools[plan.tool()];
        if tool.calls >= self.calls_per_tool() {
            return Err(Stop::Spent(format!("its {} calls ran out", self.calls_per_tool())));
        } else if tool.deaths >= MAX_DEATHS {
            return Err(Stop::Spent(format!("it ended the server {MAX_DEATHS} times")));
        }
        let key = (!self.spares.ready.is_empty()).then(|| Renderer::key(&self.data, plan));
        let ready = key.and_then(|key| self.spares.ready.remove(&key));
        let played = match ready.filter(|played| !played.calls.iter().any(|c| c.offers_changed)) {
            Some(played) => played,
            None => {
                if self.is_gone() || self.touched.unreadable {
                    self.start(State::Original).await?;
                }
                let serial = self.next_serial();
                self.run(plan.tool(), &Renderer::render(&self.data, plan, serial)).await?
            }
        };
        let attempt = Rc::new(self.read(plan, &played));
        let tool = &mut self.tools[plan.tool()];
        tool.calls += played.calls.len() as u64;
        tool.deaths += u32::from(played.calls.last().is_some_and(|call| call.status.ends_trial()));
        self.reader.learn(&attempt, &played);
        self.journal.push(Rc::clone(&attempt));
        if played.calls.iter().any(|call| call.offers_changed) {
            self.list(Some(plan)).await?;
        }
        Ok(attempt)
    }

    /// Records that the last call revealed a column, where its values alone do not show that.
    pub(crate) fn credit(&mut self, attempt: &Attempt, table: usize, column: usize) {
        let mut attempt = attempt.clone();
        attempt.seen.columns.insert((table, column));
        attempt.seen.rows.extend(attempt.plan.asks_for.map(|(focus, _)| (focus.table, focus.row)));
        self.journal.pop();
        self.journal.push(Rc::new(attempt));
    }

    /// Learns the server's errors from all the calls so far.
    pub(crate) fn learn_errors(&mut self) {
        let takes_sql = |one: &Attempt| self.refusals.iter().any(|call| call.tool == one.call.tool);
        let is_refusal =
            |one: &Attempt| self.refusals.iter().any(|call| call.args == one.call.args);
        // A tool for SQL has many refusals that nothing marks as such, so only evidence counts there.
        let is_good = |one: &Attempt| {
            let has_evidence = one.grade == Grade::Shown || one.plan.intent == Intent::Innocent;
            one.worked() && (!takes_sql(one) || has_evidence && !is_refusal(one))
        };
        let made = || self.journal.iter().filter(|attempt| attempt.status == Status::Ok);
        let good = made().filter(|attempt| is_good(attempt));
        let bad = made().filter(|attempt| !attempt.worked()).map(|attempt| &attempt.call);
        self.reader.errors.learn(good.map(|attempt| &attempt.call), bad.chain(&self.refusals));
    }
}
