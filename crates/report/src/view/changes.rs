//! A diff, cut to size.

use blastradius_record::{Cell, Diff, ObjectChange, RowChange, TableDiff};
use serde::Serialize;

use crate::doc::{Block, Doc, Line, Tone};
use crate::text::{clip, join};

/// How much of a diff to list.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub tables: usize,
    pub rows: usize,
    /// Values of a row that was added or removed.
    pub columns: usize,
    /// Characters of one value.
    pub value: usize,
}

impl Size {
    pub(crate) const WHOLE: Self =
        Self { tables: usize::MAX, rows: usize::MAX, columns: usize::MAX, value: usize::MAX };
}

#[derive(Default, Serialize)]
pub(crate) struct Changes {
    tables: Vec<Rows>,
    /// Schema objects, settings, files, and tables past the limit.
    others: Vec<Other>,
}

#[derive(Serialize)]
struct Rows {
    title: String,
    columns: Vec<String>,
    key: Vec<usize>,
    rows: Vec<Row>,
    unlisted: u64,
    /// How many columns of a whole row fit a line of text.
    #[serde(skip)]
    width: usize,
}

#[derive(Serialize)]
struct Row {
    before: Option<Vec<String>>,
    after: Option<Vec<String>>,
    /// The columns that differ, found before clipping.
    changed: Vec<usize>,
}

#[derive(Default, Serialize)]
struct Other {
    title: String,
    before: Option<String>,
    after: Option<String>,
}

impl Changes {
    pub(crate) fn new(diff: &Diff, size: Size) -> Self {
        let titled = |title: String| Other { title: clip(&title, 300), ..Other::default() };
        let definition =
            |sql: &Option<String>| Some(clip(sql.as_ref()?, size.value.saturating_mul(5)));
        let object = |change: &ObjectChange| Other {
            before: definition(&change.before),
            after: definition(&change.after),
            ..titled(change.to_string())
        };
        let unreadable = diff.unreadable.iter().map(|why| format!("database unreadable: {why}"));
        let mut others: Vec<Other> = (unreadable.map(titled))
            .chain(diff.tables.iter().skip(size.tables).map(|table| titled(table.to_string())))
            .chain(diff.schema.iter().map(object))
            .chain(diff.files.iter().map(|file| titled(file.to_string())))
            .collect();
        let listed = size.tables.saturating_mul(4);
        if others.len() > listed {
            let more = others.len() - listed;
            others.truncate(listed);
            others.push(titled(format!("… and {more} more")));
        }
        let tables = diff.tables.iter().take(size.tables).map(|table| Rows::new(table, size));
        Self { tables: tables.collect(), others }
    }

    pub(crate) fn text(&self) -> String {
        let rows = |rows: &Rows| [rows.title.clone().into()].into_iter().chain(rows.lines());
        let rows = self.tables.iter().flat_map(rows).map(|line: Line| line.text);
        let others = self.others.iter().map(|other| other.title.clone());
        rows.chain(others).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn doc(&self) -> Doc {
        let tables = self.tables.iter().map(|rows| (&rows.title, rows.lines()));
        let others = self.others.iter().map(|Other { title, before, after }| {
            let before = before.iter().map(|text| Tone::Bad.of(format!("- {text}")));
            let after = after.iter().map(|text| Tone::Good.of(format!("+ {text}")));
            (title, before.chain(after).collect())
        });
        let block = |(title, lines): (&String, Vec<Line>)| match lines.is_empty() {
            true => Block::Text(Tone::Strong.of(title)),
            false => Block::Listing(Tone::Strong.of(title), lines),
        };
        tables.chain(others).map(block).collect()
    }
}

impl Rows {
    fn new(table: &TableDiff, size: Size) -> Self {
        let texts = |cells: &Option<Vec<Cell>>| {
            Some(cells.as_ref()?.iter().map(|cell| literal(cell, size.value)).collect())
        };
        let row = |RowChange { before, after }: &RowChange| {
            let pairs = before.iter().flatten().zip(after.iter().flatten());
            let changed = pairs.zip(0..).filter(|((a, b), _)| a != b).map(|(_, column)| column);
            Row { before: texts(before), after: texts(after), changed: changed.collect() }
        };
        let rows: Vec<Row> = table.rows.iter().take(size.rows).map(row).collect();
        Self {
            title: clip(&table.to_string(), 300),
            columns: table.columns.iter().map(|name| clip(name, 100)).collect(),
            key: table.key.clone(),
            unlisted: table.unlisted() + (table.rows.len() - rows.len()) as u64,
            rows,
            width: size.columns,
        }
    }

    fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        if self.rows.iter().any(|row| row.before.is_none() || row.after.is_none()) {
            lines.push(Tone::Dim.of(format!("  {}", self.whole(&self.columns))));
        }
        lines.extend(self.rows.iter().map(|row| match (&row.before, &row.after) {
            (Some(before), Some(after)) => Tone::Warn.of(self.edit(before, after, &row.changed)),
            (Some(before), None) => Tone::Bad.of(format!("- {}", self.whole(before))),
            (None, Some(after)) => Tone::Good.of(format!("+ {}", self.whole(after))),
            (None, None) => "".into(),
        }));
        if self.unlisted > 0 && !lines.is_empty() {
            lines.push(Tone::Dim.of(format!("  … and {} more", self.unlisted)));
        }
        lines
    }

    fn whole(&self, row: &[String]) -> String {
        let more = (row.len() > self.width).then_some("…");
        join(row.iter().take(self.width).map(String::as_str).chain(more))
    }

    /// E.g. `! id = 3: phone '01' → '02'`.
    fn edit(&self, before: &[String], after: &[String], changed: &[usize]) -> String {
        let name = |column: usize| self.columns.get(column).map_or("?", String::as_str);
        let key =
            self.key.iter().filter_map(|&c| Some(format!("{} = {}", name(c), before.get(c)?)));
        let edits = changed.iter().map(|&c| format!("{} {} → {}", name(c), before[c], after[c]));
        format!("! {}: {}", join(key), join(edits))
    }
}

/// Text that is clipped keeps its closing quote.
fn literal(cell: &Cell, chars: usize) -> String {
    match cell {
        Cell::Text(text) => Cell::Text(clip(text, chars)).to_string(),
        other => clip(&other.to_string(), chars),
    }
}
