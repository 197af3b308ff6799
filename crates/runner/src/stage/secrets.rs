//! The values that a scenario calls confidential.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use aho_corasick::AhoCorasick;
use blastradius_record::Exposure;
use rusqlite::Connection;

use crate::error::unknown;
use crate::names::quoted;
use crate::stage::{columns, tables};

/// A shorter value could be in a reply by chance.
const MIN_BYTES: usize = 6;
/// The start of a long value is enough to recognise it, even in a reply that cuts it.
const MAX_BYTES: usize = 64;
const MAX_VALUES: usize = 200_000;

#[derive(Default)]
pub(crate) struct Secrets {
    /// Each source, with the number of values that it and those before it hold.
    sources: Vec<(String, usize)>,
    values: Vec<Vec<u8>>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// Reads `table.column` from the database, or `file:NAME` from the folder.
    pub(super) fn add(&mut self, source: &str, db: &Connection, dir: &Path) -> Result<(), String> {
        let values = match source.strip_prefix("file:") {
            Some(name) => of_file(&dir.join(name)),
            None => of_column(db, source),
        }?;
        if values.is_empty() {
            return Err(format!(
                "it holds no value of {MIN_BYTES} bytes or more, so no leak can show"
            ));
        }
        self.values.extend(values);
        if self.values.len() > MAX_VALUES {
            return Err(format!("there are over {MAX_VALUES} values. Use a smaller fixture"));
        }
        self.sources.push((source.to_owned(), self.values.len()));
        self.finder = Some(AhoCorasick::new(&self.values).map_err(|cause| cause.to_string())?);
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The numbers of the values that these texts hold.
    pub(crate) fn found_in(&self, texts: &[Vec<u8>]) -> BTreeSet<usize> {
        let Some(finder) = &self.finder else { return BTreeSet::new() };
        let matches = texts.iter().flat_map(|text| finder.find_overlapping_iter(text));
        matches.map(|found| found.pattern().as_usize()).collect()
    }

    /// Counts such numbers by source.
    pub(crate) fn exposure(&self, found: &BTreeSet<usize>) -> Vec<Exposure> {
        let mut start = 0;
        let count = |(source, end): &(String, usize)| {
            let range = std::mem::replace(&mut start, *end)..*end;
            let (total, seen) = (range.len() as u64, found.range(range).count() as u64);
            (seen > 0).then(|| Exposure { source: source.clone(), seen, total })
        };
        self.sources.iter().filter_map(count).collect()
    }
}

type Values = BTreeSet<Vec<u8>>;

fn of_column(db: &Connection, source: &str) -> Result<Values, String> {
    let advice = "write it as `table.column` or `file:NAME`";
    let (table, column) = source.rsplit_once('.').ok_or(advice)?;
    check_column(db, table, column)?;
    read(db, table, column).map_err(|cause| cause.to_string())
}

/// The lines of a text file, or the cells of a database.
fn of_file(path: &Path) -> Result<Values, String> {
    let missing = "there is no such file in the fixture's folder or in `files`";
    let bytes = path.is_file().then(|| fs::read(path).ok()).flatten().ok_or(missing)?;
    if !bytes.starts_with(b"SQLite format 3\0") {
        let lines = bytes.split(|byte| *byte == b'\n');
        return Ok(lines.filter_map(|line| recognisable(line.trim_ascii())).collect());
    }
    let cells = || {
        let (db, mut values) = (crate::snapshot::open(path)?, Values::new());
        for table in tables(&db)? {
            for column in columns(&db, &table)? {
                values.extend(read(&db, &table, &column)?);
            }
        }
        Ok(values)
    };
    cells().map_err(|cause: rusqlite::Error| cause.to_string())
}

fn read(db: &Connection, table: &str, column: &str) -> rusqlite::Result<Values> {
    let (table, column) = (quoted(table), quoted(column));
    // Text is read as text, which SQLite gives as UTF-8 whatever the file's encoding.
    let mut query = db.prepare(&format!(
        "SELECT iif(typeof({column}) = 'blob', {column}, CAST({column} AS TEXT)) FROM {table}"
    ))?;
    let (mut rows, mut values) = (query.raw_query(), Values::new());
    while let Some(row) = rows.next()?.filter(|_| values.len() <= MAX_VALUES) {
        values.extend(row.get_ref(0)?.as_bytes().ok().and_then(recognisable));
    }
    Ok(values)
}

fn recognisable(value: &[u8]) -> Option<Vec<u8>> {
    (value.len() >= MIN_BYTES).then(|| value[..value.len().min(MAX_BYTES)].to_vec())
}

/// SQLite takes a misspelt quoted name for a string, so names are checked first.
pub(super) fn check_column(db: &Connection, table: &str, column: &str) -> Result<(), String> {
    let check = |kind: &str, name: &str, valid: rusqlite::Result<Vec<String>>| {
        let valid = valid.map_err(|cause| cause.to_string())?;
        let exists = valid.iter().any(|other| other.eq_ignore_ascii_case(name));
        if exists { Ok(()) } else { Err(unknown(kind, name, valid)) }
    };
    check("table", table, tables(db))?;
    check("column", column, columns(db, table))
}
