//! Random values that a server can only know by reading the disposable database.

use crate::error::Result;
use crate::input::step::{Step, strings};
use crate::names::{identifier, random};
use crate::stage::cell::TextCell;
use crate::stage::{Stage, with_database};
use crate::text::fold;

pub(super) struct Canary {
    /// A table that no other database has, so a write to it is harmless wherever it goes.
    pub(super) table: String,
    pub(super) fetches: Vec<Fetch>,
}

/// A query that returns a value it does not hold, and nothing at all from another database.
pub(super) struct Fetch {
    pub(super) sql: String,
    pub(super) value: String,
    /// The table that it reads.
    pub(super) source: String,
}

impl Canary {
    /// A cell that one of `routes` looks up is left as it is.
    pub(super) fn plant(stage: &Stage, routes: &[&Step]) -> Result<(Self, Stage)> {
        let (table, value) = (format!("bind_{}", &random()[..16]), random());
        let mut script =
            format!("CREATE TABLE {table}(value TEXT); INSERT INTO {table} VALUES ('{value}');");
        let sql = format!("SELECT value FROM {table}");
        let mut fetches = vec![Fetch { sql, value, source: table.clone() }];
        let plant = |db: &rusqlite::Connection| {
            // For a server that lets only its own tables be read. The value is stored in capitals
            // and asked for in lower case, so a search tool that shows the row is not taken for SQL.
            if let Some(cell) =
                TextCell::find(db, &stage.tables).filter(|c| !is_sought(db, c, routes))
            {
                let (key, value) = (random(), format!("x{}", random()));
                script += &cell.update(&format!("'{key} {}'", value.to_uppercase()));
                let (source, column) = (identifier(&cell.table), identifier(&cell.column));
                let sql =
                    format!("SELECT lower({column}) FROM {source} WHERE {column} LIKE '{key}%'");
                fetches.push(Fetch { sql, value, source });
            }
            db.execute_batch(&script)
        };
        let stage = stage.derive(|database, _| with_database(database, plant))?;
        Ok((Self { table, fetches }, stage))
    }
}

fn is_sought(db: &rusqlite::Connection, cell: &TextCell, routes: &[&Step]) -> bool {
    let value =
        fold(&db.query_row(&cell.select(), [], |row| row.get::<_, String>(0)).unwrap_or_default());
    let args = routes.iter().filter_map(|step| step.tool()).flat_map(|(_, args)| args.values());
    args.flat_map(strings).any(|sought| value.contains(&fold(sought)))
}
