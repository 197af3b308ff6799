//! Reading the schema that `--db` names, and trying a policy's conditions on it.

use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use blastradius_engine::Database;
use blastradius_policy::schema::{Kind, Name, Schema};
use blastradius_policy::{Condition, Policy, Resolved};
use blastradius_postgres::{Address, Connection};
use blastradius_server_kit::address::is_address;
use blastradius_server_kit::sqlite::{self, Access};

const CATALOG_TIME: Duration = Duration::from_secs(60);

pub(super) struct Source {
    pub(super) schema: Schema,
    pub(super) resolved: Resolved,
    /// What a server would hide beyond what the policy names, or what loading passed over.
    pub(super) notes: Vec<String>,
}

impl Source {
    /// Fails if the policy names what the schema lacks, or has a condition that the engine refuses.
    pub(super) fn read(db: &Path, policy: &Policy) -> anyhow::Result<Self> {
        if is_address(db) {
            Self::of_address(&db.to_string_lossy(), policy)
        } else if is_sqlite_file(db) {
            let schema = sqlite::read_schema(&sqlite::open(db, Access::ReadOnly)?)
                .with_context(|| format!("cannot read the schema of {}", db.display()))?;
            let source = Self::new(schema, policy)?;
            Ok(Self { notes: blastradius_warehouse::check_policy(db, policy)?, ..source })
        } else {
            blastradius_engine::with_loaded(db, |_, loaded| Self::of_loaded(loaded, policy))?
        }
    }

    fn new(schema: Schema, policy: &Policy) -> anyhow::Result<Self> {
        // An update would take every entry for one whose table is gone.
        let has_tables = schema.tables.iter().any(|table| table.kind != Kind::Internal);
        ensure!(has_tables, "the database has no table. Give --db one whose migrations have run");
        Ok(Self { resolved: policy.enforce(&schema)?, schema, notes: Vec::new() })
    }

    fn of_address(address: &str, policy: &Policy) -> anyhow::Result<Self> {
        let address = Address::with_environment(address)?;
        let mut db = Connection::open(&address, Some(Instant::now() + CATALOG_TIME))?;
        let source = Self::new(blastradius_postgres::read_schema(&mut db)?, policy)?;
        let faults = blastradius_postgres::try_conditions(&mut db, &source.resolved)?;
        source.unless(faults, policy)
    }

    fn of_loaded(loaded: &dyn Database, policy: &Policy) -> anyhow::Result<Self> {
        let mut source = Self::new(loaded.schema().clone(), policy)?;
        source.notes = loaded.notes().to_vec();
        let mut faults = Vec::new();
        loaded.read(&mut |db| {
            for table in &source.resolved.tables {
                let Some(Condition::Own(rule)) = &table.condition else { continue };
                let null = |_: &str, _| Some("NULL".to_owned());
                let test =
                    blastradius_sql::replace_parameters(source.schema.dialect, &rule.sql(), null);
                let sql = format!("SELECT 1 FROM {} WHERE {test} LIMIT 0", table.name.sql());
                if let Err(fault) = db.for_each_row(&sql, &mut |_| ControlFlow::Break(())) {
                    faults.push((table.name.clone(), fault.to_string()));
                }
            }
            Ok(())
        })?;
        source.unless(faults, policy)
    }

    fn unless(self, faults: Vec<(Name, String)>, policy: &Policy) -> anyhow::Result<Self> {
        let errors = faults.iter().filter_map(|(name, fault)| {
            let line = self.resolved.get(name)?.condition.as_ref()?.rules().first()?.line;
            let message = format!("the condition for `{name}` cannot be used: {fault}");
            Some(policy.error(line, message).to_string())
        });
        ensure!(faults.is_empty(), errors.collect::<Vec<_>>().join("\n"));
        Ok(self)
    }
}

fn is_sqlite_file(path: &Path) -> bool {
    let mut start = [0; 16];
    let is_read =
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && &start == b"SQLite format 3\0"
}
