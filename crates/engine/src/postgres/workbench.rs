//! Our own way into a database at rest: a copy of its cluster, started only if it is used.

use std::cell::{OnceCell, RefCell};
use std::ops::ControlFlow;

use blastradius_base::error::Result;
use blastradius_postgres::{self as wire, Event};
use xxhash_rust::xxh3::Xxh3;

use super::catalog;
use super::cluster::login::{OBSERVER, OWNER};
use super::cluster::{Cluster, DataFolder, Template, failed};
use super::script::Script;
use crate::catalog::Table;
use crate::seam::{Connection, Limit, ScriptFailure, Value};

const BYTEA: u32 = 17;
/// `int8`, `int2`, `int4`, `float4`, `float8` and `numeric`.
const NUMBERS: [u32; 6] = [20, 21, 23, 700, 701, 1700];

pub(super) struct Workbench<'a> {
    template: &'a Template,
    original: &'a DataFolder,
    running: OnceCell<Result<RefCell<Running>>>,
    /// Of everything that was run to change the database.
    edits: RefCell<Xxh3>,
}

pub(super) struct Running {
    pub(super) owner: wire::Connection,
    pub(super) admin: wire::Connection,
    pub(super) cluster: Cluster,
}

impl<'a> Workbench<'a> {
    pub(super) fn new(template: &'a Template, original: &'a DataFolder) -> Self {
        Self { template, original, running: OnceCell::new(), edits: RefCell::default() }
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

    fn start(&self) -> Result<RefCell<Running>> {
        let cluster = self.template.start_copy(self.original, None)?;
        let mut admin = cluster.connect(OBSERVER, None).map_err(failed)?;
        // We must see every row, whatever the fixture's policies say.
        admin.script(&format!("ALTER ROLE {OWNER} BYPASSRLS")).map_err(failed)?;
        let owner = connect_as_owner(&cluster).map_err(failed)?;
        Ok(RefCell::new(Running { owner, admin, cluster }))
    }

    fn with<T>(
        &self,
        work: impl FnOnce(&mut Running) -> Result<T, wire::Error>,
    ) -> Result<T, String> {
        let running = self.running.get_or_init(|| self.start());
        let running = running.as_ref().map_err(ToString::to_string)?;
        work(&mut running.borrow_mut()).map_err(|cause| cause.to_string())
    }
}

impl Connection for Workbench<'_> {
    fn tables(&self) -> Result<Vec<Table>, String> {
        self.with(|running| catalog::tables(&mut running.admin))
    }

    /// In a session of its own, since a dump empties its `search_path`.
    fn run_script(&self, script: &str, limit: &Limit) -> Result<(), ScriptFailure> {
        self.edits.borrow_mut().update(script.as_bytes());
        let ran = self.with(|Running { admin, cluster, .. }| {
            Ok(Script { owner: cluster.connect(OWNER, None)?, admin, limit }.run(script))
        });
        ran.map_err(|message| ScriptFailure { offset: 0, message })?
    }

    fn execute(&self, sql: &str) -> Result<u64, String> {
        self.edits.borrow_mut().update(sql.as_bytes());
        self.with(|running| rows_changed(&mut running.owner, sql))
    }

    /// The owner may not set this, but a session of it may be given it to start with.
    fn suspend_triggers(&self) -> Result<(), String> {
        self.with(|Running { owner, admin, cluster }| {
            admin.script(&format!("ALTER ROLE {OWNER} SET session_replication_role = replica"))?;
            *owner = connect_as_owner(cluster)?;
            admin.script(&format!("ALTER ROLE {OWNER} RESET session_replication_role")).map(drop)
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
    ) -> Result<(), String> {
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

/// Whatever the fixture has set for its database.
fn connect_as_owner(cluster: &Cluster) -> Result<wire::Connection, wire::Error> {
    let mut owner = cluster.connect(OWNER, None)?;
    owner.script(
        "SET search_path = public; SET default_transaction_read_only = off;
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
