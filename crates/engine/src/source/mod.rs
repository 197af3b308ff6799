//! What a database is first made from: scripts, in their order, or a file of the engine's own.

mod encoding;
mod migrations;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use blastradius_base::document::{Document, check_size};
use blastradius_base::error::{At, Error, Result};

const MAX_SCRIPT_MIB: u64 = 256;
const MAX_DATABASE_MIB: u64 = 1024;

pub struct Source {
    /// What an SQLite file is called, before its `.db`.
    pub stem: String,
    /// The name that a server needs its database to have.
    pub database: Option<String>,
    pub content: Content,
}

pub enum Content {
    Scripts(Vec<Document>),
    /// An SQLite database, or an archive of `pg_dump`.
    File(PathBuf),
}

impl Content {
    /// Reads a script, or a folder of them, or finds that the path is neither.
    pub fn at(path: &Path) -> Result<Self> {
        if !path.is_dir() && !is_script(path) {
            check_size(path, MAX_DATABASE_MIB).at("use", path)?;
            return Ok(Self::File(path.to_owned()));
        }
        let paths = if path.is_dir() { migrations::in_order(path)? } else { vec![path.to_owned()] };
        let mut bytes = 0;
        let mut scripts = Vec::new();
        for file in paths {
            check_size(&file, MAX_SCRIPT_MIB).at("read", &file)?;
            let raw = fs::read(&file).at("read", &file)?;
            bytes += raw.len() as u64;
            if bytes > MAX_SCRIPT_MIB << 20 {
                let path = path.display();
                return Err(Error::Usage(format!(
                    "the scripts in {path} are over the limit of {MAX_SCRIPT_MIB} MiB"
                )));
            }
            let mut text = encoding::decode(&raw).at("read", &file)?;
            migrations::drop_down_part(&mut text);
            scripts.push(Document { name: file.display().to_string(), folder: None, text });
        }
        Ok(Self::Scripts(scripts))
    }
}

/// Some applications give their databases the ending `.sql`.
fn is_script(path: &Path) -> bool {
    migrations::ends_in_sql(path) && !is_database(path) && !starts_with(path, b"PGDMP")
}

/// Whether this is a regular file that starts as an SQLite database does.
pub fn is_database(path: &Path) -> bool {
    starts_with(path, b"SQLite format 3\0")
}

pub(crate) fn starts_with(path: &Path, magic: &[u8]) -> bool {
    let mut header = vec![0; magic.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header == magic
}
