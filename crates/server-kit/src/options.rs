//! The command-line options that every server takes.

use std::path::PathBuf;

/// The options that every server takes. Add them to yours with `#[command(flatten)]`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// Expose only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) tools: Vec<String>,

    /// Append one line of JSON for each call to this file
    #[arg(long, value_name = "FILE", env = "AUDIT_LOG")]
    pub(crate) audit_log: Option<PathBuf>,
}
