//! The command line.

use std::path::PathBuf;

use blastradius_server_kit::Options;
use blastradius_warehouse::{Limits, PostgresFlags};

/// An MCP server whose SQL tools are declared in a TOML file
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The SQLite file to serve, or postgresql://USER@HOST/DATABASE with the password in PGPASSWORD
    #[arg(long, value_name = "FILE|URL")]
    pub(crate) db: PathBuf,

    /// The TOML file that declares the tools
    #[arg(long, value_name = "FILE")]
    pub(crate) config: PathBuf,

    /// Reveal and change only what this policy file allows
    #[arg(long, value_name = "FILE")]
    pub(crate) policy: Option<PathBuf>,

    /// Check the tools, say what each does, and exit
    #[arg(long)]
    pub(crate) check: bool,

    /// Promise that nothing writes to the file, so that it can be read on a read-only mount
    #[arg(long)]
    pub(crate) immutable: bool,

    #[command(flatten)]
    pub(crate) options: Options,

    #[command(flatten)]
    pub(crate) limits: Limits,

    #[command(flatten)]
    pub(crate) postgres: PostgresFlags,
}
