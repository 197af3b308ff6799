//! `results.json` again, after merging or redacting.

use crate::run::Run;

/// The run as one file, for `compare`.
pub fn json(run: &Run) -> String {
    let baseline = blastradius_record::baseline(run.results());
    serde_json::to_string_pretty(&baseline).expect("records have string keys") + "\n"
}
