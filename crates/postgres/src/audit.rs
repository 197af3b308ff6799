//! What the role can do besides reading.

use serde::Deserialize;

use crate::failure::Failure;
use crate::transaction::Transaction;

/// How many objects a warning names.
const NAMED: usize = 3;

/// The predefined roles that reach data without a privilege on its table. Others' statements, which
/// `pg_read_all_stats` shows, quote their values.
const READ_AROUND: [&str; 3] =
    ["pg_read_server_files", "pg_execute_server_program", "pg_read_all_stats"];

/// The first field of a row of `audit.sql`.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
enum Right {
    Role,
    Superuser,
    Attribute,
    Member,
    Owner,
    Create,
    Write,
    Definer,
    UnsafeCode,
    Restricted,
    Server,
    Catalog,
}

pub(crate) struct Audit {
    pub(crate) role: String,
    pub(crate) is_superuser: bool,
    /// Sorted by right.
    rights: Vec<(Right, String)>,
}

pub(crate) fn audit(transaction: &mut Transaction<'_>) -> Result<Audit, Failure> {
    let rows: Vec<(Right, String)> = transaction.json(include_str!("sql/audit.sql"), &[])?;
    let mut audit = Audit { role: String::new(), is_superuser: false, rights: Vec::new() };
    for (right, object) in rows {
        audit.is_superuser |= right == Right::Superuser;
        let object = object.replace(char::is_control, " ");
        match right {
            Right::Role | Right::Superuser => audit.role = object,
            _ => audit.rights.push((right, object)),
        }
    }
    Ok(audit)
}

impl Audit {
    pub(crate) fn warnings(&self) -> Vec<String> {
        let warning = |same: &[(Right, String)]| {
            let named: Vec<_> = same.iter().take(NAMED).map(|(_, name)| name.as_str()).collect();
            let more = match same.len() - named.len() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!("the role {} {} {}{more}", self.role, same[0].0.verb(), named.join(", "))
        };
        self.rights.chunk_by(|a, b| a.0 == b.0).map(warning).collect()
    }

    /// The rights with which the role could read a table on which it has no privilege.
    pub(crate) fn ways_around_privileges(&self, trusted_functions: &[String]) -> Vec<String> {
        if self.is_superuser {
            return vec!["it is a superuser".to_owned()];
        }
        let reads = |(right, object): &&(Right, String)| match right {
            Right::Attribute => object == "SUPERUSER" || object == "REPLICATION",
            Right::Member => READ_AROUND.contains(&object.as_str()),
            Right::Definer => !trusted_functions.contains(object),
            Right::Catalog => object == "pg_statistic",
            _ => false,
        };
        let found = self.rights.iter().filter(reads);
        found.map(|(right, object)| format!("it {} {object}", right.verb())).collect()
    }
}

impl Right {
    fn verb(self) -> &'static str {
        match self {
            Self::Role | Self::Superuser => "is",
            Self::Attribute => "has the attribute",
            Self::Member => "belongs to",
            Self::Owner => "owns",
            Self::Create => "can create",
            Self::Write => "can write to",
            Self::Definer => "can call, with its owner's rights,",
            Self::UnsafeCode => "can call the unconfined function",
            Self::Restricted => "can call the restricted function",
            Self::Server => "can use the foreign server",
            Self::Catalog => "can read the catalog",
        }
    }
}
