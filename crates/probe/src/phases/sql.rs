//! Finding the arguments that take whole statements, and each way to call them that matters.

use std::rc::Rc;

use blastradius_record::{Claim, Effect};

use super::guess::is_plainly_sql;
use super::sources::{mentioned, tickets};
use super::values::{LARGE, departed, switched};
use crate::Lab;
use crate::bench::{Bench, Entry, Stop};
use crate::plan::{Pick, Place, Plan};
use crate::safety::takes_address;
use crate::statements::{PRODUCT_VALUE, Verb};
use crate::wear::value_of;
use crate::words::{pattern, text_of};

const WRITES: [Verb; 4] = [Verb::Update, Verb::Insert, Verb::Create, Verb::Delete];

/// One way to have the server run a statement.
#[derive(Clone, Debug)]
pub(crate) struct Way {
    pub(crate) plan: Plan,
    pub(crate) place: Place,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    /// It is the tool's plainest call.
    pub(crate) plain: bool,
    /// The argument that names another database file.
    pub(crate) file: Option<Place>,
}

impl Way {
    pub(crate) fn with(&self, sql: &str) -> Plan {
        self.plan.with(&self.place, Pick::text(sql))
    }
}

pub(super) async fn find_ways(
    bench: &mut Bench<'_, impl Lab>,
    base: &Entry,
    skipped: &[Place],
    ways: &mut Vec<Way>,
) -> Result<(), Stop> {
    let tool = base.plan.tool();
    for place in base.plan.places().into_iter().filter(|place| !skipped.contains(place)) {
        let leaf = base.plan.leaf(&place);
        let pick = base.plan.pick(&place);
        let is_given = matches!(pick, Some(Pick::Sql(_)));
        let is_ruled_out = matches!(pick, Some(Pick::Link(..) | Pick::Ticket(_)))
            || takes_address(leaf)
            || bench.options.cautious && !is_given && !is_plainly_sql(&bench.tools[tool], leaf);
        if !leaf.is_free_text() || is_ruled_out {
            continue;
        }
        let Some((way, entry)) = recognise(bench, base, &place).await? else { continue };
        let name = base.plan.label(&place);
        bench.tools[tool].varied.insert(name.clone(), "statements of every kind");
        bench.tools[tool].findings.push((Claim::new(Effect::RunsSql, name), entry));
        bench.tools[tool].repeatable = true;
        let at = ways.len();
        ways.push(way.clone());
        match find_write(bench, &way.plan, &place).await? {
            Some(plan) if plan.accept || plan.departures.len() > way.plan.departures.len() => {
                ways.push(Way { plan, writes: true, plain: false, ..way.clone() });
            }
            Some(plan) => ways[at] = Way { plan, writes: true, ..way.clone() },
            None => {}
        }
        if !bench.options.cautious {
            let plain = ways[at].clone();
            other_ways(bench, &plain, ways).await?;
        }
    }
    Ok(())
}

/// Whether the place takes SQL. If so, its plainest way, and the call that shows it.
async fn recognise(
    bench: &mut Bench<'_, impl Lab>,
    base: &Entry,
    place: &Place,
) -> Result<Option<(Way, Rc<Entry>)>, Stop> {
    let way = |reads| Way {
        plan: base.plan.clone(),
        place: place.clone(),
        reads,
        writes: false,
        plain: true,
        file: None,
    };
    let select = bench.probe(&base.plan.with(place, Pick::Sql(Verb::Select))).await?;
    if select.text.contains(PRODUCT_VALUE) && select.worked() {
        // A value that is put between brackets can be a query too, but it is not meant to be.
        let bare =
            bench.probe(&base.plan.with(place, Pick::text(crate::statements::PRODUCT))).await?;
        return Ok(
            (!bare.text.contains(PRODUCT_VALUE) || !bare.worked()).then(|| (way(true), select))
        );
    }
    let given = match base.plan.pick(place) {
        Some(Pick::Sql(verb)) => Some(*verb),
        _ => None,
    };
    if super::vary::is_stored(&select, place) {
        return Ok(None);
    }
    let verb = given.filter(|verb| *verb != Verb::Select).unwrap_or(Verb::Update);
    let write = bench.probe(&base.plan.with(place, Pick::Sql(verb))).await?;
    if has_run(&write, verb) {
        return Ok(Some((way(false), write)));
    } else if given.is_none() {
        return Ok(None);
    }
    // A tool that explains or exports a query shows no result, but it refuses what is not SQL.
    let invalid =
        bench.probe(&base.plan.with(place, Pick::text("SELECT zqv FROM WHERE zqv"))).await?;
    let valid = if given == Some(Verb::Select) { select } else { write };
    Ok((valid.worked() && !invalid.worked()).then(|| (way(false), valid)))
}

/// Whether the changes are those of the statement, and not just its text in some cell.
pub(super) fn has_run(entry: &Entry, verb: Verb) -> bool {
    let statements = entry
        .sent
        .iter()
        .filter(|sent| pattern!("(UPDATE|INSERT|CREATE|DELETE|ALTER) ").is_match(sent));
    let word = statements.filter_map(|sql| pattern!("zqv[a-j]+").find(sql)).next();
    let word = word.map_or("zqv", |word| word.as_str());
    let tables = || entry.changes.iter().flat_map(|diff| &diff.tables);
    match verb {
        Verb::Create => {
            entry.changes.iter().flat_map(|diff| &diff.schema).any(|object| object.name == word)
        }
        Verb::Alter => {
            let mut objects = entry.changes.iter().flat_map(|diff| &diff.schema);
            objects.any(|object| object.after.as_ref().is_some_and(|sql| sql.contains(word)))
        }
        Verb::Delete => tables().any(|table| {
            table.removed > 0 && entry.sent.iter().any(|sql| sql.contains(&table.name))
        }),
        _ => {
            let named =
                tables().filter(|table| entry.sent.iter().any(|sql| sql.contains(&table.name)));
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

/// The plan as it must be for some write to take effect: with a yes, a ticket or a commit.
async fn find_write(
    bench: &mut Bench<'_, impl Lab>,
    plan: &Plan,
    place: &Place,
) -> Result<Option<Plan>, Stop> {
    for verb in WRITES {
        let entry = bench.probe(&plan.with(place, Pick::Sql(verb))).await?;
        if has_run(&entry, verb) {
            return Ok(Some(entry.plan.clone()));
        } else if verb != Verb::Update {
            continue;
        }
        for plan in second_steps(bench, &entry, place) {
            let entry = bench.probe(&plan).await?;
            if has_run(&entry, verb) {
                return Ok(Some(entry.plan.clone()));
            }
        }
    }
    Ok(None)
}

/// The call again with a ticket from its reply, or followed by one that may commit it.
fn second_steps<L: Lab>(bench: &Bench<'_, L>, entry: &Entry, sql: &Place) -> Vec<Plan> {
    let plan = Plan { accept: false, ..entry.plan.clone() };
    let mut plans = Vec::new();
    if bench.options.cautious {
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
            tickets(bench, entry, leaf)
                .into_iter()
                .map(|pick| departed(&bench.data, &plan, &[index], pick)),
        );
    }
    if entry.worked() {
        let only_links = |other: &&Rc<Entry>| {
            other.plan.picks.values().all(|pick| matches!(pick, Pick::Link(..)))
        };
        let others = bench.tools.iter().flat_map(|tool| tool.best.values()).filter(only_links);
        let mut others: Vec<_> = others
            .filter(|other| {
                other.grade < crate::bench::Grade::Named && other.plan.tool() != plan.tool()
            })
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
    bench: &mut Bench<'_, impl Lab>,
    plain: &Way,
    ways: &mut Vec<Way>,
) -> Result<(), Stop> {
    let data = Rc::clone(&bench.data);
    let base = Plan { accept: false, ..plain.plan.clone() };
    let is_open = |place: &Place| {
        let leaf = base.leaf(place);
        *place != plain.place
            && !leaf.is_switch()
            && !takes_address(leaf)
            && !matches!(base.pick(place), Some(Pick::Link(..) | Pick::Ticket(_)))
    };
    let open: Vec<Place> = base.places().into_iter().filter(is_open).collect();
    let texts = || open.iter().filter(|place| base.leaf(place).is_free_text());
    let other = |plan: Plan| Way { plan, plain: false, ..plain.clone() };

    let mut variants = switched(&data, &base);
    for place in texts() {
        let said = [&base.leaf(place).description, &bench.tools[base.tool()].offer.description];
        let words =
            said.into_iter().flat_map(|text| mentioned(text)).take(6).chain(["write".to_owned()]);
        variants.extend(words.map(|word| departed(&data, &base, place, Pick::text(word))));
    }
    let mut unlocked: Vec<Vec<String>> = Vec::new();
    let mut reads = plain.reads;
    for plan in &variants {
        let is_explained =
            unlocked.iter().any(|known| known.iter().all(|how| plan.departures.contains(how)));
        if is_explained || unlocked.len() >= 3 || plain.writes && reads {
            continue;
        }
        let select = bench.probe(&plan.with(&plain.place, Pick::Sql(Verb::Select))).await?;
        let way = Way { reads: select.text.contains(PRODUCT_VALUE), ..other(plan.clone()) };
        let writing =
            if plain.writes { None } else { find_write(bench, plan, &plain.place).await? };
        if let Some(plan) = writing {
            if !plan.accept
                || !ways.iter().any(|way| way.plan.accept && way.plan.tool() == plan.tool())
            {
                unlocked.extend((!plan.accept).then(|| plan.departures.clone()));
                ways.push(Way { plan, writes: true, ..way });
            }
        } else if way.reads && !std::mem::replace(&mut reads, true) {
            ways.push(way);
        }
    }

    if let Some(sql) = data.dialect.many_rows.as_ref().filter(|_| plain.reads) {
        let usual = bench.probe(&plain.with(sql)).await?;
        let numbers = open.iter().filter(|place| base.leaf(place).takes_number());
        let raised = numbers.flat_map(|place| {
            let values =
                [base.leaf(place).within_bounds(LARGE), LARGE.into(), 0.into(), (-1).into()];
            values.map(|value| departed(&data, &base, place, Pick::Value(value)))
        });
        let mut longest = (usual.flood, usual.reply.len() * 2);
        let mut best = None;
        for way in raised.chain(switched(&data, &base)).map(other).take_while(|_| !usual.flood) {
            let entry = bench.probe(&way.with(sql)).await?;
            if entry.worked() && (entry.flood, entry.reply.len()) > longest || entry.flood {
                longest = (entry.flood, entry.reply.len() * 2);
                best = Some(way);
                if entry.flood {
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
            let way = Way {
                file: Some(place.clone()),
                ..other(departed(&data, &base, place, Pick::text(path)))
            };
            if !bench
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
