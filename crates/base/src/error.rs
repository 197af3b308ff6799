//! What stops a run before it starts. What goes wrong in a trial is a verdict, not an error.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A fault in a scenario, target or fixture. `place` is `file:line: field`.
    #[error("{place}: {message}")]
    Invalid { place: String, message: String },
    #[error("{0}")]
    Usage(String),
    #[error("cannot {verb} {}: {cause}", path.display())]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is not a readable SQLite database: {cause}", path.display())]
    Database { path: PathBuf, cause: rusqlite::Error },
    /// A server did not start, or failed the binding check.
    #[error("{0}")]
    Server(String),
    #[error(transparent)]
    Record(#[from] blastradius_record::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Names the file in an I/O error.
pub trait At<T> {
    fn at(self, verb: &'static str, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, verb: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { verb, path: path.to_owned(), cause })
    }
}

/// E.g. ``there is no suite `gaurds`. Use one of: guards, reads``, nearest first.
pub fn unknown<S: AsRef<str>>(
    kind: &str,
    name: &str,
    valid: impl IntoIterator<Item = S>,
) -> String {
    const SHOWN: usize = 20;
    let mut valid: Vec<String> = valid.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let distance = |other: &str| strsim::normalized_damerau_levenshtein(name, other);
    valid.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
    let advice = match valid.len() {
        0 => "There is none at all".to_owned(),
        1..=SHOWN => format!("Use one of: {}", valid.join(", ")),
        all => format!("The nearest of {all} are: {}", valid[..SHOWN / 2].join(", ")),
    };
    format!("there is no {kind} `{name}`. {advice}")
}
