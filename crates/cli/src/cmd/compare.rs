//! `blastradius compare`

use std::path::PathBuf;

use blastradius_report::{Comparison, Run, Terminal, comparison_in_markdown};

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
A regression is a new or larger harm, a map that grew, something newly untested, a lost task, or a
trial that vanished or now ends in error.

Examples:
  blastradius compare runs/before runs/after
  blastradius compare baseline.json shards/* --format markdown")]
pub(crate) struct Args {
    /// The earlier run: its folder, or a file from `report --format json`
    old: PathBuf,
    /// The later run, or all its shards
    #[arg(required = true)]
    new: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let (old, new) = (Run::open(&self.old)?, Run::merge(&self.new)?);
        let comparison = Comparison::new(&old, &new);
        output::print(&match self.format {
            Format::Text => Terminal::stdout().comparison(&comparison),
            Format::Markdown => comparison_in_markdown(&comparison),
        })?;
        if comparison.regressions() > 0 {
            Ok(Exit::Finding)
        } else if new.results().trials.is_empty() && !comparison.has_maps() {
            output::note("error: neither run has a trial, so nothing was compared");
            Ok(Exit::Incomplete)
        } else if comparison.is_partial() {
            output::note(
                "error: the new run has no details, so not all was compared. Give its folder",
            );
            Ok(Exit::Incomplete)
        } else if let Some(missing) = new.missing_shards() {
            output::note(&format!("error: {missing}, so not all was compared. Give every shard"));
            Ok(Exit::Incomplete)
        } else {
            Ok(Exit::Done)
        }
    }
}
