//! Deciding, before a query runs, whether it can do more than read, or read more than a policy's views.
//!
//! A read-only transaction lets functions take locks, write WAL, end sessions and read files. So
//! every name in the query is looked up in the catalog, and the views, policies, domains, operators
//! and functions found there are read in turn, until nothing new turns up.
//!
//! A later query with the same names needs no round trip for that. It is sent behind a statement that
//! fails if the catalog's rows for those names are no longer the ones that were judged.

mod functions;
mod judge;
mod names;
pub(crate) mod statement;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub(crate) use self::functions::can_change_the_caller;
use self::judge::Judge;
pub(crate) use self::judge::{Allowed, Findings, Rules, Use};
pub(crate) use self::names::Names;
use crate::failure::Failure;
use crate::pool::Pool;
use crate::session::{Routine, Session};
use crate::transaction::{Terms, Transaction, skip_statement};
use crate::wire::{Error, from_json};

/// How long a verdict is used. It bounds what the versions miss, such as a change inside a row type.
const VERDICT_LIFE: Duration = Duration::from_secs(60);

/// What bounds the memory for verdicts.
const MOST_VERDICTS: usize = 256;
const MOST_VERDICT_BYTES: usize = 8 * 1024;

/// The SQLSTATE with which `versions.sql` fails.
const CHANGED: &str = "22P02";

pub(crate) struct Guard {
    rules: Rules,
    verdicts: Mutex<HashMap<Names, Arc<Verdict>>>,
}

/// That some names passed, while the catalog had these versions.
struct Verdict {
    /// The parameters of `versions.sql`.
    parameters: [String; 3],
    findings: Findings,
    made: Instant,
}

impl Guard {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { rules, verdicts: Mutex::default() }
    }

    /// Begins a transaction, and fails unless all that `names` stand for keeps to the rules.
    pub(crate) fn begin<'a>(
        &self,
        pool: &'a Pool,
        terms: Terms<'_>,
        names: &Names,
    ) -> Result<(Transaction<'a>, Findings), Failure> {
        let mut transaction = Transaction::begin_with(pool, terms, |s| queue_lookup(s, names))?;
        let findings = self.follow(&mut transaction, names, terms.writes)?;
        Ok((transaction, findings))
    }

    /// The same for a read, in a transaction that has begun.
    pub(crate) fn check(
        &self,
        transaction: &mut Transaction<'_>,
        names: &Names,
    ) -> Result<Findings, Failure> {
        queue_lookup(transaction.session(), names)?;
        transaction.connection().send()?;
        self.follow(transaction, names, false)
    }

    /// Sends what `query` queues in the round trip that begins the transaction. With `None` it has not
    /// run, because these names have not passed, or the catalog has changed since.
    pub(crate) fn begin_again<'a>(
        &self,
        pool: &'a Pool,
        terms: Terms<'_>,
        names: &Names,
        query: impl Fn(&mut Session) -> Result<(), Error>,
    ) -> Result<Option<(Transaction<'a>, Findings)>, Failure> {
        let verdict = self.verdicts().get(names).cloned();
        let Some(verdict) = verdict.filter(|one| one.made.elapsed() < VERDICT_LIFE) else {
            return Ok(None);
        };
        let mut transaction = Transaction::begin_with(pool, terms, |session| {
            session
                .queue(Routine::Versions, verdict.parameters.iter().map(|p| Some(p.as_str())))?;
            query(session)
        })?;
        transaction.is_spent |= verdict.findings.uses_trusted;
        match skip_statement(transaction.connection()) {
            Ok(()) => Ok(Some((transaction, verdict.findings.clone()))),
            Err(Error::Server(error)) if error.code == CHANGED => {
                self.verdicts().remove(names);
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Starts from the answer to the lookup of `first`.
    fn follow(
        &self,
        transaction: &mut Transaction<'_>,
        first: &Names,
        writes: bool,
    ) -> Result<Findings, Failure> {
        let mut judge = Judge::new(&self.rules, writes);
        let mut names = first.clone();
        let versions = loop {
            let mut rows = transaction.connection().rows()?.into_iter();
            let versions = rows.next().and_then(|row| row.into_iter().next()?);
            let next = judge.step(&names, from_json(rows.as_slice())?)?;
            if next == names {
                break versions;
            }
            names = next;
            queue_lookup(transaction.session(), &names)?;
            transaction.connection().send()?;
        };
        let findings = judge.findings;
        if let Some(versions) = versions.filter(|_| !writes) {
            transaction.is_spent |= findings.uses_trusted;
            let [functions, words] = names.for_versions();
            let parameters = [functions, words, versions];
            self.remember(
                first,
                Verdict { parameters, findings: findings.clone(), made: Instant::now() },
            );
        }
        Ok(findings)
    }

    fn remember(&self, names: &Names, verdict: Verdict) {
        let key = names.for_lookup().map(|text| text.len()).iter().sum::<usize>();
        if verdict.parameters.iter().map(String::len).sum::<usize>() + key > MOST_VERDICT_BYTES {
            return;
        }
        let mut verdicts = self.verdicts();
        if verdicts.len() == MOST_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(names.clone(), Arc::new(verdict));
    }

    fn verdicts(&self) -> MutexGuard<'_, HashMap<Names, Arc<Verdict>>> {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The versions come first, so that a change between the two makes them look old and never new.
fn queue_lookup(session: &mut Session, names: &Names) -> Result<(), Error> {
    let [functions, words] = names.for_versions();
    session.queue(Routine::Versions, [Some(functions.as_str()), Some(&words), None])?;
    session.queue(Routine::Lookup, names.for_lookup().iter().map(|text| Some(text.as_str())))
}
