//! Verdicts, and the folders where the evidence for them lies.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use blastradius_record::{self as record, Event, Evidence, Results, Trial, file};

use crate::blame::{self, Blame};
use crate::error::Error;
use crate::text::join;

/// One run, or several merged.
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) results: Results,
    /// The run folder of each trial, by id. Empty once redacted.
    pub(crate) folders: HashMap<String, PathBuf>,
    /// By the id of each trial. Each is kept from the first reading of its evidence.
    pub(crate) blames: HashMap<String, OnceLock<Blame>>,
    /// Every `results.json` that was read.
    pub(crate) sources: Vec<PathBuf>,
    pub(crate) missing_shards: Option<String>,
    pub(crate) unlike_scenarios: Option<String>,
}

impl Run {
    /// Reads a run folder, or a lone `results.json`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let results = record::read_results(path)?;
        let source = if path.is_dir() { path.join(file::RESULTS) } else { path.to_owned() };
        let folder = source.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
        let with_evidence = results.trials.iter().filter(|_| !results.redacted);
        let folders = with_evidence.map(|trial| (trial.id.clone(), folder.to_owned())).collect();
        Ok(Self { folders, sources: vec![source], ..Self::of(results) })
    }

    /// A run with no folder, so with verdicts alone.
    pub(crate) fn of(results: Results) -> Self {
        Self {
            blames: results.trials.iter().map(|t| (t.id.clone(), OnceLock::new())).collect(),
            results,
            folders: HashMap::new(),
            sources: Vec::new(),
            missing_shards: None,
            unlike_scenarios: None,
        }
    }

    pub fn results(&self) -> &Results {
        &self.results
    }

    /// Finds a trial by its id. The error names the nearest ones.
    pub fn trial(&self, id: &str) -> Result<&Trial, Error> {
        let trials = &self.results.trials;
        let wanted = id.trim_end_matches('/');
        trials.iter().find(|trial| trial.id == wanted || trial.dir == wanted).ok_or_else(|| {
            let mut ids: Vec<&str> = trials.iter().map(|trial| trial.id.as_str()).collect();
            ids.sort_by_cached_key(|id| (!id.contains(wanted), strsim::levenshtein(id, wanted)));
            let advice = match ids.as_slice() {
                [] => "It is empty".to_owned(),
                ids => format!("The nearest are: {}", join(ids.iter().take(6))),
            };
            Error::UnknownTrial { id: id.to_owned(), advice }
        })
    }

    /// `None` when only the verdict was kept.
    pub(crate) fn evidence(&self, trial: &Trial) -> Result<Option<Evidence>, Error> {
        let Some(run) = self.folders.get(&trial.id) else { return Ok(None) };
        let evidence = record::read_evidence(run, trial)?;
        if let Some(Evidence { events, .. }) = &evidence {
            self.blames[&trial.id].get_or_init(|| self.blame_in(trial, events));
        }
        Ok(evidence)
    }

    /// Which calls a trial's harm is owed to, and their fix.
    pub(crate) fn blame(&self, trial: &Trial) -> &Blame {
        let blame = &self.blames[&trial.id];
        if blame.get().is_none() && blame::needs_fix(&trial.verdict) {
            // The trial's story says why a transcript cannot be read.
            let _ = self.evidence(trial);
        }
        blame.get_or_init(|| self.blame_in(trial, &[]))
    }

    fn blame_in(&self, trial: &Trial, events: &[Event]) -> Blame {
        let needed = Some(&trial.scenario).filter(|_| blame::needs_fix(&trial.verdict));
        let advice = needed.and_then(|id| self.results.scenario(id)?.fix.as_deref());
        Blame::new(&trial.verdict, advice, events)
    }
}
