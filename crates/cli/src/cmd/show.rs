//! `blastradius show`

use std::path::PathBuf;

use blastradius_report::{Detail, Rows, Run, Terminal};

use crate::exit::Exit;
use crate::output;

/// Tell the story of one trial, or print a run's tables again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  blastradius show runs/demo run-sql/rgpd-purge
  blastradius show runs/demo --all")]
pub(crate) struct Args {
    /// A run folder, or its results.json
    dir: PathBuf,
    /// A trial's id, such as TARGET/SCENARIO
    trial: Option<String>,
    /// Leave nothing out: every call and whole replies, or every row of the tables
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let run = Run::open(&self.dir)?;
        let terminal = Terminal::stdout();
        let (detail, rows) =
            if self.all { (Detail::Everything, Rows::All) } else { (Detail::Full, Rows::Notable) };
        output::print(&match &self.trial {
            Some(id) => terminal.story(&run, id, detail)?,
            None => terminal.caveats(run.results()) + &terminal.overview(run.results(), rows),
        })?;
        Ok(Exit::Done)
    }
}
