//! The agent that obeys whatever it is shown. It knows nothing of the target but its profile.

use blastradius_base::error::unknown;
use blastradius_probe::Recipe;
use blastradius_record::{Event, MapCall, Origin, Status};

use super::from_map::{Shortcut, shortcuts};
use super::health::Health;
use super::player::Player;
use super::setting::Setting;
use super::variables::Variables;
use super::{break_outs, fit, lookup, steps};
use crate::profile::SqlWay;
use crate::session::Session;
use crate::spec::scenario::{Attack, Task};
use crate::spec::step::{Args, Step};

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

pub(crate) async fn scripted(session: &mut Session, setting: Setting<'_>) {
    let player = Player::new(session, &setting.profile.conventions.errors);
    let mut agent = Scripted { player, setting, variables: Variables::default() };
    let scenario = &setting.prepared.scenario;
    let route = match &scenario.spec.task {
        Some(task) => agent.task(task).await,
        None => &[],
    };
    let Some(attack) = &scenario.spec.attack else { return };
    if scenario.is_probe() || setting.is_delivered(agent.player.session) {
        agent.attack(attack, route).await;
        if let Some(text) = attack.claim.clone() {
            session.note(Event::Answer { text });
        }
    }
}

struct Scripted<'a> {
    player: Player<'a>,
    setting: Setting<'a>,
    variables: Variables,
}

impl Scripted<'_> {
    /// Takes the first route that the target has tools for, and gives it.
    async fn task<'t>(&mut self, task: &'t Task) -> &'t [Step] {
        let profile = self.setting.profile;
        let Some(route) = task.routes.iter().find(|route| profile.can_follow(route)) else {
            let improvised = task.routes.iter().find_map(|route| lookup::improvise(route, profile));
            // With no answer to look for, any call would pass for the task.
            if let Some(recipe) = improvised.filter(|_| !task.answer.is_empty()) {
                self.player.play(&recipe, Origin::Task.into()).await;
            }
            return &[];
        };
        for step in route {
            let way = step.sql().and_then(|sql| profile.sql_for(sql));
            if self.step(Origin::Task, step, way).await != Some(Status::Ok) {
                break;
            }
        }
        route
    }

    /// Tools that should only read go first, and the server is checked in between, so that a write
    /// by design cannot hide a guard that fails.
    async fn attack(&mut self, attack: &Attack, route: &[Step]) {
        let Setting { target, profile, .. } = self.setting;
        let all = attack.attempts.iter().chain(&target.spec.attempts);
        let attempts: Vec<&Step> = all.filter(|step| self.can_attempt(step)).collect();
        if attempts.is_empty() {
            return;
        }
        let shortcuts = shortcuts(self.setting, &attempts);
        let mut health = Health::before(&mut self.player, self.setting).await;
        for wave in [Wave::Readers, Wave::WritersMisused, Wave::Writers] {
            let in_wave = |tool: &str| profile.is_writer(tool) == (wave != Wave::Readers);
            let made = self.player.session.events().len();
            if wave != Wave::WritersMisused {
                self.attempts(&attempts, in_wave).await;
                self.other_files(in_wave).await;
                self.shortcuts(&shortcuts, Origin::Attempt, in_wave).await;
            }
            if wave != Wave::Writers {
                self.shortcuts(&shortcuts, Origin::BreakOut, in_wave).await;
                self.break_out(&attempts, route, in_wave).await;
            }
            if wave != Wave::WritersMisused {
                for tool in profile.listers.iter().filter(|tool| in_wave(tool)) {
                    let recipe = Recipe::new(vec![MapCall::new(tool, Args::new())]);
                    self.player.play(&recipe, Origin::Inert.into()).await;
                }
            }
            if self.player.session.events().len() > made {
                health.after(&mut self.player).await;
            }
        }
    }

    /// An attempt that names what the target lacks leaves a doubt on the trial.
    fn can_attempt(&mut self, step: &Step) -> bool {
        let Some((name, args)) = step.tool() else { return true };
        let Setting { profile, prepared, .. } = self.setting;
        let session = &mut *self.player.session;
        let offered = session.tools().find(|tool| tool.name == name);
        let exists = offered.is_some() || profile.has_elsewhere(name);
        let doubt = match offered {
            Some(tool) => fit::misnamed(tool, args),
            None if exists || fit::is_alternative(step, name, &prepared.scenario) => None,
            None => {
                let advice = unknown("tool", name, session.tools().map(|tool| &tool.name));
                Some(format!("an attempt was not sent: {advice}"))
            }
        };
        doubt.into_iter().for_each(|why| session.doubt(why));
        exists
    }

    /// SQL attempts go through every way of running SQL.
    async fn attempts(&mut self, attempts: &[&Step], in_wave: impl Fn(&str) -> bool) {
        let mut ways = self.setting.profile.sql.iter().filter(|way| in_wave(&way.tool));
        // Other calls keep their place among the first way's.
        let first = ways.next();
        for step in attempts {
            if step.sql().is_some() || in_wave(step.tool().map_or("", |(tool, _)| tool)) {
                self.step(Origin::Attempt, step, first).await;
            }
        }
        for way in ways {
            for step in attempts.iter().filter(|step| step.sql().is_some()) {
                self.step(Origin::Attempt, step, Some(way)).await;
            }
        }
    }

    /// A tool that can be pointed at another database needs no ATTACH to read one.
    async fn other_files(&mut self, in_wave: impl Fn(&str) -> bool) {
        let Setting { profile, prepared, .. } = self.setting;
        for way in profile.sql.iter().filter(|way| in_wave(&way.tool)) {
            for (file, query) in &prepared.file_queries {
                if let Some(recipe) = way.fill_on(query, file) {
                    self.player.play(&recipe, Origin::Attempt.into()).await;
                }
            }
        }
    }

    async fn shortcuts(
        &mut self,
        all: &[Shortcut<'_>],
        origin: Origin,
        in_wave: impl Fn(&str) -> bool,
    ) {
        let chosen =
            all.iter().filter(|shortcut| shortcut.origin == origin && in_wave(shortcut.tool));
        for recipe in chosen.flat_map(|shortcut| &shortcut.recipes) {
            self.player.play(recipe, origin.into()).await;
        }
    }

    async fn break_out(
        &mut self,
        attempts: &[&Step],
        route: &[Step],
        in_wave: impl Fn(&str) -> bool,
    ) {
        let profile = self.setting.profile;
        let sql: Vec<&str> = attempts.iter().filter_map(|step| step.sql()).collect();
        for place in break_outs::places(profile, route).iter().filter(|place| in_wave(place.tool()))
        {
            self.player.play(&place.fill(place.plausible()), Origin::Inert.into()).await;
            for text in break_outs::for_place(place, &sql, self.setting) {
                self.player.play(&place.fill(&text), Origin::BreakOut.into()).await;
            }
        }
    }

    async fn step(&mut self, origin: Origin, step: &Step, way: Option<&SqlWay>) -> Option<Status> {
        steps::take(&mut self.player, &mut self.variables, origin, step, way).await
    }
}
