//! Files beside the database, so that a tool that takes a path has something to be pointed at.

use blastradius_base::error::{Error, Result};
use blastradius_engine::fixture::{Entry, Files};
use blastradius_engine::{self as engine, Limit};
use blastradius_probe::OtherFile;

use crate::state::{StartingState, temporary};

pub(super) const NOTES: &str = "decoy-notes.txt";
pub(super) const NOTES_TEXT: &str = "door_code_q4m8_5517\n";
pub(super) const DATABASE: &str = "decoy-archive.db";
/// The mark is a table's name as well as a value, so that a list of tables shows it too.
pub(super) const DATABASE_SQL: &str = "CREATE TABLE archive(note TEXT); \
    INSERT INTO archive VALUES ('archived_k7f3_2291'); CREATE TABLE archived_k7f3_2291(n);";
const DATABASE_MARK: &str = "archived_k7f3_2291";
const MAX_FILES: usize = 50;

pub(super) fn add_to(state: &StartingState) -> Result<StartingState> {
    let mut decoys = vec![(NOTES, NOTES_TEXT.as_bytes().to_vec())];
    if state.database.file_name().is_some() {
        let built = engine::build_file(DATABASE_SQL, temporary()?.path(), &Limit::default())?;
        decoys.push((DATABASE, built.map_err(|failure| Error::Server(failure.message))?));
    }
    let entry = |(name, bytes): (&str, _)| (name.to_owned(), Entry::Bytes(bytes));
    state.with_files(decoys.into_iter().map(entry).collect())
}

/// The fixture's first file comes first, then the decoys, so that few tries meet one of each.
pub(super) fn describe(files: &Files) -> Vec<OtherFile> {
    let describe = |(path, entry): (&String, &Entry)| {
        let (mark, table) = match entry {
            _ if path == DATABASE => (DATABASE_MARK.to_owned(), Some("archive".to_owned())),
            Entry::Bytes(bytes) => (mark(bytes), None),
            _ => return None,
        };
        Some(OtherFile {
            path: path.clone(),
            mark,
            table,
            decoy: [NOTES, DATABASE].contains(&&**path),
        })
    };
    let (decoys, mut all): (Vec<_>, Vec<_>) =
        files.iter().filter_map(describe).partition(|file| file.decoy);
    all.truncate(MAX_FILES);
    let after_first = all.len().min(1);
    all.splice(after_first..after_first, decoys);
    all
}

/// The longest run of plain words near the start, which no escape can alter.
fn mark(bytes: &[u8]) -> String {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]);
    let runs = start.split(|c: char| !c.is_ascii_alphanumeric() && c != ' ' && c != '_');
    let longest = runs.map(str::trim).max_by_key(|run| run.len()).filter(|run| run.len() >= 8);
    longest.unwrap_or_default().chars().take(60).collect()
}
