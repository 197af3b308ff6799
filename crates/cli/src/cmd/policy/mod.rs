//! `blastradius policy`

mod source;
mod summary;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use blastradius_policy::{Policy, Update};
use blastradius_server_kit::address::is_address;
use blastradius_server_kit::sqlite::expand_home;
use tempfile::NamedTempFile;

use self::source::Source;
use self::summary::Summary;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
No row is read, and no server is started.

Examples:
  blastradius policy update --db shop.db policy.toml       list what is new, for review
  blastradius policy check --db migrations policy.toml     the gate to run after a migration")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print what the policy comes to, table by table; exit with 1 if something is unreviewed
    Check(Files),
    /// Make the file or bring it up to date, keeping its comments, and print each decision
    Update(Files),
}

#[derive(clap::Args)]
struct Files {
    /// A SQLite file, a .sql schema, a folder of migrations, or a PostgreSQL address
    #[arg(long, value_name = "DB")]
    db: PathBuf,
    /// The policy
    file: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let (Command::Check(files) | Command::Update(files)) = &self.command;
        // An error about the file would show the address's password.
        ensure!(
            !is_address(&files.file),
            "give the database after --db, and then the policy's file"
        );
        match self.command {
            Command::Check(Files { db, file }) => check(&expand_home(&db), &expand_home(&file)),
            Command::Update(Files { db, file }) => update(&expand_home(&db), &expand_home(&file)),
        }
    }
}

fn check(db: &Path, file: &Path) -> anyhow::Result<Exit> {
    let policy = Policy::read(file)?;
    let Source { schema, resolved, notes } = Source::read(db, &policy)?;
    let summary = Summary::new(&policy, &schema, &resolved, &notes);
    output::print(&summary.text)?;
    Ok(if summary.is_reviewed { Exit::Done } else { Exit::Finding })
}

fn update(db: &Path, file: &Path) -> anyhow::Result<Exit> {
    let name = file.display().to_string();
    let (policy, old_text) = match file.try_exists() {
        Ok(false) => (Policy::default(), None),
        _ => (Policy::read(file)?, Some(fs::read_to_string(file)?)),
    };
    let Source { schema, .. } = Source::read(db, &policy)?;
    let Update { text, decisions } =
        blastradius_policy::update(&name, old_text.as_deref(), &schema)?;
    let ending = match old_text {
        Some(old_text) if old_text == text => Ok("is up to date."),
        Some(_) => replace(file, &text).map(|()| "has changed. Review the difference."),
        None => {
            fs::write(file, &text).map(|()| "is new. Review it: servers show all that it lists.")
        }
    };
    let ending = ending.with_context(|| format!("cannot write {name}"))?;
    let lines = decisions.into_iter().chain([format!("{name} {ending}")]);
    output::print(&lines.map(|line| summary::line(&line)).collect::<String>())?;
    Ok(Exit::Done)
}

/// In one step, so that a failure leaves the old policy whole.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let file = file.canonicalize()?;
    let mut new = NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(file.metadata()?.permissions())?;
    new.as_file().sync_all()?;
    new.persist(&file)?;
    Ok(())
}
