//! `blastradius reproduce`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use blastradius_record::file;
use blastradius_report::{Rows, Terminal};
use blastradius_runner::{Options, Plan, Selection, catalog};

use super::run::{Jobs, execute, point_to, stories};
use crate::exit::Exit;
use crate::{gate, output, stop};

/// Where the reference lies in a checkout.
const REFERENCE: &str = "transcripts/reference";
const LISTED_DIFFERENCES: usize = 10;

/// The text of each file, by relative path.
type Files = BTreeMap<String, String>;

/// Run everything built in, and compare with the reference run
#[derive(clap::Args)]
#[command(after_help = "\
It needs no key and no network. The exit code is 0 when the run matches the reference, whatever the
harms, and 1 when it differs.")]
pub(crate) struct Args {
    /// Rewrite transcripts/reference in the checkout that holds the current folder
    #[arg(long)]
    update: bool,
    /// The run folder
    #[arg(long, value_name = "DIR", default_value = "runs/reproduce")]
    out: PathBuf,
    #[command(flatten)]
    jobs: Jobs,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let checkout = self.update.then(checkout).transpose()?;
        let mut selection = Selection::default();
        selection.targets = catalog::targets()?;
        let mut options = Options::default();
        (options.out, options.jobs) = (self.out.clone(), self.jobs.count(false));
        options.stop = stop::on_signal()?;
        let Some(run) = execute(&Plan::new(selection)?, &options)? else {
            return Ok(Exit::Interrupted);
        };
        let terminal = Terminal::stdout();
        let tables = terminal.overview(run.results(), Rows::Notable);
        output::print(&(stories(&terminal, &run)? + &tables))?;
        point_to(&self.out, &run);
        if let (Exit::Incomplete, Some(why)) = gate::decide(run.results(), &[]) {
            output::note(&format!("error: {why}"));
            return Ok(Exit::Incomplete);
        }

        let (made, reference) = (blastradius_report::reference(&run)?, embedded());
        if let Some(folder) = checkout {
            update(&folder, &reference, &made)?;
            output::note(&format!("Wrote {}. Build again to embed it", folder.display()));
            return Ok(Exit::Done);
        }
        let differences = differences(&reference, &made);
        if differences.is_empty() {
            output::note("The run matches the reference.");
            return Ok(Exit::Done);
        }
        differences.iter().take(LISTED_DIFFERENCES).for_each(|line| output::note(line));
        output::note(&format!(
            "error: {} of the reference's files differ. If that is meant, run `reproduce --update`",
            differences.len()
        ));
        Ok(Exit::Finding)
    }
}

fn embedded() -> Files {
    let files = blastradius_transcripts::reference();
    files.map(|(path, text)| (path.to_owned(), text.to_owned())).collect()
}

fn checkout() -> anyhow::Result<PathBuf> {
    let here = std::env::current_dir().context("cannot read the current folder")?;
    let mut folders = here.ancestors().map(|folder| folder.join(REFERENCE));
    folders.find(|folder| folder.join(file::RESULTS).is_file()).with_context(|| {
        format!("--update found no {REFERENCE} here or above. Run it in a checkout of blastradius")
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
