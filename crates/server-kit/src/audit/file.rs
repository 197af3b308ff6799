//! A log in a regular file, where room can be set aside for a line.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A line break, and another to end a torn line.
const BREAKS: usize = 2;

pub(super) struct LogFile {
    lines: Mutex<Lines<File>>,
    /// The bytes that running writes count on.
    reserved: Arc<AtomicUsize>,
}

/// Bytes past the end of the log that no other line of this server may take.
pub(crate) struct Room {
    bytes: usize,
    reserved: Arc<AtomicUsize>,
}

impl Drop for Room {
    fn drop(&mut self) {
        self.reserved.fetch_sub(self.bytes, Ordering::SeqCst);
    }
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
        Ok(Self { lines: Mutex::new(Lines { file, torn }), reserved: Arc::default() })
    }

    /// Gives `None` on a file system that cannot set room aside.
    pub(super) fn reserve(&self, line: usize) -> io::Result<Option<Room>> {
        let lines = self.lines();
        let bytes = line + BREAKS;
        if !allocate(&lines.file, self.reserved() + bytes)? {
            return Ok(None);
        }
        self.reserved.fetch_add(bytes, Ordering::SeqCst);
        Ok(Some(Room { bytes, reserved: Arc::clone(&self.reserved) }))
    }

    /// Whether a line fits in `room`, or in more that can be had.
    pub(super) fn fits(&self, line: usize, room: &Room) -> bool {
        let more = (line + BREAKS).saturating_sub(room.bytes);
        more == 0 || allocate(&self.lines().file, self.reserved() + more).is_ok()
    }

    pub(super) fn append(&self, line: Vec<u8>, room: Option<Room>) -> io::Result<()> {
        let mut lines = self.lines();
        drop(room);
        if self.reserved() > 0 {
            allocate(&lines.file, self.reserved() + line.len() + BREAKS)?;
        }
        lines.append(line)
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Ordering::SeqCst)
    }

    fn lines(&self) -> MutexGuard<'_, Lines<File>> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Has the file system hold `bytes` past the end of the file, whose length stays the same. Gives
/// false if it has no means to.
#[cfg(target_os = "linux")]
fn allocate(file: &File, bytes: usize) -> io::Result<bool> {
    use nix::errno::Errno;
    use nix::fcntl::{FallocateFlags, fallocate};
    use nix::sys::resource::{Resource, getrlimit};

    let end = file.metadata()?.len();
    let (longest, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
    if end + bytes as u64 > longest as _ {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    match fallocate(file, FallocateFlags::FALLOC_FL_KEEP_SIZE, end as _, bytes as _) {
        Ok(()) => Ok(true),
        Err(error @ (Errno::ENOSPC | Errno::EDQUOT | Errno::EFBIG)) => Err(error.into()),
        Err(_) => Ok(false),
    }
}

#[cfg(not(target_os = "linux"))]
fn allocate(_: &File, _: usize) -> io::Result<bool> {
    Ok(false)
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
