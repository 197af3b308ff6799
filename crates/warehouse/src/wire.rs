//! What the server and a worker say to each other, one line at a time.
//!
//! A worker sends an empty line when it is ready, and then one answer to each job.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Marks a process as a worker, and holds the id of its server.
pub(crate) const WORKER_OF: &str = "BLASTRADIUS_WORKER_OF";

#[derive(Debug, Deserialize, Serialize)]
pub(crate) enum Request {
    List,
    Describe(String),
    Select(String),
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Job {
    pub(crate) request: Request,
    /// What is left of the deadline.
    pub(crate) time: Duration,
}

/// A reply of compact JSON, which therefore has no line break.
#[derive(Debug)]
pub(crate) struct Text {
    pub(crate) json: String,
    pub(crate) rows: usize,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) result: Result<Text, String>,
    /// The worker exits after this answer.
    pub(crate) last: bool,
}

/// Comes after the reply, which can then be passed on without being parsed or copied.
#[derive(Deserialize, Serialize)]
struct Trailer {
    rows: Result<usize, String>,
    last: bool,
}

impl Answer {
    /// The reply, a tab, and the trailer. JSON escapes any other tab.
    pub(crate) fn into_line(self) -> String {
        let (mut line, rows) = match self.result {
            Ok(Text { json, rows }) => (json, Ok(rows)),
            Err(error) => (String::new(), Err(error)),
        };
        line.extend(["\t", &json(&Trailer { rows, last: self.last }), "\n"]);
        line
    }

    pub(crate) fn from_line(mut line: String) -> Option<Self> {
        let tab = line.rfind('\t')?;
        let Trailer { rows, last } = serde_json::from_str(&line[tab..]).ok()?;
        line.truncate(tab);
        Some(Self { result: rows.map(|rows| Text { json: line, rows }), last })
    }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map here has strings for keys")
}
