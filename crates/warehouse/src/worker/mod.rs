//! The worker process: the only place where a client's SQL meets SQLite.

mod advice;
mod call;
mod describe;
mod entries;
mod failure;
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

use std::io::{self, BufRead};
use std::sync::Arc;
use std::time::Duration;

use blastradius_policy::{Caller, Policy};

use self::call::Call;
use self::failure::Unavailable;
pub use self::inspect::{Inspector, check_policy};
use self::source::Source;
use self::watchdog::Watchdog;
use crate::Rows;
use crate::settings::Settings;
use crate::wire::{Answer, Briefing, Filters, Job, Next, Request, send};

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
    let filters: Filters = match settings.policy {
        Some(_) => serde_json::from_str(&lines.next().unwrap_or(Ok(String::new()))?)?,
        None => Filters::new(),
    };
    // Only now, or the first job could be read into the buffer along with that line.
    send("\n")?;

    loop {
        // The server sends one job at a time, so none is waiting in the buffer.
        if source.is_some() && !os::input_comes_within(IDLE) {
            source = None;
        }
        let Some(line) = lines.next() else { return Ok(()) };
        let Job { request, caller, time } = serde_json::from_str(&line?)?;
        let answer = match Source::ready(source.take(), &settings, &filters) {
            Ok(mut ready) => {
                let watched = watchdog.watch(time, Arc::clone(&ready.file));
                let result = answer(&ready.call(&settings), &request, &caller, &watchdog);
                drop(watched);
                let unreviewed = if ready.is_used { Vec::new() } else { ready.unreviewed() };
                ready.is_used = true;
                // Before the answer, after which the client may do anything to the file.
                source = ready.rest();
                Answer { result, next: Next::WorkerWaits, unreviewed }
            }
            Err(Unavailable::Unfit(error)) => {
                let reason = format!("the policy no longer fits the database's schema\n{error}");
                Answer::new(Err(UNFIT.to_owned()), Next::ServerStops(reason))
            }
            Err(other) => Answer::new(Err(other.explain(&settings)), Next::WorkerWaits),
        };
        send(&answer.into_line())?;
    }
}

fn answer(
    call: &Call<'_>,
    request: &Request,
    caller: &Caller,
    watchdog: &Watchdog,
) -> Result<Rows, String> {
    if let Some(shield) = call.shield {
        shield.admit(caller).map_err(|error| format!("Refused: {error}. Tell the user."))?;
    }
    let explain = |failure| advice::explain(call, failure, "");
    match request {
        Request::List { search } => {
            let list = || list::list(call, search.as_deref(), watchdog);
            call.db.with_quoted_strings(list).map_err(explain)
        }
        Request::Describe(table) => {
            let describe = || describe::describe(call, table, watchdog);
            call.db.with_quoted_strings(describe).map_err(explain)
        }
        Request::Select(sql) => {
            select::select(call, sql).map_err(|failure| advice::explain(call, failure, sql))
        }
        Request::Query(query) => {
            select::query(call, query).map_err(|failure| advice::explain_fixed(call, failure))
        }
    }
}
