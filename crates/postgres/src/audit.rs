//! What the role can do besides reading.

use serde::Deserialize;

use crate::failure::{Failure, listed};
use crate::transaction::Transaction;

/// How many objects a warning names.
const NAMED: usize = 3;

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
    Read,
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

/// With `has_views`, reading anything but a policy's views is a right too.
pub(crate) fn audit(transaction: &mut Transaction<'_>, has_views: bool) -> Result<Audit, Failure> {
    let rows: Vec<(Right, String)> =
        transaction.json(include_str!("sql/audit.sql"), &[&has_views.to_string()])?;
    let mut audit = Audit { role: String::new(), is_superuser: false, rights: Vec::new() };
    for (right, object) in rows {
        audit.is_superuser |= right == Right::Superuser;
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
            let names: Vec<_> = same.iter().map(|(_, name)| name).collect();
            format!("the role {} {} {}", self.role, same[0].0.verb(), listed(&names, NAMED))
        };
        self.rights.chunk_by(|a, b| a.0 == b.0).map(warning).collect()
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
            Self::Read => "is kept only by this server, and not by privileges, from reading",
            Self::Definer => "can call, with its owner's rights,",
            Self::UnsafeCode => "can call the unconfined function",
            Self::Restricted => "can call the restricted function",
            Self::Server => "can use the foreign server",
            Self::Catalog => "can read the catalog",
        }
    }
}
