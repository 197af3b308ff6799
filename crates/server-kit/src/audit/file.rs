//! A log in a regular file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

pub(super) struct LogFile {
    file: Arc<File>,
    lines: Mutex<Lines<Arc<File>>>,
}

impl LogFile {
    pub(super) fn new(file: File, path: &Path) -> io::Result<Self> {
        let mut torn = false;
        // A log may be writable without being readable.
        if let Ok((start, end)) = ends(path) {
            if start.starts_with(b"SQLite format 3\0") {
                return Err(io::Error::other("it is an SQLite database"));
            }
            torn = end.iter().rfind(|byte| **byte != b' ').is_some_and(|byte| *byte != b'\n');
        }
        let file = Arc::new(file);
        Ok(Self { lines: Mutex::new(Lines { file: Arc::clone(&file), torn }), file })
    }

    pub(super) fn append(&self, line: Vec<u8>) -> io::Result<()> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).append(line)
    }

    /// Waits until the lines are on the disk, where a commit will be too.
    pub(super) async fn sync(&self) -> io::Result<()> {
        let file = Arc::clone(&self.file);
        tokio::task::spawn_blocking(move || file.sync_data()).await?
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
