//! Running a query.

use blastradius_server_kit::sqlite::collations;
use rusqlite::Statement;

use super::call::Call;
use super::failure::{Failure, message};
use crate::page::{Bounds, Page};
use crate::query::Parameter;
use crate::{Query, Rows};

/// Runs a client's SQL.
pub(super) fn select(call: &Call<'_>, sql: &str) -> Result<Rows, Failure> {
    with_statement(call, sql, |statement| {
        bind(statement, &[])?;
        collect(call, sql, statement, Bounds::of_select(call.limits))
    })
}

/// Runs a server's own statement.
pub(super) fn query(call: &Call<'_>, query: &Query) -> Result<Rows, Failure> {
    with_statement(call, &query.sql, |statement| {
        bind(statement, &query.parameters)?;
        collect(call, &query.sql, statement, Bounds::of_query(call.limits, query.max_rows))
    })
}

/// Prepares a server's own statement, and runs nothing.
pub(super) fn check(call: &Call<'_>, sql: &str) -> Result<(), Failure> {
    with_statement(call, sql, |_| Ok(()))
}

fn with_statement<T>(
    call: &Call<'_>,
    sql: &str,
    work: impl Fn(&mut Statement<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let run = || collations::exact(|| work(&mut prepare(call, sql)?));
    match run() {
        // The "text" may be in an old view, which the client cannot mend. Backticks never make a
        // string, so if the query compiles with those, its own double quotes are all real names.
        Err(Failure::Sqlite(error)) if message(&error).contains("no such column: \"") => {
            call.db.with_quoted_strings(|| {
                call.db.prepare_read(&sql.replace('"', "`"))?;
                run()
            })
        }
        result => result,
    }
}

fn prepare<'a>(call: &Call<'a>, sql: &str) -> Result<Statement<'a>, Failure> {
    if let Some(shield) = call.shield {
        return shield.prepare(call.db, sql);
    }
    let statement = call.db.prepare_read(sql)?;
    if statement.is_explain() == 0 {
        return Ok(statement);
    }
    // A query finds out that the schema has changed when it runs, which an explained one never does.
    call.db.read_schema(call.limits.lock_wait())?;
    call.db.prepare_read(sql)
}

/// Binds every parameter, since one that was left out would be NULL.
fn bind(statement: &mut Statement<'_>, values: &[(String, Parameter)]) -> Result<(), Failure> {
    for index in 1..=statement.parameter_count() {
        let wanted = statement.parameter_name(index);
        let given = values.iter().find(|(name, _)| wanted == Some(name));
        statement.raw_bind_parameter(index, given.ok_or(Failure::Parameters)?.1.value())?;
    }
    Ok(())
}

fn collect(
    call: &Call<'_>,
    sql: &str,
    statement: &mut Statement<'_>,
    bounds: Bounds,
) -> Result<Rows, Failure> {
    if let Some(shield) = call.shield {
        let mut page = Page::new(column_names(statement), bounds)?;
        if shield.totals(sql, |row| page.add(row).ok()).is_some() {
            return Ok(page.finish());
        }
    }
    let mut rows = statement.raw_query();
    let mut next = rows.next()?;
    // Names are read after the first step, which prepares again if the schema has changed.
    let Some(first) = next else {
        drop(rows);
        return Ok(Page::new(column_names(statement), bounds)?.finish());
    };
    let width = first.as_ref().column_count();
    let mut page = Page::new(column_names(first.as_ref()), bounds)?;
    while let Some(row) = next {
        let mut values = Vec::with_capacity(width);
        for column in 0..width {
            values.push(row.get_ref(column)?);
        }
        if !page.add(&values)? {
            break;
        }
        next = rows.next()?;
    }
    Ok(page.finish())
}

fn column_names(statement: &Statement<'_>) -> Vec<String> {
    statement.column_names().map(str::to_owned).collect()
}
