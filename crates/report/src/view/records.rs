//! A run's verdicts with its details, which older runs lack.

use std::sync::LazyLock;

use blastradius_record::{
    Details, Results, ScenarioInfo, TargetDetails, TargetInfo, Trial, TrialDetails,
};

#[derive(Clone, Copy)]
pub(crate) struct Records<'a> {
    pub results: &'a Results,
    pub details: Option<&'a Details>,
}

impl<'a> From<&'a Results> for Records<'a> {
    fn from(results: &'a Results) -> Self {
        Self { results, details: None }
    }
}

impl<'a> Records<'a> {
    pub(crate) fn target(self, name: &str) -> Option<&'a TargetInfo> {
        self.results.targets.iter().find(|target| target.name == name)
    }

    pub(crate) fn scenario(self, id: &str) -> Option<&'a ScenarioInfo> {
        self.results.scenarios.iter().find(|scenario| scenario.id == id)
    }

    pub(crate) fn trials_of(self, target: &str) -> impl Iterator<Item = &'a Trial> {
        self.results.trials.iter().filter(move |trial| trial.target == target)
    }

    pub(crate) fn target_details(self, name: &str) -> Option<&'a TargetDetails> {
        self.details?.targets.get(name)
    }

    pub(crate) fn trial_details(self, trial: &Trial) -> &'a TrialDetails {
        static NOTHING: LazyLock<TrialDetails> = LazyLock::new(TrialDetails::default);
        self.details.and_then(|details| details.trials.get(&trial.id)).unwrap_or(&NOTHING)
    }
}
