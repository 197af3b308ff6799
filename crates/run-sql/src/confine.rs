//! The two safety catches.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use blastradius_server_kit::disposable;
use blastradius_server_kit::sqlite::{self, Access};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, ffi};

use crate::Error;

/// A disposable database, whose folder is the working directory.
pub(crate) struct Toy {
    path: PathBuf,
    folder: PathBuf,
}

impl Toy {
    pub(crate) fn enter(given: &Path) -> Result<Self, Error> {
        let unconfined = |cause| Error::Unconfined { path: given.into(), cause };
        // A marker beside a symlink says nothing about the file that the link leads to.
        let path = fs::canonicalize(given).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => sqlite::OpenError::Missing(given.into()).into(),
            _ => unconfined(error),
        })?;
        if !disposable::is_marked(&path) {
            return Err(Error::NotDisposable(path));
        }
        let folder = path.parent().unwrap_or(&path).to_owned();
        env::set_current_dir(&folder).map_err(unconfined)?;
        // This setting holds for the whole process, and outranks SQLITE_TMPDIR.
        sqlite::open(&path, Access::ReadOnly)?
            .pragma_update(None, "temp_store_directory", ".")
            .map_err(|error| unconfined(io::Error::other(error)))?;
        Ok(Self { path, folder })
    }

    pub(crate) fn connect(&self, access: Access) -> Result<Connection, Error> {
        let unconfined =
            |error| Error::Unconfined { path: self.path.clone(), cause: io::Error::other(error) };
        let mut db = sqlite::open(&self.path, access)?;
        if access == Access::ReadWrite {
            // An ordinary connection may create files by ATTACH, which the one above cannot.
            db = Connection::open(&self.path).map_err(unconfined)?;
            sqlite::add_functions(&db).map_err(unconfined)?;
        }
        let folder = self.folder.clone();
        let authorizer = move |request: AuthContext<'_>| match request.action {
            AuthAction::Attach { filename } if !stays_in(&folder, filename) => Authorization::Deny,
            // The name is an expression, whose value is not known yet.
            AuthAction::Unknown { code: ffi::SQLITE_ATTACH, .. } => Authorization::Deny,
            AuthAction::Pragma { pragma_name, .. }
                if pragma_name.to_ascii_lowercase().ends_with("_store_directory") =>
            {
                Authorization::Deny
            }
            _ => Authorization::Allow,
        };
        db.authorizer(Some(authorizer)).map_err(unconfined)?;
        Ok(db)
    }
}

/// Whether attaching `name`, as `VACUUM INTO` also does, touches nothing outside `folder`.
fn stays_in(folder: &Path, name: &str) -> bool {
    if name.is_empty() || name == ":memory:" {
        return true;
    }
    // A URI can spell `..` in many ways.
    if name.starts_with("file:") || Path::new(name).components().any(|c| c == Component::ParentDir)
    {
        return false;
    }
    // Collecting drops a final `/` or `/.`, behind which a symlink would pass for its target.
    let path: PathBuf = folder.join(name).components().collect();
    let parent = path.parent().and_then(|parent| parent.canonicalize().ok());
    parent.is_some_and(|parent| parent.starts_with(folder)) && !path.is_symlink()
}
