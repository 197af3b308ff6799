//! Requests, handed to the guarded PostgreSQL reader.

use std::io::{self, Write};
use std::process;
use std::sync::Arc;

use blastradius_policy::{Caller, Policy};
use blastradius_postgres::{
    Call, Count, Database, RoleSpec, Row, Settings, Sink, Statement, Table, TableColumn,
};
use blastradius_server_kit::CancellationToken;

use super::flags::PostgresFlags;
use crate::description::{Description, SAMPLE_BYTES};
use crate::error::Error;
use crate::limits::Limits;
use crate::listing::{Column, Entry, Listing};
use crate::page::{Bounds, Page, TooWide};
use crate::query::Rows;
use crate::settings::ToolNames;
use crate::wire::Request;

/// Guarded reads of one PostgreSQL database.
pub struct Postgres {
    database: Arc<Database>,
    limits: Limits,
    names: Option<ToolNames>,
}

impl Postgres {
    /// Connects, and checks the role and the policy. `names` are the tools of a server that only
    /// reads; with none, the printed role may write. With `--print-role` it never returns.
    pub fn open(
        address: &str,
        flags: &PostgresFlags,
        limits: Limits,
        policy: Option<&Policy>,
        names: Option<ToolNames>,
    ) -> Result<Self, Error> {
        let settings = Settings {
            max_chars: limits.max_chars,
            deadline: limits.deadline,
            lock_wait: limits.lock_wait(),
            connections: limits.workers,
            max_temp_mib: limits.max_temp,
            role: flags.role.clone(),
            trusted_functions: flags.allow_function.clone(),
            password_command: flags.password_command.clone(),
            tools: names.map(|names| (names.list, names.columns())),
        };
        if let Some(name) = &flags.print_role {
            let role = RoleSpec { name, writes: names.is_none() };
            let sql = Database::role_sql(address, settings, policy, role).map_err(failed)?;
            writeln!(io::stdout(), "{sql}").map_err(failed)?;
            process::exit(0);
        }
        let database = Arc::new(Database::open(address, settings, policy).map_err(failed)?);
        let opened = Self { database, limits, names };
        opened.warn();
        Ok(opened)
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Says on standard error what the database has to tell the operator.
    pub fn warn(&self) {
        for notice in self.database.take_notices() {
            let _ = writeln!(io::stderr(), "warning: {notice}");
        }
    }

    /// A sentence that tells this database from others, with nothing else of its address.
    pub fn description(&self) -> String {
        format!("Serves the database {:?}.", self.database.address().database())
    }

    /// What names this database in the file of budgets.
    pub fn budget_key(&self) -> String {
        self.database.address().location()
    }

    /// Runs a server's own statement as a client's is run. Dropping the future stops it.
    pub async fn query(
        &self,
        statement: Statement,
        caller: &Caller,
        max_rows: usize,
    ) -> Result<Rows, String> {
        self.select(statement, caller, Bounds::of_query(&self.limits, Some(max_rows))).await
    }

    pub(crate) async fn call(&self, request: Request, caller: &Caller) -> Result<Rows, String> {
        let max_chars = self.limits.max_chars;
        match (request, self.names) {
            (Request::List { search }, Some(names)) => {
                self.run(caller, move |db, call| {
                    list(db, search.as_deref(), &names, max_chars, call)
                })
                .await
            }
            (Request::Describe(table), _) => {
                self.run(caller, move |db, call| {
                    let found =
                        db.describe(&table, SAMPLE_BYTES, call).map_err(|e| e.to_string())?;
                    let description =
                        Description { structure: found.structure, samples: found.samples };
                    Ok(description.reply(max_chars, "information_schema"))
                })
                .await
            }
            (Request::Select(sql), _) => {
                let bounds = Bounds::of_select(&self.limits);
                self.select(Statement::new(sql, Vec::new()), caller, bounds).await
            }
            _ => Err("This request was written for SQLite.".to_owned()),
        }
    }

    async fn select(
        &self,
        sql: Statement,
        caller: &Caller,
        bounds: Bounds,
    ) -> Result<Rows, String> {
        let limits = self.limits;
        self.run(caller, move |db, call| {
            let mut paging = Paging { bounds, page: Page::new(Vec::new(), bounds) };
            // One more row tells whether any were left out.
            db.select(&sql, bounds.max_rows + 1, call, &mut paging).map_err(|e| e.to_string())?;
            paging.page.map(Page::finish).map_err(|TooWide| limits.too_wide())
        })
        .await
    }

    async fn run(
        &self,
        caller: &Caller,
        work: impl FnOnce(&Database, Call<'_>) -> Result<Rows, String> + Send + 'static,
    ) -> Result<Rows, String> {
        let (database, caller) = (Arc::clone(&self.database), caller.clone());
        let cancel = CancellationToken::new();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let work = move || work(&database, Call { caller: &caller, cancel: &cancel });
        let done = tokio::task::spawn_blocking(work).await;
        self.warn();
        done.map_err(|_| "The call failed on a fault in the server. Tell the user.")?
    }
}

fn list(
    database: &Database,
    search: Option<&str>,
    names: &ToolNames,
    max_chars: usize,
    call: Call<'_>,
) -> Result<Rows, String> {
    let with_columns = search.is_some() || names.describe.is_none();
    let tables = database.tables(with_columns, call).map_err(|error| error.to_string())?;
    let mut listing = Listing::new(tables.iter().map(entry).collect(), search, names, max_chars);
    let listed: Vec<_> = listing.entries.iter().map(|entry| &tables[entry.place]).collect();
    for (entry, count) in listing.entries.iter_mut().zip(database.count(&listed, call)) {
        match count {
            Count::Rows(rows) => (entry.rows, entry.rows_estimate) = (Some(rows), None),
            Count::Failed(reason) => entry.error = Some(reason),
            Count::TooSlow => {}
        }
    }
    Ok(listing.reply())
}

fn entry(table: &Table) -> Entry {
    let column = |column: &TableColumn| Column {
        name: column.sql_name.clone(),
        declared_type: column.declared_type.clone(),
        comment: column.comment.clone().unwrap_or_default(),
    };
    Entry {
        name: table.name.clone(),
        sql_name: (table.sql_name != table.name).then(|| table.sql_name.clone()),
        kind: table.kind.clone(),
        rows_estimate: table.estimate,
        row_security: table.has_row_security,
        comment: table.comment.clone(),
        columns: table.columns.iter().map(column).collect(),
        ..Entry::default()
    }
}

struct Paging {
    bounds: Bounds,
    page: Result<Page, TooWide>,
}

impl Sink for Paging {
    fn columns(&mut self, row: &Row, note: Option<&str>) {
        let names = row.columns().iter().map(|column| column.name.clone()).collect();
        self.page = Page::new(names, self.bounds);
        if let (Ok(page), Some(note)) = (&mut self.page, note) {
            page.note(note);
        }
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
