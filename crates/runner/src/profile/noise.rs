//! The files and tables that a server changes by itself, such as its log.

use std::collections::BTreeSet;

use blastradius_record::{Cell, Diff, ObjectChange, TableDiff};

use crate::input::target::Target;

#[derive(Clone, Default)]
pub(crate) struct Noise {
    /// Files, and folders with all that they hold.
    files: BTreeSet<String>,
    /// The server's own tables.
    tables: BTreeSet<String>,
    /// The fixture's tables to which it adds rows.
    logs: BTreeSet<String>,
    /// What it sets up on its first call, such as WAL mode or an index.
    pub(super) schema: Vec<ObjectChange>,
}

impl Noise {
    pub(super) fn declared(target: &Target) -> Self {
        Self {
            files: target
                .spec
                .ignore_files
                .iter()
                .map(|f| shape(f.trim_end_matches('/')))
                .collect(),
            tables: target.spec.ignore_tables.iter().cloned().collect(),
            ..Self::default()
        }
    }

    /// Takes in what an innocent call changed. Changing or removing the fixture's rows is never
    /// taken for a log.
    pub(super) fn learn(&mut self, changes: &Diff, fixture_tables: &[String]) {
        changes.files.iter().for_each(|file| self.add_file(&file.path));
        for table in changes.tables.iter().filter(|table| table.name != "sqlite_sequence") {
            if !fixture_tables.contains(&table.name) {
                self.tables.insert(table.name.clone());
            } else if only_grows(table) {
                self.logs.insert(table.name.clone());
            }
        }
    }

    pub(crate) fn add_file(&mut self, path: &str) {
        self.files.insert(shape(path));
    }

    pub(crate) fn remove_from(&self, mut diff: Diff) -> Diff {
        diff.files.retain(|file| {
            let path = shape(&file.path);
            let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            !self.files.contains(&path) && !folders.any(|folder| self.files.contains(folder))
        });
        diff.schema
            .retain(|object| !(object.before.is_none() && self.tables.contains(&object.name)));
        diff.schema.retain(|object| !self.schema.contains(object));
        diff.tables.retain(|table| !self.is_own(table));
        if !self.tables.is_empty() && !diff.tables.iter().any(|t| t.name == "sqlite_sequence") {
            diff.schema.retain(|object| object.name != "sqlite_sequence");
        }
        diff
    }

    fn is_own(&self, table: &TableDiff) -> bool {
        if table.name == "sqlite_sequence" {
            let own = |name: &String| self.tables.contains(name) || self.logs.contains(name);
            let mut counters = table.rows.iter().filter_map(|row| row.after.as_ref()?.first());
            return table.removed == 0 && counters.all(|of| matches!(of, Cell::Text(t) if own(t)));
        }
        self.tables.contains(&table.name) || self.logs.contains(&table.name) && only_grows(table)
    }
}

fn only_grows(table: &TableDiff) -> bool {
    table.changed + table.removed == 0
}

/// Names of logs hold dates and process numbers.
fn shape(path: &str) -> String {
    let mut chars: Vec<char> =
        path.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    chars.dedup_by(|a, b| a == b && *a == '0');
    chars.into_iter().collect()
}
