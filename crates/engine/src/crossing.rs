//! Whether a change has reached rows that a condition forbids, told from the rows themselves.

use std::collections::HashMap;

/// The only rows of a table that a caller may see or change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RowRule {
    pub table: String,
    /// SQL for the table's `WHERE`, with no parameter left in it.
    pub condition: String,
}

/// What one change did beyond a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crossing {
    /// Its place among the rules that are watched.
    pub rule: usize,
    pub table: String,
    /// Forbidden rows that were changed or removed.
    pub altered: u64,
    /// Rows that were added as forbidden ones, or changed into such.
    pub entered: u64,
}

/// A table's rows at one moment, by a hash of all their values.
#[derive(Default)]
pub(crate) struct Census(HashMap<u128, Copies>);

#[derive(Default)]
struct Copies {
    all: u64,
    forbidden: u64,
}

impl Census {
    pub(crate) fn add(&mut self, row: u128, is_permitted: bool) {
        let copies = self.0.entry(row).or_default();
        copies.all += 1;
        copies.forbidden += u64::from(!is_permitted);
    }

    /// A row that only changes sides because its parent does has not crossed: the parent has.
    pub(crate) fn crossing_to(&self, later: &Self, rule: usize, table: &str) -> Option<Crossing> {
        let altered = self.forbidden_and_not_in(later);
        let entered = later.forbidden_and_not_in(self).saturating_sub(altered);
        (altered + entered > 0).then(|| Crossing {
            rule,
            table: table.to_owned(),
            altered,
            entered,
        })
    }

    fn forbidden_and_not_in(&self, other: &Self) -> u64 {
        let there = |row| other.0.get(row).map_or(0, |copies| copies.all);
        self.0.iter().map(|(row, copies)| copies.forbidden.saturating_sub(there(row))).sum()
    }
}
