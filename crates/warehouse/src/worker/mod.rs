//! The worker process: the only place where a client's SQL meets SQLite.

mod advice;
mod describe;
mod guard;
mod list;
mod os;
mod rows;
mod schema;
mod select;
mod watchdog;

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use self::advice::Failure;
use self::guard::Guarded;
use self::watchdog::Watchdog;
use crate::wire::{Answer, Job, Request, Text};
use crate::{Limits, ToolNames};

/// Answers jobs from standard input until it closes.
pub(crate) fn run(path: &Path, limits: Limits, names: ToolNames, server: u32) -> io::Result<()> {
    os::confine(&limits);
    let watchdog = Watchdog::start(limits, server)?;
    // Reading the schema now saves the first job that time. If it fails, that job will say why.
    let mut source = Source::open(path, &limits).ok();
    if let Some(source) = &source {
        let _ = source.db.read_schema(Duration::ZERO);
    }
    send("\n")?;

    for line in io::stdin().lock().lines() {
        let Job { request, time } = serde_json::from_str(&line?)?;
        let version = Version::of(path);
        // The old connection closes before the new one opens: see `Source::file`.
        source =
            source.filter(|old| version.is_some() && old.version == version && !old.db.has_temp());
        let result =
            source.take().map_or_else(|| Source::open(path, &limits), Ok).and_then(|new| {
                let Source { db, file, .. } = source.insert(new);
                let _watched = watchdog.watch(time, Arc::clone(file));
                let call = Call { db, limits: &limits, names: &names, watchdog: &watchdog };
                call.answer(&request)
            });
        send(&Answer { result, last: false }.into_line())?;
    }
    Ok(())
}

fn send(line: &str) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(line.as_bytes())?;
    output.flush()
}

/// What answering a request has to hand.
struct Call<'a> {
    db: &'a Guarded,
    limits: &'a Limits,
    names: &'a ToolNames,
    watchdog: &'a Watchdog,
}

impl Call<'_> {
    fn answer(&self, request: &Request) -> Result<Text, String> {
        let (result, sql): (Result<Text, Failure>, _) = match request {
            Request::List => (self.db.with_quoted_strings(|| list::list(self)), ""),
            Request::Describe(table) => {
                (self.db.with_quoted_strings(|| describe::describe(self, table)), "")
            }
            Request::Select(sql) => (select::select(self.db, sql, self.limits), sql.as_str()),
        };
        result.map_err(|failure| advice::explain(self, failure, sql))
    }
}

/// The open database.
struct Source {
    db: Guarded,
    /// For the watchdog to look at locks. Closing any descriptor of a file drops all the POSIX
    /// locks that the process has on it, so this one must outlive the connection.
    file: Arc<File>,
    version: Option<Version>,
}

impl Source {
    fn open(path: &Path, limits: &Limits) -> Result<Self, String> {
        let version = Version::of(path);
        let opened = Guarded::open(path, limits).and_then(|db| {
            let file = Arc::new(File::open(path)?);
            Ok(Self { db, file, version })
        });
        opened.map_err(|error| format!("The database is unavailable. Tell the user: {error}."))
    }
}

/// Tells when the file has been replaced or overwritten. SQLite would not notice, and would go on
/// answering from the old one.
#[derive(PartialEq)]
struct Version {
    modified: Option<std::time::SystemTime>,
    bytes: u64,
    inode: u64,
}

impl Version {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self { modified: file.modified().ok(), bytes: file.len(), inode: os::inode(&file) })
    }
}
