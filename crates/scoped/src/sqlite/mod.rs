//! The SQLite backend. Reads go to `warehouse`'s workers. Writes run here, since a writer that is
//! killed leaves a journal that no reader can roll back.

mod cell;
mod confine;
mod pinned;
mod plan;
mod schema;
mod secrecy;
mod watch;
mod write;

use std::path::PathBuf;
use std::sync::Mutex;

use blastradius_find_contact::add_match_rank;
use blastradius_policy::Policy;
use blastradius_server_kit::CancellationToken;
use blastradius_server_kit::sqlite::{self, Access, message};
use blastradius_warehouse::{Limits, Query, Reader, Setup};
use futures::FutureExt;
use futures::future::BoxFuture;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::types::Value as SqlValue;

use self::plan::Plan;
use crate::backend::{Action, Backend, Checker, Rows, WriteError, WriteRules};
use crate::changes::Changes;
use crate::param::Value;
use crate::sql::{self, Place, Statement};
use crate::{Args, Error};

pub(crate) struct Sqlite {
    path: PathBuf,
    immutable: bool,
    limits: Limits,
    reader: Reader,
    /// SQLite's own wait for its lock polls, and would starve some of many writers.
    writing: Mutex<()>,
}

impl Sqlite {
    pub(crate) fn open(args: &Args) -> Result<Self, Error> {
        let reader = Setup::new(&args.db, args.limits)
            .policy(args.policy.as_deref())
            .immutable(args.immutable)
            .functions(add_match_rank)
            .start()?;
        let Args { immutable, limits, .. } = *args;
        Ok(Self { path: args.db.clone(), immutable, limits, reader, writing: Mutex::default() })
    }

    /// Each write has its own connection, so that an idle server holds nothing.
    fn connect(&self, access: Access) -> Result<Connection, Failure> {
        let db = sqlite::open(&self.path, access).map_err(|error| error.to_string())?;
        add_match_rank(&db)?;
        db.busy_timeout(self.limits.lock_wait())?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        db.pragma_update(None, "temp_store", "MEMORY")?;
        Ok(db)
    }

    fn check_write(&self, statement: &Statement) -> Result<Action, Failure> {
        if self.immutable {
            return Err("it writes, so the database is not --immutable".to_owned().into());
        }
        let mut db = self.connect(Access::ReadWrite)?;
        let plan = Plan::new(&mut db, &render(statement), self.policy())?;
        let tables = plan.tables.into_iter().map(|table| table.name).collect();
        Ok(Action::Write { tables, only_adds: plan.only_adds })
    }
}

impl Backend for Sqlite {
    fn policy(&self) -> Option<&Policy> {
        self.reader.policy()
    }

    fn description(&self) -> Option<String> {
        Some(format!("Serves the database {:?}.", self.path.file_name()?.to_string_lossy()))
    }

    fn checker(&self) -> Result<Checker<'_>, Error> {
        let inspector = self.reader.inspect()?;
        Ok(Box::new(move |statement| {
            let tokens = sql::tokens(&statement.sql);
            // SQLite would bind NULL to them.
            if tokens.iter().any(|token| token.text.starts_with(['?', '@', '$', '#'])) {
                return Err("write each parameter as `:name`".to_owned());
            }
            if sql::write_verb(&tokens).is_some() {
                return self.check_write(statement).map_err(|failure| failure.to_string());
            }
            if !tokens.first().is_some_and(|first| first.is_any(&["SELECT", "WITH", "VALUES"])) {
                return Err("a tool is one SELECT, INSERT, UPDATE or DELETE".to_owned());
            }
            inspector.check(&render(statement)).map(|()| Action::Read)
        }))
    }

    fn read<'a>(
        &'a self,
        statement: &'a Statement,
        max_rows: usize,
        cancel: CancellationToken,
    ) -> BoxFuture<'a, Result<Rows, String>> {
        let mut query = Query::new(render(statement)).max_rows(max_rows);
        for (name, value) in &statement.values {
            query = query.bind(format!(":{name}"), bindable(value));
        }
        let found = self.reader.query(query, cancel);
        found.map(|found| found.map(|found| Rows { json: found.json, count: found.rows })).boxed()
    }

    fn write(
        &self,
        statement: &Statement,
        rules: &WriteRules,
        commit: &dyn Fn(&Changes) -> bool,
    ) -> Result<Changes, WriteError> {
        write::write(self, statement, rules, commit)
    }
}

/// A list is bound as JSON text. The `+` lets its items take the type of what they are compared to.
fn render(statement: &Statement) -> String {
    statement.render(|name, value, place| match (value, place) {
        (Value::List(_) | Value::Null, Place::InBrackets) => {
            format!("SELECT +value FROM json_each(:{name})")
        }
        (Value::List(_) | Value::Null, Place::AfterIn) => {
            format!("(SELECT +value FROM json_each(:{name}))")
        }
        _ => format!(":{name}"),
    })
}

fn bindable(value: &Value) -> SqlValue {
    match value {
        Value::Null => SqlValue::Null,
        Value::Boolean(boolean) => (*boolean).into(),
        Value::Integer(integer) => (*integer).into(),
        Value::Number(number) => SqlValue::Real(*number),
        Value::Text(text) | Value::Date(text) => text.clone().into(),
        Value::List(items) => serde_json::json!(items).to_string().into(),
    }
}

/// Why a write cannot be planned or run.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{}", message(.0))]
    Sqlite(#[from] rusqlite::Error),
    #[error("{0}")]
    Refused(String),
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}
