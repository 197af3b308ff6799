//! The flags for a PostgreSQL address.

use std::path::Path;

use blastradius_server_kit::address::is_address;

use crate::error::Error;

/// The flags for a `postgresql://` address. Add them to yours with `#[command(flatten)]`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "PostgreSQL")]
pub struct PostgresFlags {
    /// Run every query as this role; a superuser's address needs it
    #[arg(long, value_name = "NAME")]
    pub(super) role: Option<String>,

    /// Let queries call this function, whatever it does (repeatable)
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(super) allow_function: Vec<String>,

    /// Have the shell run this for the password of each login
    #[arg(long, value_name = "COMMAND")]
    pub(super) password_command: Option<String>,

    /// Print the SQL for a role that can do what the policy allows and no more, and exit
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "mcp_reader")]
    #[arg(value_parser = role_name)]
    pub(super) print_role: Option<String>,
}

impl PostgresFlags {
    /// `db` as an address, or `None` for a file. A badly written address counts too, because an error
    /// about a file would show the password.
    pub fn address<'a>(&self, db: &'a Path) -> Result<Option<&'a str>, Error> {
        let is_used = !self.allow_function.is_empty()
            || [&self.role, &self.password_command, &self.print_role].iter().any(|f| f.is_some());
        match is_address(db) {
            true => {
                Ok(Some(db.to_str().ok_or(Error::Postgres("the address is not UTF-8".into()))?))
            }
            false if is_used => Err(Error::Postgres(
                "--role, --allow-function, --password-command and --print-role need a \
                 postgresql:// address"
                    .into(),
            )),
            false => Ok(None),
        }
    }
}

fn role_name(name: &str) -> Result<String, &'static str> {
    match (1..64).contains(&name.len()) && !name.contains(char::is_control) {
        true => Ok(name.to_owned()),
        false => Err("a role's name has 1 to 63 bytes, and no control character"),
    }
}
