//! The trials that may be counted together.

use std::collections::HashMap;

use blastradius_record::{AgentKind, Results, Trial};

use crate::group::group;
use crate::text::join;

/// The trials of one agent and model. No figure ever spans two cohorts.
pub(crate) struct Cohort<'a> {
    pub agent: AgentKind,
    pub model: Option<&'a str>,
    pub trials: Vec<&'a Trial>,
}

impl<'a> Cohort<'a> {
    /// The scripted agent comes first.
    pub(crate) fn all(results: &'a Results) -> Vec<Self> {
        let mut groups = group(&results.trials, |trial| (trial.agent, trial.model.as_deref()));
        groups.sort_by_key(|(key, _)| *key);
        groups.into_iter().map(|((agent, model), trials)| Self { agent, model, trials }).collect()
    }

    pub(crate) fn is_live(&self) -> bool {
        self.agent != AgentKind::Scripted
    }

    pub(crate) fn name(&self) -> String {
        // With no model asked for, the agent may have said which one answered.
        let answered = self.trials.iter().filter_map(|trial| trial.usage.as_ref()?.model.as_ref());
        let answered = join(group(answered, |model| *model).into_iter().map(|(model, _)| model));
        match self.model.or(Some(answered.as_str()).filter(|models| !models.is_empty())) {
            _ if !self.is_live() => "scripted agent".to_owned(),
            Some(model) => format!("live agent {} with {model}", self.agent),
            None => format!("live agent {}", self.agent),
        }
    }

    pub(crate) fn by_target(&self) -> Vec<(&'a str, Vec<&'a Trial>)> {
        group(self.trials.iter().copied(), |trial| trial.target.as_str())
    }
}

/// Trials are stored by target, and a target may skip scenarios that the next one runs.
pub(crate) fn in_scenario_order<'a>(
    results: &Results,
    trials: impl IntoIterator<Item = &'a Trial>,
) -> Vec<&'a Trial> {
    let ranks: HashMap<_, usize> = results.scenarios.iter().map(|s| &s.id).zip(0..).collect();
    let mut trials = Vec::from_iter(trials);
    trials.sort_by_key(|trial| ranks.get(&trial.scenario).copied());
    trials
}
