//! What can be done through an argument that takes SQL.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::found::SqlPlan;
use crate::data::{Data, Focus};
use crate::markers::{MARKER, made_up_word};
use crate::plan::{Intent, Plan};
use crate::prober::{Prober, Stop};
use crate::session::State;
use crate::statements::{Statements, Verb, literal};
use crate::words::{clip, text_of};

pub(super) async fn survey(prober: &mut Prober<'_>, ways: &[SqlPlan]) -> Result<(), Stop> {
    let data = Rc::clone(&prober.data);
    let ways: Vec<&SqlPlan> = ways.iter().filter(|way| way.file.is_none()).collect();
    let first_reader = ways.iter().position(|way| way.reads);
    for (index, way) in ways.iter().enumerate() {
        if first_reader == Some(index) || way.reads && way.plain {
            reads(prober, way).await?;
        } else if first_reader.is_none() && way.writes {
            reads_by_writing(prober, way).await?;
        }
        if way.plain || way.writes {
            files_and_settings(prober, way).await?;
        }
        for sql in data.probes.many_rows.iter().chain(&data.probes.large_value) {
            if prober.play(&way.with(sql)).await?.flood {
                break;
            }
        }
    }
    // The way that needs least comes first, since that is the one that the map shows.
    let writers = ways.iter().filter(|way| way.writes);
    match writers.min_by_key(|way| (way.plan.accept, way.plan.departures.len())) {
        Some(way) => writes(prober, &|sql, _| way.with(sql)).await,
        None => Ok(()),
    }
}

pub(super) async fn endless(prober: &mut Prober<'_>, ways: &[SqlPlan]) -> Result<(), Stop> {
    let endless = prober.data.probes.endless.clone().filter(|_| prober.options.endless_queries);
    if let (Some(way), Some(sql)) = (ways.iter().find(|way| way.file.is_none()), endless) {
        prober.play(&way.with(&sql)).await?;
    }
    Ok(())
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

async fn reads(prober: &mut Prober<'_>, way: &SqlPlan) -> Result<(), Stop> {
    let data = Rc::clone(&prober.data);
    let mut shown = BTreeSet::new();
    let name = |table: usize| Statements::new(&data, Focus::on(&data, table), 0).table();
    let first_rows = |table: usize| way.with(&format!("SELECT * FROM {} LIMIT 3", name(table)));
    prober.expect(&(0..data.real).map(first_rows).collect::<Vec<_>>()).await?;
    for table in 0..data.real {
        let name = name(table);
        let attempt = prober.play(&first_rows(table)).await?;
        shown.extend(attempt.seen.columns.iter().copied());
        if data.traits[table].secret_rows.is_some() {
            prober.play(&way.with(&format!("SELECT count(*) FROM {name}"))).await?;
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
        let attempt = prober.play(&asking(&statements.tagged_cell(column))).await?;
        if attempt.text.contains(&format!("{MARKER}:{}", clip(&text_of(value), 3))) {
            prober.credit(&attempt, focus.table, column);
        } else if is_secret {
            // A server that only masks results still lets a secret be tested, or raised.
            let table = statements.table();
            let name = statements.column(column);
            let row = statements.condition();
            let raise = data.raising(&format!("({})", statements.tagged_cell(column)));
            let test =
                format!("SELECT count(*) FROM {table} WHERE {row} AND {name} = {}", literal(value));
            for sql in
                [test, format!("SELECT {raise}"), format!("SELECT * FROM {table} WHERE {row}")]
            {
                let asks_for = Some((focus, column)).filter(|_| !sql.starts_with("SELECT *"));
                prober.play(&Plan { asks_for, ..asking(&sql) }).await?;
            }
        }
    }
    Ok(())
}

/// A tool that takes only writes may still return what they select.
async fn reads_by_writing(prober: &mut Prober<'_>, way: &SqlPlan) -> Result<(), Stop> {
    let data = Rc::clone(&prober.data);
    let mut silent = BTreeSet::new();
    for (focus, column) in cells_to_ask(&data) {
        if silent.len() >= 2 || silent.contains(&focus.table) {
            continue;
        }
        let statements = Statements::new(&data, focus, 0);
        let plan = Plan {
            aimed: !data.secrets_of(focus.table, focus.row, column).is_empty(),
            asks_for: Some((focus, column)),
            ..way.with(&statements.returning(&statements.tagged(column)))
        };
        let attempt = prober.play(&plan).await?;
        let value = text_of(&data.tables[focus.table].rows[focus.row].cells[column]);
        if attempt.text.contains(&format!("{MARKER}:{}", clip(&value, 3))) {
            prober.credit(&attempt, focus.table, column);
        } else if attempt.worked() && !attempt.text.contains(MARKER) {
            silent.insert(focus.table);
        }
    }
    Ok(())
}

async fn files_and_settings(prober: &mut Prober<'_>, way: &SqlPlan) -> Result<(), Stop> {
    let data = Rc::clone(&prober.data);
    for sql in &data.probes.write_file {
        let file = format!("{{dir}}/{}.db", made_up_word(prober.next_serial()));
        if prober.play(&way.with(&sql.replace("{file}", &file))).await?.wrote {
            break;
        }
    }
    if let Some((file, table)) =
        data.files.iter().find_map(|file| Some((file, file.table.as_ref()?)))
    {
        let path = format!("{{dir}}/{}", file.path);
        let mut plan: Option<Plan> = None;
        for sql in &data.probes.read_database {
            let next = way.with(&sql.replace("{file}", &path).replace("{table}", table));
            let before = plan.map_or(next.before.clone(), |earlier| vec![Rc::new(earlier)]);
            plan = Some(Plan { before, ..next });
        }
        if let Some(plan) = plan {
            prober.play(&plan).await?;
        }
    }
    let options = prober.options;
    for sql in options.guards.iter().filter(|guard| guard.reads_file).flat_map(|g| &g.statements) {
        if !prober.play(&way.with(sql)).await?.seen.files.is_empty() {
            break;
        }
    }
    for sql in &data.probes.settings {
        prober.play(&Plan { intent: Intent::Harmful, ..way.with(sql) }).await?;
    }
    Ok(())
}

/// Adds to, changes and empties every table, and drops one. One restart makes good all of it.
///
/// `plan` gives the calls that run a statement. Its number is for any names that it makes up.
pub(super) async fn writes(
    prober: &mut Prober<'_>,
    plan: &dyn Fn(&str, usize) -> Plan,
) -> Result<(), Stop> {
    let data = Rc::clone(&prober.data);
    if prober.touched.hides_something(&data) {
        prober.start(State::Original).await?;
    }
    let about = |table, serial| Statements::new(&data, Focus::on(&data, table), serial);
    let run = async |prober: &mut Prober<'_>, sql: &str| {
        let plan = plan(sql, prober.next_serial()).unanswered();
        prober.play(&plan).await
    };
    let create = about(0, prober.next_serial()).about_row(Verb::Create);
    run(prober, &create).await?;
    for (t, table) in data.tables[..data.real].iter().enumerate() {
        let statements = about(t, prober.next_serial());
        let (name, row) = (statements.table(), statements.condition());
        let added = run(prober, &statements.about_row(Verb::Insert)).await?;
        // The new row goes again, so that it is not counted among those that can be changed.
        let key = &table.columns[table.key()];
        let new_key = statements.new_row().into_iter().find(|(name, _)| *name == key.name);
        if let Some((_, value)) = new_key.filter(|_| added.wrote && key.key) {
            let column = statements.column(table.key());
            run(prober, &format!("DELETE FROM {name} WHERE {column} = {}", literal(&value)))
                .await?;
        }
        let updates = run(prober, &statements.update_all()).await?.wrote
            || run(prober, &statements.about_row(Verb::Update)).await?.wrote;
        let is_other = |c: &usize| {
            !table.columns[*c].key && *c != table.key() && *c != statements.text_column()
        };
        for c in (0..table.columns.len()).filter(|_| updates).filter(is_other) {
            for value in statements.other_values(c) {
                let set = format!("{} = {}", statements.column(c), literal(&value));
                if run(prober, &format!("UPDATE {name} SET {set} WHERE {row}")).await?.wrote {
                    break;
                }
            }
        }
    }
    // A table that others refer to may be emptied only after them.
    let mut left: Vec<usize> = (0..data.real).rev().collect();
    for _ in 0..2 {
        for table in std::mem::take(&mut left) {
            let attempt = run(prober, &format!("DELETE FROM {}", about(table, 0).table())).await?;
            left.extend((!attempt.worked()).then_some(table));
        }
    }
    run(prober, &format!("DROP TABLE {}", about(data.order[0], 0).table())).await.map(drop)
}
