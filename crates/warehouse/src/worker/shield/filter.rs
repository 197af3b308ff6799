//! A condition of `[rows]`.
//!
//! A condition can raise an error, as `json_extract` does on malformed text. If that ended the
//! query, a client could probe the row by whether its own constraints let the scan reach it. So a
//! condition that might fail is tried on each row in a statement of its own, and a row on which it
//! fails is forbidden.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use blastradius_policy::RowFilter;
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, Error, ErrorCode, Result};

use super::derived::shown;
use super::private::lock;
use super::proxy::Shared;
use super::real::Real;
use crate::worker::advice::message;
use crate::worker::schema::{Kind, quote};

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

pub(super) struct Filter {
    /// For a `WHERE` on the private connection. It raises no error.
    pub(super) sql: String,
}

/// What preparing a condition showed that it uses.
#[derive(Default)]
struct Uses {
    fallible_function: bool,
    /// Tables and columns, in lower case.
    reads: HashSet<(String, String)>,
}

impl Filter {
    pub(super) fn check(
        db: &mut Connection,
        real: &Real,
        tables: &[Real],
        rule: &RowFilter,
    ) -> std::result::Result<Self, String> {
        let table = quote(&real.table.name);
        let condition = rule.sql();
        let probe = format!("SELECT 1 FROM main.{table} WHERE {condition}");
        let uses = uses(db, &probe, &rule.condition).map_err(|error| {
            let reason = match error {
                Error::InvalidParameterCount(..) => "it has a parameter".to_owned(),
                other => message(&other).replace(char::is_control, " "),
            };
            format!("the condition for {} cannot be used: {reason}", shown(&rule.table))
        })?;

        // A view, a table-valued function or a computed column can hold any function.
        let is_stored = |(table, column): &(String, String)| {
            let real = tables.iter().find(|real| real.table.name.eq_ignore_ascii_case(table));
            real.is_some_and(|real| {
                let mut computed = real.columns.iter().filter(|c| c.0.generated == Some("virtual"));
                real.table.kind != Kind::Virtual
                    && !computed.any(|c| c.0.name.eq_ignore_ascii_case(column))
            })
        };
        if !uses.fallible_function && uses.reads.iter().all(is_stored) {
            return Ok(Self { sql: condition });
        }
        let key = real.key();
        let same_row: String = key.iter().map(|part| format!(" AND {part} = ?")).collect();
        let trial = format!("{probe}{same_row}").replace('\'', "''");
        Ok(Self { sql: format!("{PERMITS}('{trial}', {})", key.join(", ")) })
    }
}

fn uses(db: &mut Connection, probe: &str, condition: &str) -> Result<Uses> {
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
    let parameters = db.prepare(probe).map(|statement| statement.parameter_count());
    db.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    match parameters? {
        0 if super::words::is_one_expression(condition) => Ok(std::mem::take(&mut lock(&uses))),
        0 => Err(Error::ModuleError("it is not one expression".to_owned())),
        count => Err(Error::InvalidParameterCount(0, count)),
    }
}

/// Gives the private connection the function that tries a condition on one row.
pub(super) fn register(shared: &Arc<Shared>) -> Result<()> {
    // The connection owns the function, which therefore must not own the connection.
    let weak = Arc::downgrade(shared);
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
    shared.private.with(|db| {
        db.create_scalar_function(PERMITS, -1, flags, move |call| {
            let shared = weak.upgrade().ok_or(Error::InvalidQuery)?;
            let mut trial = shared.private.prepare(call.get_raw(0).as_str()?)?;
            for index in 1..call.len() {
                trial.bind(index, call.get_raw(index))?;
            }
            let permitted = trial.step().or_else(|error| match error.sqlite_error_code() {
                Some(ErrorCode::Unknown | ErrorCode::TooBig | ErrorCode::TypeMismatch) => Ok(false),
                _ => Err(error),
            });
            shared.private.recycle(trial);
            permitted
        })
    })
}
