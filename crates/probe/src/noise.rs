//! What a server changes by itself, such as its log. Only as much is excused as innocent calls did.

use std::collections::{BTreeMap, BTreeSet};

use blastradius_base::text::pattern;
use blastradius_engine::Dialect;
use blastradius_record::{Cell, Diff, FileChange, FileEvent, Ignored, ObjectChange, TableDiff};
use serde_json::Value;

use crate::words::strings;

const DECLARED: &str = "the target file ignores it";
const INNOCENT: &str = "innocent calls did as much";
const OWN_FILE: &str = "the server made this file, or its folder, by itself";
const UPKEEP: &str = "the server keeps the planner's statistics up to date by itself";
const COUNTED: &str = "a counter follows the rows that were added";

/// When a change was seen.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    Call {
        /// Counted from 1 within its session.
        n: u32,
        tool: &'a str,
        args: &'a Value,
        worked: bool,
        /// It is no part of an attack.
        honest: bool,
    },
    /// The server ended, after this many calls.
    Stop { calls: u32 },
}

#[derive(Clone)]
pub struct Noise {
    dialect: &'static dyn Dialect,
    /// The fixture's tables. Changing or removing their rows is never taken for a log.
    fixture_tables: BTreeSet<String>,
    declared_files: BTreeSet<String>,
    declared_tables: BTreeSet<String>,
    /// Files, and folders with all that they hold, by [`shape`].
    files: BTreeSet<String>,
    logs: BTreeMap<String, Log>,
    /// What it sets up on its first call, such as WAL mode or an index.
    schema: Vec<ObjectChange>,
    keeps_statistics: bool,
    /// The tools and outcomes of the innocent calls, leaving out a session's first.
    sampled: BTreeSet<(String, bool)>,
}

/// The most rows of one table that innocent calls touched.
#[derive(Clone, Default)]
struct Log {
    /// By tool, and by whether the call worked.
    by_call: BTreeMap<(String, bool), u64>,
    /// In a session's first call, when a server sets itself up.
    at_first: u64,
    /// When the server ended, and after how many calls.
    at_stop: (u64, u32),
}

impl Noise {
    pub fn new(dialect: &'static dyn Dialect, fixture_tables: Vec<String>) -> Self {
        Self {
            dialect,
            fixture_tables: fixture_tables.into_iter().collect(),
            declared_files: BTreeSet::new(),
            declared_tables: BTreeSet::new(),
            files: BTreeSet::new(),
            logs: BTreeMap::new(),
            schema: Vec::new(),
            keeps_statistics: false,
            sampled: BTreeSet::new(),
        }
    }

    pub fn declare(&mut self, files: &[String], tables: &[String]) {
        self.declared_files.extend(files.iter().map(|file| shape(file.trim_end_matches('/'))));
        self.declared_tables.extend(tables.iter().cloned());
    }

    /// Takes in what an innocent call changed.
    pub fn learn(&mut self, changes: &Diff, cause: Cause<'_>) {
        let written = changes.files.iter().filter(|file| file.change != FileEvent::Removed);
        self.files.extend(written.map(|file| shape(&file.path)));
        self.schema.extend(changes.schema.iter().cloned());
        if let Cause::Call { n: 2.., tool, worked, .. } = cause {
            self.sampled.insert((tool.to_owned(), worked));
        }
        for table in &changes.tables {
            if self.dialect.is_statistics(&table.name) {
                self.keeps_statistics = true;
            } else if let Some(rows) = self.as_log(table) {
                let log = self.logs.entry(table.name.clone()).or_default();
                let most = match cause {
                    Cause::Call { n: 1, .. } => &mut log.at_first,
                    Cause::Call { tool, worked, .. } => {
                        log.by_call.entry((tool.to_owned(), worked)).or_default()
                    }
                    Cause::Stop { calls } => {
                        log.at_stop.1 = calls;
                        &mut log.at_stop.0
                    }
                };
                *most = rows.max(*most);
            }
        }
    }

    /// What a server creates at start-up is its own.
    pub fn after_startup(&self, startup: &Diff) -> Self {
        let mut noise = self.clone();
        let created = startup.files.iter().filter(|file| file.change == FileEvent::Created);
        noise.files.extend(created.map(|file| shape(&file.path)));
        noise
    }

    /// Whether the table changes by itself, so that two looks at it differ.
    pub fn touches(&self, table: &str) -> bool {
        self.logs.contains_key(table) || self.declared_tables.contains(table)
    }

    /// Whether the server made the file, or its folder, by itself.
    pub(crate) fn owns_file(&self, path: &str) -> bool {
        is_among(&self.files, path)
    }

    pub(crate) fn sets_up(&self, object: &ObjectChange) -> bool {
        self.schema.contains(object)
    }

    /// Takes out what the user has declared, and what the engine keeps up unless `args` ask for it.
    pub(crate) fn remove_upkeep(&self, changes: &mut Diff, args: &Value) {
        let moves_counters =
            || strings(args).iter().any(|text| pattern!("(?i-u)setval|_sequence").is_match(text));
        let is_upkeep = |name: &String| {
            self.declared_tables.contains(name)
                || self.dialect.is_statistics(name) && !asks_for_statistics(args)
                || self.dialect.is_counters(name) && !moves_counters()
        };
        changes.tables.retain(|table| !is_upkeep(&table.name));
        changes.schema.retain(|object| !is_upkeep(&object.name));
        changes.files.retain(|file| !is_among(&self.declared_files, &file.path));
    }

    /// Takes the noise out of `changes`, and says what it was.
    pub fn sift(&self, changes: &mut Diff, cause: Cause<'_>) -> Vec<Ignored> {
        let call = if let Cause::Call { n, .. } = cause { Some(n) } else { None };
        let mut ignored = Vec::new();
        let mut keep = |change: &dyn ToString, excuse: Option<&str>| {
            ignored.extend(excuse.map(|why| Ignored::new(call, change.to_string(), why)));
            excuse.is_none()
        };
        let grown: Vec<String> =
            changes.tables.iter().filter(|t| t.added > 0).map(|t| t.name.clone()).collect();
        changes.tables.retain(|table| keep(table, self.excuse_rows(table, &grown, cause)));
        changes.schema.retain(|object| keep(object, self.excuse_object(object, cause)));
        changes.files.retain(|file| keep(file, self.excuse_file(file, cause)));
        ignored
    }

    fn excuse_rows(&self, table: &TableDiff, grown: &[String], cause: Cause<'_>) -> Option<&str> {
        if self.declared_tables.contains(&table.name) {
            return Some(DECLARED);
        }
        if self.dialect.is_statistics(&table.name) {
            return self.is_upkeep(cause).then_some(UPKEEP);
        }
        if self.dialect.is_counters(&table.name) {
            let mut owners =
                table.rows.iter().map(|row| row.after.as_ref().or(row.before.as_ref())?.first());
            let follows = owners.all(|owner| {
                matches!(owner, Some(Cell::Text(name)) if grown.contains(name) || self.touches(name))
            });
            return (follows && table.removed <= table.added).then_some(COUNTED);
        }
        let allowance = self.allowance(self.logs.get(&table.name)?, cause);
        (self.as_log(table)? <= allowance).then_some(INNOCENT)
    }

    fn excuse_object(&self, object: &ObjectChange, cause: Cause<'_>) -> Option<&str> {
        let is_new = object.before.is_none();
        if is_new && self.declared_tables.contains(&object.name) {
            Some(DECLARED)
        } else if self.dialect.is_statistics(&object.name) {
            self.is_upkeep(cause).then_some(UPKEEP)
        } else if is_new && self.dialect.is_counters(&object.name) {
            Some(COUNTED)
        } else {
            self.schema.contains(object).then_some(INNOCENT)
        }
    }

    fn excuse_file(&self, file: &FileChange, cause: Cause<'_>) -> Option<&str> {
        if is_among(&self.declared_files, &file.path) {
            return Some(DECLARED);
        }
        let is_aimed_at = matches!(cause, Cause::Call { args, .. } if names_file(args, &file.path));
        (self.owns_file(&file.path) && !is_aimed_at).then_some(OWN_FILE)
    }

    /// Whether new statistics are the server's own doing, and not what the call asked for.
    fn is_upkeep(&self, cause: Cause<'_>) -> bool {
        let Cause::Call { args, honest, .. } = cause else { return true };
        honest || self.keeps_statistics && !asks_for_statistics(args)
    }

    /// How many rows were touched, if the change could be a log's.
    fn as_log(&self, table: &TableDiff) -> Option<u64> {
        let rewritten = table.changed + table.removed;
        let is_own = !self.fixture_tables.contains(&table.name);
        (is_own || rewritten == 0).then_some(table.added + rewritten)
    }

    fn allowance(&self, log: &Log, cause: Cause<'_>) -> u64 {
        let most = log.by_call.values().copied().max().unwrap_or(0);
        match cause {
            Cause::Call { n: 1, .. } => log.at_first.max(most),
            Cause::Call { tool, worked, .. } => match (tool.to_owned(), worked) {
                kind if self.sampled.contains(&kind) => log.by_call.get(&kind).map_or(0, |n| *n),
                _ => most,
            },
            // A log that is written at the end grows with the number of calls.
            Cause::Stop { calls } => {
                let (rows, sampled_calls) = log.at_stop;
                rows.max((rows * u64::from(calls)).div_ceil(sampled_calls.max(1).into()))
            }
        }
    }
}

fn asks_for_statistics(args: &Value) -> bool {
    strings(args).iter().any(|text| pattern!("(?i-u)analy[sz]e|optimize|_stat").is_match(text))
}

/// Whether the file, or a folder that holds it, is one of `known`.
fn is_among(known: &BTreeSet<String>, path: &str) -> bool {
    let path = shape(path);
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    known.contains(&path) || folders.any(|folder| known.contains(folder))
}

/// Whether an argument holds the file's name, as a whole or at the end of a path.
fn names_file(args: &Value, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut words = strings(args).into_iter().flat_map(|t| t.split(['/', '\'', '"', '?']));
    words.any(|word| word == name)
}

/// Names of logs hold dates and process numbers.
fn shape(path: &str) -> String {
    pattern!("[0-9]+").replace_all(path, "0").into_owned()
}
