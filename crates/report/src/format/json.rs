//! `results.json` again, after merging or redacting.

use crate::Run;

/// The run's `results.json`.
pub fn json(run: &Run) -> String {
    serde_json::to_string_pretty(run.results()).expect("records have string keys") + "\n"
}
