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
mod table;
mod views;
mod words;

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use blastradius_policy::Policy;
use blastradius_server_kit::sqlite::add_functions;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Statement};

use self::offer::Offer;
use self::private::{Prepared, Private};
use self::proxy::Shared;
use self::views::View;
use super::advice::Failure;
use super::collations;
use super::guard::{self, Guarded};
use super::rules::{Offered, Refusal};
use super::source::Unavailable;
use crate::setup::Settings;

/// `Statement::is_explain` for a listing of bytecode.
const BYTECODE: i32 = 1;

pub(super) struct Shield {
    shared: Arc<Shared>,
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
    let private = Private::new(real);
    let mut snapshot = private.prepare("PRAGMA schema_version")?;
    let schema_version = read_version(&mut snapshot)?;
    let Offer { tables, views, secret_columns, mut notes } =
        private.with(|real| offer::read(real, policy))?;
    let encoding: String = private.with(|real| {
        real.busy_timeout(settings.limits.lock_wait())?;
        collations::stand_in(real)?;
        collations::stand_in_for_utf16(real, real)?;
        real.query_row("PRAGMA encoding", [], |row| row.get(0))
    })?;

    let shared = Arc::new(Shared::new(private, tables, &settings.limits));
    filter::register(&shared)?;
    let db = Connection::open_in_memory()?;
    // The order of text follows its encoding.
    db.pragma_update(None, "encoding", encoding)?;
    add_functions(&db)?;
    collations::stand_in(&db)?;
    shared.private.with(|real| collations::stand_in_for_utf16(&db, real))?;
    proxy::register(&db, &shared)?;
    search::register(&db, &shared)?;
    let views = views::create(&db, views, &secret_columns, &mut notes)?;

    let tables = shared.tables.iter().map(|table| (&table.name, table.answers_to_rowid()));
    let names = tables.chain(views.iter().map(|view| (&view.name, true)));
    let offered: Arc<Offered> =
        Arc::new(names.map(|(name, rowid)| (name.to_ascii_lowercase(), rowid)).collect());
    let db = Guarded::new(db, settings, Some(Arc::clone(&offered)))?;
    let shield = Shield {
        shared,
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

    /// Ends the snapshot, and with it the read lock.
    pub(super) fn end(&self) {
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

    pub(super) fn catalogue(&self) -> rusqlite::Result<&Guarded> {
        if let Some(built) = self.catalogue.get() {
            return Ok(built);
        }
        let db = catalogue::build(&self.shared.tables, &self.views)?;
        let db = Guarded::new(db, &self.settings, Some(Arc::clone(&self.offered)))?;
        Ok(self.catalogue.get_or_init(|| db))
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
