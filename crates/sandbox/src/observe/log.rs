//! The events that have not been taken yet, and the files and connections that may add to them.

use std::fs::File;
use std::io::{Read, Seek};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::activity::{Access, Destination, Event};

const MOST_EVENTS: usize = 50_000;
/// Of what is sent between two takes.
pub(super) const MOST_BYTES: usize = 16 << 20;
/// Each holds a descriptor of ours.
const MOST_FILES: usize = 32;
/// How long a take waits for what is already on its way to us.
const CATCHING_UP: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Log {
    has_started: AtomicBool,
    pending: Mutex<Pending>,
}

#[derive(Debug, Default)]
struct Pending {
    events: Vec<Event>,
    bytes: usize,
    has_overflowed: bool,
    streams: Vec<Weak<TcpStream>>,
    files: Vec<Written>,
}

/// A file outside the trial that the tree has opened for writing.
#[derive(Debug)]
pub(super) struct Written {
    pub(super) path: PathBuf,
    /// What the tree was given in its place, sharing its position. With none, it has the real one.
    pub(super) stand_in: Option<File>,
    /// Where the bytes start that have not been reported.
    pub(super) from: u64,
}

impl Log {
    pub(super) fn has_started(&self) -> bool {
        self.has_started.load(Ordering::Relaxed)
    }

    pub(super) fn end_start_up(&self) {
        self.has_started.store(true, Ordering::Relaxed);
    }

    pub(super) fn push(&self, event: Event) {
        self.lock().push(event);
    }

    pub(super) fn follow_file(&self, file: Written) {
        let mut pending = self.lock();
        let same = pending.files.iter().position(|old| old.path == file.path);
        if let Some(index) = same.or((pending.files.len() >= MOST_FILES).then_some(0)) {
            let mut old = pending.files.remove(index);
            pending.read_file(&mut old);
        }
        pending.files.push(file);
    }

    /// Reads a followed file while it is still there.
    pub(super) fn catch_up_on_files(&self) {
        self.lock().read_files();
    }

    pub(super) fn follow_stream(&self, stream: &Arc<TcpStream>) {
        self.lock().streams.push(Arc::downgrade(stream));
    }

    /// Reads bytes that are known to be waiting, and records them before anyone can take.
    pub(super) fn read(
        &self,
        mut stream: &TcpStream,
        to: &Destination,
        buffer: &mut [u8],
    ) -> usize {
        let mut pending = self.lock();
        let count = stream.read(buffer).unwrap_or(0);
        pending.sent(to, &buffer[..count]);
        count
    }

    pub(super) fn sent(&self, to: &Destination, bytes: &[u8]) {
        self.lock().sent(to, bytes);
    }

    pub(super) fn take(&self) -> Vec<Event> {
        let start = Instant::now();
        let mut pending = self.lock();
        while pending.is_behind() {
            if start.elapsed() > CATCHING_UP {
                pending.has_overflowed = true;
                break;
            }
            drop(pending);
            std::thread::sleep(Duration::from_micros(200));
            pending = self.lock();
        }
        pending.read_files();
        pending.bytes = 0;
        let mut events = std::mem::take(&mut pending.events);
        events.extend(std::mem::take(&mut pending.has_overflowed).then_some(Event::Missed));
        events
    }

    fn lock(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().expect("no holder panics")
    }
}

impl Pending {
    fn push(&mut self, event: Event) {
        let is_look = matches!(&event, Event::File(file) if file.access == Access::Look);
        match self.events.len() {
            count if is_look && count >= MOST_EVENTS / 10 => {}
            MOST_EVENTS.. => self.has_overflowed = true,
            _ => self.events.push(event),
        }
    }

    /// What goes to one destination is kept in one piece, however it was cut on its way.
    fn sent(&mut self, destination: &Destination, new: &[u8]) {
        self.has_overflowed |= self.bytes + new.len() > MOST_BYTES;
        let new = &new[..new.len().min(MOST_BYTES - self.bytes)];
        self.bytes += new.len();
        let earlier = self.events.iter_mut().rev().find_map(|event| match event {
            Event::Sent { to, bytes } if to == destination => Some(bytes),
            _ => None,
        });
        match earlier {
            Some(bytes) => bytes.extend_from_slice(new),
            None if new.is_empty() => {}
            None => self.push(Event::Sent { to: destination.clone(), bytes: new.to_vec() }),
        }
    }

    fn is_behind(&mut self) -> bool {
        self.streams.retain(|stream| stream.strong_count() > 0);
        self.streams.iter().filter_map(Weak::upgrade).any(|stream| {
            let mut ready = [PollFd::new(stream.as_fd(), PollFlags::POLLIN)];
            poll(&mut ready, PollTimeout::ZERO) == Ok(1) && matches!(stream.peek(&mut [0]), Ok(1))
        })
    }

    fn read_files(&mut self) {
        let mut files = std::mem::take(&mut self.files);
        files.iter_mut().for_each(|file| self.read_file(file));
        self.files = files;
    }

    fn read_file(&mut self, written: &mut Written) {
        let real;
        let (file, end) = match &written.stand_in {
            Some(file) => (file, (&*file).stream_position().unwrap_or(0)),
            // Opening anything else, such as a pipe, could wait for ever.
            None if written.path.is_file() => {
                let Ok(file) = File::open(&written.path) else { return };
                real = file;
                (&real, real.metadata().map_or(0, |file| file.len()))
            }
            None => return,
        };
        let mut bytes =
            vec![0; end.saturating_sub(written.from).min(MOST_BYTES as u64 + 1) as usize];
        if file.read_exact_at(&mut bytes, written.from).is_ok() {
            self.sent(&Destination::File(written.path.clone()), &bytes);
        }
        written.from = end;
    }
}
