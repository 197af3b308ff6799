//! A reader on a database of its own.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use blastradius_policy::Policy;
use blastradius_postgres::throwaway::{Cluster, PASSWORD};
use blastradius_postgres::{
    Call, Connection, Count, Database, RoleSpec, Row, Settings, Sink, StartError, Statement,
};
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
    fn columns(&mut self, _: &Row, note: Option<&str>) {
        self.0.extend(note.map(str::to_owned));
    }

    fn row(&mut self, row: &Row) -> bool {
        self.0.push(row.json(usize::MAX));
        true
    }
}

/// Runs `work` as the caller of a tenant.
pub(crate) fn as_tenant<T>(tenant: &str, work: impl FnOnce(Call<'_>) -> T) -> T {
    let caller = BTreeMap::from([("tenant".to_owned(), tenant.to_owned())]);
    work(Call { caller: &caller, cancel: &CancellationToken::new() })
}

/// The rows of a query of tenant 1, as JSON without the outer brackets, after any note.
pub(crate) fn select(reader: &Database, sql: &str) -> Result<String, String> {
    as_tenant("1", |call| run(reader, sql, call))
}

pub(crate) fn run(reader: &Database, sql: &str, call: Call<'_>) -> Result<String, String> {
    bound(reader, &Statement::new(sql, Vec::new()), call)
}

pub(crate) fn bound(
    reader: &Database,
    statement: &Statement,
    call: Call<'_>,
) -> Result<String, String> {
    let mut rows = Rows(Vec::new());
    reader.select(statement, 200, call, &mut rows).map_err(|error| error.to_string())?;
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

/// Each table's name, with its count.
pub(crate) fn list(reader: &Database) -> BTreeMap<String, Count> {
    as_tenant("1", |call| {
        let tables = reader.tables(false, call).unwrap();
        let counts = reader.count(&Vec::from_iter(&tables), call);
        tables.into_iter().map(|table| table.name).zip(counts).collect()
    })
}

pub(crate) fn describe(reader: &Database, table: &str) -> Result<Value, String> {
    let found = as_tenant("1", |call| reader.describe(table, 500, call));
    let mut found = found.map_err(|error| error.to_string())?;
    let samples = found.samples.unwrap_or_default().join(",");
    found.structure["sample_rows"] = serde_json::from_str(&format!("[{samples}]")).unwrap();
    Ok(found.structure)
}

/// A database, and the role `NAME_role` that the printed SQL makes for a policy.
pub(crate) struct Served {
    pub(crate) cluster: &'static Cluster,
    pub(crate) name: &'static str,
    pub(crate) policy: Policy,
    pub(crate) settings: Settings,
}

impl Served {
    pub(crate) fn new(name: &'static str, schema: &str, policy: &str) -> Option<Self> {
        let cluster = Cluster::shared()?;
        cluster.database(name, schema);
        let policy = Policy::parse("policy.toml", policy).unwrap();
        Some(Self { cluster, name, policy, settings: settings() })
    }

    pub(crate) fn script(&self, writes: bool) -> Result<String, StartError> {
        let role = RoleSpec { name: &format!("{}_role", self.name), writes };
        let url = self.cluster.url("admin", self.name);
        Database::role_sql(&url, self.settings.clone(), Some(&self.policy), role)
    }

    /// Runs the printed SQL, and logs in as its role.
    pub(crate) fn install(&self, writes: bool) -> Database {
        self.sql("admin", &self.script(writes).unwrap());
        self.sql("admin", &format!("ALTER ROLE {}_role PASSWORD '{PASSWORD}'", self.name));
        self.open().unwrap()
    }

    pub(crate) fn open(&self) -> Result<Database, StartError> {
        let url = self.cluster.url(&format!("{}_role", self.name), self.name);
        Database::open(&url, self.settings.clone(), Some(&self.policy))
    }

    /// Every value of the result, with commas between.
    #[track_caller]
    pub(crate) fn sql(&self, role: &str, sql: &str) -> String {
        let rows = self.cluster.connect(role, self.name).script(sql);
        let rows = rows.unwrap_or_else(|error| panic!("{error} in {sql}"));
        rows.into_iter().flatten().flatten().collect::<Vec<_>>().join(",")
    }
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
