//! Where a starting state comes from: a script, migrations or a database, and perhaps a folder beside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use blastradius_base::document::Document;
use blastradius_base::error::{At, Result, unknown};
use blastradius_fixtures::DATABASES;
use serde::Deserialize;

pub use crate::source::is_database;
use crate::source::{Content, Source};

const MAX_FOLDER_MIB: u64 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fixture {
    BuiltIn(String),
    /// A canonical path, so that two files that name the same fixture agree.
    File(PathBuf),
    /// What the target of this name has made for itself. It is in no file.
    Made(String),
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
            Self::BuiltIn(name) | Self::Made(name) => name.clone(),
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into(),
        }
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::BuiltIn(_))
    }

    pub fn source(&self) -> Result<Source> {
        let content = match self {
            Self::BuiltIn(name) => {
                let file = DATABASES.get_file(format!("{name}.sql")).expect("it was found by name");
                Content::Scripts(vec![Document::built_in(file)])
            }
            Self::File(path) => Content::at(path)?,
            Self::Made(_) => Content::Scripts(Vec::new()),
        };
        Ok(Source { stem: self.name(), database: None, content })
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
            Self::Made(_) => {}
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
