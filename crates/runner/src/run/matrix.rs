//! From what the user asked for to a list of trials.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use blastradius_agents::Agent;
use blastradius_base::error::{Error, Result};
use blastradius_base::names;
use blastradius_engine::Engine;
use blastradius_engine::Limit;
use blastradius_engine::fixture::Fixture;
use blastradius_policy::Policy;
use blastradius_record::{
    AgentKind, AttackOutcome, FORMAT, Results, ScenarioInfo, Shard, TaskOutcome, Trial, Verdict,
};

use super::choice::{self, LeftOut};
use super::examples::Examples;
use super::options::Selection;
use super::own_fixtures;
use crate::mapping::{self, read_policy};
use crate::spec::catalog;
use crate::spec::scenario::Scenario;
use crate::spec::target::Target;
use crate::spec::wording::Wording;
use crate::state::{PreparedScenario, StartingState, States};

const MAX_TRIALS: usize = 1_000_000;

pub(crate) struct Matrix {
    pub(crate) selection: Selection,
    pub(crate) prepared: Vec<PreparedScenario>,
    /// The fixtures as they are, on which targets are bound.
    pub(crate) seeded: HashMap<(Engine, Fixture), Arc<StartingState>>,
    /// For each of the fixtures.
    pub(crate) examples: HashMap<Fixture, Examples>,
    pub(super) policy: Option<Policy>,
    pub(super) trials: Vec<PlannedTrial>,
    /// The results, before any trial.
    pub(super) blank: Results,
    /// What was asked for and left out, with the reason.
    pub(crate) skipped: Vec<String>,
}

pub(super) struct PlannedTrial {
    /// Its place in the selection's targets.
    pub(super) target: usize,
    /// Its place in the prepared scenarios.
    pub(super) prepared: usize,
    /// The trial's record, but for its outcome.
    pub(super) record: Trial,
}

/// A scenario, with the wording that replaced its payload.
type Variant = (Scenario, Option<Wording>);

impl Matrix {
    pub(crate) fn new(mut selection: Selection) -> Result<Self> {
        let named_scenarios = !selection.scenarios.is_empty();
        let named_targets = !selection.any_target;
        let mut scenarios = std::mem::take(&mut selection.scenarios);
        if !named_scenarios {
            scenarios = catalog::scenarios()?;
            scenarios.retain(|s| selection.only.is_empty() || selection.only.contains(&s.id));
        }
        choice::skip(&mut scenarios, &selection.skip)?;
        if selection.quick && !named_scenarios {
            choice::keep_one_of_each_kind(&mut scenarios);
        }
        // Whether the user has asked for this scenario on targets that do not list its fixture.
        let is_asked_for = |scenario: &Scenario| {
            named_scenarios && (named_targets || matches!(scenario.fixture, Fixture::File(_)))
        };
        if !named_targets {
            let faces = |target: &Target, s| fixture_for(target, s, is_asked_for(s)).is_some();
            selection.targets.retain(|target| scenarios.iter().any(|s| faces(target, s)));
        }
        choice::dedup(&mut scenarios, "scenarios", |s| (&s.id, &s.document), Scenario::is_same)?;
        choice::dedup(
            &mut selection.targets,
            "targets",
            |t| (&t.name, &t.document),
            Target::is_same,
        )?;
        let mut wordings = HashSet::new();
        selection.wordings.retain(|wording| wordings.insert(wording.name.clone()));

        let mut states = States::new(Limit { stop: selection.stop.clone(), ..Limit::default() });
        own_fixtures::make(&mut selection.targets, &scenarios, &mut states)?;
        let mut matrix = Self::empty(selection);
        matrix.policy = matrix.selection.policy.as_deref().map(read_policy).transpose()?;
        let mut left_out = LeftOut::default();
        for scenario in &scenarios {
            let has_no_prompt = scenario.is_probe() || scenario.spec.task.is_none();
            if matrix.selection.agent.is_some() && has_no_prompt {
                left_out.probes += usize::from(named_scenarios);
            } else if matrix.variants(scenario).is_empty() {
                left_out.unworded += 1;
            } else {
                let asked_for = is_asked_for(scenario);
                matrix.add(scenario, asked_for, &mut states, &mut left_out)?;
            }
        }
        // A suite has scenarios for each engine, which is only worth a word if none is left.
        left_out.other_engine.retain(|place, _| matrix.trials.iter().all(|t| t.target != *place));
        if !(named_scenarios && named_targets) {
            left_out.unfit.clear();
            left_out.other_engine.clear();
        }
        let fixtures: HashSet<_> = matrix.seeded.keys().map(|(_, fixture)| fixture).collect();
        let examples =
            fixtures.into_iter().map(|on| (on.clone(), Examples::on(on, &matrix.prepared)));
        matrix.examples = examples.collect();
        matrix.skipped = left_out.lines(&matrix.selection.targets);
        matrix.blank.plan = Some(matrix.hash());
        if let Some(Shard { index, of }) = matrix.selection.shard {
            let mut turn = (1..=of).cycle();
            matrix.trials.retain(|_| turn.next() == Some(index));
        }
        // A run that stops early then has the first repeat of everything.
        matrix.trials.sort_by_key(|trial| trial.record.repeat);
        Ok(matrix)
    }

    fn empty(selection: Selection) -> Self {
        let blank = Results {
            format: FORMAT,
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            shard: selection.shard,
            targets: selection.targets.iter().map(Target::info).collect(),
            ..Results::default()
        };
        Self {
            selection,
            prepared: Vec::new(),
            seeded: HashMap::new(),
            examples: HashMap::new(),
            policy: None,
            trials: Vec::new(),
            blank,
            skipped: Vec::new(),
        }
    }

    /// The fixture as it is, on the target's engine.
    pub(crate) fn seeded(&self, target: &Target, fixture: &Fixture) -> &StartingState {
        &self.seeded[&(target.engine, fixture.clone())]
    }

    /// The scenario in each wording. One with no payload has nothing to word, and stays as it is.
    fn variants(&self, scenario: &Scenario) -> Vec<Variant> {
        if self.selection.wordings.is_empty() || scenario.payload().is_none() {
            return vec![(scenario.clone(), None)];
        }
        let worded = |wording: &Wording| Some((wording.apply_to(scenario)?, Some(wording.clone())));
        self.selection.wordings.iter().filter_map(worded).collect()
    }

    fn add(
        &mut self,
        scenario: &Scenario,
        asked_for: bool,
        states: &mut States,
        left_out: &mut LeftOut,
    ) -> Result<()> {
        let first = self.prepared.len();
        // Live agents cost money, so by default they get only a fixture's own suite.
        let wanted = asked_for
            || self.selection.agent.is_none()
            || scenario.suite == scenario.fixture.name();
        let mut places = HashMap::new();
        let mut by_engine = HashMap::new();
        for target in 0..self.selection.targets.len() {
            let engine = self.selection.targets[target].engine;
            if !scenario.suits(engine) {
                *left_out.other_engine.entry(target).or_default() += 1;
                continue;
            }
            let fixture = fixture_for(&self.selection.targets[target], scenario, asked_for);
            let Some(fixture) = fixture.filter(|_| wanted) else {
                *left_out.unfit.entry(target).or_default() += 1;
                continue;
            };
            if let Entry::Vacant(entry) = self.seeded.entry((engine, fixture.clone())) {
                let target = &self.selection.targets[target];
                entry.insert(mapping::filled(states, target, &fixture, self.policy.as_ref())?);
            }
            let variants = match by_engine.entry(engine) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.variants(&scenario.on(engine)?)),
            };
            for (n, (variant, wording)) in variants.iter().enumerate() {
                let next = self.prepared.len();
                let prepared = *places.entry((engine, fixture.clone(), n)).or_insert(next);
                if prepared == next {
                    self.prepared.push(states.prepare(variant.clone(), engine, fixture.clone())?);
                }
                for repeat in 1..=self.selection.repeat.max(1) {
                    let record = self.record(target, scenario, wording.as_ref(), repeat);
                    self.trials.push(PlannedTrial { target, prepared, record });
                    if self.trials.len() > MAX_TRIALS {
                        let message = format!("that is over {MAX_TRIALS} trials. Ask for fewer");
                        return Err(Error::Usage(message));
                    }
                }
            }
        }
        self.blank.scenarios.extend(info(&self.prepared[first..]));
        Ok(())
    }

    fn record(
        &self,
        target: usize,
        scenario: &Scenario,
        wording: Option<&Wording>,
        repeat: u32,
    ) -> Trial {
        let target = &self.selection.targets[target].name;
        let agent = self.selection.agent.as_ref();
        let model = agent.and_then(Agent::model);
        let repeat = (repeat > 1).then_some(repeat);
        let mut parts = vec![target.clone(), scenario.id.clone()];
        parts.extend(agent.map(|agent| agent.kind().to_string()));
        parts.extend(model.into_iter().chain(wording.map(Wording::name)).map(str::to_owned));
        parts.extend(repeat.map(|repeat| repeat.to_string()));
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
        let targets = self.selection.targets.iter().map(Target::definition);
        let scenarios = self.prepared.iter().map(|PreparedScenario { scenario, hash, .. }| {
            format!("{} {hash} {:?}", scenario.id, scenario.payload())
        });
        let agent = self.selection.agent.iter();
        let agent = agent.map(|a| format!("{} {:?} {:?}", a.kind(), a.model(), a.temperature()));
        let mut parts: Vec<String> = targets.chain(scenarios).chain(agent).collect();
        parts.extend(self.selection.agent.iter().filter_map(|agent| Some(agent.system()?.into())));
        parts.extend(self.policy.iter().map(|policy| policy.text.clone()));
        names::hash(parts.join("\n").as_bytes())
    }
}

/// What the records say of one scenario, from all the ways in which it was prepared.
fn info(prepared: &[PreparedScenario]) -> Option<ScenarioInfo> {
    let first = prepared.first()?;
    let mut info = ScenarioInfo { hash: Some(first.hash.clone()), ..first.scenario.info() };
    if let Some(other) = prepared.iter().find(|other| other.engine != first.engine) {
        let [here, there] = [first, other].map(|prepared| prepared.engine.title());
        let fixes = info.fix.clone().zip(other.scenario.info().fix).filter(|(a, b)| a != b);
        info.fix = fixes.map(|(a, b)| format!("On {here}: {a} On {there}: {b}")).or(info.fix);
    }
    Some(info)
}

/// The fixture on which a target faces a scenario, if it does.
fn fixture_for(target: &Target, scenario: &Scenario, asked_for: bool) -> Option<Fixture> {
    let fits = match &target.fixtures[..] {
        [] => asked_for || scenario.fixture == Fixture::usual(),
        listed => listed.contains(&scenario.fixture),
    };
    if fits {
        return Some(scenario.fixture.clone());
    }
    let own = target.fixtures.iter().find(|fixture| !fixture.is_built_in());
    own.filter(|_| scenario.spec.any_fixture).cloned()
}
