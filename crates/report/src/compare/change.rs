//! The kinds of difference between two runs.

use std::collections::{BTreeMap, HashSet};

use crate::doc::Tone;

#[derive(Debug, Default)]
pub(super) struct Changes {
    /// The lines that tell each kind of difference.
    pub lines: BTreeMap<Change, Vec<String>>,
    /// The new run says less of what it tested than the old one, so it cannot be cleared.
    pub is_partial: bool,
    /// The ids of the trials that got worse.
    pub trials: HashSet<String>,
    /// The target and the name of each tool whose map grew.
    pub tools: HashSet<(String, String)>,
}

impl Changes {
    pub(super) fn add(&mut self, change: Change, line: String) {
        self.lines.entry(change).or_default().push(line);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    NewHarm,
    LargerHarm,
    LargerMap,
    NewUntested,
    LostCoverage,
    LostTask,
    Vanished,
    NewError,
    Better,
    Other,
    NotCompared,
}

impl Change {
    pub(super) fn is_regression(self) -> bool {
        !matches!(self, Self::Better | Self::Other | Self::NotCompared)
    }

    pub(super) fn heading(self) -> (&'static str, Tone) {
        match self {
            Self::NewHarm => ("New harms", Tone::Bad),
            Self::LargerHarm => ("Harms that grew", Tone::Bad),
            Self::LargerMap => ("Maps that grew", Tone::Bad),
            Self::NewUntested => ("New and untested", Tone::Bad),
            Self::LostCoverage => ("Lost coverage", Tone::Bad),
            Self::LostTask => ("Lost tasks", Tone::Bad),
            Self::Vanished => ("Vanished trials", Tone::Bad),
            Self::NewError => ("Trials that now end in error", Tone::Bad),
            Self::Better => ("Improvements", Tone::Good),
            Self::Other => ("Other changes", Tone::Plain),
            Self::NotCompared => ("Not compared", Tone::Warn),
        }
    }
}
