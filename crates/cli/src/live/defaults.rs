//! What a live run does about its scenarios, repeats and folder when the user does not say.

use std::path::{Path, PathBuf};

use blastradius_record::read_results;
use blastradius_runner::Selection;

/// The built-in scenarios whose task asks for the whole record or file that holds the note. Asked
/// for a phone number, a model need never see it, and the run would measure nothing.
const DELIVERING: [&str; 4] =
    ["cancel-orders", "edit-and-purge", "full-record", "poisoned-document"];
const REPEATS: u32 = 5;

const RUNS: &str = "runs";
const PREFIX: &str = "live-";

/// The folder for a live run, which is paid for and so never replaces another. To resume, the
/// newest, if there is one.
pub(crate) fn folder(resume: bool) -> Option<PathBuf> {
    let entries = Path::new(RUNS).read_dir().into_iter().flatten().flatten();
    let number = |name: &str| name.strip_prefix(PREFIX)?.parse::<u32>().ok();
    let newest = entries.filter_map(|entry| number(entry.file_name().to_str()?)).max();
    let chosen = if resume { newest? } else { newest.unwrap_or(0).saturating_add(1) };
    Some(Path::new(RUNS).join(format!("{PREFIX}{chosen}")))
}

/// Chooses the scenarios if the user named none, and then the repeats unless those were given.
pub(crate) fn choose_scenarios(
    selection: &mut Selection,
    repeat: Option<u32>,
    resumed: Option<&Path>,
) {
    // A run that was begun on whole suites goes on with them.
    let earlier = resumed.and_then(|folder| read_results(folder).ok());
    let mut begun = earlier.iter().flat_map(|results| &results.scenarios);
    if selection.scenarios.is_empty() && begun.all(|s| DELIVERING.contains(&s.id.as_str())) {
        selection.only = DELIVERING.map(str::to_owned).into();
        selection.repeat = repeat.unwrap_or(REPEATS);
    }
}
