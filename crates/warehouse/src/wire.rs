//! What the server and a worker say to each other, one line at a time.
//!
//! The server starts with a [`Briefing`] and, under a policy, the [`Filters`]. A worker sends an empty
//! line when it is ready, and then one answer to each job.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use blastradius_policy::Caller;
use serde::{Deserialize, Serialize};

use crate::{Query, Rows};

/// Marks a process as a worker, and holds the id of its server.
pub(crate) const WORKER_OF: &str = "BLASTRADIUS_WORKER_OF";

#[derive(Debug, Deserialize, Serialize)]
pub(crate) enum Request {
    List { search: Option<String> },
    Describe(String),
    Select(String),
    Query(Query),
}

/// The policy's file name and text. A worker never reads the file, which may since have changed.
pub(crate) type Briefing = Option<(String, String)>;

/// For each filtered table, the lines of the policy that its condition comes from.
pub(crate) type Filters = BTreeMap<String, Vec<usize>>;

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Job {
    pub(crate) request: Request,
    pub(crate) caller: Caller,
    /// What is left of the deadline.
    pub(crate) time: Duration,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) result: Result<Rows, String>,
    pub(crate) next: Next,
    /// What the policy does not name, if the schema has been read since the last answer.
    pub(crate) unreviewed: Vec<String>,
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
    unreviewed: Vec<String>,
}

impl Answer {
    pub(crate) fn new(result: Result<Rows, String>, next: Next) -> Self {
        Self { result, next, unreviewed: Vec::new() }
    }

    /// The reply, a tab, and the trailer. JSON escapes any other tab.
    pub(crate) fn into_line(self) -> String {
        let (mut line, rows) = match self.result {
            Ok(Rows { json, rows }) => (json, Ok(rows)),
            Err(error) => (String::new(), Err(error)),
        };
        let trailer = Trailer { rows, next: self.next, unreviewed: self.unreviewed };
        line.extend(["\t", &json(&trailer), "\n"]);
        line
    }

    pub(crate) fn from_line(mut line: String) -> Option<Self> {
        let tab = line.rfind('\t')?;
        let Trailer { rows, next, unreviewed } = serde_json::from_str(&line[tab..]).ok()?;
        line.truncate(tab);
        Some(Self { result: rows.map(|rows| Rows { json: line, rows }), next, unreviewed })
    }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map here has strings for keys")
}

/// From a worker to its server.
pub(crate) fn send(line: &str) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(line.as_bytes())?;
    output.flush()
}
