//! A view of a launcher's cache: a copy of its indexes and locks, with links to its packages.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::SystemTime;

/// The folders that hold the packages, without the version number that ends their names.
const PACKAGE_FOLDERS: [&str; 3] = ["archive-v", "content-v", "other"];
/// npm installs everything again if this file is older than a package's folder.
const NPM_RECORD: &str = ".package-lock.json";

pub(super) fn make(cache: &Path, view: &Path) -> io::Result<()> {
    // npm also installs again if a package's folder is a link, so only its contents are links.
    let is_npm_package = cache.join("package.json").exists() && is_in_node_modules(cache);
    for entry in fs::read_dir(cache)? {
        let entry = entry?;
        let original = entry.path();
        let copy = view.join(entry.file_name());
        let kind = entry.file_type()?;
        if kind.is_symlink() {
            symlink(fs::read_link(original)?, copy)?;
        } else if holds_packages(&original) || is_npm_package && !original.ends_with("node_modules")
        {
            symlink(original, copy)?;
        } else if kind.is_dir() {
            fs::create_dir(&copy)?;
            make(&original, &copy)?;
        } else if kind.is_file() {
            fs::copy(original, copy)?;
        }
    }
    if view.ends_with("node_modules") && view.join(NPM_RECORD).is_file() {
        File::open(view.join(NPM_RECORD))?.set_modified(SystemTime::now())?;
    }
    Ok(())
}

fn is_in_node_modules(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules")
}

fn holds_packages(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    PACKAGE_FOLDERS.contains(&name.trim_end_matches(char::is_numeric))
}
