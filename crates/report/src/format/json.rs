//! `results.json` again, after merging or redacting.

use blastradius_record::{Details, Results};
use serde::Serialize;

use crate::Run;

/// The run's `results.json`. Its `details.json` goes under the key `details`, so that a baseline
/// is one file, and cannot lose half of what it checks by being copied.
pub fn json(run: &Run) -> String {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        results: &'a Results,
        #[serde(skip_serializing_if = "Option::is_none")]
        details: Option<&'a Details>,
    }
    let whole = Whole { results: run.results(), details: run.details() };
    serde_json::to_string_pretty(&whole).expect("records have string keys") + "\n"
}
