//! A database that is being served.

use std::time::{Duration, Instant};

use blastradius_policy::Policy;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::guard::Names;
use crate::pool::Pool;
use crate::session::{Access, Session};
use crate::transaction::Transaction;
use crate::{Address, AddressError, Error, Settings};

/// The time for each check at start, whatever the deadline of a call.
const START_LIMIT: Duration = Duration::from_secs(30);

/// Guarded access to one database. Every method blocks, and calls can overlap.
pub struct Database {
    pub(crate) address: Address,
    pub(crate) settings: Settings,
    pub(crate) pool: Pool,
    /// A plan tells how many rows a filter hid, and so confirms a guess at their values.
    pub(crate) hides_rows: bool,
    pub(crate) warnings: Vec<String>,
}

/// A reply of compact JSON, and the number of rows in it.
#[derive(Debug)]
pub struct Answer {
    pub json: String,
    pub rows: usize,
}

/// Why a database cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error("cannot use {address}: {cause}")]
    Unusable { address: String, cause: String },
    #[error(
        "{0} is a superuser, from whom nothing can be kept: log in as a role that only reads, or \
         name one to drop to with --role. --print-role prints the SQL that makes one"
    )]
    Superuser(String),
    #[error(transparent)]
    Policy(#[from] blastradius_policy::Error),
    #[error(
        "on PostgreSQL only privileges keep a secret, and the role {role} can read more than {file} \
         allows:\n  {}\nHave an administrator review and run this, then log in as the new role:\n\n{sql}",
        .findings.join("\n  ")
    )]
    ReadsTooMuch { role: String, file: String, findings: Vec<String>, sql: String },
}

impl Database {
    /// Connects, audits the role, and holds it against the policy.
    pub fn open(
        url: &str,
        settings: Settings,
        policy: Option<&Policy>,
    ) -> Result<Self, StartError> {
        let mut database = Self::unchecked(url, settings)?;
        let audit = database.at_start(crate::audit::audit)?;
        if let Some(policy) = policy.filter(|policy| policy.restricts_reads()) {
            database.hold_against(policy, &audit)?;
            database.hides_rows = !policy.rows.is_empty();
        }
        if audit.is_superuser {
            return Err(StartError::Superuser(audit.role));
        }
        database.warnings = audit.warnings();
        Ok(database)
    }

    /// What the role can do besides reading, one line for each kind of right.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The name of the database.
    pub fn name(&self) -> &str {
        &self.address.database
    }

    pub(crate) fn unchecked(url: &str, settings: Settings) -> Result<Self, StartError> {
        let address = Address::with_environment(url)?;
        let first = Session::open(&address, &settings, Instant::now() + START_LIMIT)
            .map_err(|error| unusable(&address, &error.into()))?;
        let pool = Pool::new(settings.connections, first);
        Ok(Self { address, settings, pool, hides_rows: false, warnings: Vec::new() })
    }

    /// Opens a further session. The role may have been promoted since the audit.
    pub(crate) fn connect(&self, deadline: Instant) -> Result<Session, Failure> {
        let session =
            Session::open(&self.address, &self.settings, deadline).map_err(Failure::Unavailable)?;
        if session.is_superuser && self.settings.role.is_none() {
            let cause = "its role is now a superuser, and --role names none to drop to";
            return Err(Failure::Unavailable(Error::Setup(cause.into())));
        }
        Ok(session)
    }

    /// Begins a read-only transaction with the deadline of a call.
    pub(crate) fn begin(
        &self,
        names: Option<Names>,
        cancel: &CancellationToken,
    ) -> Result<Transaction<'_>, Failure> {
        Transaction::begin(
            self,
            Access::Read,
            names,
            Instant::now() + self.settings.deadline,
            cancel,
        )
    }

    pub(crate) fn at_start<T>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Failure>,
    ) -> Result<T, StartError> {
        let deadline = Instant::now() + START_LIMIT;
        Transaction::begin(self, Access::Read, None, deadline, &CancellationToken::new())
            .and_then(|mut transaction| work(&mut transaction))
            .map_err(|failure| unusable(&self.address, &failure))
    }
}

fn unusable(address: &Address, failure: &Failure) -> StartError {
    let cause = failure.cause().replace(char::is_control, " ");
    StartError::Unusable { address: address.to_string(), cause }
}
