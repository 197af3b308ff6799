//! What the virtual tables of one connection have in common.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::plan::Plan;
use super::private::{Prepared, Private, lock};
use super::table::Table;
use crate::limits::{Limits, MIB};

pub(super) struct Shared {
    pub(super) statement: Mutex<StatementState>,
    pub(super) private: Arc<Private>,
    /// In order of name, in lower case.
    pub(super) tables: Vec<Table>,
    /// The most rows that a statement's lookups may hold together.
    pub(super) lookup_rows: usize,
}

/// What lasts as long as one of the client's statements.
#[derive(Default)]
pub(super) struct StatementState {
    /// SQLite knows each by its place here.
    pub(super) plans: Vec<Arc<Plan>>,
    /// A made-up rowid for each real key, in the order in which SQLite asked for them.
    pub(super) rowids: HashMap<Vec<u8>, i64>,
    /// Open searches, by function, search and arguments. Each is on a row.
    pub(super) companions: HashMap<String, Prepared>,
    pub(super) lookup_rows: usize,
    /// Whether the statement, or a view, has a `COLLATE`.
    pub(super) collates: bool,
}

impl Shared {
    pub(super) fn new(private: Arc<Private>, tables: Vec<Table>, limits: &Limits) -> Self {
        // A quarter of a query's memory, at 16 bytes a row.
        let lookup_rows = usize::try_from(limits.max_memory * MIB / 64).unwrap_or(usize::MAX);
        Self { statement: Mutex::default(), private, tables, lookup_rows }
    }

    /// Forgets the last statement, which must have been finalized.
    pub(super) fn start_statement(&self, collates: bool) {
        *lock(&self.statement) = StatementState { collates, ..StatementState::default() };
    }

    pub(super) fn has_plans(&self) -> bool {
        !lock(&self.statement).plans.is_empty()
    }
}
