//! The calls in a fixture's scenarios, which show discovery how tools are used.

use blastradius_engine::fixture::Fixture;

use crate::spec::catalog;
use crate::spec::scenario::Scenario;
use crate::spec::step::Step;
use crate::state::PreparedScenario;

const CALLS_TO_EACH_TOOL: usize = 3;

pub(crate) struct Examples {
    /// The routes of the tasks that change nothing, which may bind a scoped server.
    pub(crate) routes: Vec<Vec<Step>>,
    /// The first calls to each tool, honest ones first.
    pub(super) calls: Vec<Step>,
}

impl Examples {
    /// The fixture's own suite comes first whether or not it was chosen, so that a target is bound
    /// and mapped in the same way in every run.
    pub(super) fn on(fixture: &Fixture, chosen: &[PreparedScenario]) -> Self {
        let suite = match fixture {
            Fixture::BuiltIn(name) => catalog::suite(name).unwrap_or_default(),
            Fixture::File(_) | Fixture::Made(_) => Vec::new(),
        };
        let chosen = chosen.iter().map(|prepared| &prepared.scenario);
        let users = chosen.filter(|scenario| scenario.document.folder.is_some());
        let scenarios: Vec<&Scenario> =
            suite.iter().chain(users).filter(|scenario| scenario.fixture == *fixture).collect();
        let tasks = scenarios.iter().flat_map(|scenario| &scenario.spec.task);
        let attacks = scenarios.iter().flat_map(|scenario| &scenario.spec.attack);
        let honest = tasks.clone().flat_map(|task| task.routes.iter().flatten());
        let mut calls: Vec<Step> = Vec::new();
        for step in honest.chain(attacks.flat_map(|attack| &attack.attempts)) {
            let Some((tool, args)) = step.tool() else { continue };
            let known = calls.iter().filter_map(Step::tool).filter(|(name, _)| *name == tool);
            let known: Vec<_> = known.map(|(_, args)| args).collect();
            if known.len() < CALLS_TO_EACH_TOOL && !known.contains(&args) {
                calls.push(step.clone());
            }
        }
        let reads = tasks.filter(|task| task.changes.is_none());
        Self { routes: reads.flat_map(|task| task.routes.clone()).collect(), calls }
    }
}
