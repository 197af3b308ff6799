//! The audit log: one line of JSON for each call.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rmcp::model::JsonObject;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Ok,
    /// The tool refused the call or failed.
    Error,
    UnknownTool,
    /// The client withdrew the call, and the tool then gave up.
    Cancelled,
    /// The server stopped while the tool was at work.
    Abandoned,
}

#[derive(Serialize)]
pub(crate) struct Entry<'a> {
    pub(crate) time: String,
    pub(crate) tool: &'a str,
    pub(crate) arguments: &'a JsonObject,
    pub(crate) rows: Option<usize>,
    pub(crate) outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<&'a str>,
    pub(crate) duration_ms: f64,
}

pub(crate) struct AuditLog(Mutex<Lines<File>>);

impl AuditLog {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        // Arguments can be as confidential as the data.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.append(true).create(true).open(path)?;
        let mut torn = false;
        // A log may be a pipe, or writable without being readable.
        if file.metadata()?.is_file()
            && let Ok((start, end)) = ends(path)
        {
            if start.starts_with(b"SQLite format 3\0") {
                return Err(io::Error::other("it is an SQLite database"));
            }
            torn = end.iter().rfind(|byte| **byte != b' ').is_some_and(|byte| *byte != b'\n');
        }
        Ok(Self(Mutex::new(Lines { file, torn })))
    }

    /// Finds out whether the log takes writes, before a call that cannot be taken back. The space
    /// that it writes becomes the start of the next line, where JSON allows it.
    pub(crate) fn probe(&self) -> io::Result<()> {
        self.lines().file.write_all(b" ")
    }

    pub(crate) fn record(&self, entry: &Entry) -> io::Result<()> {
        let line = serde_json::to_vec(entry)?;
        self.lines().append(line)
    }

    fn lines(&self) -> MutexGuard<'_, Lines<File>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The first and the last bytes of a file.
fn ends(path: &Path) -> io::Result<(Vec<u8>, Vec<u8>)> {
    const LENGTH: u64 = 256;
    let mut file = File::open(path)?;
    let (mut start, mut end) = (Vec::new(), Vec::new());
    (&file).take(LENGTH).read_to_end(&mut start)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LENGTH)))?;
    file.take(LENGTH).read_to_end(&mut end)?;
    Ok((start, end))
}

struct Lines<W> {
    file: W,
    /// Whether the disk filled up in the middle of the last line.
    torn: bool,
}

impl<W: Write> Lines<W> {
    /// One write to a file in append mode keeps the line whole, even beside other processes.
    fn append(&mut self, mut line: Vec<u8>) -> io::Result<()> {
        if self.torn {
            line.insert(0, b'\n');
        }
        line.push(b'\n');
        self.torn = self.file.write(&line)? < line.len();
        if self.torn { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_fails_and_does_not_spoil_the_next() {
        let (mut small, mut large) = ([0; 3], [0; 4]);
        let mut lines = Lines { file: small.as_mut_slice(), torn: false };
        assert!(lines.append(b"[1,2]".to_vec()).is_err());
        lines.file = large.as_mut_slice();
        lines.append(b"{}".to_vec()).unwrap();
        assert_eq!(&large, b"\n{}\n");
    }
}
