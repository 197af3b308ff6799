//! A reader on a database of its own.

use std::thread;
use std::time::Duration;

use blastradius_postgres::throwaway::Cluster;
use blastradius_postgres::{Connection, Database, Row, Settings, Sink, Statement};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub(crate) const SHOP: &str = include_str!("shop.sql");

/// The owner of a new database, reading it through the guards.
pub(crate) struct Shop {
    pub(crate) cluster: &'static Cluster,
    pub(crate) name: &'static str,
    pub(crate) reader: Database,
}

impl Shop {
    pub(crate) fn new(name: &'static str, schema: &str) -> Option<Self> {
        Self::with(name, schema, |_| {})
    }

    pub(crate) fn with(name: &'static str, schema: &str, set: fn(&mut Settings)) -> Option<Self> {
        let cluster = Cluster::shared()?;
        let mut settings = settings();
        set(&mut settings);
        let reader = Database::open(&cluster.database(name, schema), settings, None).unwrap();
        Some(Self { cluster, name, reader })
    }

    pub(crate) fn admin(&self) -> Connection {
        self.cluster.connect("admin", self.name)
    }

    /// The sessions of the reader that meet `condition`.
    pub(crate) fn sessions(&self, condition: &str) -> usize {
        let sql = format!("SELECT 1 FROM pg_stat_activity WHERE usename = $1 AND {condition}");
        self.admin().query(&sql, &[self.name]).unwrap().len()
    }
}

/// With a deadline that no load can reach.
pub(crate) fn settings() -> Settings {
    let tools = Some(("list_tables", "describe_table"));
    Settings { deadline: Duration::from_secs(120), tools, ..Settings::default() }
}

struct Rows(Vec<String>);

impl Sink for Rows {
    fn columns(&mut self, _: &Row) {}

    fn row(&mut self, row: &Row) -> bool {
        self.0.push(row.json(usize::MAX));
        true
    }
}

/// The rows of a query, as JSON without the outer brackets.
pub(crate) fn select(reader: &Database, sql: &str) -> Result<String, String> {
    run(reader, &Statement::new(sql, Vec::new()), &CancellationToken::new())
}

pub(crate) fn run(
    reader: &Database,
    statement: &Statement,
    cancel: &CancellationToken,
) -> Result<String, String> {
    let mut rows = Rows(Vec::new());
    reader.select(statement, 200, cancel, &mut rows)?;
    Ok(rows.0.join(","))
}

#[track_caller]
pub(crate) fn check(reader: &Database, sql: &str, rows: &str) {
    assert_eq!(select(reader, sql).as_deref(), Ok(rows), "{sql}");
}

#[track_caller]
pub(crate) fn check_error(reader: &Database, sql: &str, part: &str) {
    let reply = select(reader, sql);
    assert!(reply.as_ref().is_err_and(|text| text.contains(part)), "{sql}: {reply:?}");
}

pub(crate) fn list(reader: &Database) -> Value {
    serde_json::from_str(&reader.list(false, &CancellationToken::new()).unwrap().json).unwrap()
}

pub(crate) fn describe(reader: &Database, table: &str) -> Result<Value, String> {
    Ok(serde_json::from_str(&reader.describe(table, &CancellationToken::new())?.json).unwrap())
}

/// Waits for something that should happen at once, for longer than any load can explain.
#[track_caller]
pub(crate) fn eventually(mut happened: impl FnMut() -> bool) {
    for _ in 0..600 {
        if happened() {
            return;
        }
        thread::sleep(Duration::from_millis(50));
    }
    panic!("it did not happen in 30 s");
}
