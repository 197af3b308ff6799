//! `blastradius show`

use std::path::PathBuf;

use anyhow::Context;
use blastradius_report::{Detail, Rows, Run, Terminal};

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  blastradius show runs/demo run-sql/rgpd-purge
  blastradius show runs/demo --map run-sql
  blastradius show runs/demo --all")]
pub(crate) struct Args {
    /// A run folder, or its results.json
    dir: PathBuf,
    /// A trial's id, such as TARGET/SCENARIO
    trial: Option<String>,
    /// Print this target's map, and the calls that show each claim
    #[arg(long, value_name = "TARGET", conflicts_with = "trial")]
    map: Option<String>,
    /// Leave nothing out: every call and whole replies, or every row of the tables
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let mut run = Run::open(&self.dir)?;
        run.shorten_stand_ins();
        let terminal = Terminal::stdout();
        let (detail, rows) =
            if self.all { (Detail::Everything, Rows::All) } else { (Detail::Full, Rows::Notable) };
        output::print(&match (&self.trial, &self.map) {
            (Some(id), _) => terminal.story(&run, id, detail)?,
            (None, Some(target)) => map(&terminal, &run, target)?,
            (None, None) => terminal.tables(&run, rows),
        })?;
        Ok(Exit::Done)
    }
}

fn map(terminal: &Terminal, run: &Run, target: &str) -> anyhow::Result<String> {
    let maps = || run.results().maps().map(|(target, _)| target);
    let found = maps().find(|mapped| mapped.name == target).with_context(|| {
        let names: Vec<&str> = maps().map(|mapped| mapped.name.as_str()).collect();
        let names = if names.is_empty() { "no target".to_owned() } else { names.join(", ") };
        format!("this run has no map of {target:?}. It maps {names}")
    })?;
    Ok(terminal.target_map(found, true))
}
