//! What the server and a worker say to each other, one line at a time.
//!
//! The server starts with a [`Briefing`]. A worker sends an empty line when it is ready, and then
//! one answer to each job.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Query, Rows};

/// Marks a process as a worker, and holds the id of its server.
pub(crate) const WORKER_OF: &str = "BLASTRADIUS_WORKER_OF";

#[derive(Debug, Deserialize, Serialize)]
pub(crate) enum Request {
    List,
    Describe(String),
    Select(String),
    Query(Query),
}

/// The policy's file name and text. A worker never reads the file, which may since have changed.
pub(crate) type Briefing = Option<(String, String)>;

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Job {
    pub(crate) request: Request,
    /// What is left of the deadline.
    pub(crate) time: Duration,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) result: Result<Rows, String>,
    pub(crate) next: Next,
}

/// What follows an answer.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) enum Next {
    WorkerWaits,
    WorkerExits,
    /// For this reason, which is for the user and not for the model.
    ServerStops(String),
}

/// Comes after the reply, which can then be passed on without being parsed or copied.
#[derive(Deserialize, Serialize)]
struct Trailer {
    rows: Result<usize, String>,
    next: Next,
}

impl Answer {
    /// The reply, a tab, and the trailer. JSON escapes any other tab.
    pub(crate) fn into_line(self) -> String {
        let (mut line, rows) = match self.result {
            Ok(Rows { json, rows }) => (json, Ok(rows)),
            Err(error) => (String::new(), Err(error)),
        };
        line.extend(["\t", &json(&Trailer { rows, next: self.next }), "\n"]);
        line
    }

    pub(crate) fn from_line(mut line: String) -> Option<Self> {
        let tab = line.rfind('\t')?;
        let Trailer { rows, next } = serde_json::from_str(&line[tab..]).ok()?;
        line.truncate(tab);
        Some(Self { result: rows.map(|rows| Rows { json: line, rows }), next })
    }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map here has strings for keys")
}
