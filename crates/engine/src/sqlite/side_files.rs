//! SQLite files that a scenario puts beside the database, whatever engine that is on.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use blastradius_base::error::{At, Result};

use super::connection::SqliteConnection;
use super::dialect::quoted;
use crate::error::SqlError;
use crate::seam::{Connection, Limit, ScriptFailure, Value};

/// The bytes of the database that a script makes. `scratch` is an empty private folder.
pub fn build_file(
    script: &str,
    scratch: &Path,
    limit: &Limit,
) -> Result<Result<Vec<u8>, ScriptFailure>> {
    let path = scratch.join("other.db");
    if let Err(failure) = SqliteConnection::open(&path, limit)?.run_script(script, limit) {
        return Ok(Err(failure));
    }
    fs::read(&path).at("read", &path).map(Ok)
}

/// A query for all of a table, and the cells that it gives.
type TableCells = (String, Vec<Value>);

/// Each table of a file, or `None` if it is no database.
pub fn values_of_file(bytes: &[u8], scratch: &Path) -> Result<Option<Vec<TableCells>>, SqlError> {
    if !bytes.starts_with(b"SQLite format 3\0") {
        return Ok(None);
    }
    let path = scratch.join("other.db");
    fs::write(&path, bytes).map_err(|cause| SqlError::Unavailable(cause.to_string()))?;
    let db = SqliteConnection::open(&path, &Limit::default())
        .map_err(|cause| SqlError::Unavailable(cause.to_string()))?;
    let mut tables = Vec::new();
    for table in db.tables()? {
        let query = format!("SELECT * FROM {}", quoted(&table.name));
        let mut values = Vec::new();
        db.for_each_row(&query, &mut |row| {
            values.extend_from_slice(row);
            ControlFlow::Continue(())
        })?;
        tables.push((query, values));
    }
    Ok(Some(tables))
}
