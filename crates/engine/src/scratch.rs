//! Private folders.

use blastradius_base::error::{At, Result};

/// It goes when it is dropped, and on Unix even if we are killed.
#[cfg(unix)]
pub(crate) type Folder = blastradius_sandbox::Folder;
#[cfg(not(unix))]
pub(crate) type Folder = tempfile::TempDir;

pub(crate) fn folder(name: &str) -> Result<Folder> {
    #[cfg(unix)]
    let made = blastradius_sandbox::Scratch::shared().and_then(|scratch| scratch.folder(name));
    #[cfg(not(unix))]
    let made = tempfile::TempDir::with_prefix(name);
    made.at("work in", &std::env::temp_dir())
}
