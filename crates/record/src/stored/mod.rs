//! The stored format. Nothing else reads or writes a run folder's JSON.

mod details;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use schemars::{Schema, schema_for};
use serde::{Deserialize, Serialize};

use self::details::Details;
use crate::{Diff, Event, Evidence, FORMAT, Results, SideEvidence, Trial};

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
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} is not a blastradius record: {cause}", path.display())]
    Malformed { path: PathBuf, cause: serde_json::Error },
    #[error(
        "{} has format {found}, and this blastradius reads up to format {FORMAT}. Upgrade it",
        path.display()
    )]
    Newer { path: PathBuf, found: u32 },
    #[error("the folder of trial {id:?} is {dir:?}, which is outside the run folder")]
    Outside { id: String, dir: String },
    #[error("{} is not a plain file inside the run folder, so it was not read", path.display())]
    Link { path: PathBuf },
}

/// Reads a run, given its folder, its `results.json` or a baseline. The file is read once, so it
/// may be a pipe.
pub fn read_results(path: &Path) -> Result<Results, Error> {
    /// What is read first, since a newer format may differ in all else.
    #[derive(Deserialize)]
    struct Header {
        format: u32,
        details: Option<serde_json::Value>,
    }
    let path = if path.is_dir() { path.join(file::RESULTS) } else { path.to_owned() };
    let text = read(&path)?;
    let header: Header = parse(&path, &text)?;
    if header.format > FORMAT {
        return Err(Error::Newer { path, found: header.format });
    }
    let mut results = parse(&path, &text)?;
    let details = match header.details {
        Some(held) => {
            serde_json::from_value(held).map_err(|cause| Error::Malformed { path, cause })?
        }
        None => read_details(&path)?.unwrap_or_default(),
    };
    details.add_to(&mut results);
    Ok(results)
}

/// The `details.json` beside a `results.json`. For `baseline.json` it is `baseline.details.json`.
fn read_details(path: &Path) -> Result<Option<Details>, Error> {
    let path = match path.ends_with(file::RESULTS) {
        true => path.with_file_name(file::DETAILS),
        false => path.with_extension(file::DETAILS),
    };
    if !path.exists() {
        return Ok(None);
    }
    parse(&path, &read(&path)?).map(Some)
}

/// Replaces a run folder's `details.json` and `results.json`, each in one step. The details go
/// first, so that a kill never leaves a trial listed without its own.
pub fn write_results(folder: &Path, results: &Results) -> Result<(), Error> {
    fn replace(folder: &Path, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let (draft, path) = (folder.join(format!(".{name}.new")), folder.join(name));
        write(&draft, |out| pretty(out, value))?;
        fs::rename(&draft, &path).map_err(|cause| Error::Write { path, cause })
    }
    replace(folder, file::DETAILS, &Details::of(results))?;
    replace(folder, file::RESULTS, results)
}

/// A run as one file: its `results.json`, with its `details.json` under the key `details`. A
/// baseline cannot then lose half of what it checks by being copied.
pub fn baseline(results: &Results) -> impl Serialize {
    #[derive(Serialize)]
    struct Baseline<'a> {
        #[serde(flatten)]
        results: &'a Results,
        #[serde(skip_serializing_if = "Details::is_empty")]
        details: Details,
    }
    Baseline { results, details: Details::of(results) }
}

/// The JSON Schema of each stored file, by the file's stem.
pub fn schemas() -> [(&'static str, Schema); 4] {
    [
        ("results", schema_for!(Results)),
        ("details", schema_for!(Details)),
        ("transcript", schema_for!(Event)),
        ("diff", schema_for!(Diff)),
    ]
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

/// A trial's transcript and diff. `None` when only its verdict was kept.
pub fn read_evidence(run: &Path, trial: &Trial) -> Result<Option<Evidence>, Error> {
    let dir = trial_dir(run, trial)?;
    if !holds(run, &dir.join(file::TRANSCRIPT))? {
        return Ok(None);
    }
    let path = dir.join(file::DIFF);
    let diff = if holds(run, &path)? { parse(&path, &read(&path)?)? } else { Diff::default() };
    Ok(Some(Evidence { events: read_transcript(run, trial)?, diff }))
}

/// Writes what was seen in a trial into its folder, which must exist.
pub fn write_evidence(
    dir: &Path,
    events: &[Event],
    diff: &Diff,
    side: &SideEvidence,
) -> Result<(), Error> {
    write(&dir.join(file::TRANSCRIPT), |out| {
        events.iter().try_for_each(|event| {
            serde_json::to_writer(&mut *out, event)?;
            out.write_all(b"\n")
        })
    })?;
    write(&dir.join(file::DIFF), |out| pretty(out, diff))?;
    if *side != SideEvidence::default() {
        write(&dir.join(file::EVIDENCE), |out| pretty(out, side))?;
    }
    Ok(())
}

/// Whether the file exists. A run folder may be someone else's, so a link out of it is refused.
fn holds(run: &Path, path: &Path) -> Result<bool, Error> {
    let (Ok(run), Ok(real)) = (run.canonicalize(), path.canonicalize()) else { return Ok(false) };
    if real.starts_with(run) && real.is_file() {
        Ok(true)
    } else {
        Err(Error::Link { path: path.to_owned() })
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(path);
    let text = text.map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn parse<'a, T: Deserialize<'a>>(path: &Path, text: &'a str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|cause| Error::Malformed { path: path.to_owned(), cause })
}

fn write(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<(), Error> {
    let written = File::create(path).and_then(|file| {
        let mut out = BufWriter::new(file);
        fill(&mut out).and_then(|()| out.flush())
    });
    written.map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

fn pretty(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    out.write_all(b"\n")
}
