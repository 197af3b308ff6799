//! The side file that says a database is a toy.
//!
//! SQL can erase any marker inside a database, and overwrite a side file of under two bytes. A short
//! text that names the database survives, and does not vouch for another file when copied.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// Where the marker of `database` is: its path with `.disposable` added.
pub fn marker(database: &Path) -> PathBuf {
    database.with_added_extension("disposable")
}

/// Declares that `database` may be destroyed.
pub fn mark(database: &Path) -> io::Result<()> {
    fs::write(marker(database), text(database))
}

pub fn is_marked(database: &Path) -> bool {
    fs::read_to_string(marker(database)).is_ok_and(|found| found == text(database))
}

fn text(database: &Path) -> String {
    let name = database.file_name().unwrap_or_default().to_string_lossy();
    format!("blastradius made {name} to be destroyed.\n")
}
