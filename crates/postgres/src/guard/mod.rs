//! Deciding, before a query runs, whether it can do more than read, or read more than a policy's views.
//!
//! A read-only transaction lets functions take locks, write WAL, end sessions and read files. So
//! every name in the query is looked up in the catalog, and the views, policies, domains, operators
//! and functions found there are read in turn, until nothing new turns up.

mod functions;
mod judge;
mod names;
pub(crate) mod statement;
#[cfg(test)]
mod tests;
mod verdict;

pub(crate) use self::functions::can_change_the_caller;
use self::judge::Judge;
pub(crate) use self::judge::{Allowed, Findings, Rules, Use};
pub(crate) use self::names::Names;
use self::verdict::Verdicts;
use crate::failure::Failure;
use crate::pool::Pool;
use crate::session::{Routine, Session};
use crate::transaction::{Terms, Transaction, skip_statement};
use crate::wire::{Error, from_json};

/// The SQLSTATE with which `versions.sql` fails.
const CHANGED: &str = "22P02";

pub(crate) struct Guard {
    rules: Rules,
    verdicts: Verdicts,
}

impl Guard {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { rules, verdicts: Verdicts::default() }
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
        let Some(verdict) = self.verdicts.get(names) else { return Ok(None) };
        let mut transaction = Transaction::begin_with(pool, terms, |session| {
            verdict.queue_test(session)?;
            query(session)
        })?;
        transaction.is_spent |= verdict.findings.uses_trusted;
        match skip_statement(transaction.connection()) {
            Ok(()) => {
                let snapshot = transaction.connection().row().values().nth(1);
                if let Some(snapshot) = snapshot.and_then(|value| value.text()) {
                    verdict.held_in(snapshot);
                }
                Ok(Some((transaction, verdict.findings.clone())))
            }
            Err(Error::Server(error)) if error.code == CHANGED => {
                self.verdicts.remove(names);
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
            self.verdicts.add(first, &names, versions, findings.clone());
        }
        Ok(findings)
    }
}

/// The versions come first, so that a change between the two makes them look old and never new.
fn queue_lookup(session: &mut Session, names: &Names) -> Result<(), Error> {
    let [functions, words] = names.for_versions();
    session.queue(Routine::Versions, [Some(functions.as_str()), Some(&words), None])?;
    session.queue(Routine::Lookup, names.for_lookup().iter().map(|text| Some(text.as_str())))
}
