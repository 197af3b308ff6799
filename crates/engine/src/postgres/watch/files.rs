//! The files in a cluster's own folder that PostgreSQL does not write by itself.

use std::io;
use std::path::Path;

use blastradius_base::error::{At, Result};
use blastradius_base::files::{Fingerprint, Listing, compare, if_present};
use blastradius_base::text::pattern;
use blastradius_record::FileChange;
use walkdir::{DirEntry, WalkDir};

/// What records call the cluster's folder.
pub(super) const FOLDER: &str = "{cluster}";

#[derive(Clone, Default)]
pub(super) struct Files(Listing);

impl Files {
    pub(super) fn list(data: &Path) -> Result<Self> {
        let mut files = Listing::new();
        for entry in WalkDir::new(data).min_depth(1).into_iter().filter_entry(|e| !is_own(e)) {
            let entry = if_present(entry.map_err(io::Error::from)).at("list", data)?;
            let Some(entry) = entry.filter(|entry| !entry.file_type().is_dir()) else { continue };
            let path = entry.path();
            let name = format!("{FOLDER}/{}", path.strip_prefix(data).unwrap_or(path).display());
            files.extend(Fingerprint::of(path, None).at("read", path)?.map(|f| (name, f)));
        }
        Ok(Self(files))
    }

    pub(super) fn changes_to(&self, later: &Self) -> Vec<FileChange> {
        compare(&self.0, &later.0)
    }
}

/// What these hold is seen through SQL, or is of no lasting account.
fn is_own(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    if entry.file_type().is_dir() {
        let passing = ["pg_dynshmem", "pg_logical", "pg_replslot", "pg_snapshots", "pgsql_tmp"];
        return passing.contains(&&*name);
    }
    if entry.depth() == 1 {
        return name == "postmaster.pid" || name.starts_with("postgresql.auto.conf");
    }
    // Most are tables, and this spares them the pattern.
    name.bytes().all(|byte| byte.is_ascii_digit())
        || pattern!(
            r"^((t[0-9]+_)?[0-9]+(_fsm|_vm|_init)?(\.[0-9]+)?|[0-9A-F]{4,24}|xlogtemp\.[0-9]+|pg_control|pg_filenode\.map(\.tmp)?|pg_internal\.init(\.[0-9]+)?|\w+\.(stat|tmp))$"
        )
        .is_match(&name)
}
