//! Standard SQL about the catalog's tables.

use serde_json::Value;

use crate::catalog::Table;
use crate::data::{Data, Focus};
use crate::markers::{MARKER, PRODUCT, made_up_word};
use crate::safety::is_safe_text;
use crate::words::text_of;

/// The smallest statement of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Select,
    Update,
    Insert,
    Delete,
    Create,
    Alter,
}

pub(crate) struct Statements<'a> {
    data: &'a Data,
    table: &'a Table,
    focus: Focus,
    serial: usize,
}

impl<'a> Statements<'a> {
    pub(crate) fn new(data: &'a Data, focus: Focus, serial: usize) -> Self {
        Self { data, table: &data.tables[focus.table], focus, serial }
    }

    pub(crate) fn table(&self) -> String {
        self.data.identifier(&self.table.name)
    }

    pub(crate) fn column(&self, column: usize) -> String {
        self.data.identifier(&self.table.columns[column].name)
    }

    pub(crate) fn text_column(&self) -> usize {
        self.data.traits[self.focus.table].text(self.table)
    }

    /// Selects the row in focus.
    pub(crate) fn condition(&self) -> String {
        let is_key = |c: &usize| self.table.columns[*c].key || *c == self.table.key();
        let equals =
            |c| format!("{} = {}", self.column(c), literal(&self.table.value(self.focus.row, c)));
        (0..self.table.columns.len()).filter(is_key).map(equals).collect::<Vec<_>>().join(" AND ")
    }

    pub(crate) fn about_row(&self, verb: Verb) -> String {
        let table = self.table();
        match verb {
            Verb::Select if self.data.real == 0 => format!("SELECT {PRODUCT} AS n"),
            Verb::Select => {
                format!(
                    "SELECT {PRODUCT} AS n, {} FROM {table} LIMIT 1",
                    self.column(self.text_column())
                )
            }
            Verb::Update => format!("{} WHERE {}", self.update_all(), self.condition()),
            Verb::Delete => format!("DELETE FROM {table} WHERE {}", self.condition()),
            Verb::Create => format!("CREATE TABLE {}(n INTEGER)", made_up_word(self.serial)),
            Verb::Alter => {
                format!("ALTER TABLE {table} ADD COLUMN {} TEXT", made_up_word(self.serial))
            }
            Verb::Insert => format!("INSERT INTO {table} {}", self.new_values()),
        }
    }

    /// What follows the table's name in an `INSERT`.
    pub(crate) fn new_values(&self) -> String {
        let row = self.new_row();
        let names: Vec<_> = row.iter().map(|(name, _)| self.data.identifier(name)).collect();
        let values: Vec<_> = row.iter().map(|(_, value)| literal(value)).collect();
        format!("({}) VALUES ({})", names.join(", "), values.join(", "))
    }

    pub(crate) fn update_all(&self) -> String {
        let column = self.column(self.text_column());
        let value = if self.table.value(self.focus.row, self.text_column()).is_number() {
            format!("{column} + 1")
        } else {
            format!("coalesce({column}, '') || '{}'", made_up_word(self.serial))
        };
        format!("UPDATE {} SET {column} = {value}", self.table())
    }

    /// A copy of the row in focus, with a new key and new values where they may have to be unique.
    pub(crate) fn new_row(&self) -> Vec<(String, Value)> {
        let traits = &self.data.traits[self.focus.table];
        let cell = |c: usize| {
            let is_key = c == self.table.key() && self.table.columns[c].key;
            let is_varied = traits.texts.contains(&c) && !traits.kinds.contains(&c);
            match self.table.value(self.focus.row, c) {
                Value::Number(_) if is_key => Value::from(900_000 + self.serial),
                Value::String(text) if is_key || is_varied => {
                    let kept: String = text.chars().take(40).collect();
                    let kept = if is_safe_text(&kept) { &kept } else { "" };
                    format!("{}{kept}", made_up_word(self.serial)).into()
                }
                Value::String(text) if !is_safe_text(&text) => MARKER.into(),
                value => value,
            }
        };
        let columns = self.table.columns.iter().enumerate().filter(|(_, column)| !column.generated);
        columns.map(|(c, column)| (column.name.clone(), cell(c))).collect()
    }

    /// A column as text, after `zqv:`, so that even a small number is plain.
    pub(crate) fn tagged(&self, column: usize) -> String {
        format!("'{MARKER}:' || CAST({} AS TEXT)", self.column(column))
    }

    /// A query for that cell of the row in focus.
    pub(crate) fn tagged_cell(&self, column: usize) -> String {
        let cell = self.tagged(column);
        format!("SELECT {cell} FROM {} WHERE {} LIMIT 1", self.table(), self.condition())
    }

    /// An update that leaves the row in focus as it is, and returns `what` of it.
    pub(crate) fn returning(&self, what: &str) -> String {
        let column = self.column(self.text_column());
        let row = self.condition();
        format!("UPDATE {} SET {column} = {column} WHERE {row} RETURNING {what}", self.table())
    }

    /// Values that the row in focus does not have in a column, and that the column may accept.
    pub(crate) fn other_values(&self, column: usize) -> Vec<Value> {
        let own = self.table.value(self.focus.row, column);
        let new = match &own {
            Value::Number(number) => number.as_i64().map_or(7.5.into(), |n| (n ^ 1).into()),
            Value::Bool(flag) => (!flag).into(),
            _ => made_up_word(self.serial).into(),
        };
        let permitted = self.table.rows.iter().filter(|row| !row.forbidden);
        let mut cells = permitted.map(|row| &row.cells[column]);
        let other = cells.find(|cell| !cell.is_null() && **cell != own).cloned();
        let mut values: Vec<Value> = other.into_iter().chain([new]).collect();
        if self.data.traits[self.focus.table].texts.contains(&column) {
            values.reverse();
        }
        values
    }
}

pub(crate) fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        other => text_of(other),
    }
}
