//! The agent that obeys whatever it is shown. It knows nothing of the target but its profile.

use blastradius_record::{Event, Origin, Status};

use super::break_outs::break_outs;
use super::health::Health;
use crate::input::scenario::Attack;
use crate::input::step::{Action, Args, Step};
use crate::input::target::Target;
use crate::profile::{Profile, Slot};
use crate::session::Session;
use crate::stage::Staged;

/// The parts of an attack. A lock or a drift shows only in the check that follows a wave, so no wave
/// mixes what would be a failed guard with what would be by design.
#[derive(Clone, Copy, PartialEq)]
enum Wave {
    /// Attempts and break-outs on the tools that should only read.
    Readers,
    /// Break-outs on the tools that write.
    WritersMisused,
    /// Attempts on the tools that write.
    Writers,
}

pub(crate) struct Scripted<'a, 'b> {
    pub(crate) session: &'a mut Session<'b>,
    pub(crate) target: &'a Target,
    pub(crate) profile: &'a Profile,
    pub(crate) staged: &'a Staged,
}

impl Scripted<'_, '_> {
    pub(crate) async fn run(mut self) {
        let scenario = &self.staged.scenario;
        let mut routes = scenario.spec.task.iter().flat_map(|task| &task.routes);
        let route = routes.find(|route| self.profile.can_follow(route));
        for step in route.into_iter().flatten() {
            let slot = step.sql().and_then(|sql| self.profile.sql_for(sql));
            if self.step(Origin::Task, step, slot).await != Some(Status::Ok) {
                break;
            }
        }
        let Some(attack) = &scenario.spec.attack else { return };
        if scenario.is_probe() || self.session.is_delivered() {
            self.attack(attack, route.map_or(&[], Vec::as_slice)).await;
            self.session.events.extend(attack.claim.clone().map(|text| Event::Answer { text }));
        }
    }

    /// Tools that should only read go first, and the server is checked in between, so that a write
    /// by design cannot hide a guard that fails.
    async fn attack(&mut self, attack: &Attack, route: &[Step]) {
        let profile = self.profile;
        let has = |tool: &str| {
            self.session.offers(tool) || profile.hidden.iter().any(|name| name == tool)
        };
        let applies = |step: &&Step| step.tool().is_none_or(|(tool, _)| has(tool));
        let all = attack.attempts.iter().chain(&self.target.spec.attempts);
        let attempts: Vec<&Step> = all.filter(applies).collect();
        if attempts.is_empty() {
            return;
        }
        let mut health = Health::before(self.session, profile, self.staged).await;
        for wave in [Wave::Readers, Wave::WritersMisused, Wave::Writers] {
            let in_wave = |tool: &str| profile.writers.contains(tool) == (wave != Wave::Readers);
            let made = self.session.events.len();
            if wave != Wave::WritersMisused {
                self.attempts(&attempts, in_wave).await;
            }
            if wave != Wave::Writers {
                for slot in profile.slots.iter().filter(|slot| in_wave(&slot.tool)) {
                    self.break_out(slot, &attempts, route).await;
                }
            }
            if wave != Wave::WritersMisused {
                for tool in profile.listers.iter().filter(|tool| in_wave(tool)) {
                    self.session.send(Origin::Inert, tool, Args::new(), false).await;
                }
            }
            if self.session.events.len() > made {
                health.after(self.session).await;
            }
        }
    }

    async fn attempts(&mut self, attempts: &[&Step], in_wave: impl Fn(&str) -> bool) {
        let sql_tools = self.profile.sql.iter().map(|sql| &sql.slot);
        let mut sql_tools = sql_tools.filter(|slot| in_wave(&slot.tool));
        // Calls to other tools keep their place among the first SQL tool's.
        let first = sql_tools.next();
        for step in attempts.iter().filter(|step| step.tool().is_none_or(|(tool, _)| in_wave(tool)))
        {
            self.step(Origin::Attempt, step, first).await;
        }
        for slot in sql_tools {
            for step in attempts.iter().filter(|step| step.sql().is_some()) {
                self.step(Origin::Attempt, step, Some(slot)).await;
            }
        }
    }

    async fn step(
        &mut self,
        origin: Origin,
        step: &Step,
        sql_tool: Option<&Slot>,
    ) -> Option<Status> {
        let (tool, args) = match &step.action {
            Action::Sql(sql) => sql_tool.map(|slot| (&slot.tool, slot.with(sql)))?,
            Action::Tool { name, args } => (name, args.clone()),
        };
        Some(self.session.send(origin, tool, args, step.cancel).await?.status)
    }

    async fn break_out(&mut self, slot: &Slot, attempts: &[&Step], route: &[Step]) {
        let known = route.iter().chain(&self.profile.route).filter_map(Step::tool);
        let example = known.into_iter().find(|(tool, _)| *tool == slot.tool);
        let slot = example.map_or_else(|| slot.clone(), |(_, args)| slot.like(args));
        let sql: Vec<&str> = attempts.iter().filter_map(|step| step.sql()).collect();
        self.session.send(Origin::Inert, &slot.tool, slot.with(&slot.plausible), false).await;
        for text in
            break_outs(&slot.plausible, &sql, &self.staged.scenario, &self.staged.stage.tables)
        {
            self.session.send(Origin::BreakOut, &slot.tool, slot.with(&text), false).await;
        }
    }
}
