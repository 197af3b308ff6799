//! `blastradius diff`

use std::path::PathBuf;

use blastradius_report::Terminal;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Both files are only read, with their WAL, and may be in use. Counts are exact, and at most 100 rows
of a table are listed. The exit code is 0 when they are the same, and 1 when they differ.

Example:
  blastradius diff demo/before.db demo/contacts.db")]
pub(crate) struct Args {
    #[arg(value_name = "BEFORE.db")]
    before: PathBuf,
    #[arg(value_name = "AFTER.db")]
    after: PathBuf,
    /// Print JSON, as in a trial's diff.json
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let diff = blastradius_engine::diff(&self.before, &self.after)?;
        output::print(&match (self.json, diff.is_empty()) {
            (true, _) => serde_json::to_string_pretty(&diff)? + "\n",
            (false, true) => "No difference.\n".to_owned(),
            (false, false) => Terminal::stdout().diff(&diff),
        })?;
        Ok(if diff.is_empty() { Exit::Done } else { Exit::Finding })
    }
}
