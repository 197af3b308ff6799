//! Passing rows from the private connection to the client's, one at a time.

use std::ffi::{CStr, c_int};
use std::sync::Arc;
use std::{mem, vec};

use rusqlite::types::ValueRef;
use rusqlite::vtab::{Context, Filters, VTabCursor, sqlite3_vtab_cursor};
use rusqlite::{Error, Result};

use super::lookup::Lookup;
use super::plan::Plan;
use super::private::{Prepared, lock};
use super::scan::{self, Form};
use super::search::Search;
use super::shared::Shared;
use super::table::{Role, Table};

#[repr(C)]
pub(super) struct Cursor<'a> {
    base: sqlite3_vtab_cursor,
    shared: &'a Shared,
    /// The table, and its place among the others.
    table: &'a Table,
    place: usize,
    scan: Option<Scan>,
    at_end: bool,
    /// Kept to save an allocation each time that a join comes back.
    next_forms: Vec<Form>,
}

struct Scan {
    plan: Arc<Plan>,
    statement: Prepared,
    rows: Rows,
    search: Option<Search>,
}

enum Rows {
    /// The statement gives them all, and was written with these forms.
    All(Vec<Form>),
    /// The statement gives one, for each of these rowids.
    Listed(vec::IntoIter<i64>),
}

impl<'a> Cursor<'a> {
    pub(super) fn new(shared: &'a Shared, place: usize) -> Self {
        Self {
            base: sqlite3_vtab_cursor::default(),
            shared,
            table: &shared.tables[place],
            place,
            scan: None,
            at_end: true,
            next_forms: Vec::new(),
        }
    }

    /// The rows that a lookup lists, or else all that the terms allow.
    fn choose_rows(&mut self, plan: &Plan, arguments: &Filters<'_>) -> Result<Rows> {
        if let Some((term, lookup)) = &plan.lookup {
            let column = plan.terms[*term].column;
            let value = arguments[*term].get_raw();
            if let Some(rowids) = lock(lookup).find(value, || self.build_lookup(column))? {
                return Ok(Rows::Listed(rowids.into_iter()));
            }
        }
        scan::choose_forms(self.table, plan, arguments, &mut self.next_forms)?;
        Ok(Rows::All(mem::take(&mut self.next_forms)))
    }

    fn build_lookup(&self, column: usize) -> Result<Lookup> {
        let Shared { statement, private, lookup_rows, .. } = self.shared;
        let room = lookup_rows.saturating_sub(lock(statement).lookup_rows);
        let rows = private.prepare(&scan::select(self.table, &[column], None, true))?;
        let lookup = Lookup::build(rows, room)?;
        if let Lookup::Built(rows) = &lookup {
            lock(statement).lookup_rows += rows.len();
        }
        Ok(lookup)
    }

    /// The last scan's statement if it is the right one, as it mostly is inside a join.
    fn statement(&mut self, plan: &Arc<Plan>, rows: &Rows) -> Result<Prepared> {
        if let Some(mut last) = self.scan.take() {
            let same_sql = match (last.rows, rows) {
                (Rows::All(old), Rows::All(new)) => {
                    self.next_forms = old;
                    self.next_forms == *new
                }
                (old, new) => matches!((old, new), (Rows::Listed(_), Rows::Listed(_))),
            };
            if same_sql && Arc::ptr_eq(&last.plan, plan) {
                last.statement.reset();
                return Ok(last.statement);
            }
            self.shared.private.recycle(last.statement);
        }
        self.shared.private.prepare(&match rows {
            Rows::All(forms) => scan::sql(self.table, plan, forms),
            Rows::Listed(_) => {
                let key = format!("{} = ?", self.table.key[0]);
                scan::select(self.table, &plan.fetched, [key], false)
            }
        })
    }

    fn current(&self) -> Result<&Scan> {
        self.scan.as_ref().ok_or(Error::InvalidQuery)
    }
}

// SAFETY: `Cursor` is `repr(C)`, and starts with an `sqlite3_vtab_cursor`.
#[expect(unsafe_code)]
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, plan: c_int, _: Option<&CStr>, arguments: &Filters<'_>) -> Result<()> {
        let plan = lock(&self.shared.statement).plans.get(plan as usize).cloned();
        let plan = plan.ok_or(Error::InvalidQuery)?;
        let rows = self.choose_rows(&plan, arguments)?;
        let mut statement = self.statement(&plan, &rows)?;
        if let Rows::All(forms) = &rows {
            scan::bind(&mut statement, &plan, arguments, forms)?;
        }
        let search = self.table.module.as_ref().map(|_| Search::of(self.place, &plan, arguments));
        self.scan = Some(Scan { plan, statement, rows, search });
        self.next()
    }

    #[inline]
    fn next(&mut self) -> Result<()> {
        let Some(Scan { statement, rows, .. }) = &mut self.scan else { return Ok(()) };
        self.at_end = true;
        match rows {
            Rows::All(_) => self.at_end = !statement.step()?,
            Rows::Listed(rowids) => {
                while self.at_end
                    && let Some(rowid) = rowids.next()
                {
                    statement.reset();
                    statement.bind(1, ValueRef::Integer(rowid))?;
                    self.at_end = !statement.step()?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn eof(&self) -> bool {
        self.at_end
    }

    #[inline]
    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let Scan { plan, statement, search, .. } = self.current()?;
        match (plan.slots[column as usize], search) {
            (Some(slot), _) => context.set_result(statement.value(slot)?),
            (None, Some(search)) if self.table.columns[column as usize].role == Role::Handle => {
                context.set_result(search.handle(statement.integer(0)))
            }
            // SQLite may copy a whole row, but never looks at a column that it did not announce.
            (None, _) => Ok(()),
        }
    }

    /// SQLite needs this to tell rows apart in `OR` and `RIGHT JOIN`, even if no query may see it.
    fn rowid(&self) -> Result<i64> {
        let statement = &self.current()?.statement;
        if self.table.rowid.is_some() {
            return Ok(statement.integer(0));
        }
        let mut key = self.place.to_le_bytes().to_vec();
        for part in 0..self.table.key.len() {
            key.extend(format!("{:?}", statement.value(part)?).bytes());
        }
        let rowids = &mut lock(&self.shared.statement).rowids;
        let next = rowids.len() as i64;
        Ok(*rowids.entry(key).or_insert(next))
    }
}

impl Drop for Cursor<'_> {
    fn drop(&mut self) {
        if let Some(scan) = self.scan.take() {
            self.shared.private.recycle(scan.statement);
        }
    }
}
