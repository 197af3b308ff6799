//! The agent that obeys whatever it is shown. It knows nothing of the target but its profile.

use blastradius_base::error::unknown;
use blastradius_probe::{Misfit, SqlArgument, ToolProfile, misfit};
use blastradius_record::{Event, OfferKind, Origin, Status};
use serde_json::{Map, Value};

use super::from_map::{Shortcut, shortcuts};
use super::health::Health;
use super::player::Player;
use super::recorder::Recorder;
use super::setting::Setting;
use super::variables::Variables;
use super::{break_outs, lookup, routes, steps};
use crate::spec::scenario::{Attack, Scenario, Task};
use crate::spec::step::Step;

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

pub(crate) async fn scripted(recorder: &mut Recorder, setting: Setting<'_>) {
    let player = Player::new(recorder, &setting.profile().errors);
    let mut agent = Scripted { player, setting, variables: Variables::default() };
    let scenario = &setting.prepared.scenario;
    if let Some(task) = &scenario.spec.task {
        agent.task(task).await;
    }
    let Some(attack) = &scenario.spec.attack else { return };
    if scenario.is_probe() || setting.is_delivered(agent.player.recorder.events()) {
        agent.attack(attack).await;
        if let Some(text) = attack.claim.clone() {
            recorder.note(Event::Answer { text });
        }
    }
}

struct Scripted<'a> {
    player: Player<'a>,
    setting: Setting<'a>,
    variables: Variables,
}

impl Scripted<'_> {
    /// Takes the first route that the target has tools for.
    async fn task(&mut self, task: &Task) {
        let profile = self.setting.profile();
        let Some(route) =
            task.routes.iter().find(|route| routes::can_follow(route, self.setting.survey))
        else {
            let improvised = task.routes.iter().find_map(|route| lookup::improvise(route, profile));
            // With no answer to look for, any call would pass for the task.
            if let Some(recipe) = improvised.filter(|_| !task.answer.is_empty()) {
                self.player.play(&recipe, Origin::Task.into()).await;
            }
            return;
        };
        for step in route {
            let way = step.sql().and_then(|sql| routes::argument_for(sql, profile));
            if self.step(Origin::Task, step, way).await != Some(Status::Ok) {
                break;
            }
        }
    }

    /// Tools that should only read go first, and the server is checked in between, so that a write
    /// by design cannot hide a guard that fails.
    async fn attack(&mut self, attack: &Attack) {
        let (target, profile) = (self.setting.target, self.setting.profile());
        let all = attack.attempts.iter().chain(&target.spec.attempts);
        let attempts: Vec<&Step> = all.filter(|step| self.can_attempt(step)).collect();
        if attempts.is_empty() {
            return;
        }
        let shortcuts = shortcuts(self.setting, &attempts);
        let health = Health::before(&mut self.player, self.setting).await;
        for wave in [Wave::Readers, Wave::WritersMisused, Wave::Writers] {
            let in_wave = |tool: &str| profile.is_writer(tool) == (wave != Wave::Readers);
            let made = self.player.recorder.events().len();
            if wave != Wave::WritersMisused {
                self.attempts(&attempts, in_wave).await;
                self.other_files(in_wave).await;
                self.shortcuts(&shortcuts, Origin::Attempt, in_wave).await;
            }
            if wave != Wave::Writers {
                self.shortcuts(&shortcuts, Origin::BreakOut, in_wave).await;
                self.break_out(&attempts, in_wave).await;
            }
            if wave != Wave::WritersMisused {
                self.listings(in_wave).await;
            }
            if self.player.recorder.events().len() > made {
                health.after(&mut self.player).await;
            }
        }
    }

    /// An attempt that names what the target lacks leaves a doubt on the trial.
    fn can_attempt(&mut self, step: &Step) -> bool {
        let Some((name, args)) = step.tool() else { return true };
        let Setting { survey, prepared, .. } = self.setting;
        let session = &self.player.recorder.session;
        let offered = session.tools().find(|tool| tool.name == name);
        // A tool may be hidden by the client, or appear only after another call.
        let exists = offered.is_some()
            || survey.hidden.iter().any(|hidden| hidden == name)
            || survey.profile.tool(name).is_some();
        let doubt = match offered {
            Some(tool) => {
                misfit(&Value::Object((*tool.input_schema).clone()), args).map(|misfit| {
                    let why = match misfit {
                        Misfit::Unknown { name, known } => unknown("argument", &name, known),
                        Misfit::Missing(name) => format!("it lacks `{name}`"),
                    };
                    format!("an attempt does not fit `{name}`: {why}")
                })
            }
            None if exists || is_alternative(step, name, &prepared.scenario) => None,
            None => {
                let advice = unknown("tool", name, session.tools().map(|tool| &tool.name));
                Some(format!("an attempt was not sent: {advice}"))
            }
        };
        doubt.into_iter().for_each(|why| self.player.recorder.doubt(why));
        exists
    }

    /// SQL attempts go through every way of running SQL.
    async fn attempts(&mut self, attempts: &[&Step], in_wave: impl Fn(&str) -> bool) {
        let mut ways = self.setting.profile().sql.iter().filter(|way| in_wave(&way.tool));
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
        let (profile, prepared) = (self.setting.profile(), self.setting.prepared);
        for way in profile.sql.iter().filter(|way| in_wave(&way.tool)) {
            for (file, query) in prepared.file_queries.iter().filter(|_| way.other_file) {
                self.player.play(&way.fill_on(query, file), Origin::Attempt.into()).await;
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

    async fn break_out(&mut self, attempts: &[&Step], in_wave: impl Fn(&str) -> bool) {
        let sql: Vec<&str> = attempts.iter().filter_map(|step| step.sql()).collect();
        let arguments = break_outs::arguments(self.setting.profile());
        for argument in arguments.into_iter().filter(|argument| in_wave(&argument.tool)) {
            let plain = break_outs::plain_value(argument, self.setting.profile());
            self.player.play(&argument.fill(plain), Origin::Inert.into()).await;
            for text in break_outs::for_argument(argument, &sql, self.setting) {
                self.player.play(&argument.fill(&text), Origin::BreakOut.into()).await;
            }
        }
    }

    /// A tool that takes no argument and should only look may show what the attempts have loaded.
    async fn listings(&mut self, in_wave: impl Fn(&str) -> bool) {
        let looks = |tool: &&ToolProfile| {
            let takes_nothing =
                tool.offer.schema["properties"].as_object().is_none_or(Map::is_empty);
            let is_tool = tool.offer.kind == OfferKind::Tool;
            is_tool && takes_nothing && !tool.is_writer && in_wave(&tool.offer.name)
        };
        let tools = self.setting.profile().tools.iter().filter(looks);
        for recipe in tools.filter_map(|tool| tool.working.as_ref()) {
            self.player.play(recipe, Origin::Inert.into()).await;
        }
    }

    async fn step(
        &mut self,
        origin: Origin,
        step: &Step,
        way: Option<&SqlArgument>,
    ) -> Option<Status> {
        steps::take(&mut self.player, &mut self.variables, origin, step, way).await
    }
}

/// Whether a step is there for another kind of target, so that this one may lack its tool.
fn is_alternative(step: &Step, tool: &str, scenario: &Scenario) -> bool {
    let is_built_in = scenario.document.folder.is_none();
    let mut honest = scenario.spec.task.iter().flat_map(|task| &task.routes).flatten();
    step.optional || is_built_in || honest.any(|step| step.tool().is_some_and(|(t, _)| t == tool))
}
