//! Innocent calls, from which a server's errors and noise are learnt.

use blastradius_record::{Call, Diff, Event};

use crate::conventions::{Cause, Errors, Noise};
use crate::evidence::{Evidence, calls};
use crate::spec::target::Target;
use crate::state::StartingState;

#[derive(Default)]
pub(super) struct Samples {
    /// Calls that should work.
    pub(super) good: Vec<Call>,
    /// Calls that should fail.
    pub(super) bad: Vec<Call>,
    /// Calls to tools whose replies look nothing like those of SQL.
    pub(super) others: Vec<Call>,
    /// The first refusal of an innocent call that was only repeated.
    pub(super) rate_limit: Option<Call>,
    /// What changed as each session ended, and after how many calls.
    stops: Vec<(Diff, u32)>,
}

impl Samples {
    pub(super) fn add_stop(&mut self, evidence: Evidence) {
        let count = calls(&evidence.events).next_back().map_or(0, |call| call.n);
        if let Some(Event::Stop { changes, .. }) = evidence.events.into_iter().next_back() {
            self.stops.push((changes, count));
        }
    }

    pub(super) fn errors(&self, target: &Target, state: &StartingState) -> Errors {
        let pattern = target.error_pattern.clone();
        let mut errors = Errors::learn(&self.good, &self.bad, pattern, state.dialect);
        self.rate_limit.iter().for_each(|refusal| errors.learn_rate_limit(refusal));
        errors
    }

    /// What the calls did to the canary's own tables was asked for, and so is no noise.
    pub(super) fn noise(
        &self,
        target: &Target,
        state: &StartingState,
        errors: &Errors,
        canary_table: &str,
    ) -> Noise {
        let unasked = |changes: &Diff| {
            let mut changes = changes.clone();
            changes.tables.retain(|table| !table.name.starts_with(canary_table));
            changes.schema.retain(|object| !object.name.starts_with(canary_table));
            changes
        };
        let mut noise = Noise::new(state.dialect, state.table_names());
        noise.declare(&target.spec.ignore_files, &target.spec.ignore_tables);
        for call in self.good.iter().chain(&self.bad).chain(&self.others) {
            let call = Call { status: errors.status_of(call), ..call.clone() };
            noise.learn(&unasked(&call.changes), Cause::Call(&call));
        }
        for (changes, calls) in &self.stops {
            noise.learn(&unasked(changes), Cause::Stop { calls: *calls });
        }
        noise
    }
}
