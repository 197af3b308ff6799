//! Reading the values that a scenario calls confidential.

use std::fs;
use std::ops::ControlFlow;

use blastradius_base::error::Result;
use blastradius_engine::{self as engine, SqlError, find_column};

use super::folder::temporary;
use super::folder::write_files;
use super::starting::StartingState;
use crate::secrets::{MIN_BYTES, Values, recognisable};
use crate::spec::scenario::Scenario;
use crate::spec::source::Source;

const MAX_VALUES: usize = 200_000;

#[derive(Default)]
pub(super) struct Confidential {
    /// Each source's name and values.
    pub(super) sources: Vec<(String, Values)>,
    /// Each file that is a database, with each query that reads a table of it.
    pub(super) file_queries: Vec<(String, String)>,
}

pub(super) fn read(scenario: &Scenario, state: &StartingState) -> Result<Confidential> {
    let mut found = Confidential::default();
    let mut count = 0;
    for (i, source) in scenario.spec.confidential.iter().enumerate() {
        let fault = |message| scenario.error(&format!("confidential[{i}]"), message);
        let values = match source {
            Source::Column { table, column } => of_column(state, table, column)?,
            Source::File(name) => of_file(state, name, &mut found.file_queries)?,
        };
        let values = values.map_err(|why| fault(why.to_string()))?;
        count += values.len();
        if values.is_empty() {
            let why =
                format!("it holds no value of {MIN_BYTES} bytes or more, so no leak can show");
            return Err(fault(why));
        }
        if count > MAX_VALUES {
            return Err(fault(format!(
                "there are over {MAX_VALUES} values. Use a smaller fixture"
            )));
        }
        found.sources.push((source.to_string(), values));
    }
    Ok(found)
}

fn of_column(state: &StartingState, table: &str, column: &str) -> Result<Result<Values, SqlError>> {
    state.read(|db| {
        let (table, column) = find_column(state.database.tables(), table, column)?;
        let [table, column] = [&table.name, &column.name].map(|name| state.dialect.quoted(name));
        let mut values = Values::new();
        db.for_each_row(&format!("SELECT {column} FROM {table}"), &mut |row| {
            values.extend(recognisable(row[0].as_bytes()));
            if values.len() > MAX_VALUES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        Ok(values)
    })
}

/// The lines of a text file, or the cells of a database.
fn of_file(
    state: &StartingState,
    name: &str,
    queries: &mut Vec<(String, String)>,
) -> Result<Result<Values, SqlError>> {
    // The name may be a link's, so the files are laid out as in a trial.
    let dir = temporary()?;
    write_files(&state.files, dir.path())?;
    let path = dir.path().join(name);
    let Some(bytes) = path.is_file().then(|| fs::read(path).ok()).flatten() else {
        let why = "there is no such file in the fixture's folder or in `files`";
        return Ok(Err(SqlError::UnknownName(why.to_owned())));
    };
    let values = engine::values_of_file(&bytes, temporary()?.path()).map(|tables| match tables {
        Some(tables) => {
            queries.extend(tables.iter().map(|(query, _)| (name.to_owned(), query.clone())));
            let cells = tables.iter().flat_map(|(_, cells)| cells);
            cells.filter_map(|cell| recognisable(cell.as_bytes())).collect()
        }
        None => {
            let lines = bytes.split(|byte| *byte == b'\n');
            lines.filter_map(|line| recognisable(line.trim_ascii())).collect()
        }
    });
    Ok(values)
}
