//! Questions about single names, for the crates that do not yet resolve the policy.

use crate::error::Error;
use crate::policy::{Policy, RowFilter};
use crate::resolved::Visibility;
use crate::schema::{self, Column, Kind, Name, Schema};

/// A table or view, and its columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
}

impl Table {
    pub fn new(name: impl Into<String>, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { name: name.into(), columns: columns.into_iter().map(Into::into).collect() }
    }
}

impl Policy {
    pub fn check(&self, tables: &[Table]) -> Result<(), Error> {
        let column = |name: &String| Column { name: name.clone(), ..Column::default() };
        let tables = tables.iter().map(|table| schema::Table {
            name: Name { namespace: None, table: table.name.clone() },
            kind: Kind::Table,
            columns: table.columns.iter().map(column).collect(),
            primary_key: Vec::new(),
            foreign_keys: Vec::new(),
        });
        let schema = Schema { dialect: blastradius_sql::Dialect::Sqlite, tables: tables.collect() };
        self.fail_on(crate::missing::Known::new(&schema).misspelt(self))
    }

    pub fn hides_table(&self, table: &str) -> bool {
        self.never_read.iter().any(|entry| entry.name.eq_ignore_ascii_case(table))
    }

    pub fn hides_column(&self, table: &str, column: &str) -> bool {
        self.hides_table(table) || self.hides_table(&format!("{table}.{column}"))
    }

    pub fn visibility(&self, table: &str, column: &str) -> Visibility {
        if self.hides_column(table, column) {
            return Visibility::Hidden;
        }
        let name = format!("{table}.{column}");
        let masked = self.masks.iter().find(|entry| entry.name.eq_ignore_ascii_case(&name));
        masked.map_or(Visibility::Shown, |entry| Visibility::Masked(entry.mask))
    }

    pub fn row_filter(&self, table: &str) -> Option<&RowFilter> {
        self.rows.iter().find(|filter| filter.table.eq_ignore_ascii_case(table))
    }
}
