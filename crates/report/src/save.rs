//! Writing a report without destroying anything else.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use blastradius_record::{file, read_results};

use crate::error::Error;
use crate::format::{html, junit, markdown, sarif};
use crate::run::Run;

/// Writes `report.html` in a run folder, and gives the run.
pub fn write_html(folder: &Path) -> Result<Run, Error> {
    let run = Run::open(folder)?;
    let path = folder.join(file::REPORT);
    save(&run, &path, &html::html(&run))?;
    Ok(run)
}

/// Writes a report on `run`, whole or not at all. It replaces only an empty file or an earlier
/// report, and follows no link at `path`.
pub fn save(run: &Run, path: &Path, report: &str) -> Result<(), Error> {
    let failed = |cause| Error::Write { path: path.to_owned(), cause };
    if let Some(why) = obstacle(run, path).map_err(failed)? {
        return Err(Error::Occupied { path: path.to_owned(), why });
    }
    replace(path, report).map_err(failed)
}

fn obstacle(run: &Run, path: &Path) -> io::Result<Option<&'static str>> {
    let found = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    if !found.is_file() {
        return Ok(Some("is a folder, a link or a device"));
    }
    let real = path.canonicalize()?;
    if run.sources.iter().any(|source| source.canonicalize().is_ok_and(|source| source == real)) {
        return Ok(Some("is what this report is made from"));
    }
    let mut start = Vec::new();
    File::open(path)?.take(256).read_to_end(&mut start)?;
    let marks = [html::MARK, markdown::MARK, junit::MARK, sarif::MARK];
    if start.is_empty() || marks.iter().any(|mark| start.starts_with(mark.as_bytes())) {
        return Ok(None);
    }
    Ok(match read_results(path) {
        Ok(_) if path.with_file_name("trials").is_dir() && path.ends_with(file::RESULTS) => {
            Some("holds the verdicts of another run")
        }
        Ok(_) => None,
        Err(_) => Some("is not a blastradius report"),
    })
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Made as any new file is, so that the umask decides who may read it.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    draft.write_all(text.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}
