//! A database that is being served, and the checks that come before its first answer.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use blastradius_policy::{Policy, unreviewed_notice};
use tokio_util::sync::CancellationToken;

use crate::address::Address;
use crate::audit::audit;
use crate::failure::Failure;
use crate::guard::{Guard, Rules, can_change_the_caller};
use crate::pool::Pool;
use crate::schema::Relation;
use crate::settings::Settings;
use crate::start::StartError;
use crate::transaction::{Terms, Transaction};
use crate::views::{Offers, RoleSpec, Views, script};

/// The time for the checks at start, whatever the deadline of a call.
pub(crate) const START_LIMIT: Duration = Duration::from_secs(60);

/// The time for the first login. A client waits for it, and it can be tried again at the first call.
const LOGIN_LIMIT: Duration = Duration::from_secs(10);

const PATH: &str = "SELECT to_json(unnest(current_schemas(false)))";

/// Guarded access to one database. Every method blocks, and calls can overlap.
pub struct Database {
    pub(crate) pool: Pool,
    pub(crate) policy: Option<Policy>,
    /// `None` until the role and the policy have passed.
    checked: Mutex<Option<Arc<Checked>>>,
    notices: Mutex<Notices>,
}

/// Who is calling.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The values of the policy's `:name` parameters.
    pub caller: &'a BTreeMap<String, String>,
    pub cancel: &'a CancellationToken,
}

/// What holds for as long as the schema stays the same.
pub(crate) struct Checked {
    pub(crate) guard: Guard,
    /// With a policy that keeps anything from a reader.
    pub(crate) views: Option<Views>,
    /// The result of `outline.sql`.
    outline: Option<String>,
}

#[derive(Default)]
struct Notices {
    /// Whole lines, and the names of what is unreviewed.
    said: HashSet<String>,
    waiting: Vec<String>,
}

impl Database {
    /// Connects, audits the role, and holds its views against the policy. If the server is away, the
    /// first call that reaches it does that.
    pub fn open(
        address: &str,
        settings: Settings,
        policy: Option<&Policy>,
    ) -> Result<Self, StartError> {
        let database = Self::new(address, settings, policy)?;
        match database.log_in(LOGIN_LIMIT) {
            Err(error) if error.is_outage() => {
                database.say([format!("{error}. Each call will try again")]);
            }
            other => {
                other?;
                database.verify(Terms::reading(START_LIMIT, &CancellationToken::new()), true)?;
            }
        }
        Ok(database)
    }

    /// The SQL that makes a role which can read all that `policy` allows, and no more.
    pub fn role_sql(
        address: &str,
        settings: Settings,
        policy: Option<&Policy>,
        role: RoleSpec<'_>,
    ) -> Result<String, StartError> {
        let database = Self::new(address, settings, policy)?;
        database.log_in(START_LIMIT)?;
        let cancel = CancellationToken::new();
        let mut transaction =
            Transaction::begin(&database.pool, Terms::reading(START_LIMIT, &cancel))?;
        let mut relations = Relation::all(transaction.connection())?;
        relations.retain(|relation| relation.reader().is_none());
        let policy = policy.cloned().unwrap_or_default();
        let offers = Offers::new(relations, &policy)?;
        script(transaction.connection(), &offers, &policy, &database.pool.settings, role)
    }

    /// Where it is. It displays without its password.
    pub fn address(&self) -> &Address {
        &self.pool.address
    }

    /// Whether the role and the policy have passed, which they have not while the server is away.
    pub fn is_checked(&self) -> bool {
        lock(&self.checked).is_some()
    }

    /// What the operator has not yet been told, such as the role's other rights, or a table that has
    /// appeared and is hidden. Each line comes once.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.notices).waiting)
    }

    /// The policy, if it keeps anything from a reader.
    pub(crate) fn restriction(&self) -> Option<&Policy> {
        self.policy.as_ref().filter(|policy| policy.restricts_reads())
    }

    /// What was last found, however long ago.
    pub(crate) fn last_checked(&self) -> Option<Arc<Checked>> {
        lock(&self.checked).clone()
    }

    /// What holds for the schema as it is now.
    pub(crate) fn checked(&self, terms: Terms<'_>) -> Result<Arc<Checked>, Failure> {
        let terms = Terms { writes: false, settings: &[], ..terms };
        let last = self.last_checked();
        if let Some(last) = &last
            && (last.views.is_none()
                || last.outline == outline(&mut Transaction::begin(&self.pool, terms)?)?)
        {
            return Ok(Arc::clone(last));
        }
        self.verify(terms, false).map_err(|error| match error {
            StartError::Check(failure) => failure,
            unfit => {
                *lock(&self.checked) = None;
                self.say([format!("every call is refused: {unfit}")]);
                Failure::NotServed
            }
        })
    }

    fn new(text: &str, settings: Settings, policy: Option<&Policy>) -> Result<Self, StartError> {
        let mut address = Address::with_environment(text)?;
        if let Some(line) = &settings.password_command {
            address.set_password_command(line);
        }
        if policy.is_some_and(Policy::restricts_reads)
            && let Some(name) = settings.trusted_functions.iter().find(|f| can_change_the_caller(f))
        {
            return Err(StartError::UnsafeFunction(name.clone()));
        }
        let (pool, policy) = (Pool::new(address, settings), policy.cloned());
        Ok(Self { pool, policy, checked: Mutex::default(), notices: Mutex::default() })
    }

    fn log_in(&self, time: Duration) -> Result<(), StartError> {
        let failed = |cause| StartError::Login { address: self.address().to_string(), cause };
        self.pool.open_first(Instant::now() + time).map_err(failed)
    }

    /// At start, a view that shows too much is an error. Later it is only left unused.
    fn verify(&self, terms: Terms<'_>, is_start: bool) -> Result<Arc<Checked>, StartError> {
        let mut transaction = Transaction::begin(&self.pool, terms)?;
        let audit = audit(&mut transaction, self.restriction().is_some())?;
        if audit.is_superuser {
            return Err(StartError::Superuser(audit.role));
        }
        let mut notices = audit.warnings();
        let (mut views, mut known) = (None, None);
        if let Some(policy) = &self.policy {
            // It comes first, so that a change between the two is seen by the next call.
            known = outline(&mut transaction)?;
            let (mut made, relations): (Vec<_>, Vec<_>) = Relation::all(transaction.connection())?
                .into_iter()
                .partition(|r| r.reader().is_some());
            made.retain(|view| view.reader() == Some(&audit.role));
            let offers = Offers::new(relations, policy)?;
            if policy.restricts_reads() {
                let found = Views::new(offers, &made, &audit.role, transaction.json(PATH, &[])?);
                let file = policy.file.clone();
                if is_start && !found.too_wide.is_empty() {
                    return Err(StartError::StaleViews { tables: found.too_wide, file });
                } else if found.are_missing() && found.too_wide.is_empty() {
                    return Err(StartError::NoViews { role: audit.role, file });
                }
                let mut fresh = found.unreviewed().to_vec();
                fresh.retain(|name| lock(&self.notices).said.insert(name.clone()));
                notices.extend(found.notices().into_iter().chain(unreviewed_notice(&fresh)));
                views = Some(found);
            }
        }
        self.say(notices);
        let trusted = self.pool.settings.trusted_functions.clone();
        let guard = Guard::new(Rules { trusted, views: views.as_ref().map(Views::uses) });
        let checked = Arc::new(Checked { guard, views, outline: known });
        *lock(&self.checked) = Some(Arc::clone(&checked));
        Ok(checked)
    }

    fn say(&self, lines: impl IntoIterator<Item = String>) {
        let mut notices = lock(&self.notices);
        for line in lines.into_iter().map(|line| line.replace(char::is_control, " ")) {
            if notices.said.insert(line.clone()) {
                notices.waiting.push(line);
            }
        }
    }
}

impl Checked {
    /// What a transaction must set. With no caller, no condition that needs one is met.
    pub(crate) fn settings(
        &self,
        call: Option<Call<'_>>,
    ) -> Result<Vec<(String, String)>, Failure> {
        let Some(views) = &self.views else { return Ok(Vec::new()) };
        Ok(views.settings(call.map(|call| call.caller))?)
    }
}

fn outline(transaction: &mut Transaction<'_>) -> Result<Option<String>, Failure> {
    let rows = transaction.connection().query(include_str!("sql/outline.sql"), &[])?;
    Ok(rows.into_iter().flatten().flatten().next())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
