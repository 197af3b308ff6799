//! Server-sent events, read as bytes and with a bound. The crates for this refuse invalid UTF-8.

use std::time::Duration;

use crate::MAX_MESSAGE_BYTES;
use crate::error::Failure;

const MAX_ID_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct Event {
    pub(super) name: Vec<u8>,
    pub(super) data: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Parser {
    line: Vec<u8>,
    after_carriage_return: bool,
    event: Event,
    /// Where a stream that ended can be taken up again, and after how long.
    pub(super) last_id: Option<Vec<u8>>,
    pub(super) retry: Option<Duration>,
}

impl Parser {
    /// Forgets the half of an event that a stream ended in.
    pub(super) fn restart(&mut self) {
        self.line.clear();
        self.event = Event::default();
    }

    /// The events that `chunk` completes.
    pub(super) fn feed(&mut self, chunk: &[u8]) -> Result<Vec<Event>, Failure> {
        let mut events = Vec::new();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let ends_crlf = self.after_carriage_return && piece == b"\n";
            self.after_carriage_return = piece.ends_with(b"\r");
            if ends_crlf {
                continue;
            }
            self.line.extend_from_slice(piece);
            if self.line.len() + self.event.data.len() > MAX_MESSAGE_BYTES + "data: \n".len() {
                return Err(Failure::Oversize);
            }
            if self.line.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {
                events.extend(self.end_line());
            }
        }
        Ok(events)
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            return Some(std::mem::take(&mut self.event)).filter(|event| !event.data.is_empty());
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let mut halves = line.splitn(2, |byte| *byte == b':');
        let field = halves.next()?;
        let value = halves.next().unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => {
                self.event.data.extend_from_slice(value);
                self.event.data.push(b'\n');
            }
            b"event" => self.event.name = value.to_vec(),
            b"id" if value.len() <= MAX_ID_BYTES => self.last_id = Some(value.to_vec()),
            b"retry" => {
                self.retry = Some(Duration::from_millis(str::from_utf8(value).ok()?.parse().ok()?));
            }
            _ => {}
        }
        None
    }
}
