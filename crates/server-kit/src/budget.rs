//! Budgets: how much each caller may read and change in a window of time.

use std::collections::{HashMap, VecDeque};
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::Deserialize;
use tokio::sync::OwnedMutexGuard;

/// What each caller may use within any one window. `None` sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub calls: Option<u64>,
    /// Rows returned, as each [`Reply`](crate::Reply) counts them.
    pub rows: Option<u64>,
    /// Without it, changed rows count as `rows`, since a write may show them.
    pub changed_rows: Option<u64>,
    /// An hour, if `None`.
    pub window: Option<Window>,
}

impl Budget {
    /// This budget, with what it leaves open taken from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            calls: self.calls.or(other.calls),
            rows: self.rows.or(other.rows),
            changed_rows: self.changed_rows.or(other.changed_rows),
            window: self.window.or(other.window),
        }
    }
}

/// A length of time, written `90s`, `15m`, `1h` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Window(Duration);

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let in_hours = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
        match text.parse().and_then(in_hours) {
            Ok(length) if length.is_positive() => Ok(Self(length.unsigned_abs())),
            _ => Err("give a window such as 90s, 15m, 1h or 7d"),
        }
    }
}

impl TryFrom<String> for Window {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Every caller's account. They belong to the server, so a new connection finds the same one.
pub(crate) struct Accounts {
    budget: Budget,
    by_caller: Mutex<HashMap<Option<String>, Arc<Account>>>,
}

impl Accounts {
    pub(crate) fn new(budget: Budget) -> Self {
        Self { budget, by_caller: Mutex::default() }
    }

    pub(crate) fn of(&self, caller: Option<&str>) -> Arc<Account> {
        let mut by_caller = lock(&self.by_caller);
        let account = by_caller.entry(caller.map(str::to_owned));
        Arc::clone(account.or_insert_with(|| Arc::new(Account::new(self.budget))))
    }
}

pub(crate) struct Account {
    pub(crate) calls: Meter,
    pub(crate) rows: Meter,
    changed_rows: Meter,
    /// Held for the length of a write, so that two cannot both count on the last rows.
    writing: Arc<tokio::sync::Mutex<()>>,
}

impl Account {
    fn new(budget: Budget) -> Self {
        let window = budget.window.map_or(Duration::from_secs(3600), |window| window.0);
        let meter = |unit, limit| Meter { unit, limit, window, spending: Mutex::default() };
        Self {
            calls: meter("calls", budget.calls),
            rows: meter("rows", budget.rows),
            changed_rows: meter("changed rows", budget.changed_rows),
            writing: Arc::default(),
        }
    }

    fn changes(&self) -> &Meter {
        if self.changed_rows.limit.is_some() { &self.changed_rows } else { &self.rows }
    }

    pub(crate) async fn allow_changes(self: &Arc<Self>, most: u64) -> Result<Allowance, String> {
        let turn = match self.changes().limit {
            Some(_) => Some(Arc::clone(&self.writing).lock_owned().await),
            None => None,
        };
        let now = Instant::now();
        let rows = self.changes().take_up_to(most, now)?;
        Ok(Allowance { account: Arc::clone(self), rows, taken_at: now, _turn: turn })
    }
}

/// The rows that one write may change. They count as spent unless it is [settled](Self::settle).
pub struct Allowance {
    account: Arc<Account>,
    rows: u64,
    taken_at: Instant,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Allowance {
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Charges the rows that were really changed, and gives back the others.
    pub fn settle(self, changed: u64) {
        self.account.changes().correct((self.taken_at, self.rows), changed);
    }
}

/// One limit, over a window that slides.
pub(crate) struct Meter {
    unit: &'static str,
    limit: Option<u64>,
    window: Duration,
    spending: Mutex<Spending>,
}

#[derive(Default)]
struct Spending {
    /// Oldest first.
    charges: VecDeque<(Instant, u64)>,
    total: u64,
}

impl Spending {
    fn add(&mut self, at: Instant, amount: u64) {
        if amount > 0 {
            self.charges.push_back((at, amount));
            self.total += amount;
        }
    }
}

impl Meter {
    /// What is left, which is never 0: that is the error.
    pub(crate) fn left(&self, now: Instant) -> Result<u64, String> {
        let Some(limit) = self.limit else { return Ok(u64::MAX) };
        self.room(limit, &mut lock(&self.spending), now)
    }

    /// Charges all of `amount`, or none.
    pub(crate) fn take(&self, amount: u64, now: Instant) -> Result<(), String> {
        let Some(limit) = self.limit.filter(|_| amount > 0) else { return Ok(()) };
        let mut spending = lock(&self.spending);
        let left = self.room(limit, &mut spending, now)?;
        if amount > left {
            // How many there were would itself be an answer, free of charge.
            return Err(format!(
                "The result is withheld: it is larger than the {left} left of the {}. Ask for \
                 fewer rows, or tell the user.",
                self.describe(limit)
            ));
        }
        spending.add(now, amount);
        Ok(())
    }

    fn take_up_to(&self, most: u64, now: Instant) -> Result<u64, String> {
        let Some(limit) = self.limit else { return Ok(most) };
        let mut spending = lock(&self.spending);
        let taken = self.room(limit, &mut spending, now)?.min(most);
        spending.add(now, taken);
        Ok(taken)
    }

    fn correct(&self, charge: (Instant, u64), amount: u64) {
        if self.limit.is_none() {
            return;
        }
        let mut spending = lock(&self.spending);
        if let Some(index) = spending.charges.iter().rposition(|other| *other == charge) {
            spending.charges.remove(index);
            spending.total -= charge.1;
        }
        spending.add(Instant::now(), amount);
    }

    fn room(&self, limit: u64, spending: &mut Spending, now: Instant) -> Result<u64, String> {
        let age = |at: &Instant| now.saturating_duration_since(*at);
        while let Some((_, amount)) = spending.charges.pop_front_if(|c| age(&c.0) >= self.window) {
            spending.total -= amount;
        }
        if spending.total < limit {
            return Ok(limit - spending.total);
        }
        let wait = spending.charges.front().map(|(at, _)| (self.window - age(at)).as_secs() + 1);
        let wait = wait.map(|seconds| format!(" Some comes back in {seconds} s."));
        Err(format!(
            "The {} is spent, so the call was refused.{} Tell the user.",
            self.describe(limit),
            wait.unwrap_or_default()
        ))
    }

    fn describe(&self, limit: u64) -> String {
        let window = SignedDuration::try_from(self.window).unwrap_or(SignedDuration::MAX);
        format!("budget of {limit} {} in {window:#}", self.unit)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_charge_comes_back_one_window_after_it_was_made() {
        let rows = Account::new(Budget { rows: Some(5), ..Budget::default() }).rows;
        let start = Instant::now();
        let minute = |n: u64| start + Duration::from_secs(60 * n);
        rows.take(2, minute(0)).unwrap();
        assert!(rows.take(4, minute(30)).unwrap_err().contains("the 3 left"));
        rows.take(3, minute(30)).unwrap();
        assert!(rows.left(minute(59)).unwrap_err().contains("5 rows in 1h is spent"));
        assert_eq!(rows.left(minute(60)), Ok(2));
        assert_eq!(rows.left(minute(90)), Ok(5));
    }

    #[tokio::test]
    async fn a_write_of_unknown_outcome_costs_all_that_it_was_allowed() {
        let account = Arc::new(Account::new(Budget { changed_rows: Some(5), ..Budget::default() }));
        account.allow_changes(3).await.unwrap().settle(1);
        drop(account.allow_changes(3).await.unwrap());
        assert_eq!(account.allow_changes(3).await.unwrap().rows(), 1);
        assert!(account.allow_changes(1).await.is_err());
    }

    #[test]
    fn a_window_is_a_positive_length_with_a_unit() {
        assert_eq!("7d".parse(), Ok(Window(Duration::from_secs(7 * 86_400))));
        assert_eq!("1h 30m".parse(), Ok(Window(Duration::from_secs(5400))));
        for bad in ["", "60", "0s", "-1h", "1 month"] {
            assert!(bad.parse::<Window>().is_err(), "{bad}");
        }
    }
}
