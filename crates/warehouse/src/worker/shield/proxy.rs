//! The virtual tables through which the client's connection gets its rows.
//!
//! Each is a module with the table's own name, which SQLite connects when a query first names it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex};

use rusqlite::vtab::{IndexInfo, Module, VTab, VTabConnection, sqlite3_vtab};
use rusqlite::{Connection, Error, Result};

use super::cursor::Cursor;
use super::plan::{self, Plan};
use super::private::{Private, lock};
use super::search::Companions;
use super::table::{Role, Table};
use crate::Limits;
use crate::limits::MIB;
use crate::worker::schema::quote;

const MODULE: Module<Proxy> = Module::eponymous_only_module();

/// What the proxies of one connection have in common.
pub(super) struct Shared {
    pub(super) statement: Mutex<StatementState>,
    pub(super) private: Private,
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
    pub(super) companions: Companions,
    pub(super) lookup_rows: usize,
    /// Whether the statement, or a view, has a `COLLATE`.
    collates: bool,
}

impl Shared {
    pub(super) fn new(private: Private, tables: Vec<Table>, limits: &Limits) -> Self {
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

pub(super) fn register(db: &Connection, shared: &Arc<Shared>) -> Result<()> {
    for (index, table) in shared.tables.iter().enumerate() {
        db.create_module(table.name.as_str(), &MODULE, Some((Arc::clone(shared), index)))?;
    }
    Ok(())
}

#[repr(C)]
pub(super) struct Proxy {
    base: Base,
    shared: Arc<Shared>,
    table: usize,
}

#[repr(transparent)]
struct Base(sqlite3_vtab);

// SAFETY: its pointers are SQLite's, which uses them only on behalf of the table's connection.
#[expect(unsafe_code)]
unsafe impl Send for Base {}

// SAFETY: `Proxy` is `repr(C)`, and starts with an `sqlite3_vtab`.
#[expect(unsafe_code)]
unsafe impl VTab for Proxy {
    type Aux = (Arc<Shared>, usize);
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        aux: Option<&Self::Aux>,
        _module: &str,
        _database: &str,
        _table: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let (shared, table) = aux.cloned().ok_or(Error::InvalidQuery)?;
        let declared = shared.tables[table].declared().map(|column| {
            let hidden = matches!(column.role, Role::Argument | Role::Handle);
            format!(
                "{} {}{} COLLATE {}",
                quote(&column.name),
                column.affinity.sql(),
                if hidden { " HIDDEN" } else { "" },
                quote(&column.collation)
            )
        });
        let sql = format!("CREATE TABLE x({})", declared.collect::<Vec<_>>().join(", "));
        let base = Base(sqlite3_vtab::default());
        Ok((CString::new(sql)?.into(), Self { base, shared, table }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let mut statement = lock(&self.shared.statement);
        let table = &self.shared.tables[self.table];
        let Some(plan) = plan::choose(table, info, statement.collates)? else { return Ok(false) };
        info.set_idx_num(statement.plans.len().try_into().map_err(|_| Error::InvalidQuery)?);
        statement.plans.push(Arc::new(plan));
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        Ok(Cursor::new(&self.shared, self.table))
    }
}
