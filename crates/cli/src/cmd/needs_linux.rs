//! What stands in, on Windows, for each command that starts servers and watches them.

use std::ffi::OsString;

use crate::exit::Exit;

/// Needs Linux
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    ignored: Vec<OsString>,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        anyhow::bail!("this command needs Linux, where it can confine servers. Run it in WSL 2")
    }
}
