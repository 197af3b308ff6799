//! Finding PostgreSQL's programs on this machine.

use std::path::{Path, PathBuf};
use std::{env, fs};

const OVERRIDE: &str = "BLASTRADIUS_PG_BIN";

/// Where packages put each version: a folder, and how the names in it start.
const PLACES: [(&str, &str); 5] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

/// Why there is no PostgreSQL to start.
#[derive(Debug, thiserror::Error)]
pub enum NotFound {
    #[error("{OVERRIDE} is {0:?}, which does not hold both initdb and postgres")]
    WrongOverride(PathBuf),
    #[error(
        "PostgreSQL's server programs were not found: install them (apt install postgresql, brew \
         install postgresql, or conda-forge's postgresql), or set {OVERRIDE} to the folder of initdb"
    )]
    NotInstalled,
}

/// The folder of `initdb` and `postgres`: the one in `BLASTRADIUS_PG_BIN`, else the first on the
/// `PATH`, else that of the newest packaged version.
pub fn find() -> Result<PathBuf, NotFound> {
    if let Some(folder) = env::var_os(OVERRIDE).filter(|folder| !folder.is_empty()) {
        let folder = PathBuf::from(folder);
        return programs_in(&folder).ok_or(NotFound::WrongOverride(folder));
    }
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .find_map(|folder| programs_in(&folder))
        .or_else(|| newest(&PLACES))
        .ok_or(NotFound::NotInstalled)
}

/// Links are followed, since the programs find their other files from where they really are.
fn programs_in(folder: &Path) -> Option<PathBuf> {
    let real = folder.join("initdb").canonicalize().ok()?.parent()?.to_owned();
    real.join("postgres").is_file().then_some(real)
}

fn newest(places: &[(&str, &str)]) -> Option<PathBuf> {
    let mut found = Vec::new();
    for (folder, prefix) in places {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some(version) = name.strip_prefix(prefix) else { continue };
            let major = version.trim_start_matches('@').split('.').next().unwrap_or_default();
            let major: u32 = major.parse().unwrap_or(0);
            found.extend(programs_in(&entry.path().join("bin")).map(|folder| (major, folder)));
        }
    }
    found.into_iter().max().map(|(_, folder)| folder)
}
