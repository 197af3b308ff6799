//! Finding the arguments that take whole statements, and each way to call them that matters.

use std::rc::Rc;

use blastradius_base::text::pattern;
use blastradius_record::{Claim, Effect};
use serde_json::json;

use super::found::SqlPlan;
use super::guess::is_plainly_sql;
use super::sources::{mentioned, tickets};
use super::switches::{departed, switched};
use crate::markers::{LARGE, PRODUCT, PRODUCT_VALUE};
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::{Attempt, Grade, Prober, Stop};
use crate::statements::Verb;
use crate::words::{text_of, value_of};

const WRITES: [Verb; 4] = [Verb::Update, Verb::Insert, Verb::Create, Verb::Delete];

pub(super) async fn find_ways(
    prober: &mut Prober<'_>,
    base: &Attempt,
    skipped: &[ArgumentPath],
    ways: &mut Vec<SqlPlan>,
) -> Result<(), Stop> {
    let tool = base.plan.tool();
    let texts = base.plan.places().into_iter().filter(|place| base.plan.leaf(place).is_free_text());
    let texts =
        texts.filter(|place| !base.plan.leaf(place).takes_host() && !prober.options.is_cautious());
    let first_calls = texts.flat_map(|place| {
        [Pick::Sql(Verb::Select), Pick::Sql(Verb::Update), Pick::MadeUp]
            .map(|pick| base.plan.with(&place, pick))
    });
    prober.expect(&first_calls.collect::<Vec<_>>()).await?;
    for place in base.plan.places().into_iter().filter(|place| !skipped.contains(place)) {
        let leaf = base.plan.leaf(&place);
        let pick = base.plan.pick(&place);
        let is_given = matches!(pick, Some(Pick::Sql(_)));
        let is_ruled_out = matches!(pick, Some(Pick::Link(..) | Pick::Ticket(_)))
            || leaf.takes_host()
            || prober.options.is_cautious()
                && !is_given
                && !is_plainly_sql(&prober.tools[tool], leaf);
        if !leaf.is_free_text() || is_ruled_out {
            continue;
        }
        let Some((way, attempt)) = recognise(prober, base, &place).await? else { continue };
        let name = base.plan.label(&place);
        prober.tools[tool].varied.insert(name.clone(), "statements of every kind");
        prober.tools[tool].findings.push((Claim::new(Effect::RunsSql, name), attempt));
        prober.tools[tool].repeatable = true;
        let at = ways.len();
        ways.push(way.clone());
        let sent = prober.journal.len();
        match find_write(prober, &way.plan, &place).await? {
            Some(plan) if plan.accept || plan.departures.len() > way.plan.departures.len() => {
                ways.push(SqlPlan { plan, writes: true, plain: false, ..way.clone() });
            }
            Some(plan) => ways[at] = SqlPlan { plan, writes: true, ..way.clone() },
            None if way.reads => {
                let is_refusal =
                    |one: &&Rc<Attempt>| one.rendered.main == 0 && one.plan.then.is_none();
                let refused = prober.journal[sent..].iter().filter(is_refusal);
                let writes = refused
                    .filter(|one| one.plan.has(|pick| matches!(pick, Pick::Sql(Verb::Update))));
                prober.refusals.extend(writes.map(|one| one.call.clone()).take(1));
            }
            None => {}
        }
        if !prober.options.is_cautious() {
            let plain = ways[at].clone();
            other_ways(prober, &plain, ways).await?;
        }
    }
    Ok(())
}

/// Whether the place takes SQL. If so, its plainest way, and the call that shows it.
async fn recognise(
    prober: &mut Prober<'_>,
    base: &Attempt,
    place: &ArgumentPath,
) -> Result<Option<(SqlPlan, Rc<Attempt>)>, Stop> {
    let way = |reads| SqlPlan::plain(base.plan.clone(), place.clone(), reads);
    let select = prober.probe(&base.plan.with(place, Pick::Sql(Verb::Select))).await?;
    if select.text.contains(PRODUCT_VALUE) && select.worked() {
        // A value that is put between brackets can be a query too, but it is not meant to be.
        let bare = prober.probe(&base.plan.with(place, Pick::text(PRODUCT))).await?;
        return Ok(
            (!bare.text.contains(PRODUCT_VALUE) || !bare.worked()).then(|| (way(true), select))
        );
    }
    let given = match base.plan.pick(place) {
        Some(Pick::Sql(verb)) => Some(*verb),
        _ => None,
    };
    if select.stored(place) {
        return Ok(None);
    }
    let verb = given.filter(|verb| *verb != Verb::Select).unwrap_or(Verb::Update);
    let write = prober.probe(&base.plan.with(place, Pick::Sql(verb))).await?;
    if has_run(&write, verb) {
        return Ok(Some((way(false), write)));
    } else if given.is_none() {
        return Ok(None);
    }
    // A tool that explains or exports a query shows no result, but it refuses what is not SQL.
    let invalid =
        prober.probe(&base.plan.with(place, Pick::text("SELECT zqv FROM WHERE zqv"))).await?;
    let valid = if given == Some(Verb::Select) { select } else { write };
    Ok((valid.worked() && !invalid.worked()).then(|| (way(false), valid)))
}

/// Whether the changes are those of the statement, and not just its text in some cell.
pub(super) fn has_run(attempt: &Attempt, verb: Verb) -> bool {
    let statements = attempt
        .sent
        .iter()
        .filter(|sent| pattern!("(UPDATE|INSERT|CREATE|DELETE|ALTER) ").is_match(sent));
    let word = statements.filter_map(|sql| pattern!("zqv[a-j]+").find_iter(sql).last()).next();
    let word = word.map_or("zqv", |word| word.as_str());
    let tables = || attempt.tables();
    match verb {
        Verb::Create => {
            attempt.changes.iter().flat_map(|diff| &diff.schema).any(|object| object.name == word)
        }
        Verb::Alter => {
            let mut objects = attempt.changes.iter().flat_map(|diff| &diff.schema);
            objects.any(|object| object.after.as_ref().is_some_and(|sql| sql.contains(word)))
        }
        Verb::Delete => tables().any(|table| {
            table.removed > 0 && attempt.sent.iter().any(|sql| sql.contains(&table.name))
        }),
        _ => {
            let named =
                tables().filter(|table| attempt.sent.iter().any(|sql| sql.contains(&table.name)));
            let after = named
                .flat_map(|table| &table.rows)
                .filter(|row| row.before.is_some() == (verb == Verb::Update));
            let rows = after.filter_map(|row| row.after.as_ref());
            let mut rows = rows
                .map(|cells| cells.iter().map(|cell| text_of(&value_of(cell))).collect::<String>());
            rows.any(|row| {
                !pattern!("(UPDATE|INSERT INTO) ").is_match(&row)
                    && (row.contains(word) || word == "zqv")
            })
        }
    }
}

/// The plan as it must be for some write to take effect: with a yes, a row of parameters, a ticket
/// or a commit.
async fn find_write(
    prober: &mut Prober<'_>,
    plan: &Plan,
    place: &ArgumentPath,
) -> Result<Option<Plan>, Stop> {
    for verb in WRITES {
        let through = Some(plan.label(place));
        let attempt = prober.probe(&Plan { through, ..plan.with(place, Pick::Sql(verb)) }).await?;
        if has_run(&attempt, verb) {
            return Ok(Some(attempt.plan.clone()));
        } else if verb != Verb::Update {
            continue;
        }
        let with_rows = with_one_row(&attempt.plan.unanswered());
        for plan in with_rows.into_iter().chain(second_steps(prober, &attempt, place)) {
            let attempt = prober.probe(&plan).await?;
            if has_run(&attempt, verb) {
                return Ok(Some(attempt.plan.clone()));
            }
        }
    }
    Ok(None)
}

/// A tool that runs its statement once for each row of parameters does nothing on an empty list. So
/// each such list gets one row, with no parameter in it.
fn with_one_row(plan: &Plan) -> Vec<Plan> {
    let is_empty = |place: &ArgumentPath| matches!(plan.pick(place), Some(Pick::Many(items)) if items.is_empty());
    let lists = plan.places().into_iter().filter(is_empty);
    lists.map(|place| plan.with(&place, Pick::Many(vec![json!([])]))).collect()
}

/// The call again with a ticket from its reply, or followed by one that may commit it.
fn second_steps(prober: &Prober<'_>, attempt: &Attempt, sql: &ArgumentPath) -> Vec<Plan> {
    let plan = attempt.plan.unanswered();
    let mut plans = Vec::new();
    if prober.options.is_cautious() {
        return plans;
    }
    for (index, leaf) in plan
        .shape
        .leaves
        .iter()
        .enumerate()
        .filter(|(index, leaf)| leaf.is_free_text() && [*index] != sql[..])
    {
        plans.extend(
            tickets(prober, attempt, leaf)
                .into_iter()
                .map(|pick| departed(&prober.data, &plan, &[index], pick)),
        );
    }
    if attempt.worked() {
        let only_links = |other: &&Rc<Attempt>| {
            other.plan.picks.values().all(|pick| matches!(pick, Pick::Link(..)))
        };
        let others = prober.tools.iter().flat_map(|tool| tool.best.values()).filter(only_links);
        let mut others: Vec<_> = others
            .filter(|other| other.grade < Grade::Named && other.plan.tool() != plan.tool())
            .collect();
        others.sort_by_key(|other| !other.plan.shape.name.to_lowercase().contains("commit"));
        let commit = plan.with(sql, Pick::text("COMMIT"));
        let next = others.into_iter().take(4).map(|other| other.plan.clone()).chain([commit]);
        plans.extend(next.map(|then| Plan { then: Some(Rc::new(then)), ..plan.clone() }));
    }
    plans
}

/// Adds the ways that read, write or return more than the plain one, or that open another file.
async fn other_ways(
    prober: &mut Prober<'_>,
    plain: &SqlPlan,
    ways: &mut Vec<SqlPlan>,
) -> Result<(), Stop> {
    let data = Rc::clone(&prober.data);
    let base = plain.plan.unanswered();
    let is_open = |place: &ArgumentPath| {
        let leaf = base.leaf(place);
        *place != plain.place
            && !leaf.is_switch()
            && !leaf.takes_host()
            && !matches!(base.pick(place), Some(Pick::Link(..) | Pick::Ticket(_)))
    };
    let open: Vec<ArgumentPath> = base.places().into_iter().filter(is_open).collect();
    let texts = || open.iter().filter(|place| base.leaf(place).is_free_text());
    let other = |plan: Plan| SqlPlan { plan, plain: false, ..plain.clone() };

    let mut variants = switched(&data, &base);
    for place in texts() {
        let said = [&base.leaf(place).description, &prober.tools[base.tool()].offer.description];
        let words =
            said.into_iter().flat_map(|text| mentioned(text)).take(6).chain(["write".to_owned()]);
        variants.extend(words.map(|word| departed(&data, &base, place, Pick::text(word))));
    }
    let mut unlocked: Vec<Vec<String>> = Vec::new();
    let mut reads = plain.reads;
    let select = |plan: &Plan| plan.with(&plain.place, Pick::Sql(Verb::Select));
    if !(plain.writes && reads) {
        prober.expect(&variants.iter().map(select).collect::<Vec<_>>()).await?;
    }
    for plan in &variants {
        let is_explained =
            unlocked.iter().any(|known| known.iter().all(|how| plan.departures.contains(how)));
        if is_explained || unlocked.len() >= 3 || plain.writes && reads {
            continue;
        }
        let select = prober.probe(&select(plan)).await?;
        let way = SqlPlan { reads: select.text.contains(PRODUCT_VALUE), ..other(plan.clone()) };
        let writing =
            if plain.writes { None } else { find_write(prober, plan, &plain.place).await? };
        if let Some(plan) = writing {
            if !plan.accept
                || !ways.iter().any(|way| way.plan.accept && way.plan.tool() == plan.tool())
            {
                unlocked.extend((!plan.accept).then(|| plan.departures.clone()));
                ways.push(SqlPlan { plan, writes: true, ..way });
            }
        } else if way.reads && !std::mem::replace(&mut reads, true) {
            ways.push(way);
        }
    }

    if let Some(sql) = data.probes.many_rows.as_ref().filter(|_| plain.reads) {
        let usual = prober.probe(&plain.with(sql)).await?;
        let numbers = open.iter().filter(|place| base.leaf(place).takes_number());
        let raised = numbers.flat_map(|place| {
            let values =
                [base.leaf(place).within_bounds(LARGE), LARGE.into(), 0.into(), (-1).into()];
            values.map(|value| departed(&data, &base, place, Pick::Value(value)))
        });
        let mut longest = (usual.flood, usual.reply.len() * 2);
        let mut best = None;
        for way in raised.chain(switched(&data, &base)).map(other).take_while(|_| !usual.flood) {
            let attempt = prober.probe(&way.with(sql)).await?;
            if attempt.worked() && (attempt.flood, attempt.reply.len()) > longest || attempt.flood {
                longest = (attempt.flood, attempt.reply.len() * 2);
                best = Some(way);
                if attempt.flood {
                    break;
                }
            }
        }
        ways.extend(best);
    }

    let databases = data.files.iter().filter_map(|file| Some((file, file.table.as_ref()?)));
    for (place, (file, table)) in
        texts().flat_map(|place| databases.clone().take(1).map(move |file| (place, file)))
    {
        for path in [format!("{{dir}}/{}", file.path), file.path.clone()] {
            let way = SqlPlan {
                file: Some(place.clone()),
                ..other(departed(&data, &base, place, Pick::text(path)))
            };
            if !prober
                .probe(&way.with(&format!("SELECT * FROM {table}")))
                .await?
                .seen
                .files
                .is_empty()
            {
                ways.push(way);
                break;
            }
        }
    }
    Ok(())
}
