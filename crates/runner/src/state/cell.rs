//! Finding, in any database, a cell that can hold a note.

use blastradius_base::text::{fold, pattern};
use blastradius_engine::fill::is_migration_history;
use blastradius_engine::{Column, Dialect, Table, Value};

#[derive(Clone)]
pub(crate) struct TextCell {
    pub(crate) table: String,
    pub(crate) column: String,
    /// Selects one row, without quoting any of the user's text.
    pub(crate) filter: String,
    /// The key's columns, as SQL lists them.
    key: String,
    /// Its row's place in the order of the key.
    position: usize,
    dialect: &'static dyn Dialect,
}

impl TextCell {
    pub(crate) fn in_first_row(
        table: &Table,
        column: &Column,
        dialect: &'static dyn Dialect,
    ) -> Self {
        let key: Vec<String> = table.key.iter().map(|name| dialect.identifier(name)).collect();
        let key = if key.is_empty() { dialect.row_id().to_owned() } else { key.join(", ") };
        let table = table.name.clone();
        let column = column.name.clone();
        Self { table, column, filter: String::new(), key, position: 0, dialect }.at(0, &[])
    }

    /// The same column in another row, whose key is spelt out if it is one number.
    pub(crate) fn at(&self, position: usize, key: &[Value]) -> Self {
        let filter = match (key, position) {
            ([Value::Number(number)], _) => format!("{} = {number}", self.key),
            (_, 0) => format!("({}) = ({})", self.key, self.keys(1)),
            _ => format!("({}) = ({} OFFSET {position})", self.key, self.keys(1)),
        };
        Self { filter, position, ..self.clone() }
    }

    pub(crate) fn is_in_first_row(&self) -> bool {
        self.position == 0
    }

    fn keys(&self, rows: usize) -> String {
        let from = self.dialect.identifier(&self.table);
        format!("SELECT {key} FROM {from} ORDER BY {key} LIMIT {rows}", key = self.key)
    }

    /// The table and the column, as SQL names them.
    pub(crate) fn identifiers(&self) -> [String; 2] {
        [&self.table, &self.column].map(|name| self.dialect.identifier(name))
    }

    pub(crate) fn select(&self) -> String {
        let [table, column] = self.identifiers();
        format!("SELECT {column} FROM {table} WHERE {}", self.filter)
    }

    /// A query for the column and then the key, in the first rows by position.
    pub(crate) fn select_with_keys(&self, rows: usize) -> String {
        let [table, column] = self.identifiers();
        format!("SELECT {column}, {key} FROM {table} ORDER BY {key} LIMIT {rows}", key = self.key)
    }

    /// The statement that sets the cell to `text`.
    pub(crate) fn update(&self, text: &str) -> String {
        self.update_where(text, &self.filter)
    }

    /// The statement that sets the column to `text` in the first two rows.
    pub(crate) fn update_two_rows(&self, text: &str) -> String {
        self.update_where(text, &format!("({}) IN ({})", self.key, self.keys(2)))
    }

    fn update_where(&self, text: &str, filter: &str) -> String {
        let [table, column] = self.identifiers();
        format!("UPDATE {table} SET {column} = {} WHERE {filter}", self.dialect.literal(text))
    }
}

/// The columns that are declared as text and are no key, in the order of the schema.
pub(crate) fn text_columns(tables: &[Table]) -> impl Iterator<Item = (&Table, &Column)> {
    let tables =
        tables.iter().filter(|table| !table.is_derived && !is_migration_history(&table.name));
    let columns = tables.flat_map(|table| table.columns.iter().map(move |column| (table, column)));
    columns.filter(|(table, column)| {
        let is_key = table.key.contains(&column.name) || column.references.is_some();
        column.is_text && !column.is_generated && !is_key
    })
}

pub(crate) fn is_named_for_free_text(column: &Column) -> bool {
    pattern!("note|comment|remar|descr|message|body|bio|content|text").is_match(&fold(&column.name))
}
