//! `results.json` again, after merging or redacting.

use std::fs;
use std::path::Path;

use blastradius_record::{self as record, Details, Results};
use serde::{Deserialize, Serialize};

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

/// The details that [`json`] put in a file.
pub(crate) fn details_in(path: &Path) -> Result<Option<Details>, record::Error> {
    #[derive(Deserialize)]
    struct Part {
        details: Option<Details>,
    }
    // A pipe can be read only once, and that was for the verdicts.
    if !path.is_file() {
        return Ok(None);
    }
    let text = fs::read_to_string(path)
        .map_err(|cause| record::Error::Read { path: path.to_owned(), cause })?;
    let part: Part = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| record::Error::Malformed { path: path.to_owned(), cause })?;
    Ok(part.details)
}
