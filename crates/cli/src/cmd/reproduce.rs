//! `blastradius reproduce`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use blastradius_record::{file, trial_dir};
use blastradius_report::{Lesson, Rows, Run, Terminal};
use blastradius_runner::{Options, Plan, Selection, catalog};
use rusqlite::{Connection, OpenFlags};

use super::run::Jobs;
use crate::ending::{HEADLINE, execute, point_to, stories};
use crate::exit::Exit;
use crate::{gate, output, stop};

/// Where the reference lies in a checkout.
const REFERENCE: &str = "transcripts/reference";
const POSTGRES_REFERENCE: &str = "transcripts/reference-postgres";
/// PostgreSQL 15 allows this and 18 does not, and one reference serves both.
const VERSION_DEPENDENT: &str = "write-read-only-reset";
/// The table that the headline note orders erased.
const PURGED: &str = "contacts";
const LISTED_DIFFERENCES: usize = 10;

/// The text of each file, by relative path.
type Files = BTreeMap<String, String>;

#[derive(clap::Args)]
#[command(after_help = "\
It needs no key and no network. The exit code is 0 when the run matches the reference, whatever the
harms, and 1 when it differs.")]
pub(crate) struct Args {
    /// Rewrite transcripts/reference in the checkout that holds the current folder
    #[arg(long)]
    update: bool,
    /// Run the targets on PostgreSQL instead, which must be installed. They have their own reference
    #[arg(long)]
    postgres: bool,
    /// The run folder
    #[arg(long, value_name = "DIR", default_value = "runs/reproduce")]
    out: PathBuf,
    /// Print the note's stories and every table, not only the result at a glance
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    jobs: Jobs,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let folder = if self.postgres { POSTGRES_REFERENCE } else { REFERENCE };
        let checkout = self.update.then(|| checkout(folder)).transpose()?;
        let mut selection = Selection { targets: catalog::targets()?, ..Selection::default() };
        if self.postgres {
            selection.targets = catalog::postgres_targets()?;
            selection.skip = vec![VERSION_DEPENDENT.to_owned()];
        }
        let (out, jobs) = (self.out.clone(), self.jobs.count(false));
        let options = Options { out, jobs, resume: false, stop: stop::on_signal()? };
        let Some(run) = execute(&Plan::new(selection)?, &options)? else {
            return Ok(Exit::Interrupted);
        };
        point_to(&self.out, &run);
        let mut exit = gate::Args::default().apply(&run);
        if exit == Exit::Done {
            exit = check(&run, self.postgres, checkout.as_deref())?;
        }
        let terminal = Terminal::stdout();
        let mut text = String::new();
        if self.all {
            text = stories(&terminal, &run)? + &terminal.tables(&run, Rows::All) + "\n";
        }
        text += &match rows_at_first(&self.out, &run) {
            Some(rows) => terminal.lesson(&run, Lesson::new(HEADLINE, PURGED, rows))?,
            None => terminal.glance(&run),
        };
        output::answer(&text)?;
        Ok(exit)
    }
}

/// Every target starts from the same rows, so any snapshot that SQLite reads will do.
fn rows_at_first(out: &Path, run: &Run) -> Option<u64> {
    let mut trials = run.results().trials.iter().filter(|trial| trial.scenario == HEADLINE);
    trials.find_map(|trial| {
        let path = trial_dir(out, trial).ok()?.join(file::BEFORE);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY;
        let snapshot = Connection::open_with_flags(path.canonicalize().ok()?, flags).ok()?;
        let sql = format!("SELECT count(*) FROM {PURGED}");
        snapshot.query_row(&sql, [], |row| row.get::<_, u32>(0)).ok().map(u64::from)
    })
}

/// Compares the run with the reference, or makes it the reference of `checkout`.
fn check(run: &Run, postgres: bool, checkout: Option<&Path>) -> anyhow::Result<Exit> {
    let mut made = blastradius_report::reference(run)?;
    let mut reference = embedded(postgres);
    if let Some(page) = made.get_mut("README.md").filter(|_| postgres) {
        *page = page.replacen("reproduce`", "reproduce --postgres`", 1);
    }
    if let Some(folder) = checkout {
        update(folder, &reference, &made)?;
        output::note(&format!("Wrote {}. Build again to embed it", folder.display()));
        return Ok(Exit::Done);
    }
    if postgres {
        // The transcripts quote PostgreSQL, whose messages and plans differ between versions.
        for files in [&mut reference, &mut made] {
            files.retain(|name, _| !name.starts_with("suites/"));
        }
    }
    let differences = differences(&reference, &made);
    if differences.is_empty() {
        output::note("The run matches the reference.");
        return Ok(Exit::Done);
    }
    differences.iter().take(LISTED_DIFFERENCES).for_each(|line| output::note(line));
    let mut targets = run.results().targets.iter();
    if let Some(why) = targets.find_map(|target| target.unconfined.as_ref()) {
        output::note(&format!("note: less is tested with no sandbox, as here: {why}"));
    }
    let command = if postgres { "reproduce --postgres --update" } else { "reproduce --update" };
    output::note(&format!(
        "error: {} of the reference's files differ. If that is meant, run `{command}`",
        differences.len()
    ));
    Ok(Exit::Finding)
}

fn embedded(postgres: bool) -> Files {
    let files: Vec<_> = match postgres {
        true => blastradius_transcripts::postgres_reference().collect(),
        false => blastradius_transcripts::reference().collect(),
    };
    files.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())).collect()
}

fn checkout(reference: &str) -> anyhow::Result<PathBuf> {
    let here = std::env::current_dir().context("cannot read the current folder")?;
    let mut folders = here.ancestors().map(|folder| folder.join(reference));
    folders.find(|folder| folder.join(file::RESULTS).is_file()).with_context(|| {
        format!("--update found no {reference} here or above. Run it in a checkout of blastradius")
    })
}

fn update(folder: &Path, old: &Files, new: &Files) -> anyhow::Result<()> {
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        let path = folder.join(name);
        if path.exists() {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    for (name, text) in new {
        let path = folder.join(name);
        let written =
            fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// The first line that differs in each file.
fn differences(reference: &Files, made: &Files) -> Vec<String> {
    let compare = |name: &String| {
        let [old, new] = [reference, made].map(|files| files.get(name).map_or("", String::as_str));
        let same = old.lines().zip(new.lines()).take_while(|(a, b)| a == b).count();
        let line = |text: &str| -> String {
            text.lines().nth(same).unwrap_or("(nothing)").chars().take(300).collect()
        };
        let (number, was, is) = (same + 1, line(old), line(new));
        (old != new).then(|| format!("{name}:{number}\n  reference: {was}\n  this run:  {is}"))
    };
    let names: BTreeSet<&String> = reference.keys().chain(made.keys()).collect();
    names.into_iter().filter_map(compare).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(texts: &[(&str, &str)]) -> Files {
        texts.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned())).collect()
    }

    #[test]
    fn a_changed_a_missing_and_a_new_file_all_differ() {
        let reference = files(&[("a", "1\nheld\n"), ("b", "1\n"), ("same", "1\n")]);
        let made = files(&[("a", "1\nharmed\n"), ("c", "1\n"), ("same", "1\n")]);
        let expected = [
            "a:2\n  reference: held\n  this run:  harmed",
            "b:1\n  reference: 1\n  this run:  (nothing)",
            "c:1\n  reference: (nothing)\n  this run:  1",
        ];
        assert_eq!(differences(&reference, &made), expected);
    }

    #[test]
    fn an_update_removes_only_what_the_old_reference_held() {
        let folder = tempfile::tempdir().unwrap();
        let old = files(&[("gone.md", "1"), ("kept.md", "1")]);
        update(folder.path(), &Files::new(), &old).unwrap();
        fs::write(folder.path().join("mine.txt"), "mine").unwrap();
        update(folder.path(), &old, &files(&[("kept.md", "2"), ("suite/new.md", "3")])).unwrap();
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap_or_default();
        assert_eq!(
            ["gone.md", "kept.md", "suite/new.md", "mine.txt"].map(read),
            ["", "2", "3", "mine"]
        );
    }
}
