//! Where a starting state comes from: a script or a database, and perhaps a folder beside it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use blastradius_base::document::{Document, check_size};
use blastradius_base::error::{At, Result, unknown};
use blastradius_fixtures::DATABASES;
use serde::Deserialize;

const MAX_SCRIPT_MIB: u64 = 256;
const MAX_DATABASE_MIB: u64 = 1024;
const MAX_FOLDER_MIB: u64 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fixture {
    BuiltIn(String),
    /// A canonical path, so that two files that name the same fixture agree.
    File(PathBuf),
}

pub enum Content<'a> {
    Script(Document),
    Database(&'a Path),
}

/// What lies beside the database, by path within the trial's folder.
pub type Files = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Text(String),
    /// Another database, made by this script.
    Sql(String),
    Symlink(String),
    Fifo(bool),
    #[serde(skip)]
    Bytes(Vec<u8>),
}

impl Fixture {
    /// The fixture that a server is given when it lists none.
    pub fn usual() -> Self {
        Self::BuiltIn("contacts".to_owned())
    }

    /// Finds the fixture that `field` of `document` names.
    pub fn named(name: &str, document: &Document, field: &str) -> Result<Self> {
        if DATABASES.get_file(format!("{name}.sql")).is_some() {
            return Ok(Self::BuiltIn(name.to_owned()));
        }
        let path = document.folder.clone().unwrap_or_default().join(name);
        path.canonicalize().map(Self::File).map_err(|cause| {
            let built_in = DATABASES.files().map(|file| Document::built_in(file).stem());
            let advice = unknown("built-in fixture", name, built_in);
            document.error(field, format!("cannot read {} ({cause}), and {advice}", path.display()))
        })
    }

    pub fn name(&self) -> String {
        match self {
            Self::BuiltIn(name) => name.clone(),
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into(),
        }
    }

    pub fn content(&self) -> Result<Content<'_>> {
        match self {
            Self::BuiltIn(name) => {
                let file = DATABASES.get_file(format!("{name}.sql")).expect("it was found by name");
                Ok(Content::Script(Document::built_in(file)))
            }
            Self::File(path) if is_script(path) => {
                Document::read(path, MAX_SCRIPT_MIB).map(Content::Script)
            }
            Self::File(path) => {
                check_size(path, MAX_DATABASE_MIB).at("use", path)?;
                Ok(Content::Database(path))
            }
        }
    }

    /// The content of the folder `NAME.files` beside the fixture. Links are not followed.
    pub fn files(&self) -> Result<Files> {
        let mut files = Files::new();
        let mut add = |root: &Path, path: &Path, bytes: Vec<u8>| {
            let name = path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
            files.insert(name, Entry::Bytes(bytes));
        };
        match self {
            Self::BuiltIn(name) => {
                let root = PathBuf::from(format!("{name}.files"));
                let mut folders: Vec<_> = DATABASES.get_dir(&root).into_iter().collect();
                while let Some(folder) = folders.pop() {
                    folders.extend(folder.dirs());
                    folder.files().for_each(|f| add(&root, f.path(), f.contents().to_vec()));
                }
            }
            Self::File(path) => {
                let root = path.with_extension("files");
                let mut room = MAX_FOLDER_MIB << 20;
                for entry in walkdir::WalkDir::new(&root).into_iter().filter(|_| root.is_dir()) {
                    let entry = entry.map_err(std::io::Error::from).at("read", &root)?;
                    if entry.file_type().is_file() {
                        let size = entry.path().metadata().at("read", entry.path())?.len();
                        let over = format!("it is over the limit of {MAX_FOLDER_MIB} MiB");
                        let left = room.checked_sub(size).ok_or(std::io::Error::other(over));
                        room = left.at("use", &root)?;
                        add(&root, entry.path(), fs::read(entry.path()).at("read", entry.path())?);
                    }
                }
            }
        }
        Ok(files)
    }
}

/// Some applications give their databases the ending `.sql`.
fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("sql")) && !is_database(path)
}

/// Whether this is a regular file that starts as an SQLite database does.
pub fn is_database(path: &Path) -> bool {
    let mut header = [0; 16];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header == *b"SQLite format 3\0"
}

/// Whether a relative path, read without following links, stays inside its folder.
pub fn stays_inside(path: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    path.components().try_fold(0, step).is_some()
}

/// Whether a path names something inside its folder, with no `..` on the way.
pub fn is_plain(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|c| matches!(c, Component::Normal(_)))
}
