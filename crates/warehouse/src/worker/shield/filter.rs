//! A condition of `[rows]`.
//!
//! A condition can raise an error, as `json_extract` does on malformed text. If that ended the
//! query, a client could probe the row by whether its own constraints let the scan reach it. So a
//! condition that might fail is tried on each row in a statement of its own, and a row on which it
//! fails is forbidden.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use blastradius_policy::{Condition, Link, Policy};
use blastradius_sql::quote;
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, Error, ErrorCode, Result};

use super::private::{Private, lock};
use super::real::{Real, collation, find};
use super::table::Filter;
use super::words::shown;
use crate::worker::failure::message;
use crate::worker::schema::Kind;

/// The functions that give a value whatever their arguments.
const INFALLIBLE: &[&str] = &[
    "coalesce",
    "count",
    "current_date",
    "current_time",
    "current_timestamp",
    "date",
    "datetime",
    "glob",
    "ifnull",
    "iif",
    "instr",
    "julianday",
    "length",
    "like",
    "lower",
    "ltrim",
    "max",
    "min",
    "nullif",
    "rtrim",
    "strftime",
    "substr",
    "substring",
    "time",
    "trim",
    "typeof",
    "unixepoch",
    "upper",
];

/// Takes the SQL that tries the condition, and then the row's key.
const PERMITS: &str = "blastradius_permits";

/// What preparing a condition showed that it uses.
#[derive(Default)]
struct Uses {
    fallible_function: bool,
    /// Tables and columns, in lower case.
    reads: HashSet<(String, String)>,
}

/// `None` if the table has no condition.
pub(super) fn check(
    db: &mut Connection,
    real: &Real,
    tables: &[Real],
    policy: &Policy,
) -> Result<Option<Filter>, blastradius_policy::Error> {
    let Some(condition) = &real.condition else { return Ok(None) };
    let name = &real.table.name;
    let table = quote(name);
    let (per_row, whole) = (condition.sql(&table), condition.set_sql(&table));
    let select = format!("SELECT 1 FROM main.{table} WHERE");
    let uses = uses(db, &format!("{select} {whole} AND {per_row}")).map_err(|error| {
        let reason = message(&error).replace(char::is_control, " ");
        let line = condition.rules().first().map_or(0, |rule| rule.line);
        policy.error(line, format!("the condition for {} cannot be used: {reason}", shown(name)))
    })?;

    // A view, a table-valued function or a computed column can hold any function.
    let is_stored = |(table, column): &(String, String)| {
        find(tables, table).is_some_and(|real| {
            let mut computed = real.columns.iter().filter(|c| c.0.generated == Some("virtual"));
            real.table.kind != Kind::Virtual
                && !computed.any(|c| c.0.name.eq_ignore_ascii_case(column))
        })
    };
    if uses.fallible_function || !uses.reads.iter().all(is_stored) {
        let key = real.key();
        let same_row: String = key.iter().map(|part| format!(" AND {part} = ?")).collect();
        let trial = format!("{select} {per_row}{same_row}").replace('\'', "''");
        let sql = format!("{PERMITS}('{trial}', {})", key.join(", "));
        return Ok(Some(Filter { per_row: sql.clone(), whole: sql }));
    }
    Ok(Some(match condition {
        _ if !collates_alike(db, name, condition) => Filter { whole: per_row.clone(), per_row },
        Condition::Follows(links) if links.iter().all(Link::has_one_parent) => {
            Filter { per_row: whole.clone(), whole }
        }
        _ => Filter { per_row, whole },
    }))
}

/// Whether each key that the condition follows has its parent's collation.
fn collates_alike(db: &Connection, table: &str, condition: &Condition) -> bool {
    let Condition::Follows(links) = condition else { return true };
    links.iter().all(|Link { columns, parent, parent_columns, condition }| {
        let is_alike = |(own, theirs): (&String, &String)| {
            collation(db, table, own).eq_ignore_ascii_case(&collation(db, &parent.table, theirs))
        };
        columns.iter().zip(parent_columns).all(is_alike)
            && collates_alike(db, &parent.table, condition)
    })
}

fn uses(db: &mut Connection, probe: &str) -> Result<Uses> {
    let uses = Arc::<Mutex<Uses>>::default();
    let seen = Arc::clone(&uses);
    db.authorizer(Some(move |context: AuthContext<'_>| {
        match context.action {
            AuthAction::Function { function_name } => {
                let name = function_name.to_ascii_lowercase();
                lock(&seen).fallible_function |= !INFALLIBLE.contains(&name.as_str());
            }
            AuthAction::Read { table_name, column_name } => {
                let read = (table_name.to_ascii_lowercase(), column_name.to_ascii_lowercase());
                lock(&seen).reads.insert(read);
            }
            _ => {}
        }
        Authorization::Allow
    }))?;
    let prepared = db.prepare(probe).map(drop);
    db.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    prepared.map(|()| std::mem::take(&mut *lock(&uses)))
}

/// Gives the private connection the function that tries a condition on one row.
pub(super) fn register(private: &Arc<Private>) -> Result<()> {
    // The connection owns the function, which therefore must not own the connection.
    let weak = Arc::downgrade(private);
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
    private.with(|db| {
        db.create_scalar_function(PERMITS, -1, flags, move |call| {
            let private = weak.upgrade().ok_or(Error::InvalidQuery)?;
            let mut trial = private.prepare(call.get_raw(0).as_str()?)?;
            for index in 1..call.len() {
                trial.bind(index, call.get_raw(index))?;
            }
            let permitted = trial.step().or_else(|error| match error.sqlite_error_code() {
                Some(ErrorCode::Unknown | ErrorCode::TooBig | ErrorCode::TypeMismatch) => Ok(false),
                _ => Err(error),
            });
            private.recycle(trial);
            permitted
        })
    })
}
