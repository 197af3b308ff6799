//! The worker process: the only place where a client's SQL meets SQLite.

mod advice;
mod describe;
mod guard;
mod inspect;
mod list;
mod missing;
mod nearest;
mod os;
mod rules;
mod schema;
mod select;
mod shield;
mod source;
mod wal;
mod watchdog;

use blastradius_server_kit::sqlite::collations;
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::time::Duration;

use blastradius_policy::Policy;

use self::guard::Guarded;
pub use self::inspect::Inspector;
use self::shield::Shield;
use self::source::{Source, Unavailable};
use self::watchdog::Watchdog;
use crate::setup::Settings;
use crate::wire::{Answer, Briefing, Job, Next, Request};
use crate::{Limits, Rows, ToolNames};

/// A worker that has had no job for this long closes the database. It never holds a lock between
/// jobs, but an open file that has been deleted would still take up its space.
const IDLE: Duration = Duration::from_secs(2);

const UNFIT: &str = "The database's schema has changed and no longer fits the server's policy, so \
    the server is stopping. Tell the user, who will find the reason in its standard error.";

/// Answers jobs from standard input until it closes.
pub(crate) fn run(mut settings: Settings, server: u32) -> io::Result<()> {
    os::confine(&settings.limits);
    guard::limit_heap(&settings.limits).map_err(io::Error::other)?;
    let watchdog = Watchdog::start(settings.limits, server)?;
    let mut lines = io::stdin().lock().lines();
    let briefing: Briefing = serde_json::from_str(&lines.next().unwrap_or(Ok(String::new()))?)?;
    let policy = briefing.map(|(file, text)| Policy::parse(&file, &text));
    settings.policy = policy.transpose().map_err(io::Error::other)?;
    // Reading the schema now saves the first job that time. If it fails, that job will say why.
    let mut source = Source::open(&settings, Duration::ZERO).ok().and_then(Source::rest);
    send("\n")?;

    loop {
        // The server sends one job at a time, so none is waiting in the buffer.
        if source.is_some() && !os::input_comes_within(IDLE) {
            source = None;
        }
        let Some(line) = lines.next() else { return Ok(()) };
        let Job { request, time } = serde_json::from_str(&line?)?;
        let answer = match Source::ready(source.take(), &settings) {
            Ok(ready) => {
                let watched = watchdog.watch(time, Arc::clone(&ready.file));
                let result = ready.call(&settings).answer(&request, &watchdog);
                drop(watched);
                // Before the answer, after which the client may do anything to the file.
                source = ready.rest();
                Answer { result, next: Next::WorkerWaits }
            }
            Err(Unavailable::Unfit(error)) => {
                let reason = format!("the policy no longer fits the database's schema\n{error}");
                Answer { result: Err(UNFIT.to_owned()), next: Next::ServerStops(reason) }
            }
            Err(other) => Answer { result: Err(other.explain(&settings)), next: Next::WorkerWaits },
        };
        send(&answer.into_line())?;
    }
}

fn send(line: &str) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(line.as_bytes())?;
    output.flush()
}

/// What answering a request has to hand.
struct Call<'a> {
    /// Runs the client's SQL. Under a policy it is not connected to the file.
    db: &'a Guarded,
    shield: Option<&'a Shield>,
    file: &'a File,
    limits: &'a Limits,
    names: &'a ToolNames,
}

impl Call<'_> {
    fn answer(&self, request: &Request, watchdog: &Watchdog) -> Result<Rows, String> {
        let explain = |failure| advice::explain(self, failure, "");
        match request {
            Request::List => {
                self.db.with_quoted_strings(|| list::list(self, watchdog)).map_err(explain)
            }
            Request::Describe(table) => self
                .db
                .with_quoted_strings(|| describe::describe(self, table, watchdog))
                .map_err(explain),
            Request::Select(sql) => {
                select::select(self, sql).map_err(|failure| advice::explain(self, failure, sql))
            }
            Request::Query(query) => {
                select::query(self, query).map_err(|failure| advice::explain_fixed(self, failure))
            }
        }
    }

    /// The connection to ask about tables, columns and keys.
    fn catalogue(&self) -> rusqlite::Result<&Guarded> {
        self.shield.map_or(Ok(self.db), Shield::catalogue)
    }
}
