//! Random values that a server can know only by reading the disposable copy.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use blastradius_base::names::random;
use blastradius_engine::{Connection, SqlError, Value};

/// What to plant in a copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marks {
    /// Ten digits, which suit a column of any type.
    pub marker: String,
    /// The file to whose end the launcher adds the marker.
    pub file: Option<String>,
    pub(crate) statements: Vec<String>,
    /// They are tried until one changes a row, since a constraint may refuse any.
    pub(crate) alternatives: Vec<String>,
    pub(crate) echo: Option<Echo>,
}

/// The marker goes after the longest text of the database that came back without having been sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Echo {
    pub(crate) replies: String,
    pub(crate) sent: String,
    /// Where to look: tables and columns, as SQL.
    pub(crate) columns: Vec<(String, String)>,
}

impl Marks {
    pub(crate) fn new() -> Self {
        let number = u128::from_str_radix(&random(), 16).unwrap_or_default();
        let marker = (number % 9_000_000_000 + 1_000_000_000).to_string();
        Self { marker, file: None, statements: Vec::new(), alternatives: Vec::new(), echo: None }
    }

    /// Plants them in the database.
    pub fn plant(&self, db: &dyn Connection) -> Result<(), SqlError> {
        for sql in &self.statements {
            db.execute(sql)?;
        }
        let after_echo = self.echo.iter().flat_map(|echo| echo.updates(db, &self.marker));
        for sql in self.alternatives.iter().cloned().chain(after_echo) {
            if db.execute(&sql).is_ok_and(|rows| rows > 0) {
                break;
            }
        }
        Ok(())
    }
}

impl Echo {
    fn updates(&self, db: &dyn Connection, marker: &str) -> Vec<String> {
        let mut texts: Vec<_> = self.columns.iter().map(|at| (self.longest(db, at), at)).collect();
        texts.retain(|(text, _)| text.len() > 2);
        texts.sort_by_key(|(text, _)| Reverse(text.len()));
        let update = |(text, (table, column)): (String, &(String, String))| {
            let old = text.replace('\'', "''");
            format!("UPDATE {table} SET {column} = '{old} {marker}' WHERE {column} = '{old}'")
        };
        texts.into_iter().map(update).collect()
    }

    fn longest(&self, db: &dyn Connection, (table, column): &(String, String)) -> String {
        let mut longest = String::new();
        // A column that cannot be read here has nothing to mark.
        let _ = db.for_each_row(&format!("SELECT {column} FROM {table}"), &mut |row| {
            if let Value::Text(text) = &row[0]
                && text.len() > longest.len()
                && self.replies.contains(text)
                && !self.sent.contains(text)
            {
                longest.clone_from(text);
            }
            ControlFlow::Continue(())
        });
        longest
    }
}
