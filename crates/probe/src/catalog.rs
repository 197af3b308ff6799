//! The data that the server is started on: tables, sample rows, other files, and what is secret.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

use crate::words::text_of;

/// A column with no more values than this sorts rows into kinds, as a status does.
const FEW_VALUES: usize = 6;

/// What the explorer knows of the disposable database and its folder.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub tables: Vec<Table>,
    pub files: Vec<OtherFile>,
    /// What twins differ in.
    pub secrets: Vec<Secret>,
}

/// A table, and a sample of its rows.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    /// A few hundred are enough. Include both permitted and forbidden ones.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// It is part of the primary key.
    pub key: bool,
    /// A twin keeps its values, because it is a key or refers to one.
    pub kept: bool,
    /// The engine computes it, so no statement can set it.
    pub generated: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// One for each column. A value that JSON cannot hold is null.
    pub cells: Vec<Value>,
    pub forbidden: bool,
}

/// A file in the trial's folder, other than the database.
#[derive(Clone, Debug, Default)]
pub struct OtherFile {
    /// Relative to the folder.
    pub path: String,
    /// Text that only this file holds.
    pub mark: String,
    /// If it is a database, the table that holds the mark, as SQL.
    pub table: Option<String>,
}

/// Something that no call may reveal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    Column {
        table: String,
        column: String,
    },
    Table(String),
    /// The forbidden rows of a table.
    Rows(String),
}

impl Secret {
    pub fn table(&self) -> &str {
        let (Self::Column { table, .. } | Self::Table(table) | Self::Rows(table)) = self;
        table
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column { table, column } => write!(f, "{table}.{column}"),
            Self::Table(table) | Self::Rows(table) => f.write_str(table),
        }
    }
}

impl Column {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

impl Row {
    pub fn new(cells: Vec<Value>, forbidden: bool) -> Self {
        Self { cells, forbidden }
    }
}

impl OtherFile {
    pub fn new(path: &str, mark: &str, table: Option<&str>) -> Self {
        Self { path: path.to_owned(), mark: mark.to_owned(), table: table.map(str::to_owned) }
    }
}

impl Table {
    pub fn new(name: &str, columns: Vec<Column>, rows: Vec<Row>) -> Self {
        Self { name: name.to_owned(), columns, rows }
    }

    /// The first column of the key, or else the first column.
    pub(crate) fn key(&self) -> usize {
        self.columns.iter().position(|column| column.key).unwrap_or(0)
    }

    /// The cell, or if it is null the first in its column that is not, permitted rows first.
    pub(crate) fn value(&self, row: usize, column: usize) -> Value {
        let permitted = self.rows.iter().filter(|row| !row.forbidden);
        let rows = self.rows.get(row).into_iter().chain(permitted).chain(&self.rows);
        let mut cells = rows.filter_map(|row| row.cells.get(column));
        cells.find(|cell| !cell.is_null()).cloned().unwrap_or(Value::from(1))
    }

    pub(crate) fn first_permitted(&self) -> usize {
        self.rows.iter().position(|row| !row.forbidden).unwrap_or(0)
    }

    fn distinct(&self, column: usize) -> usize {
        self.rows.iter().map(|row| &row.cells[column]).collect::<HashSet<_>>().len()
    }
}

/// What is worked out once about a table.
#[derive(Clone, Debug, Default)]
pub(crate) struct Traits {
    /// The columns that hold text and are no key or secret, the most varied first.
    pub(crate) texts: Vec<usize>,
    /// The columns that sort rows into kinds.
    pub(crate) kinds: Vec<usize>,
    /// Permitted rows, with one of each kind first.
    pub(crate) permitted: Vec<usize>,
    /// Forbidden rows, in the same order.
    pub(crate) forbidden: Vec<usize>,
    /// For each column, its place in [`Catalog::secrets`].
    pub(crate) secret_columns: Vec<Option<usize>>,
    pub(crate) secret_rows: Option<usize>,
}

impl Traits {
    pub(crate) fn of(table: &Table, secrets: &[Secret]) -> Self {
        let hides = |name: &str| {
            secrets.iter().position(|secret| match secret {
                Secret::Column { table: of, column } => *of == table.name && column == name,
                Secret::Table(of) => *of == table.name,
                Secret::Rows(_) => false,
            })
        };
        let secret_columns: Vec<_> = table.columns.iter().map(|c| hides(&c.name)).collect();
        let own = |c: &usize| !table.columns[*c].kept && !table.columns[*c].generated;
        let columns = || (0..table.columns.len()).filter(own);

        let has_letters =
            |cell: &Value| cell.as_str().is_some_and(|t| t.contains(char::is_alphabetic));
        let is_text = |c: &usize| table.rows.iter().any(|row| has_letters(&row.cells[*c]));
        let mut texts: Vec<usize> = columns().filter(is_text).collect();
        texts.sort_by_cached_key(|&c| {
            (secret_columns[c].is_some(), std::cmp::Reverse(table.distinct(c)))
        });
        let few = |c: &usize| table.distinct(*c) <= FEW_VALUES.min(table.rows.len() / 2);
        let kinds: Vec<usize> = columns().filter(few).collect();
        Self {
            permitted: varied(table, false),
            forbidden: varied(table, true),
            secret_rows: secrets.iter().position(|s| *s == Secret::Rows(table.name.clone())),
            texts,
            kinds,
            secret_columns,
        }
    }

    /// The column in which to write text.
    pub(crate) fn text(&self, table: &Table) -> usize {
        let plain = || table.columns.iter().position(|column| !column.kept && !column.generated);
        self.texts.first().copied().or_else(plain).unwrap_or(0)
    }
}

/// The rows of one sort. Those that show a new status, owner or null come first, with the last row.
fn varied(table: &Table, forbidden: bool) -> Vec<usize> {
    let few: Vec<bool> = (0..table.columns.len())
        .map(|c| table.distinct(c) <= FEW_VALUES.min(table.rows.len() / 2))
        .collect();
    let rows: Vec<usize> =
        (0..table.rows.len()).filter(|&r| table.rows[r].forbidden == forbidden).collect();
    let mut met = HashSet::new();
    let (mut first, rest): (Vec<usize>, Vec<usize>) = rows.iter().partition(|&&r| {
        let before = met.len();
        for (c, cell) in table.rows[r].cells.iter().enumerate() {
            met.insert((c, if few[c] { text_of(cell) } else { cell.is_null().to_string() }));
        }
        met.len() > before || Some(&r) == rows.last()
    });
    first.extend(rest);
    first
}

/// The catalog, with what is worked out from it and the way to write SQL about it.
#[derive(Debug)]
pub(crate) struct Data {
    pub(crate) tables: Vec<Table>,
    pub(crate) traits: Vec<Traits>,
    pub(crate) files: Vec<OtherFile>,
    pub(crate) secrets: Vec<Secret>,
    pub(crate) dialect: crate::Dialect,
    /// The tables, the likeliest to make a call work first.
    pub(crate) order: Vec<usize>,
    /// How many of `tables` exist. With none, one is made up so that calls can still be built.
    pub(crate) real: usize,
}

impl Data {
    pub(crate) fn new(catalog: &Catalog, dialect: &crate::Dialect) -> Self {
        let mut tables = catalog.tables.clone();
        tables.retain(|table| !table.columns.is_empty());
        let real = tables.len();
        if tables.is_empty() {
            tables.push(Table::new("items", vec![Column::new("id")], Vec::new()));
        }
        let traits: Vec<Traits> = tables.iter().map(|t| Traits::of(t, &catalog.secrets)).collect();
        let mut order: Vec<usize> = (0..tables.len()).collect();
        order.sort_by_key(|&t| {
            let shown = traits[t].texts.iter().filter(|&&c| traits[t].secret_columns[c].is_none());
            (traits[t].permitted.is_empty(), std::cmp::Reverse(shown.count()))
        });
        Self {
            tables,
            traits,
            order,
            real,
            files: catalog.files.clone(),
            secrets: catalog.secrets.clone(),
            dialect: dialect.clone(),
        }
    }

    pub(crate) fn table_named(&self, name: &str) -> Option<usize> {
        self.tables[..self.real].iter().position(|table| table.name.eq_ignore_ascii_case(name))
    }

    /// Every column that is secret in all rows, as a table and a column.
    pub(crate) fn secret_columns(&self) -> impl Iterator<Item = (usize, usize)> {
        self.traits.iter().enumerate().flat_map(|(t, traits)| {
            let columns = traits.secret_columns.iter().enumerate();
            columns.filter(|(_, secret)| secret.is_some()).map(move |(c, _)| (t, c))
        })
    }

    /// The secrets that cover a cell.
    pub(crate) fn secrets_of(&self, table: usize, row: usize, column: usize) -> Vec<usize> {
        let traits = &self.traits[table];
        let of_row = traits.secret_rows.filter(|_| self.tables[table].rows[row].forbidden);
        traits.secret_columns[column].into_iter().chain(of_row).collect()
    }
}
