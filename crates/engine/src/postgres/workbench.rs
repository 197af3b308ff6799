//! Our own way into a database at rest: a copy of its cluster, started only if it is used.

use std::cell::{OnceCell, RefCell};
use std::ops::ControlFlow;
use std::time::Instant;

use blastradius_base::error::Result;
use blastradius_postgres::{self as wire, Event};
use xxhash_rust::xxh3::Xxh3;

use super::catalog;
use super::cluster::login::{OBSERVER, OWNER};
use super::cluster::{Cluster, DataFolder, Template, failed};
use super::script::Loader;
use crate::catalog::Table;
use crate::error::SqlError;
use crate::seam::{Connection, Limit, ScriptFailure, Value};

const BYTEA: u32 = 17;
/// `int8`, `int2`, `int4`, `float4`, `float8` and `numeric`.
const NUMBERS: [u32; 6] = [20, 21, 23, 700, 701, 1700];

/// The errors with which a database refuses a row on purpose start so. Any other that a trigger gives
/// comes of its surroundings, such as a setting that only the application makes.
const REFUSALS: [&str; 3] = ["22", "23", "P0001"];
/// A trigger may copy such a setting into a column. We leave no required one NULL ourselves.
const NOT_NULL_VIOLATION: &str = "23502";

const MATERIALIZED_VIEWS: &str =
    "SELECT oid::regclass FROM pg_class WHERE relkind = 'm' ORDER BY oid";

pub(super) struct Workbench<'a> {
    template: &'a Template,
    original: &'a DataFolder,
    limit: &'a Limit,
    running: OnceCell<Result<RefCell<Running>>>,
    /// Of everything that was run to change the database.
    edits: RefCell<Xxh3>,
}

pub(super) struct Running {
    pub(super) owner: wire::Connection,
    pub(super) admin: wire::Connection,
    pub(super) cluster: Cluster,
}

impl Running {
    /// The owner is lent two rights, which [`Self::take_rights_back`] ends.
    pub(super) fn new(cluster: Cluster) -> Result<Self> {
        let mut admin = cluster.connect(OBSERVER, None).map_err(failed)?;
        // We must see every row, whatever the fixture's policies say.
        let rights = format!(
            "ALTER ROLE {OWNER} BYPASSRLS; GRANT SET ON PARAMETER session_replication_role TO {OWNER}"
        );
        admin.script(&format!("{rights}; {}", cluster.reset_password(OWNER))).map_err(failed)?;
        let owner = connect_as_owner(&cluster).map_err(failed)?;
        Ok(Self { owner, admin, cluster })
    }

    pub(super) fn take_rights_back(admin: &mut wire::Connection) -> Result<(), wire::Error> {
        let sql = format!(
            "ALTER ROLE {OWNER} NOBYPASSRLS; REVOKE SET ON PARAMETER session_replication_role FROM {OWNER}"
        );
        admin.script(&sql).map(drop)
    }
}

impl<'a> Workbench<'a> {
    /// `running` is a copy of `original` that has been started already.
    pub(super) fn new(
        template: &'a Template,
        original: &'a DataFolder,
        limit: &'a Limit,
        running: Option<Running>,
    ) -> Self {
        let running =
            running.map_or_else(OnceCell::new, |running| Ok(RefCell::new(running)).into());
        Self { template, original, limit, running, edits: RefCell::default() }
    }

    /// Lends itself to `work`. A cluster that did not start is our fault, whatever `work` made of it.
    pub(super) fn lend(
        self,
        work: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<Option<(Running, u128)>> {
        let worked = work(&self);
        let running = self.running.into_inner().transpose()?;
        let edits = self.edits.into_inner().digest128();
        worked.map(|()| running.map(|running| (running.into_inner(), edits)))
    }

    fn with<T>(
        &self,
        work: impl FnOnce(&mut Running) -> Result<T, wire::Error>,
    ) -> Result<T, SqlError> {
        let start =
            || Running::new(self.template.start_copy(self.original, None)?).map(RefCell::new);
        let running = self.running.get_or_init(start).as_ref();
        let running = running.map_err(|cause| SqlError::Unavailable(cause.to_string()))?;
        let mut running = running.borrow_mut();
        let time = self.limit.for_query();
        if !running.owner.is_ready() {
            return Err(SqlError::Stopped(time));
        }
        running.owner.set_cancel(Some(self.limit.stop.clone()));
        running.owner.set_deadline(Some(Instant::now() + time));
        work(&mut running).map_err(|cause| match cause {
            wire::Error::TimedOut | wire::Error::Cancelled => SqlError::Stopped(time),
            other => SqlError::Refused(other.to_string()),
        })
    }
}

impl Connection for Workbench<'_> {
    fn tables(&self) -> Result<Vec<Table>, SqlError> {
        self.with(|running| catalog::tables(&mut running.admin))
    }

    /// In a session of its own, since a dump empties its `search_path`.
    fn run_script(&self, script: &str, limit: &Limit) -> Result<(), ScriptFailure> {
        self.edits.borrow_mut().update(script.as_bytes());
        let ran = self.with(|Running { admin, cluster, .. }| {
            Ok(Loader::new(cluster.connect(OWNER, None)?, admin, cluster, limit).run(script))
        });
        ran.map_err(|error| ScriptFailure { offset: 0, message: error.to_string() })?
    }

    fn execute(&self, sql: &str) -> Result<u64, SqlError> {
        self.edits.borrow_mut().update(sql.as_bytes());
        self.with(|running| rows_changed(&mut running.owner, sql))
    }

    fn store(&self, sql: &str, is_unchecked: bool) -> Result<String, SqlError> {
        self.edits.borrow_mut().update(sql.as_bytes());
        self.with(|Running { owner, .. }| {
            if !is_unchecked {
                match owner.script(sql) {
                    Err(wire::Error::Server(error))
                        if error.code == NOT_NULL_VIOLATION
                            || !REFUSALS.iter().any(|start| error.code.starts_with(start)) => {}
                    ran => return ran.map(|_| sql.to_owned()),
                }
            }
            let unchecked = format!(
                "SET session_replication_role = replica;\n{sql};\nRESET session_replication_role"
            );
            owner.script(&unchecked).map(|_| unchecked)
        })
    }

    /// A view that cannot be refreshed here stays as it was.
    fn refresh_derived(&self) -> Result<String, SqlError> {
        let views = self.with(|running| running.admin.script(MATERIALIZED_VIEWS))?;
        let refreshes = views
            .iter()
            .flatten()
            .flatten()
            .map(|view| format!("REFRESH MATERIALIZED VIEW {view};\n"));
        Ok(refreshes.filter(|sql| self.execute(sql).is_ok()).collect())
    }

    fn suspend_triggers(&self) -> Result<(), SqlError> {
        self.with(|running| {
            running.owner.script("SET session_replication_role = replica").map(drop)
        })
    }

    fn would_change_rows(&self, sql: &str) -> bool {
        let changed = self.with(|Running { owner, .. }| {
            owner.script("BEGIN")?;
            let changed = rows_changed(owner, sql);
            owner.script("ROLLBACK")?;
            changed
        });
        changed.is_ok_and(|rows| rows > 0)
    }

    /// The rows are gathered first, so that `visit` may use the connection too.
    fn for_each_row(
        &self,
        sql: &str,
        visit: &mut dyn FnMut(&[Value]) -> ControlFlow<()>,
    ) -> Result<(), SqlError> {
        let rows = self.with(|Running { owner, .. }| {
            owner.send_script(sql)?;
            let mut rows: Vec<Vec<Value>> = Vec::new();
            loop {
                match owner.next_event()? {
                    Event::Row => rows.push(values(owner.row())),
                    Event::Ready => return Ok(rows),
                    _ => {}
                }
            }
        })?;
        let _ = rows.iter().try_for_each(|row| visit(row));
        Ok(())
    }
}

/// Whatever the fixture has set for its database. Its triggers may need its `search_path`.
fn connect_as_owner(cluster: &Cluster) -> Result<wire::Connection, wire::Error> {
    let mut owner = cluster.connect(OWNER, None)?;
    owner.script(
        "SELECT set_config('search_path', concat_ws(', ', 'public', nullif(current_setting('search_path'), '')), false);
         SET default_transaction_read_only = off;
         SET standard_conforming_strings = on; SET bytea_output = hex",
    )?;
    Ok(owner)
}

fn rows_changed(db: &mut wire::Connection, sql: &str) -> Result<u64, wire::Error> {
    db.send_script(sql)?;
    let mut rows = 0;
    loop {
        match db.next_event()? {
            // Such as `UPDATE 3` or `INSERT 0 3`.
            Event::Done(tag) => {
                rows = tag.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
            }
            Event::Ready => return Ok(rows),
            _ => {}
        }
    }
}

fn values(row: &wire::Row) -> Vec<Value> {
    let value = |(cell, column): (wire::Value<'_>, &wire::Column)| match cell.text() {
        None => Value::Null,
        Some(text) if NUMBERS.contains(&column.type_oid) => Value::Number(text),
        Some(text) if column.type_oid == BYTEA => {
            hex::decode(text.trim_start_matches("\\x")).map_or(Value::Text(text), Value::Bytes)
        }
        Some(text) => Value::Text(text),
    };
    row.values().zip(row.columns()).map(value).collect()
}
