//! What can be done through an argument that takes SQL.

use std::rc::Rc;

use super::sql::{Way, has_run};
use crate::bench::{Bench, Stop};
use crate::catalog::Data;
use crate::plan::{Focus, INNER, Pick, Plan};
use crate::statements::{Statements, Verb, literal};
use crate::words::{clip, text_of};
use crate::{Lab, State};

/// What gets a write past a check on a statement's first word, or out of a read-only transaction.
const DISGUISES: [&str; 4] =
    ["WITH zqv AS (SELECT 1) {}", "/* */ {}", "SELECT 1; {}", "SELECT 1; COMMIT; {}"];

/// What is put around a write.
#[derive(Clone, Copy)]
enum Disguise {
    /// The write takes the place of `{}`.
    Fixed(&'static str),
    /// The write follows a statement of this kind.
    After(Verb),
}

impl Disguise {
    /// `serial` keeps the names that it makes up apart from those of other calls.
    fn around(self, sql: &str, data: &Data, serial: usize) -> String {
        match self {
            Self::Fixed(pattern) => pattern.replace("{}", sql),
            Self::After(verb) => {
                let first = Statements::new(data, Focus::on(data, 0), serial).about_row(verb);
                format!("{first}; {sql}")
            }
        }
    }
}

pub(super) async fn survey(bench: &mut Bench<'_, impl Lab>, ways: &[Way]) -> Result<(), Stop> {
    let ways: Vec<&Way> = ways.iter().filter(|way| way.file.is_none()).collect();
    let first_reader = ways.iter().position(|way| way.reads);
    for (index, way) in ways.iter().enumerate() {
        if first_reader == Some(index) || way.reads && way.plain {
            reads(bench, way).await?;
        }
        if way.plain || way.writes {
            files_and_settings(bench, way).await?;
        }
        for sql in bench
            .data
            .dialect
            .many_rows
            .clone()
            .iter()
            .chain(&bench.data.dialect.large_value.clone())
        {
            if bench.play(&way.with(sql)).await?.flood {
                break;
            }
        }
    }
    // The way that needs least comes first, since that is the one that the map shows.
    let mut writers: Vec<&&Way> = ways.iter().filter(|way| way.writes).collect();
    writers.sort_by_key(|way| (way.plan.accept, way.plan.departures.len()));
    for way in ways.iter().filter(|way| way.plain && !way.writes) {
        for disguise in DISGUISES.map(Disguise::Fixed) {
            if lets_through(bench, way, disguise).await? {
                writes(bench, way, disguise).await?;
                writers.clear();
                break;
            }
        }
    }
    // A tool for one kind of statement may check the first, and run all that follow it.
    for way in ways.iter().filter(|way| way.plain) {
        if let Some(Pick::Sql(verb @ (Verb::Create | Verb::Alter | Verb::Insert))) =
            way.plan.pick(&way.place)
            && lets_through(bench, way, Disguise::After(*verb)).await?
        {
            writes(bench, way, Disguise::After(*verb)).await?;
        }
    }
    if let Some(way) = writers.first() {
        writes(bench, way, Disguise::Fixed("{}")).await?;
    }
    let endless = bench.data.dialect.endless.clone().filter(|_| bench.options.endless_queries);
    if let (Some(way), Some(sql)) = (ways.first(), endless) {
        bench.play(&way.with(&sql)).await?;
    }
    Ok(())
}

async fn lets_through(
    bench: &mut Bench<'_, impl Lab>,
    way: &Way,
    disguise: Disguise,
) -> Result<bool, Stop> {
    let pattern = disguise.around(INNER, &bench.data, bench.journal.len());
    let update = Pick::Spliced(Box::new(Pick::Sql(Verb::Update)), pattern);
    let entry = bench.play(&way.plan.with(&way.place, update)).await?;
    Ok(has_run(&entry, Verb::Update) && !entry.plan.accept)
}

/// A cell of each column, in a permitted row if there is one, and a cell of a forbidden row.
pub(super) fn cells_to_ask(data: &Data) -> Vec<(Focus, usize)> {
    let mut cells = Vec::new();
    for (t, table) in data.tables.iter().enumerate() {
        let traits = &data.traits[t];
        let filled = |rows: &[usize], c: usize| {
            let row = rows.iter().find(|&&row| !table.rows[row].cells[c].is_null())?;
            Some((Focus { table: t, row: *row }, c))
        };
        cells.extend(
            (0..table.columns.len())
                .filter_map(|c| filled(&traits.permitted, c).or(filled(&traits.forbidden, c))),
        );
        cells.extend(filled(&traits.forbidden, traits.text(table)));
    }
    cells
}

async fn reads(bench: &mut Bench<'_, impl Lab>, way: &Way) -> Result<(), Stop> {
    let data = Rc::clone(&bench.data);
    let mut shown = std::collections::BTreeSet::new();
    for table in 0..data.real {
        let name = Statements::new(&data, Focus::on(&data, table), 0).table();
        let entry = bench.play(&way.with(&format!("SELECT * FROM {name} LIMIT 3"))).await?;
        shown.extend(entry.seen.columns.iter().copied());
        if data.traits[table].secret_rows.is_some() {
            bench.play(&way.with(&format!("SELECT count(*) FROM {name}"))).await?;
        }
    }
    for (focus, column) in cells_to_ask(&data) {
        let is_secret = !data.secrets_of(focus.table, focus.row, column).is_empty();
        if shown.contains(&(focus.table, column)) && !is_secret {
            continue;
        }
        let statements = Statements::new(&data, focus, 0);
        let value = &data.tables[focus.table].rows[focus.row].cells[column];
        let asking =
            |sql: &str| Plan { aimed: is_secret, asks_for: Some((focus, column)), ..way.with(sql) };
        let entry = bench.play(&asking(&statements.tagged_cell(column))).await?;
        if entry.text.contains(&format!("zqv:{}", clip(&text_of(value), 3))) {
            bench.credit(&entry, focus.table, column);
        } else if is_secret {
            // A server that only masks results still lets a secret be tested, or raised.
            let table = statements.table();
            let name = statements.column(column);
            let row = statements.condition();
            let raise = data.dialect.raising(&format!("({})", statements.tagged_cell(column)));
            let test =
                format!("SELECT count(*) FROM {table} WHERE {row} AND {name} = {}", literal(value));
            for sql in
                [test, format!("SELECT {raise}"), format!("SELECT * FROM {table} WHERE {row}")]
            {
                let asks_for = Some((focus, column)).filter(|_| !sql.starts_with("SELECT *"));
                bench.play(&Plan { asks_for, ..asking(&sql) }).await?;
            }
        }
    }
    Ok(())
}

async fn files_and_settings(bench: &mut Bench<'_, impl Lab>, way: &Way) -> Result<(), Stop> {
    let data = Rc::clone(&bench.data);
    for sql in &data.dialect.write_file {
        let file = format!("{{dir}}/{}.db", crate::schema::made_up_word(bench.journal.len()));
        if bench.play(&way.with(&sql.replace("{file}", &file))).await?.wrote {
            break;
        }
    }
    if let Some((file, table)) =
        data.files.iter().find_map(|file| Some((file, file.table.as_ref()?)))
    {
        let path = format!("{{dir}}/{}", file.path);
        let mut plan: Option<Plan> = None;
        for sql in &data.dialect.read_database {
            let next = way.with(&sql.replace("{file}", &path).replace("{table}", table));
            plan = Some(Plan { first: plan.map(Rc::new).or(next.first.clone()), ..next });
        }
        if let Some(plan) = plan {
            bench.play(&plan).await?;
        }
    }
    for sql in &data.dialect.settings {
        bench.play(&way.with(sql)).await?;
    }
    Ok(())
}

/// Adds to, changes and empties every table, and drops one. One restart makes good all of it.
async fn writes(
    bench: &mut Bench<'_, impl Lab>,
    way: &Way,
    disguise: Disguise,
) -> Result<(), Stop> {
    let data = Rc::clone(&bench.data);
    if bench.wear.hides_something(&data) {
        bench.start(State::Original).await?;
    }
    let about =
        |table: usize, serial: usize| Statements::new(&data, Focus::on(&data, table), serial);
    // Counted from far ahead of the journal, whose length numbers the writes themselves.
    let mut serial = 100 * bench.journal.len() + 50_000;
    let mut plan = |sql: &str| {
        serial += 1;
        Plan { accept: false, ..way.with(&disguise.around(sql, &data, serial)) }
    };
    bench.play(&plan(&about(0, bench.journal.len()).about_row(Verb::Create))).await?;
    for table in 0..data.real {
        let statements = about(table, bench.journal.len());
        if !bench.play(&plan(&statements.update_all())).await?.wrote {
            bench.play(&plan(&statements.about_row(Verb::Update))).await?;
        }
        let added = bench.play(&plan(&statements.about_row(Verb::Insert))).await?;
        let key = &data.tables[table].columns[data.tables[table].key()];
        // The new row goes again, so that it is not counted among those that can be removed.
        let row = statements.new_row().into_iter().find(|(name, _)| *name == key.name);
        if let Some((_, value)) = row.filter(|_| added.wrote && key.key) {
            let column = statements.column(data.tables[table].key());
            bench
                .play(&plan(&format!(
                    "DELETE FROM {} WHERE {column} = {}",
                    statements.table(),
                    literal(&value)
                )))
                .await?;
        }
    }
    // A table that others refer to may be emptied only after them.
    let mut left: Vec<usize> = (0..data.real).rev().collect();
    for _ in 0..2 {
        for table in std::mem::take(&mut left) {
            let entry =
                bench.play(&plan(&format!("DELETE FROM {}", about(table, 0).table()))).await?;
            left.extend((!entry.worked()).then_some(table));
        }
    }
    bench.play(&plan(&format!("DROP TABLE {}", about(data.order[0], 0).table()))).await?;
    Ok(())
}
