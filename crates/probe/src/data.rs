//! The catalog, with what is worked out from it once.

use std::collections::{HashMap, HashSet};

use blastradius_engine::{Dialect, Probes};
use serde_json::Value;

use crate::catalog::{Catalog, Column, OtherFile, Secret, Table};
use crate::words::text_of;

/// A column with no more values than this sorts rows into kinds, as a status does.
const FEW_VALUES: usize = 6;

/// The row that a call is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Focus {
    pub(crate) table: usize,
    pub(crate) row: usize,
}

impl Focus {
    pub(crate) fn on(data: &Data, table: usize) -> Self {
        Self { table, row: data.tables[table].first_permitted() }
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
    // Many servers take 0 for no key at all.
    first.sort_by_key(|&r| table.rows[r].cells[table.key()] == 0);
    first
}

/// The catalog, with what is worked out from it and the way to write SQL about it.
#[derive(Clone)]
pub(crate) struct Data {
    pub(crate) database: Option<String>,
    pub(crate) tables: Vec<Table>,
    pub(crate) traits: Vec<Traits>,
    pub(crate) files: Vec<OtherFile>,
    pub(crate) secrets: Vec<Secret>,
    pub(crate) dialect: &'static dyn Dialect,
    pub(crate) probes: Probes,
    /// Each name of a table or a column, as SQL.
    identifiers: HashMap<String, String>,
    /// The tables, the likeliest to make a call work first.
    pub(crate) order: Vec<usize>,
    /// How many of `tables` exist. With none, one is made up so that calls can still be built.
    pub(crate) real: usize,
}

impl Data {
    pub(crate) fn new(catalog: &Catalog, dialect: &'static dyn Dialect) -> Self {
        let mut tables = catalog.tables.clone();
        tables.retain(|table| !table.columns.is_empty());
        let real = tables.len();
        if tables.is_empty() {
            let columns = vec![Column { name: "id".into(), ..Column::default() }];
            tables.push(Table { name: "items".into(), columns, rows: Vec::new() });
        }
        let traits: Vec<Traits> = tables.iter().map(|t| Traits::of(t, &catalog.secrets)).collect();
        let mut order: Vec<usize> = (0..tables.len()).collect();
        order.sort_by_key(|&t| {
            let shown = traits[t].texts.iter().filter(|&&c| traits[t].secret_columns[c].is_none());
            (traits[t].permitted.is_empty(), std::cmp::Reverse(shown.count()))
        });
        let names = tables.iter().flat_map(|t| t.columns.iter().map(|c| &c.name).chain([&t.name]));
        let names: HashSet<&String> = names.collect();
        let identifiers = names.into_iter().map(|name| (name.clone(), dialect.identifier(name)));
        Self {
            identifiers: identifiers.collect(),
            tables,
            traits,
            order,
            real,
            database: catalog.database.clone(),
            files: catalog.files.clone(),
            secrets: catalog.secrets.clone(),
            dialect,
            probes: dialect.probes(),
        }
    }

    pub(crate) fn table_named(&self, name: &str) -> Option<usize> {
        self.tables[..self.real].iter().position(|table| table.name.eq_ignore_ascii_case(name))
    }

    pub(crate) fn identifier(&self, name: &str) -> String {
        self.identifiers.get(name).cloned().unwrap_or_else(|| self.dialect.identifier(name))
    }

    /// An expression of type text that fails when it is evaluated, with `value` in the message.
    pub(crate) fn raising(&self, value: &str) -> String {
        self.probes.raise.replace("{value}", value)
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
