//! Enforcing a policy, by never letting the client's SQL near the file.
//!
//! SQLite's authorizer cannot keep a column secret, and a view cannot keep a row secret: `USING`
//! reads past the first, and an error raised in `WHERE` past the second. So there are three
//! connections:
//!
//! - The **private** one is on the file, and runs only SQL that is written here or in the policy.
//! - The **client's** is an empty database in memory. Each table that the policy offers is a
//!   virtual table in it, which fetches permitted values through the private connection.
//! - The **catalogue**, also in memory, has a rewritten schema and no rows.
//!
//! The invariant: which rows reach the client's connection, in what order, and under what plan,
//! depends only on the query, the schema and the permitted values.

mod catalogue;
mod copies;
mod cursor;
mod derived;
mod filter;
mod lookup;
mod offer;
mod plan;
mod private;
mod proxy;
mod real;
mod scan;
mod search;
mod shared;
mod table;
mod totals;
mod views;
mod words;

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use blastradius_policy::schema::Schema;
use blastradius_policy::{Caller, CallerError, Policy, Resolved};
use blastradius_server_kit::sqlite::{add_functions, collations};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

use self::offer::Offer;
use self::private::{Prepared, Private};
use self::shared::Shared;
use self::views::View;
use super::failure::{Failure, Unavailable};
use super::guard::{self, Guarded};
use super::rules::{Offered, Refusal};
use super::schema::Kind;
use crate::listing::{Column, Entry};
use crate::settings::Settings;
use crate::wire::Filters;

/// `Statement::is_explain` for a listing of bytecode.
const BYTECODE: i32 = 1;

pub(super) struct Shield {
    shared: Arc<Shared>,
    schema: Schema,
    resolved: Resolved,
    /// Reads the schema's version. Until it is reset, every scan sees one state of the database.
    snapshot: RefCell<Prepared>,
    schema_version: i64,
    views: Vec<View>,
    offered: Arc<Offered>,
    notes: Vec<String>,
    catalogue: OnceCell<Guarded>,
    settings: Settings,
}

/// Puts `real` out of reach, and gives the client's connection. A snapshot has then begun.
pub(super) fn raise(
    real: Connection,
    policy: &Policy,
    settings: &Settings,
) -> Result<(Guarded, Shield), Unavailable> {
    guard::harden(&real, &settings.limits)?;
    // Otherwise each new value for a parameter has the statement planned again.
    real.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    let private = Arc::new(Private::new(real));
    let mut snapshot = private.prepare("PRAGMA schema_version")?;
    let schema_version = read_version(&mut snapshot)?;
    let Offer { schema, resolved, tables, views, secret_columns, mut notes } =
        private.with(|real| offer::read(real, policy))?;
    let encoding: String = private.with(|real| {
        real.busy_timeout(settings.limits.lock_wait())?;
        collations::stand_in(real)?;
        collations::stand_in_for_utf16(real, real)?;
        real.query_row("PRAGMA encoding", [], |row| row.get(0))
    })?;

    let shared = Arc::new(Shared::new(private, tables, &settings.limits));
    filter::register(&shared.private)?;
    let db = Connection::open_in_memory()?;
    // The order of text follows its encoding.
    db.pragma_update(None, "encoding", encoding)?;
    add_functions(&db)?;
    collations::stand_in(&db)?;
    shared.private.with(|real| collations::stand_in_for_utf16(&db, real))?;
    proxy::register(&db, &shared)?;
    search::register(&db, &shared)?;
    let views = views::create(&db, views, &resolved, &secret_columns, &mut notes)?;

    let tables = shared.tables.iter().map(|table| (&table.name, table.answers_to_rowid()));
    let names = tables.chain(views.iter().map(|view| (&view.name, true)));
    let offered: Arc<Offered> =
        Arc::new(names.map(|(name, rowid)| (name.to_ascii_lowercase(), rowid)).collect());
    let db = Guarded::new(db, settings, Some(Arc::clone(&offered)))?;
    let shield = Shield {
        shared,
        schema,
        resolved,
        snapshot: RefCell::new(snapshot),
        schema_version,
        views,
        offered,
        notes,
        catalogue: OnceCell::new(),
        settings: settings.clone(),
    };
    shield.start_statement("");
    Ok((db, shield))
}

fn read_version(snapshot: &mut Prepared) -> rusqlite::Result<i64> {
    snapshot.step()?;
    Ok(snapshot.integer(0))
}

impl Shield {
    /// Begins a snapshot. False if the schema has changed, and so the shield must be raised anew.
    pub(super) fn begin(&self) -> rusqlite::Result<bool> {
        Ok(read_version(&mut self.snapshot.borrow_mut())? == self.schema_version)
    }

    /// Shows this caller's rows, until the snapshot ends.
    pub(super) fn admit(&self, caller: &Caller) -> Result<(), CallerError> {
        self.shared.private.set_caller(self.resolved.bind(caller)?);
        Ok(())
    }

    /// Ends the snapshot, and with it the read lock and all that is known of the caller.
    pub(super) fn end(&self) {
        self.shared.private.set_caller(Vec::new());
        self.start_statement("");
        self.snapshot.borrow_mut().reset();
    }

    /// Prepares a client's SQL, on the catalogue if it asks about the schema.
    pub(super) fn prepare<'a>(
        &'a self,
        db: &'a Guarded,
        sql: &str,
    ) -> Result<Statement<'a>, Failure> {
        self.start_statement(sql);
        let statement = db.prepare_read(sql)?;
        // It would list the constants in views' definitions, and addresses in memory.
        if statement.is_explain() == BYTECODE {
            return Err(Failure::Refused(Refusal::Withheld("EXPLAIN".to_owned())));
        }
        let sources = db.sources();
        if sources.schema && !sources.pragma && (sources.data || self.shared.has_plans()) {
            return Err(Failure::Mixed);
        }
        if sources.schema || sources.pragma {
            return self.catalogue()?.prepare_read(sql);
        }
        Ok(statement)
    }

    /// Gives `visit` the rows of a query that only counts and sums, until it returns false. The
    /// client's connection must have accepted `sql`. With `None`, run it there after all.
    pub(super) fn totals(
        &self,
        sql: &str,
        mut visit: impl FnMut(&[ValueRef<'_>]) -> Option<bool>,
    ) -> Option<()> {
        let (sql, width) = totals::rewrite(sql, &self.shared.tables)?;
        let mut statement = self.shared.private.prepare(&sql).ok()?;
        while statement.step().ok()? {
            let row: Option<Vec<_>> =
                (0..width).map(|column| statement.value(column).ok()).collect();
            if !visit(&row?)? {
                break;
            }
        }
        self.shared.private.recycle(statement);
        Some(())
    }

    /// What is offered, in order of name. The catalogue would say the same, but is slow to build.
    pub(super) fn entries(&self) -> Vec<Entry> {
        let entry = |name: &String, kind: Kind, columns| Entry {
            name: name.clone(),
            kind: kind.name().to_owned(),
            columns,
            ..Entry::default()
        };
        let column = |name: &str, declared_type: &str| Column {
            name: name.to_owned(),
            declared_type: declared_type.to_owned(),
            ..Column::default()
        };
        let tables = self.shared.tables.iter().map(|table| {
            let columns = table.starred().map(|c| column(&c.name, &c.declared_type)).collect();
            let kind = if table.module.is_some() { Kind::Virtual } else { Kind::Table };
            entry(&table.name, kind, columns)
        });
        let views = self.views.iter().map(|View { name, columns, .. }| {
            entry(name, Kind::View, columns.iter().map(|name| column(name, "")).collect())
        });
        let mut entries: Vec<_> = tables.chain(views).collect();
        entries.sort_by_cached_key(|entry| entry.name.to_ascii_lowercase());
        entries
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(super) fn resolved(&self) -> &Resolved {
        &self.resolved
    }

    pub(super) fn filters(&self) -> Filters {
        let filtered = self.resolved.tables.iter().filter_map(|table| {
            let lines = table.condition.as_ref()?.rules().into_iter().map(|rule| rule.line);
            Some((table.name.table.to_ascii_lowercase(), lines.collect()))
        });
        filtered.collect()
    }

    /// A migration that drops a foreign key must not open the rows that it kept closed.
    pub(super) fn check_still_filters(
        &self,
        before: &Filters,
        policy: &Policy,
    ) -> Result<(), blastradius_policy::Error> {
        let now = self.filters();
        let is_offered = |name: &String| table::find(&self.shared.tables, name).is_some();
        for (name, lines) in before.iter().filter(|(name, _)| is_offered(name)) {
            let is_kept = |line: &usize| now.get(name).is_some_and(|now| now.contains(line));
            if !now.contains_key(name) || !lines.iter().all(is_kept) {
                let message = format!(
                    "{} no longer has a foreign key that leads to this condition. Restore the key, \
                     or give the table a condition of its own",
                    words::shown(name)
                );
                let line = lines.iter().find(|line| !is_kept(line));
                return Err(policy.error(line.copied().unwrap_or(1), message));
            }
        }
        Ok(())
    }

    fn catalogue(&self) -> rusqlite::Result<&Guarded> {
        if let Some(built) = self.catalogue.get() {
            return Ok(built);
        }
        let db = self.catalogue_of(None)?;
        Ok(self.catalogue.get_or_init(|| db))
    }

    /// A new catalogue, which with `only` has just enough to describe that table or view.
    pub(super) fn catalogue_of(&self, only: Option<&str>) -> rusqlite::Result<Guarded> {
        let db = catalogue::build(&self.shared.tables, &self.views, only)?;
        Guarded::new(db, &self.settings, Some(Arc::clone(&self.offered)))
    }

    /// Why the catalogue's authorizer failed the last statement, if it did.
    pub(super) fn take_refusal(&self) -> Option<Refusal> {
        self.catalogue.get()?.take_refusal()
    }

    /// For the user: what is left out although the policy does not name it, and what may be a copy.
    pub(super) fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(super) fn with_real<T>(&self, work: impl FnOnce(&Connection) -> T) -> T {
        self.shared.private.with(|real| work(real))
    }

    fn start_statement(&self, sql: &str) {
        let collates = words::has_collate(sql) || self.views.iter().any(|view| view.collates);
        self.shared.start_statement(collates);
    }
}

#[cfg(test)]
mod tests;
