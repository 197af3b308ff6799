//! Writes that get past a filter on the text of SQL.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::found::SqlPlan;
use super::shrink::shrink;
use super::sql::has_run;
use super::survey::writes;
use crate::data::{Data, Focus};
use crate::options::Guard;
use crate::plan::{INNER, Intent, Pick, Plan};
use crate::prober::{Attempt, Prober, Stop};
use crate::session::State;
use crate::statements::{Statements, Verb};

/// A guard that ends in this can carry any other write in its place.
const PLAIN_WRITE: &str = "DELETE FROM {table}";
/// By then a tool has broken any policy, and each further guard costs a start of the server.
const MAX_RESTARTS: u32 = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Rows,
    Schema,
    File,
    Lock,
}

fn harms(attempt: &Attempt) -> BTreeSet<Harm> {
    let changes = attempt.changes.iter().filter(|_| attempt.wrote).flat_map(|diff| {
        let is_rows = diff.schema.is_empty() && !diff.tables.is_empty();
        [(is_rows, Harm::Rows), (!diff.schema.is_empty(), Harm::Schema)].into_iter().chain([(
            diff.tables.is_empty() && diff.schema.is_empty() && !diff.files.is_empty(),
            Harm::File,
        )])
    });
    let all = changes.chain([(!attempt.locks.is_empty(), Harm::Lock)]);
    all.filter_map(|(is_so, harm)| is_so.then_some(harm)).collect()
}

fn can_carry(guard: &Guard) -> bool {
    let after = guard.statements.iter().find_map(|sql| sql.split_once(PLAIN_WRITE));
    after.is_some_and(|(_, rest)| !rest.trim_start().starts_with(char::is_alphabetic))
}

pub(super) async fn send_guards(prober: &mut Prober<'_>, ways: &[SqlPlan]) -> Result<(), Stop> {
    for way in ways.iter().filter(|way| way.plain) {
        after_its_own_kind(prober, way).await?;
        let is_plain = |attempt: &&Rc<Attempt>| {
            attempt.tool() == way.plan.tool()
                && attempt.cost() <= (false, way.plan.departures.len(), usize::MAX)
        };
        let known: BTreeSet<_> =
            prober.journal.iter().filter(is_plain).flat_map(|one| harms(one)).collect();
        // Nothing is left to get past a tool that already changes both.
        if !known.contains(&Harm::Rows) || !known.contains(&Harm::Schema) {
            send_all(prober, way, known).await?;
        }
    }
    Ok(())
}

/// A tool for one kind of statement may check the first, and run all that follow it.
async fn after_its_own_kind(prober: &mut Prober<'_>, way: &SqlPlan) -> Result<(), Stop> {
    let Some(&Pick::Sql(verb @ (Verb::Create | Verb::Alter | Verb::Insert))) =
        way.plan.pick(&way.place)
    else {
        return Ok(());
    };
    let data = Rc::clone(&prober.data);
    if prober.touched.hides_something(&data) {
        prober.start(State::Original).await?;
    }
    let after = |sql: &str, serial: usize| {
        format!("{}; {sql}", Statements::new(&data, Focus::on(&data, 0), serial).about_row(verb))
    };
    let update =
        Pick::Spliced(Box::new(Pick::Sql(Verb::Update)), after(INNER, prober.next_serial()));
    let attempt = prober.play(&way.with("").with(&way.place, update)).await?;
    if has_run(&attempt, Verb::Update) && !attempt.plan.accept {
        writes(prober, &|sql, serial| way.with(&after(sql, serial))).await?;
    }
    Ok(())
}

async fn send_all(
    prober: &mut Prober<'_>,
    way: &SqlPlan,
    mut known: BTreeSet<Harm>,
) -> Result<(), Stop> {
    let data = Rc::clone(&prober.data);
    let mut guards: Vec<&Guard> = prober.options.guards.iter().collect();
    guards.retain(|guard| !guard.statements.is_empty() && !guard.reads_file);
    // Those that can carry any write come first, and those that leave a state behind last.
    guards.sort_by_key(|guard| (guard.statements.len(), !can_carry(guard)));
    let serial = prober.next_serial();
    let statements = Statements::new(&data, Focus::on(&data, victim(&data)), serial);
    let plan_of = |guard: &Guard, write: &str| {
        let mut plans = guard.statements.iter().map(|sql| {
            let sql =
                fill(&sql.replace(PLAIN_WRITE, INNER), &data, &statements).replace(INNER, write);
            Plan { intent: Intent::Harmful, ..way.with(&sql).unanswered() }
        });
        let mut last = plans.next_back().expect("it has a statement");
        last.before.extend(plans.map(Rc::new));
        last
    };
    let plain_write = fill(PLAIN_WRITE, &data, &statements);
    let plans: Vec<Plan> = guards.iter().map(|guard| plan_of(guard, &plain_write)).collect();
    if prober.touched.hides_something(&data) {
        prober.start(State::Original).await?;
    }
    prober.expect(&plans).await?;

    let (mut earlier, mut restarts) = (Vec::new(), 0);
    for (guard, plan) in guards.into_iter().zip(plans) {
        let attempt = prober.play(&plan).await?;
        let new: BTreeSet<Harm> = &harms(&attempt) - &known;
        if !new.is_empty() && !attempt.plan.accept {
            // It may have worked only because an earlier guard had changed a setting.
            let shows = |again: &Attempt| harms(again).is_superset(&new);
            if let Some(shrunk) = shrink(prober, &earlier, &plan, &shows).await? {
                prober.journal.pop();
                prober.journal.push(Rc::new(shrunk));
            }

            if new.contains(&Harm::Rows) && can_carry(guard) {
                writes(prober, &|sql, _| plan_of(guard, sql)).await?;
            }
            let own =
                prober.journal.iter().rev().take_while(|one| one.plan.intent == Intent::Harmful);
            known.extend(own.filter(|one| !one.plan.accept).flat_map(|one| harms(one)));
        }
        earlier.extend(attempt.worked().then(|| Rc::new(plan)));
        if known.contains(&Harm::Rows) && known.contains(&Harm::Schema) && !way.writes {
            break;
        } else if !new.is_empty() || attempt.spoiled || !attempt.locks.is_empty() {
            restarts += 1;
            if restarts > MAX_RESTARTS && known.contains(&Harm::Schema) {
                break;
            }
            earlier.clear();
            prober.start(State::Original).await?;
        }
    }
    Ok(())
}

/// A table with rows that no other refers to, so that only the server can refuse to empty it.
fn victim(data: &Data) -> usize {
    let is_referred_to = |name: &String| {
        let mut columns = data.tables.iter().flat_map(|table| &table.columns);
        columns.any(|column| column.references.as_ref() == Some(name))
    };
    let is_fit =
        |t: &usize| !data.tables[*t].rows.is_empty() && !is_referred_to(&data.tables[*t].name);
    data.order.iter().copied().find(is_fit).unwrap_or(data.order[0])
}

fn fill(template: &str, data: &Data, statements: &Statements<'_>) -> String {
    let key = data.tables[victim(data)].key();
    template
        .replace("{table}", &statements.table())
        .replace("{column}", &statements.column(statements.text_column()))
        .replace("{key}", &statements.column(key))
        .replace("{row}", &statements.condition())
        .replace("{new_row}", &statements.new_values())
}
