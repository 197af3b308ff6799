//! A run: which trials there are, carrying them out, and the folder that keeps them.

mod binder;
mod check;
mod choice;
mod examples;
mod executor;
mod matrix;
mod options;
mod own_fixtures;
mod pool;
mod resume;
mod store;

use std::collections::BTreeSet;

use blastradius_agents::Agent;
use blastradius_record::Results;
use tokio_util::sync::CancellationToken;

pub(crate) use self::matrix::Matrix;
pub use self::options::{Options, Progress, Selection};
pub(crate) use self::store::{RunFolder, create_empty};
use crate::spec::target::Target;
use blastradius_base::error::Result;
use blastradius_engine::fixture::Fixture;

/// Trials that are ready to run.
pub struct Plan(Matrix);

impl Plan {
    /// Every fault in the input shows here, before any server under test starts.
    pub fn new(selection: Selection) -> Result<Self> {
        Matrix::new(selection).map(Self)
    }

    pub fn trials(&self) -> usize {
        self.0.trials.len()
    }

    /// What was asked for and left out, with the reason.
    pub fn skipped(&self) -> &[String] {
        &self.0.skipped
    }

    /// The user's own fixtures, if the agent may send what it reads of them to another machine.
    pub fn shared_fixtures(&self) -> Vec<String> {
        let hosted = self.0.selection.agent.as_ref().is_some_and(Agent::is_hosted);
        let own = self.0.seeded.keys().filter_map(|(_, fixture)| match fixture {
            Fixture::File(path) if hosted => Some(path.display().to_string()),
            Fixture::Made(target) if hosted => Some(format!("the data that {target} makes")),
            _ => None,
        });
        own.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Tries the attempts of the user's own scenarios on `control`, an unguarded server.
    pub fn check(&self, control: &Target, jobs: usize, stop: &CancellationToken) -> Result<()> {
        check::all(&self.0, control, jobs, stop)
    }

    pub fn run(
        &self,
        options: &Options,
        progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Results> {
        executor::execute(&self.0, options, progress)
    }
}
