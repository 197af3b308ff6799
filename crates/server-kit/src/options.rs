//! The command-line options that every server takes.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{self, PathBuf};
use std::sync::Arc;

use clap::builder::{NonEmptyStringValueParser, PathBufValueParser, TypedValueParser};
use hyper::http::uri::{Authority, Uri};

use crate::budget::{Budget, Window};
use crate::caller::{self, Caller};
use crate::error::Error;
use crate::oauth;
use crate::sqlite::expand_home;

/// The options that every server takes. Add them to yours with `#[command(flatten)]`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// Expose only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) tools: Vec<String>,

    /// Append one line of JSON for each call to this file
    #[arg(long, value_name = "FILE", env = "AUDIT_LOG", value_parser = absolute())]
    pub(crate) audit_log: Option<PathBuf>,

    /// The name by which clients know this server
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) server_name: Option<String>,

    /// Tell the model what this server holds, in the greeting and in each tool's description
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) server_description: Option<String>,

    /// The caller's name, or as NAME=VALUE a value for the policy's `:NAME` (repeatable)
    #[arg(long, value_name = "NAME[=VALUE]")]
    caller: Vec<String>,

    /// Allow each caller this many calls in a window
    #[arg(long, value_name = "N", help_heading = "Budget")]
    budget_calls: Option<u64>,

    /// Return at most this many rows to each caller in a window; 400 bytes count as a row
    #[arg(long, value_name = "N", help_heading = "Budget")]
    budget_rows: Option<u64>,

    /// Let each caller change this many rows in a window
    #[arg(long, value_name = "N", help_heading = "Budget")]
    budget_changed_rows: Option<u64>,

    /// The length of the window, such as 90s, 15m or 7d [default: 1h]
    #[arg(long, value_name = "TIME", help_heading = "Budget")]
    budget_window: Option<Window>,

    /// Keep what is spent in this SQLite file, or in this folder [default: the user's state folder]
    #[arg(long, value_name = "PATH", env = "BLASTRADIUS_STATE", help_heading = "Budget")]
    #[arg(value_parser = absolute())]
    pub(crate) state: Option<PathBuf>,

    /// Serve streamable HTTP at /mcp instead of stdio, on a port or an address such as 0.0.0.0:8080
    ///
    /// A port alone listens on 127.0.0.1, and port 0 picks a free one. Clients must send the bearer
    /// token that is in BLASTRADIUS_TOKEN or --token-file.
    #[arg(long, value_name = "ADDR", value_parser = address, help_heading = "HTTP")]
    pub(crate) http: Option<SocketAddr>,

    /// Read the bearer token from this file instead of BLASTRADIUS_TOKEN
    #[arg(long, value_name = "FILE", value_parser = absolute())]
    #[arg(requires = "http", help_heading = "HTTP")]
    pub(crate) token_file: Option<PathBuf>,

    /// Give each caller a token of their own, from a file of `NAME TOKEN key=value…` lines
    #[arg(long, value_name = "FILE", value_parser = absolute(), help_heading = "HTTP")]
    #[arg(requires = "http", conflicts_with_all = ["token_file", "no_auth", "caller"])]
    pub(crate) named_tokens: Option<PathBuf>,

    /// Ask for no token (loopback only)
    #[arg(long, requires = "http", conflicts_with = "token_file", help_heading = "HTTP")]
    pub(crate) no_auth: bool,

    /// Also accept this name in Host and Origin headers (repeatable)
    #[arg(long, value_name = "HOST", value_delimiter = ',', value_parser = host)]
    #[arg(requires = "http", help_heading = "HTTP")]
    allow_host: Vec<Authority>,

    /// Keep at most this many connections open; others wait their turn
    #[arg(long, value_name = "N", default_value_t = 256)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(requires = "http", help_heading = "HTTP")]
    pub(crate) max_connections: u16,

    /// Close a connection that takes this long to read its reply and send its next request
    #[arg(long, value_name = "SECS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(requires = "http", help_heading = "HTTP")]
    pub(crate) idle_timeout: u16,

    #[command(flatten)]
    pub(crate) sign_in: oauth::Flags,
}

impl Options {
    /// The names, beyond its own, under which clients reach the server.
    pub(crate) fn public_hosts(&self) -> Vec<Authority> {
        let resource = self.sign_in.resource.iter().filter_map(|url| url.parse::<Uri>().ok());
        let resource = resource.filter_map(|url| url.authority().cloned());
        self.allow_host.iter().cloned().chain(resource).collect()
    }

    /// The caller of `--caller`, who makes every call where no token names one.
    pub(crate) fn only_caller(&self, needed: &[String]) -> Result<Arc<Caller>, Error> {
        let values = self.caller.iter().map(|it| it.split_once('=').unwrap_or((caller::NAME, it)));
        let caller = Caller::new(values).map_err(Error::Caller)?;
        match caller.lacks(needed) {
            Some(name) => Err(Error::MissingValue(name.to_owned())),
            None => Ok(Arc::new(caller)),
        }
    }

    pub(crate) fn budget(&self) -> Budget {
        Budget {
            calls: self.budget_calls,
            rows: self.budget_rows,
            changed_rows: self.budget_changed_rows,
            window: self.budget_window,
        }
    }
}

/// Paths are fixed when parsed, since a server may change its working directory.
fn absolute() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| path::absolute(expand_home(&path)))
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "give a port, or an address such as 127.0.0.1:8080"),
    }
}

fn host(text: &str) -> Result<Authority, &'static str> {
    let host = text.parse().ok().filter(|_| !text.contains(['*', '@']));
    host.ok_or("give a name such as mcp.example.org, with no scheme, path or wildcard")
}
