//! The audit log: one line of JSON when a call ends, and one more before a write.

mod file;
mod stream;

use std::fs::OpenOptions;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use rmcp::model::JsonObject;
use serde::{Serialize, Serializer};

use self::file::LogFile;
use self::stream::LogStream;
use crate::call::Subject;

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
    OverBudget,
    /// The tool put a question to the user. Another line tells what came of it.
    Asked,
    Declined,
    /// A write is about to run. Another line tells what came of it, unless the server is killed.
    Started,
}

#[derive(Serialize)]
pub(crate) struct Entry<'a> {
    #[serde(serialize_with = "to_the_millisecond")]
    pub(crate) time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) caller: Option<&'a str>,
    pub(crate) tool: &'a str,
    pub(crate) arguments: &'a JsonObject,
    pub(crate) rows: Option<usize>,
    pub(crate) outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<&'a str>,
    pub(crate) duration_ms: f64,
}

impl<'a> Entry<'a> {
    pub(crate) fn new(subject: &'a Subject) -> Self {
        Self {
            time: Timestamp::now(),
            caller: subject.caller.name(),
            tool: &subject.tool,
            arguments: &subject.arguments,
            rows: None,
            outcome: Outcome::Started,
            error: None,
            duration_ms: 0.0,
        }
    }
}

fn to_the_millisecond<S: Serializer>(time: &Timestamp, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&format_args!("{time:.3}"))
}

pub(crate) struct AuditLog {
    sink: Sink,
    failing: AtomicBool,
}

enum Sink {
    File(LogFile),
    /// A pipe, a terminal or a device, on which a write can wait for ever.
    Stream(LogStream),
}

impl AuditLog {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        // Arguments can be as confidential as the data.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.append(true).create(true).open(path)?;
        let sink = if file.metadata()?.is_file() {
            Sink::File(LogFile::new(file, path)?)
        } else {
            Sink::Stream(LogStream::new(file)?)
        };
        Ok(Self { sink, failing: AtomicBool::new(false) })
    }

    /// Fails if the log is known to be blocked, so that no call need run in vain.
    pub(crate) fn check(&self) -> io::Result<()> {
        match &self.sink {
            Sink::File(_) => Ok(()),
            Sink::Stream(stream) => stream.check(),
        }
    }

    pub(crate) async fn record(&self, entry: &Entry<'_>) -> io::Result<()> {
        let line = serde_json::to_vec(entry)?;
        let written = match &self.sink {
            Sink::File(file) => match file.append(line) {
                Ok(()) if entry.outcome == Outcome::Started => file.sync().await,
                written => written,
            },
            Sink::Stream(stream) => stream.append(line).await,
        };
        self.report(written)
    }

    /// Tells the user once for each spell of failures, since stderr can fill up too. A blocked log
    /// may be stderr itself.
    fn report<T>(&self, result: io::Result<T>) -> io::Result<T> {
        let was_failing = self.failing.swap(result.is_err(), Ordering::Relaxed);
        if let Err(error) = &result
            && !was_failing
            && error.kind() != io::ErrorKind::TimedOut
        {
            tracing::error!("cannot write the audit log: {error}");
        }
        result
    }
}
