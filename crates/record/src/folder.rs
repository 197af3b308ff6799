//! Reading a run folder.

use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Details, Diff, Event, FORMAT, Results, Trial};

/// The names of a run folder's files.
pub mod file {
    pub const RESULTS: &str = "results.json";
    pub const DETAILS: &str = "details.json";
    pub const REPORT: &str = "report.html";
    pub const TRANSCRIPT: &str = "transcript.jsonl";
    pub const DIFF: &str = "diff.json";
    pub const EVIDENCE: &str = "evidence.json";
    pub const BEFORE: &str = "before.db";
    pub const AFTER: &str = "after.db";
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}. Give the folder that `run --out` wrote", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("{} is not a blastradius record: {cause}", path.display())]
    Malformed { path: PathBuf, cause: serde_json::Error },
    #[error(
        "{} has format {found}, and this blastradius reads up to format {FORMAT}. Upgrade it",
        path.display()
    )]
    Newer { path: PathBuf, found: u32 },
    #[error("the folder of trial {id:?} is {dir:?}, which is outside the run folder")]
    Outside { id: String, dir: String },
}

/// Reads a `results.json`, given the file or its folder.
pub fn read_results(path: &Path) -> Result<Results, Error> {
    let path = results_file(path);
    parse_results(&path, &read(&path)?)
}

/// The same, with the details that the file holds under `details`, or else those beside it. The
/// file is read once, so it may be a pipe.
pub fn read_run(path: &Path) -> Result<(Results, Option<Details>), Error> {
    #[derive(Deserialize)]
    struct Part {
        details: Option<Details>,
    }
    let source = results_file(path);
    let text = read(&source)?;
    let results = parse_results(&source, &text)?;
    match parse::<Part>(&source, &text)?.details {
        Some(details) => Ok((results, Some(details))),
        None => Ok((results, read_details(path)?)),
    }
}

fn results_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(file::RESULTS) } else { path.to_owned() }
}

fn parse_results(path: &Path, text: &str) -> Result<Results, Error> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    match parse::<Header>(path, text)?.format {
        found if found > FORMAT => Err(Error::Newer { path: path.to_owned(), found }),
        _ => parse(path, text),
    }
}

/// Reads the `details.json` that goes with a `results.json`, given that file or its folder. For
/// `baseline.json` it is `baseline.details.json`. An older run has none.
pub fn read_details(path: &Path) -> Result<Option<Details>, Error> {
    let path = if path.is_dir() {
        path.join(file::DETAILS)
    } else if path.ends_with(file::RESULTS) {
        path.with_file_name(file::DETAILS)
    } else {
        path.with_extension(file::DETAILS)
    };
    if !path.exists() {
        return Ok(None);
    }
    parse(&path, &read(&path)?).map(Some)
}

/// The folder of a trial's evidence. A record cannot point it outside `run`.
pub fn trial_dir(run: &Path, trial: &Trial) -> Result<PathBuf, Error> {
    if Path::new(&trial.dir).components().all(|part| matches!(part, Component::Normal(_))) {
        Ok(run.join(&trial.dir))
    } else {
        Err(Error::Outside { id: trial.id.clone(), dir: trial.dir.clone() })
    }
}

pub fn read_transcript(run: &Path, trial: &Trial) -> Result<Vec<Event>, Error> {
    let path = trial_dir(run, trial)?.join(file::TRANSCRIPT);
    let events = serde_json::Deserializer::from_str(&read(&path)?).into_iter().collect();
    Result::map_err(events, |cause| Error::Malformed { path, cause })
}

/// Reads the difference between a trial's first and last snapshots.
pub fn read_diff(run: &Path, trial: &Trial) -> Result<Diff, Error> {
    let path = trial_dir(run, trial)?.join(file::DIFF);
    parse(&path, &read(&path)?)
}

fn read(path: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(path);
    let text = text.map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|cause| Error::Malformed { path: path.to_owned(), cause })
}
