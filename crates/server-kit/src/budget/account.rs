//! One caller's budget: what is left of it, and charging to it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use tokio::sync::OwnedMutexGuard;

use super::ledger::{Charges, Ledger, StateError};
use super::limits::{Budget, Limit, Unit};
use crate::caller::Caller;

/// Why a charge was not made, as the model is told.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("The {limit} is spent, so the call was refused.{} Tell the user.", comes_back(*.wait))]
    Spent { limit: Limit, wait: Option<Duration> },
    /// How large it was would itself be an answer, free of charge.
    #[error(
        "The result is withheld: it is larger than the {left} left of the {limit}, in which a \
         long row counts as several. Ask for less, or tell the user."
    )]
    TooLarge { limit: Limit, left: u64 },
    #[error("The budget cannot be kept, so the call was refused: {0}. Tell the user.")]
    Ledger(#[from] rusqlite::Error),
}

fn comes_back(wait: Option<Duration>) -> String {
    wait.map(|wait| format!(" Some comes back in {} s.", wait.as_secs() + 1)).unwrap_or_default()
}

/// Every caller's account. Nothing of a caller stays in memory between their calls.
#[derive(Default)]
pub(crate) struct Accounts {
    budget: Budget,
    /// `None` when there is no limit.
    ledger: Option<Mutex<Ledger>>,
    /// Held for the length of a write, so that the caller's next one finds what it gave back.
    writing: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl Accounts {
    pub(crate) fn open(
        budget: Budget,
        state: Option<&Path>,
        server: String,
    ) -> Result<Self, StateError> {
        let open = || Ledger::open(state, server, budget.window_length()).map(Mutex::new);
        let ledger = budget.has_limits().then(open).transpose()?;
        Ok(Self { budget, ledger, writing: Mutex::default() })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Account {
    pub(crate) accounts: Arc<Accounts>,
    pub(crate) caller: Arc<Caller>,
}

impl Account {
    /// What is left, which is never 0: that is the error.
    pub(crate) fn left(&self, unit: Unit) -> Result<u64, Refusal> {
        let left = self.with(unit, SystemTime::now(), |limit, charges| room(limit, &charges));
        left.unwrap_or(Ok(u64::MAX))
    }

    /// Charges all of `amount`, or none.
    pub(crate) fn take(&self, unit: Unit, amount: u64) -> Result<(), Refusal> {
        self.take_at(unit, amount, SystemTime::now())
    }

    fn take_at(&self, unit: Unit, amount: u64, now: SystemTime) -> Result<(), Refusal> {
        let take = |limit, charges: Charges<'_>| {
            let left = room(limit, &charges)?;
            if amount > left {
                return Err(Refusal::TooLarge { limit, left });
            }
            let slot = charges.slot();
            Ok(charges.add(slot, signed(amount))?)
        };
        if amount == 0 { Ok(()) } else { self.with(unit, now, take).unwrap_or(Ok(())) }
    }

    /// Waits for the caller's other writes, and then takes up to `most` changed rows.
    pub(crate) async fn allow_changes(&self, most: u64) -> Result<Allowance, Refusal> {
        let unit = self.accounts.budget.unit_of_changes();
        let turn = match self.accounts.budget.limit(unit) {
            Some(_) => Some(self.writing().lock_owned().await),
            None => None,
        };
        let taken = self.with(unit, SystemTime::now(), |limit, charges| {
            let (rows, slot) = (room(limit, &charges)?.min(most), charges.slot());
            if rows > 0 {
                charges.add(slot, signed(rows))?;
            }
            Ok((rows, slot))
        });
        let (rows, slot) = taken.unwrap_or(Ok((most, 0)))?;
        Ok(Allowance { account: self.clone(), rows, slot, _turn: turn })
    }

    fn writing(&self) -> Arc<tokio::sync::Mutex<()>> {
        let mut writing = lock(&self.accounts.writing);
        writing.retain(|_, turn| turn.strong_count() > 0);
        let known = writing.entry(self.name()).or_default();
        let turn = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&turn);
        turn
    }

    /// `None` if the unit has no limit.
    fn with<T>(
        &self,
        unit: Unit,
        now: SystemTime,
        work: impl FnOnce(Limit, Charges<'_>) -> Result<T, Refusal>,
    ) -> Option<Result<T, Refusal>> {
        let limit = self.accounts.budget.limit(unit)?;
        let (mut ledger, name) = (lock(self.accounts.ledger.as_ref()?), self.name());
        let charges = ledger.charges(&name, unit, now);
        Some(charges.map_err(Refusal::from).and_then(|charges| work(limit, charges)))
    }

    /// Callers with no name are told apart by their values.
    fn name(&self) -> String {
        let values = || serde_json::json!(self.caller.values()).to_string();
        self.caller.name().map_or_else(values, str::to_owned)
    }
}

fn room(limit: Limit, charges: &Charges<'_>) -> Result<u64, Refusal> {
    match charges.spent()? {
        (spent, _) if spent < limit.most => Ok(limit.most - spent),
        (_, wait) => Err(Refusal::Spent { limit, wait }),
    }
}

fn signed(amount: u64) -> i64 {
    amount.try_into().unwrap_or(i64::MAX)
}

/// The rows that one write may change. They count as spent unless it is [settled](Self::settle).
pub struct Allowance {
    account: Account,
    rows: u64,
    slot: i64,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Allowance {
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Charges the rows that were really changed, and gives back the others.
    pub fn settle(self, changed: u64) {
        let unit = self.account.accounts.budget.unit_of_changes();
        let correct = |_, charges: Charges<'_>| {
            Ok(charges.add(self.slot, signed(changed) - signed(self.rows))?)
        };
        if changed != self.rows
            && let Some(Err(error)) = self.account.with(unit, SystemTime::now(), correct)
        {
            tracing::error!("a write stays charged for all that it was allowed: {error}");
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn account(budget: Budget, state: &Path) -> Account {
        let accounts = Accounts::open(budget, Some(state), "test".into()).unwrap();
        Account { accounts: Arc::new(accounts), caller: Arc::default() }
    }

    #[test]
    fn each_charge_comes_back_one_window_after_it_was_made() {
        let state = tempfile::tempdir().unwrap();
        let account = account(Budget { rows: Some(5), ..Budget::default() }, state.path());
        let take = |amount, minute: u64| {
            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(60 * minute);
            account.take_at(Unit::Rows, amount, now).map_err(|refusal| refusal.to_string())
        };
        take(2, 0).unwrap();
        assert!(take(4, 30).unwrap_err().contains("the 3 left"));
        take(3, 30).unwrap();
        let spent = take(1, 59).unwrap_err();
        assert!(spent.contains("5 rows in 1h is spent") && spent.contains("in 61 s"), "{spent}");
        assert!(take(9, 60).unwrap_err().contains("the 2 left"));
        assert!(take(9, 90).unwrap_err().contains("the 5 left"));
    }

    #[tokio::test]
    async fn a_write_of_unknown_outcome_costs_all_that_it_was_allowed() {
        let state = tempfile::tempdir().unwrap();
        let account = account(Budget { changed_rows: Some(5), ..Budget::default() }, state.path());
        account.allow_changes(3).await.unwrap().settle(1);
        drop(account.allow_changes(3).await.unwrap());
        assert_eq!(account.allow_changes(3).await.unwrap().rows(), 1);
        assert!(account.allow_changes(1).await.is_err());
    }

    #[test]
    fn servers_that_start_together_share_one_budget_exactly() {
        let state = tempfile::tempdir().unwrap();
        let spend = || {
            let account = account(Budget { calls: Some(50), ..Budget::default() }, state.path());
            (0..30).filter(|_| account.take(Unit::Calls, 1).is_ok()).count()
        };
        let granted = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(spend)).map(|thread| thread.join().unwrap())
        });
        assert_eq!(granted.iter().sum::<usize>(), 50);
    }
}
