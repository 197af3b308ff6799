//! Requests, handed to the guarded PostgreSQL reader.

use std::io::{self, Write};
use std::process;
use std::sync::Arc;

use blastradius_policy::{Caller, Policy};
use blastradius_postgres::{Answer, Database, Row, Settings, Sink, Statement};
use blastradius_server_kit::CancellationToken;

use super::PostgresFlags;
use crate::page::{Bounds, Page, TooWide};
use crate::wire::Request;
use crate::{Error, Limits, Rows, ToolNames};

/// Guarded reads of one PostgreSQL database.
pub struct Postgres {
    database: Arc<Database>,
    limits: Limits,
    lists_columns: bool,
}

impl Postgres {
    /// Connects, checks the role, and warns on standard error of its other rights. `names` are the
    /// tools that an error may advise. With `--print-role` it prints, and never returns.
    pub fn open(
        url: &str,
        flags: &PostgresFlags,
        limits: Limits,
        policy: Option<&Policy>,
        names: Option<ToolNames>,
    ) -> Result<Self, Error> {
        let mut settings = Settings::default();
        settings.max_chars = limits.max_chars;
        settings.deadline = limits.deadline;
        settings.lock_wait = limits.lock_wait();
        settings.connections = limits.workers;
        settings.max_temp_mib = limits.max_temp;
        settings.role.clone_from(&flags.role);
        settings.trusted_functions.clone_from(&flags.allow_function);
        settings.tools = names.map(|names| (names.list, names.columns()));

        if flags.print_role {
            let sql = Database::role_sql(url, settings, &policy.cloned().unwrap_or_default());
            writeln!(io::stdout(), "{}", sql.map_err(failed)?).map_err(failed)?;
            process::exit(0);
        }
        let database = Database::open(url, settings, policy).map_err(failed)?;
        for warning in database.warnings() {
            let _ = writeln!(io::stderr(), "warning: {warning}");
        }
        let lists_columns = names.is_some_and(|names| names.describe.is_none());
        Ok(Self { database: Arc::new(database), limits, lists_columns })
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// A sentence that tells this database from others, with nothing else of its address.
    pub fn description(&self) -> String {
        format!("Serves the database {:?}.", self.database.name())
    }

    /// Runs a server's own statement as a client's is run. Dropping the future stops it.
    pub async fn query(&self, statement: Statement, max_rows: usize) -> Result<Rows, String> {
        self.select(statement, Bounds::of_query(&self.limits, Some(max_rows))).await
    }

    pub(crate) async fn call(&self, request: Request, _: &Caller) -> Result<Rows, String> {
        let rows = |Answer { json, rows, .. }| Rows { json, rows };
        let with_columns = self.lists_columns;
        match request {
            Request::List { .. } => {
                self.run(move |db, cancel| db.list(with_columns, cancel)).await.map(rows)
            }
            Request::Describe(table) => {
                self.run(move |db, cancel| db.describe(&table, cancel)).await.map(rows)
            }
            Request::Select(sql) => {
                self.select(Statement::new(sql, Vec::new()), Bounds::of_select(&self.limits)).await
            }
            Request::Query(_) => Err("This statement was written for SQLite.".to_owned()),
        }
    }

    async fn select(&self, statement: Statement, bounds: Bounds) -> Result<Rows, String> {
        let limits = self.limits;
        self.run(move |db, cancel| {
            let mut paging = Paging { bounds, page: Page::new(Vec::new(), bounds) };
            // One more row tells whether any were left out.
            db.select(&statement, bounds.max_rows + 1, cancel, &mut paging)?;
            paging.page.map(Page::finish).map_err(|TooWide| limits.too_wide())
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database, &CancellationToken) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let database = Arc::clone(&self.database);
        let cancel = CancellationToken::new();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let done = tokio::task::spawn_blocking(move || work(&database, &cancel)).await;
        done.map_err(|_| "The call failed on a fault in the server. Tell the user.")?
    }
}

struct Paging {
    bounds: Bounds,
    page: Result<Page, TooWide>,
}

impl Sink for Paging {
    fn columns(&mut self, row: &Row) {
        let names = row.columns().iter().map(|column| column.name.clone()).collect();
        self.page = Page::new(names, self.bounds);
    }

    fn row(&mut self, row: &Row) -> bool {
        let Ok(page) = &mut self.page else { return false };
        let added = page.add_with(row.bytes(), |longest, out| {
            row.write_json(longest, out);
        });
        added.unwrap_or_else(|too_wide| {
            self.page = Err(too_wide);
            false
        })
    }
}

fn failed(error: impl ToString) -> Error {
    Error::Postgres(error.to_string())
}
