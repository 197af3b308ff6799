//! The SQL of filling: reading the rows that are there, trying checks, and storing new rows.

use std::ops::ControlFlow;

use blastradius_base::text::has_word;

use super::hints::mentioned;
use super::rows::Made;
use super::words::bare;
use crate::catalog::{Column, ConstraintKind, Table, Type};
use crate::error::SqlError;
use crate::seam::{Connection, Dialect, Limit, Value};

/// How many of a table's rows, on each side, others may come to refer to.
const SAMPLE_ROWS: usize = 200;

/// A test that a new row must pass.
pub(super) struct Check {
    /// True for a row that fails it.
    broken: String,
    pub(super) columns: Vec<usize>,
    /// It is a row condition, which the insert will not try again.
    pub(super) is_ours: bool,
    /// The column that it fixes, as `total = net + tax` does, and the expression for it.
    formula: Option<(usize, String)>,
}

pub(super) struct Store<'a> {
    pub(super) db: &'a dyn Connection,
    pub(super) dialect: &'a dyn Dialect,
    pub(super) limit: &'a Limit,
    /// The statements that worked.
    pub(super) script: String,
}

impl Store<'_> {
    pub(super) fn is_stopped(&self) -> bool {
        self.limit.stop.is_cancelled()
    }

    pub(super) fn columns_in(&self, sql: &str, table: &Table) -> Vec<usize> {
        mentioned(&self.dialect.sql().tokens(sql).collect::<Vec<_>>(), table)
    }

    /// Those that can be tried on a row before it is stored.
    pub(super) fn checks(&self, table: &Table) -> Vec<Check> {
        let own =
            table.constraints.iter().filter(|constraint| constraint.kind == ConstraintKind::Check);
        let checks = own.map(|check| Check {
            broken: format!("({}\n) IS FALSE", check.sql),
            columns: self.columns_in(&check.sql, table),
            is_ours: false,
            formula: self.formula(&check.sql, table),
        });
        checks
            .filter(|check| check.columns.iter().all(|&at| !table.columns[at].is_generated))
            .collect()
    }

    /// The test that a row is permitted by `condition`, or that it is not.
    pub(super) fn goal(&self, table: &Table, condition: &str, is_permitted: bool) -> Check {
        let broken = format!("{} = {}", self.dialect.permits(condition), u8::from(!is_permitted));
        Check { broken, columns: self.columns_in(condition, table), is_ours: true, formula: None }
    }

    fn formula(&self, sql: &str, table: &Table) -> Option<(usize, String)> {
        let tokens: Vec<_> = self.dialect.sql().tokens(sql).collect();
        let is_bracketed = tokens.iter().filter(|token| token.depth == 0).count() == 2;
        let inner =
            if is_bracketed && tokens[0].is("(") { &tokens[1..tokens.len() - 1] } else { &tokens };
        let (column, rest) = match inner {
            _ if inner.iter().any(|token| token.is_any(&["AND", "OR", "ANY"])) => return None,
            [column, sign, rest @ ..] if sign.is("=") => (column, rest),
            [rest @ .., sign, column] if sign.is("=") => (column, rest),
            _ => return None,
        };
        let expression = &sql[rest.first()?.span.start..rest.last()?.span.end];
        Some((table.place_of(&column.name()?)?, expression.to_owned()))
    }

    /// The places of the checks that a row fails, once the cells that checks fix have been set. One
    /// that cannot be evaluated on it fails.
    pub(super) fn broken(
        &self,
        table: &Table,
        checks: &[Check],
        values: &mut [Value],
    ) -> Vec<usize> {
        if checks.is_empty() {
            return Vec::new();
        }
        for (column, expression) in checks.iter().filter_map(|check| check.formula.as_ref()) {
            let fixed = self.on_row(table, values, expression).and_then(|mut row| row.pop());
            if let Some(value) = fixed.filter(|value| *value != Value::Null) {
                values[*column] = value;
            }
        }
        let tests =
            checks.iter().map(|check| format!("CASE WHEN {} THEN 1 ELSE 0 END", check.broken));
        let answer = self.on_row(table, values, &list(tests));
        let is_broken = |at: &usize| answer.as_ref().is_none_or(|row| row[*at].as_bytes() == b"1");
        (0..checks.len()).filter(is_broken).collect()
    }

    /// Evaluates expressions on a row that is in no table.
    fn on_row(&self, table: &Table, values: &[Value], expressions: &str) -> Option<Vec<Value>> {
        let named = self
            .columns_in(expressions, table)
            .into_iter()
            .map(|at| (&table.columns[at], &values[at]));
        let cells = named.map(|(column, value)| {
            format!(
                "{} AS {}",
                self.dialect.typed(value, column),
                self.dialect.quoted(&column.name)
            )
        });
        let cells = cells.chain(["1 AS \" \"".to_owned()]);
        let alias = blastradius_sql::quote(bare(&table.name));
        self.rows(&format!("SELECT {expressions} FROM (SELECT {}) AS {alias}", list(cells)))
            .ok()?
            .pop()
    }

    pub(super) fn insert(&mut self, table: &Table, rows: &[Made]) -> Result<(), SqlError> {
        let stored = || table.columns.iter().enumerate().filter(|(_, column)| !column.is_generated);
        let names = list(stored().map(|(_, column)| self.dialect.quoted(&column.name)));
        let row = |row: &Made| list(stored().map(|(at, _)| self.dialect.stored(&row.values[at])));
        let values: Vec<String> = rows.iter().map(|made| format!("\n  ({})", row(made))).collect();
        let (name, own_keys) = (self.dialect.quoted(&table.name), self.dialect.with_own_keys());
        let sql = format!("INSERT INTO {name} ({names}) {own_keys}VALUES{}", values.join(","));
        self.write(&sql, rows.iter().any(|row| row.dangles))
    }

    /// Sets some cells of the rows that are as `row` in the columns `by`.
    pub(super) fn update(
        &mut self,
        table: &Table,
        row: &[Value],
        by: &[usize],
        cells: &[(usize, Value)],
    ) -> Result<(), SqlError> {
        let equals = |column: &Column, value| {
            format!("{} = {}", self.dialect.quoted(&column.name), self.dialect.stored(value))
        };
        let set = list(cells.iter().map(|(at, value)| equals(&table.columns[*at], value)));
        let key: Vec<String> = by.iter().map(|&at| equals(&table.columns[at], &row[at])).collect();
        let sql = format!(
            "UPDATE {} SET {set} WHERE {}",
            self.dialect.quoted(&table.name),
            key.join(" AND ")
        );
        // The row is still being made, so its triggers have nothing to follow.
        self.write(&sql, true)
    }

    pub(super) fn write(&mut self, sql: &str, is_unchecked: bool) -> Result<(), SqlError> {
        let ran = self.db.store(sql, is_unchecked)?;
        self.script.extend([&ran, ";\n"]);
        Ok(())
    }

    /// The columns that an error may be about: those that it names, those of the constraint that it
    /// names, those whose value it quotes, those that a trigger reads, or else any.
    pub(super) fn blamed(&self, table: &Table, message: &str, values: &[Value]) -> Vec<usize> {
        let such = |test: &dyn Fn(usize) -> bool| {
            (0..values.len()).filter(|at| test(*at)).collect::<Vec<_>>()
        };
        let of_constraints = |test: &dyn Fn(&str, ConstraintKind) -> bool| {
            let found = table.constraints.iter().filter(|found| test(&found.name, found.kind));
            found.flat_map(|found| self.columns_in(&found.sql, table)).collect::<Vec<_>>()
        };
        let quoted = message
            .strip_suffix('"')
            .and_then(|rest| rest.rsplit_once(": \""))
            .map(|(_, text)| text);
        let holds =
            |at: usize, text: &str| String::from_utf8_lossy(values[at].as_bytes()).contains(text);
        let guesses = [
            of_constraints(&|name, _| !name.is_empty() && has_word(message, name)),
            such(&|at| has_word(message, &format!("{}.{}", table.name, table.columns[at].name))),
            such(&|at| quoted.is_some_and(|text| holds(at, text))),
            of_constraints(&|_, kind| kind == ConstraintKind::Trigger),
            such(&|at| has_word(message, &table.columns[at].name)),
            such(&|at| matches!(table.columns[at].kind, Type::Other(_))),
        ];
        guesses.into_iter().find(|columns| !columns.is_empty()).unwrap_or_else(|| such(&|_| true))
    }

    /// The first rows that meet `condition`. Cells that are not `wanted` come as NULL.
    pub(super) fn sample(
        &self,
        table: &Table,
        wanted: &[bool],
        condition: &str,
    ) -> Result<Vec<Vec<Value>>, SqlError> {
        let cell = |(column, wanted): (&Column, &bool)| {
            if *wanted { self.dialect.quoted(&column.name) } else { "NULL".to_owned() }
        };
        let cells = list(table.columns.iter().zip(wanted).map(cell));
        self.rows(&format!(
            "SELECT {cells} FROM {} WHERE {condition} LIMIT {SAMPLE_ROWS}",
            self.dialect.quoted(&table.name)
        ))
    }

    pub(super) fn last_key(&self, table: &Table) -> i64 {
        let [key] = &table.key[..] else { return 0 };
        let sql = format!(
            "SELECT max({}) FROM {}",
            self.dialect.quoted(key),
            self.dialect.quoted(&table.name)
        );
        let largest = self.rows(&sql).unwrap_or_default().concat().pop();
        largest
            .and_then(|value| String::from_utf8_lossy(value.as_bytes()).parse().ok())
            .unwrap_or(0)
    }

    fn rows(&self, sql: &str) -> Result<Vec<Vec<Value>>, SqlError> {
        let mut rows = Vec::new();
        self.db.for_each_row(sql, &mut |row| {
            rows.push(row.to_vec());
            ControlFlow::Continue(())
        })?;
        Ok(rows)
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
