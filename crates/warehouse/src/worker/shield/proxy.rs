//! The virtual tables through which the client's connection gets its rows.
//!
//! Each is a module with the table's own name, which SQLite connects when a query first names it.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use blastradius_sql::quote;
use rusqlite::vtab::{IndexInfo, Module, VTab, VTabConnection, sqlite3_vtab};
use rusqlite::{Connection, Error, Result};

use super::cursor::Cursor;
use super::plan;
use super::private::lock;
use super::shared::Shared;
use super::table::Role;

const MODULE: Module<Proxy> = Module::eponymous_only_module();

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
