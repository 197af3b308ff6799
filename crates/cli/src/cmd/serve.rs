//! `blastradius serve`

use crate::exit::Exit;

/// Run one of the built-in MCP servers
#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        anyhow::bail!("no server is built in")
    }
}
