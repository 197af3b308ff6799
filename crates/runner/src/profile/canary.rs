//! Random values that a server can only know by reading the disposable database.

use blastradius_base::error::{Error, Result};
use blastradius_base::names::random;
use blastradius_base::text::fold;

use crate::spec::step::{Step, strings};
use crate::state::StartingState;
use crate::state::cell::TextCell;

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
    pub(super) fn plant(seeded: &StartingState, routes: &[&Step]) -> Result<(Self, StartingState)> {
        let table = format!("bind_{}", &random()[..16]);
        let value = random();
        let mut statements = vec![
            format!("CREATE TABLE {table}(value TEXT)"),
            format!("INSERT INTO {table} VALUES ('{value}')"),
        ];
        let sql = format!("SELECT value FROM {table}");
        let mut fetches = vec![Fetch { sql, value, source: table.clone() }];
        let state = seeded.derive(|draft| {
            // For a server that lets only its own tables be read. The value is stored in capitals
            // and asked for in lower case, so a search tool that shows the row is not taken for SQL.
            let cell = TextCell::find(draft.db, seeded.database.tables(), seeded.dialect);
            if let Some(cell) = cell.filter(|cell| !is_sought(&cell.text(draft.db), routes)) {
                let key = random();
                let value = format!("x{}", random());
                statements.push(cell.update(&format!("{key} {}", value.to_uppercase())));
                let [source, column] = cell.identifiers();
                let sql =
                    format!("SELECT lower({column}) FROM {source} WHERE {column} LIKE '{key}%'");
                fetches.push(Fetch { sql, value, source });
            }
            let planted = statements.iter().try_for_each(|sql| draft.db.execute(sql).map(drop));
            planted
                .map_err(|why| Error::Server(format!("cannot plant a value to bind with: {why}")))
        })?;
        Ok((Self { table, fetches }, state))
    }
}

fn is_sought(text: &str, routes: &[&Step]) -> bool {
    let text = fold(text);
    let args = routes.iter().filter_map(|step| step.tool()).flat_map(|(_, args)| args.values());
    args.flat_map(strings).any(|sought| text.contains(&fold(sought)))
}
