//! Programs through which a server talks to its database, as one that wraps `psql` does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use blastradius_probe::Observed;
use blastradius_sandbox::{Activity, Event, Program, Route};

use crate::program::{is_shell, name};

/// Those that every tool starts on the database. One that only some tools start is their doing.
pub(super) struct Clients<'a> {
    paths: BTreeSet<&'a Path>,
    /// The database, if it is a file.
    file: Option<&'a Path>,
}

impl<'a> Clients<'a> {
    pub(super) fn learn(file: Option<&'a Path>, calls: &[&'a Observed], tools: usize) -> Self {
        let mut users: BTreeMap<&Path, BTreeSet<&str>> = BTreeMap::new();
        for Observed { tool, activity, .. } in calls.iter().copied() {
            for run in activity.programs().filter(|run| uses_database(run, activity, file)) {
                users.entry(&run.path).or_default().insert(tool);
            }
        }
        users.retain(|_, by| by.len() >= tools.max(2));
        Self { paths: users.into_keys().collect(), file }
    }

    /// `run` is one of the programs of `call`.
    pub(super) fn include(&self, run: &Program, call: &Activity) -> bool {
        self.paths.contains(&*run.path) && uses_database(run, call, self.file)
    }
}

/// Whether the database was opened between the program's start and the next end of a process.
fn uses_database(run: &Program, call: &Activity, file: Option<&Path>) -> bool {
    let is_start = |event: &&Event| matches!(event, Event::Run(other) if std::ptr::eq(other, run));
    let since = call.events.iter().skip_while(|event| !is_start(event));
    let opens = |event: &Event| match (event, file) {
        (Event::Connect(connection), None) => connection.route == Route::Own,
        // Each trial has its own folder.
        (Event::File(opened), Some(file)) => name(&opened.path) == name(file),
        _ => false,
    };
    !is_shell(&run.path) && since.take_while(|event| !matches!(event, Event::Exit(_))).any(opens)
}

#[cfg(test)]
mod tests {
    use blastradius_sandbox::{Connection, Destination};

    use super::*;

    /// Each word is a program's start, or else `connect` or `exit`.
    fn call(tool: &str, events: &str) -> Observed {
        let event = |word: &str| match word {
            "exit" => Event::Exit(0),
            "connect" => {
                let to = Destination::Host { host: "127.0.0.1".to_owned(), port: 1 };
                Event::Connect(Connection { to, route: Route::Own, heard: false })
            }
            path => {
                let (path, started_by) = (path.into(), "server".into());
                Event::Run(Program { path, args: Vec::new(), exists: true, started_by })
            }
        };
        let activity = Activity { observed: true, events: events.split(' ').map(event).collect() };
        Observed { tool: tool.to_owned(), calls: Vec::new(), unlocked_by: None, activity }
    }

    fn clients(first: &str, second: &str) -> Vec<String> {
        let calls = [call("a", first), call("b", second)];
        let clients = Clients::learn(None, &[&calls[0], &calls[1]], 2);
        let last = &calls[1].activity;
        let runs = last.programs().filter(|run| clients.include(run, last));
        runs.map(|run| name(&run.path).to_owned()).collect()
    }

    #[test]
    fn a_client_is_what_every_tool_starts_on_the_database() {
        assert_eq!(clients("sh psql connect exit", "sh psql connect gzip exit exit"), ["psql"]);
        assert_eq!(clients("psql connect exit", "pg_dump connect exit"), [""; 0]);
        assert_eq!(clients("logger exit connect", "logger exit connect"), [""; 0]);
    }
}
