//! The tables and views that a client is offered, under a policy or with none.

use super::call::Call;
use super::schema::{self, Kind};
use crate::listing::{Column, Entry};

pub(super) fn entries(call: &Call<'_>, with_columns: bool) -> rusqlite::Result<Vec<Entry>> {
    if let Some(shield) = call.shield {
        return Ok(shield.entries());
    }
    let mut tables = schema::tables(call.db)?;
    tables.retain(|table| table.kind != Kind::Internal);
    let entries = tables.into_iter().map(|schema::Table { name, kind, .. }| {
        // If this fails so does the count, which reports it.
        let columns = with_columns.then(|| schema::columns(call.db, &name).ok()).flatten();
        let columns = columns.into_iter().flatten().map(|column| Column {
            name: column.name,
            declared_type: column.declared_type,
            ..Column::default()
        });
        let (kind, columns) = (kind.name().to_owned(), columns.collect());
        Entry { name, kind, columns, ..Entry::default() }
    });
    Ok(entries.collect())
}
