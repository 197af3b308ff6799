//! The same tools on PostgreSQL. They need no worker, since the SQL runs in the database's server.

#[cfg(not(feature = "postgres"))]
mod absent;
#[cfg(feature = "postgres")]
mod present;

use std::path::Path;

#[cfg(not(feature = "postgres"))]
pub use self::absent::Postgres;
#[cfg(feature = "postgres")]
pub use self::present::Postgres;

/// The flags for a `postgresql://` address. Add them to yours with `#[command(flatten)]`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "PostgreSQL")]
pub struct PostgresFlags {
    /// Run every query as this role; a superuser's address needs it
    #[arg(long, value_name = "NAME")]
    role: Option<String>,

    /// Let queries call this function, whatever it does (repeatable)
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_function: Vec<String>,

    /// Print the SQL for a role that can read what the policy allows and no more, and exit
    #[arg(long)]
    print_role: bool,
}

impl PostgresFlags {
    /// `db` as an address, or `None` for a file. A misspelt scheme counts too, because an error
    /// about a file would show the password.
    pub fn address<'a>(&self, db: &'a Path) -> Result<Option<&'a str>, crate::Error> {
        let is_scheme = |scheme: &str| scheme.to_ascii_lowercase().starts_with("postg");
        let url = db.to_str().filter(|db| db.split_once("://").is_some_and(|(s, _)| is_scheme(s)));
        let is_used = self.role.is_some() || !self.allow_function.is_empty() || self.print_role;
        if url.is_none() && is_used {
            let flags = "--role, --allow-function and --print-role need a postgresql:// address";
            return Err(crate::Error::Postgres(flags.to_owned()));
        }
        Ok(url)
    }
}
