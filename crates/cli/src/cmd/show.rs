//! `blastradius show`

use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        anyhow::bail!("not built yet")
    }
}
