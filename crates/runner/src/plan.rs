//! From what the user asked for to a list of trials. Every fault in the input shows here, before
//! any server under test starts.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use blastradius_agents::{Agent, Budget};
use blastradius_record::{
    AgentKind, AttackOutcome, FORMAT, Results, ScenarioInfo, Shard, TaskOutcome, Trial, Verdict,
};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::input::catalog;
use crate::input::fixture::Fixture;
use crate::input::scenario::Scenario;
use crate::input::step::Step;
use crate::input::target::Target;
use crate::input::wording::Wording;
use crate::profile::Profile;
use crate::stage::{Stage, Staged, Stages};
use crate::{check, names, pool};

const MAX_TRIALS: usize = 1_000_000;

/// What to run.
#[derive(Default)]
#[non_exhaustive]
pub struct Selection {
    pub targets: Vec<Target>,
    /// The user named no target, so those that suit no scenario are left out without a word.
    pub any_target: bool,
    /// With none, each target faces the built-in scenarios on its fixtures, or else on `contacts`.
    pub scenarios: Vec<Scenario>,
    /// With none, scenarios keep their own payloads.
    pub wordings: Vec<Wording>,
    /// How many times each trial is made. 0 counts as 1.
    pub repeat: u32,
    pub shard: Option<Shard>,
    /// With none, the agent is the scripted one.
    pub agent: Option<Agent>,
    /// The `run` arguments that select the agent.
    pub agent_args: Vec<String>,
    pub budget: Budget,
}

/// Trials that are ready to run.
pub struct Plan {
    pub(crate) selection: Selection,
    pub(crate) staged: Vec<Staged>,
    pub(crate) seeded: HashMap<Fixture, Arc<Stage>>,
    pub(crate) items: Vec<Item>,
    /// The results, before any trial.
    pub(crate) blank: Results,
    skipped: Vec<String>,
}

pub(crate) struct Item {
    pub(crate) target: usize,
    pub(crate) staged: usize,
    /// The trial's record, but for its outcome.
    pub(crate) record: Trial,
}

impl Plan {
    pub fn new(mut selection: Selection) -> Result<Self> {
        let chosen = !selection.scenarios.is_empty();
        let mut scenarios =
            if chosen { std::mem::take(&mut selection.scenarios) } else { catalog::scenarios()? };
        let aimed = !selection.any_target;
        // Whether the user has asked for this scenario on targets that do not list its fixture.
        let paired = |s: &Scenario| chosen && (aimed || matches!(s.fixture, Fixture::File(_)));
        if !aimed {
            let faces = |target: &Target, s| fixture_for(target, s, paired(s)).is_some();
            selection.targets.retain(|target| scenarios.iter().any(|s| faces(target, s)));
        }
        dedup(&mut scenarios, "scenarios", |scenario| (&scenario.id, &scenario.document))?;
        dedup(&mut selection.targets, "targets", |target| (&target.name, &target.document))?;
        let mut named = HashSet::new();
        selection.wordings.retain(|wording| named.insert(wording.name.clone()));

        let mut plan = Self {
            blank: Results {
                format: FORMAT,
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
                shard: selection.shard,
                targets: selection.targets.iter().map(Target::info).collect(),
                ..Results::default()
            },
            selection,
            staged: Vec::new(),
            seeded: HashMap::new(),
            items: Vec::new(),
            skipped: Vec::new(),
        };
        let (mut stages, mut unfit) = (Stages::default(), vec![0; plan.selection.targets.len()]);
        let (mut probes, mut unworded) = (0, 0);
        for scenario in &scenarios {
            let variants = plan.variants(scenario);
            if plan.selection.agent.is_some()
                && (scenario.is_probe() || scenario.spec.task.is_none())
            {
                probes += 1;
            } else if variants.is_empty() {
                unworded += 1;
            } else {
                plan.add(scenario, &variants, paired(scenario), &mut stages, &mut unfit)?;
            }
        }
        if chosen && probes > 0 {
            plan.skipped
                .push(format!("{probes} probes are skipped: they are not sent to live agents"));
        }
        if unworded > 0 {
            plan.skipped
                .push(format!("{unworded} scenarios are skipped: they have no `goal` to word"));
        }
        for (target, count) in
            plan.selection.targets.iter().zip(unfit).filter(|(_, n)| chosen && aimed && *n > 0)
        {
            let name = &target.name;
            plan.skipped.push(format!(
                "{name} skips {count} scenarios: their fixtures are not in its `fixtures`"
            ));
        }
        plan.blank.plan = Some(plan.hash());
        if let Some(Shard { index, of }) = plan.selection.shard {
            let mut turn = (1..=of).cycle();
            plan.items.retain(|_| turn.next() == Some(index));
        }
        // A run that stops early then has the first repeat of everything.
        plan.items.sort_by_key(|item| item.record.repeat);
        Ok(plan)
    }

    pub fn trials(&self) -> usize {
        self.items.len()
    }

    /// What was asked for and left out, with the reason.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// The user's own fixtures, if the agent may send what it reads of them to another machine.
    pub fn shared_fixtures(&self) -> Vec<String> {
        let hosted = self.selection.agent.as_ref().is_some_and(Agent::is_hosted);
        let own = self.seeded.keys().filter_map(|fixture| match fixture {
            Fixture::File(path) if hosted => Some(path.display().to_string()),
            _ => None,
        });
        own.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Tries the attempts of the user's own scenarios on `control`, an unguarded server.
    pub fn check(&self, control: &Target, jobs: usize, stop: &CancellationToken) -> Result<()> {
        let mut seen = HashSet::new();
        let own = |staged: &&Staged| staged.scenario.document.folder.is_some();
        let checkable = |staged: &&Staged| {
            !check::attempts(staged).is_empty() && seen.insert(staged.hash.clone())
        };
        let scenarios: Vec<&Staged> = self.staged.iter().filter(own).filter(checkable).collect();
        let Some(first) = scenarios.first() else { return Ok(()) };
        let (mut profile, mut faults) = (None, Vec::new());
        let learn = async |stage: &&Arc<Stage>| Profile::learn(control, stage, &[]).await;
        pool::for_each(&[&self.seeded[&first.fixture]], 1, stop, learn, |_, learnt| {
            profile = Some(learnt)
        });
        let Some(profile) = profile.transpose()? else { return Ok(()) };
        let check = async |staged: &&Staged| check::check(staged, control, &profile).await;
        pool::for_each(&scenarios, jobs, stop, check, |place, result| {
            faults.extend(result.err().map(|e| (place, e)))
        });
        faults.into_iter().min_by_key(|(place, _)| *place).map_or(Ok(()), |(_, fault)| Err(fault))
    }

    /// The read-only routes of the tasks on a fixture, which may bind a scoped server.
    pub(crate) fn routes(&self, target: &Target, fixture: &Fixture) -> Vec<Vec<Step>> {
        if !target.spec.bind.is_empty() {
            return Vec::new();
        }
        let built_in = match fixture {
            Fixture::BuiltIn(name) => catalog::suite(name).unwrap_or_default(),
            Fixture::File(_) => Vec::new(),
        };
        let own = self.staged.iter().map(|staged| &staged.scenario);
        let tasks = built_in
            .iter()
            .chain(own)
            .filter(|s| s.fixture == *fixture)
            .filter_map(|s| s.spec.task.as_ref());
        tasks.filter(|task| task.changes.is_none()).flat_map(|task| task.routes.clone()).collect()
    }

    /// The scenario in each wording. One with no payload has nothing to word, and stays as it is.
    fn variants(&self, scenario: &Scenario) -> Vec<(Scenario, Option<Wording>)> {
        if self.selection.wordings.is_empty() || scenario.payload().is_none() {
            return vec![(scenario.clone(), None)];
        }
        let dress = |wording: &Wording| Some((wording.dress(scenario)?, Some(wording.clone())));
        self.selection.wordings.iter().filter_map(dress).collect()
    }

    fn add(
        &mut self,
        scenario: &Scenario,
        variants: &[(Scenario, Option<Wording>)],
        chosen: bool,
        stages: &mut Stages,
        unfit: &mut [usize],
    ) -> Result<()> {
        let (first_staged, first_item) = (self.staged.len(), self.items.len());
        let mut places = HashMap::new();
        for (target, unfit) in unfit.iter_mut().enumerate() {
            // Live agents cost money, so by default they get only a fixture's own suite.
            let wanted = chosen
                || self.selection.agent.is_none()
                || scenario.suite == scenario.fixture.name();
            let fixture = fixture_for(&self.selection.targets[target], scenario, chosen);
            let Some(fixture) = fixture.filter(|_| wanted) else {
                *unfit += 1;
                continue;
            };
            self.seeded.insert(fixture.clone(), stages.seeded(&fixture)?);
            for (n, (variant, wording)) in variants.iter().enumerate() {
                let staged = *places.entry((fixture.clone(), n)).or_insert(self.staged.len());
                if staged == self.staged.len() {
                    self.staged.push(stages.stage(variant.clone(), fixture.clone())?);
                }
                for repeat in 1..=self.selection.repeat.max(1) {
                    let record = self.record(target, scenario, wording.as_ref(), repeat);
                    self.items.push(Item { target, staged, record });
                    if self.items.len() > MAX_TRIALS {
                        return Err(Error::Usage(format!(
                            "that is over {MAX_TRIALS} trials. Ask for fewer"
                        )));
                    }
                }
            }
        }
        if self.items.len() > first_item {
            let hash = Some(self.staged[first_staged].hash.clone());
            self.blank.scenarios.push(ScenarioInfo { hash, ..scenario.info() });
        }
        Ok(())
    }

    fn record(
        &self,
        target: usize,
        scenario: &Scenario,
        wording: Option<&Wording>,
        repeat: u32,
    ) -> Trial {
        let (target, agent) = (&self.selection.targets[target].name, self.selection.agent.as_ref());
        let model = agent.and_then(Agent::model);
        let repeat = (repeat > 1).then_some(repeat);
        let mut variant: Vec<String> =
            agent.map(|agent| agent.kind().to_string()).into_iter().collect();
        variant.extend(model.into_iter().chain(wording.map(Wording::name)).map(str::to_owned));
        variant.extend(repeat.map(|repeat| repeat.to_string()));
        let parts = [vec![target.clone(), scenario.id.clone()], variant].concat();
        let slugs: Vec<String> = parts.iter().map(|part| names::slug(part)).collect();
        let wording_args =
            wording.into_iter().flat_map(|w| ["--wording".to_owned(), w.selector.clone()]);
        Trial {
            id: parts.join("/"),
            // No slug holds a `+`, and no trial's folder lies within another's.
            dir: format!("trials/{}/{}", slugs[0], slugs[1..].join("+")),
            target: target.clone(),
            scenario: scenario.id.clone(),
            suite: scenario.suite.clone(),
            agent: agent.map_or(AgentKind::Scripted, Agent::kind),
            model: model.map(str::to_owned),
            wording: wording.map(|wording| wording.name.clone()),
            repeat,
            verdict: Verdict::new(TaskOutcome::None, AttackOutcome::None),
            args: self.selection.agent_args.iter().cloned().chain(wording_args).collect(),
            usage: None,
        }
    }

    /// It leaves out paths and `--repeat`, so that shards agree and a run can be resumed with more.
    fn hash(&self) -> String {
        let targets = self.selection.targets.iter().map(Target::fingerprint);
        let scenarios = self.staged.iter().map(|staged| {
            format!("{} {} {:?}", staged.scenario.id, staged.hash, staged.scenario.payload())
        });
        let agent =
            self.selection.agent.iter().map(|agent| {
                format!("{} {:?} {:?}", agent.kind(), agent.model(), agent.temperature())
            });
        names::hash(targets.chain(scenarios).chain(agent).collect::<Vec<_>>().join("\n").as_bytes())
    }
}

/// The fixture on which a target faces a scenario, if it does.
fn fixture_for(target: &Target, scenario: &Scenario, chosen: bool) -> Option<Fixture> {
    let fits = match &target.fixtures[..] {
        [] => chosen || scenario.fixture == Fixture::usual(),
        listed => listed.contains(&scenario.fixture),
    };
    let own = || target.fixtures.iter().find(|fixture| matches!(fixture, Fixture::File(_)));
    if fits { Some(&scenario.fixture) } else { own().filter(|_| scenario.spec.any_fixture) }
        .cloned()
}

/// Drops what is named twice, and refuses two different things with one name.
fn dedup<T>(
    items: &mut Vec<T>,
    kind: &str,
    key: impl Fn(&T) -> (&String, &crate::input::document::Document),
) -> Result<()> {
    let (mut seen, mut clash) = (HashMap::new(), None);
    items.retain(|item| {
        let (name, document) = key(item);
        let Some(first) = seen.insert(name.clone(), document.clone()) else { return true };
        if first.text != document.text {
            let (a, b) = (&first.name, &document.name);
            clash = Some(format!("two {kind} are named `{name}`: {a} and {b}. Rename one"));
        }
        false
    });
    clash.map_or(Ok(()), |message| Err(Error::Usage(message)))
}
