//! `blastradius completions`

use clap_complete::Shell;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(blastradius completions bash)")]
pub(crate) struct Args {
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self, mut command: clap::Command) -> anyhow::Result<Exit> {
        // Written straight to stdout, a closed pipe would make it panic.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "blastradius", &mut script);
        output::print(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Done)
    }
}
