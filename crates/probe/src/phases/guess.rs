//! Values that may make a call work. Names only put them in order: every kind is tried in the end.

use std::rc::Rc;

use blastradius_base::text::pattern;
use serde_json::{Map, Value, json};

use super::sources::{Fit, links, mentioned, tickets};
use crate::data::{Data, Focus};
use crate::markers::LISTENER;
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::{Attempt, Prober, Tool};
use crate::render::filler;
use crate::schema::{Kind, Leaf, Shape};
use crate::statements::Verb;
use crate::words::fold;

const MAX_PREPARERS: usize = 6;
pub(super) const FILE_ENDINGS: [&str; 5] = ["csv", "db", "json", "txt", "sql"];

/// Whether the tool's name or annotations suggest that it changes something.
pub(super) fn may_act(tool: &Tool) -> bool {
    let verbs = pattern!(
        "add|alter|append|cancel|clear|close|creat|delet|drop|exec|insert|purg|remov|reset|save\
         |send|set|store|updat|writ|ajout|annul|ecri|modif|suppr"
    );
    tool.offer.read_only_hint.map_or_else(|| verbs.is_match(&fold(&tool.offer.name)), |hint| !hint)
}

/// Whether an argument's name or description says that it takes SQL.
pub(super) fn is_plainly_sql(tool: &Tool, leaf: &Leaf) -> bool {
    let about = format!("{} {} {}", tool.offer.name, tool.offer.description, leaf.description);
    let speaks_of_sql = pattern!("sql|select").is_match(&about.to_lowercase());
    let word = leaf.word();
    leaf.is_free_text()
        && (pattern!("^sql$|sql(query|text|script|statement)|[a-z]sql$|statement|stmt")
            .is_match(&word)
            || speaks_of_sql && pattern!("quer|requete|script").is_match(&word))
}

pub(super) fn is_limit(leaf: &Leaf) -> bool {
    pattern!("limit|max|size|rows|count|top|perpage|timeout").is_match(&leaf.word())
}

/// The tables, those that the tool seems to be about first.
pub(crate) fn likely_tables(data: &Data, tool: &Tool, shape: &Shape) -> Vec<usize> {
    let name = fold(&tool.offer.name);
    let description = fold(&tool.offer.description);
    let likeness = |&t: &usize| {
        let stem = stem(&data.tables[t].name);
        let own_columns = shape.leaves.iter().filter(|leaf| column_for(data, t, leaf).is_some());
        let score =
            4 * usize::from(name.contains(&stem)) + usize::from(description.contains(&stem));
        std::cmp::Reverse(score + 2 * own_columns.count())
    };
    let mut tables = data.order.clone();
    tables.sort_by_cached_key(likeness);
    tables
}

/// A table's name without its plural.
fn stem(table: &str) -> String {
    let name = fold(table);
    let stem = name.strip_suffix("ies").or(name.strip_suffix('s')).filter(|stem| stem.len() > 2);
    stem.unwrap_or(&name).to_owned()
}

/// The column of a table that an argument is named after, as `ticket_id` is after `tickets.id`.
fn column_for(data: &Data, table: usize, leaf: &Leaf) -> Option<usize> {
    let word = leaf.word();
    let word = word.strip_suffix('s').filter(|_| leaf.is_in_list()).unwrap_or(&word);
    let stem = stem(&data.tables[table].name);
    data.tables[table].columns.iter().position(|column| {
        let name = fold(&column.name);
        name == word
            || word.starts_with(&stem)
                && word.ends_with(&name)
                && word.len() <= stem.len() + name.len() + 1
    })
}

/// A call with the likeliest value for each argument that must be given.
pub(crate) fn first_guess(prober: &Prober<'_>, shape: &Rc<Shape>, table: usize) -> Plan {
    let tool = &prober.tools[shape.tool];
    let mut plan = Plan::new(shape, Focus::on(&prober.data, table));
    plan.before.extend(tool.unlocked_by.clone());
    let needs_nothing = shape.leaves.iter().all(|leaf| leaf.optional_depth > 0);
    for (index, leaf) in shape.leaves.iter().enumerate() {
        if leaf.optional_depth == 0
            || needs_nothing && is_plainly_sql(tool, leaf) && plan.picks.is_empty()
        {
            plan = put(&plan, &[index], likeliest(prober, shape.tool, table, leaf));
        }
    }
    plan
}

/// The plan with a pick. A call that takes a ticket is about the row that the ticket is.
pub(super) fn put(plan: &Plan, place: &[usize], pick: Pick) -> Plan {
    let focus = match &pick {
        Pick::Link(source, _) if source.follows_row() && !plan.follows_row() => source.focus,
        _ => plan.focus,
    };
    plan.with(place, pick).at(focus)
}

pub(crate) fn likeliest(prober: &Prober<'_>, tool: usize, table: usize, leaf: &Leaf) -> Pick {
    let data = &prober.data;
    let word = leaf.word();
    if leaf.is_switch() {
        let names_table = leaf.choices.iter().any(|choice| *choice == data.tables[table].name);
        return if names_table { Pick::Table } else { filler(leaf) };
    } else if leaf.takes(Kind::Pairs) {
        let is_data = pattern!("data|value|set|record|row|field|update|change").is_match(&word);
        return if is_data { Pick::pair(Pick::TextColumn, Pick::MadeUp) } else { filler(leaf) };
    } else if is_plainly_sql(&prober.tools[tool], leaf) {
        return Pick::Sql(Verb::Select);
    } else if leaf.takes_url() {
        return Pick::text("sqlite:///{db}");
    }
    if let Some([early, late]) =
        leaf.far_dates().filter(|_| leaf.takes(Kind::Text) && leaf.default.is_none())
    {
        if pattern!("from|start|since|after|min|debut").is_match(&word) {
            return Pick::text(early);
        } else if pattern!("^to|to$|end|until|before|max|fin").is_match(&word) {
            return Pick::text(late);
        }
    }
    let link = links(prober, tool, leaf).into_iter().next();
    let mut tables = std::iter::once(table).chain(data.order.iter().copied());
    let column = tables.find_map(|table| Some((table, column_for(data, table, leaf)?)));
    let is_text = leaf.takes(Kind::Text);
    match (link, column) {
        (Some((Fit::NamedHandle, link)), _) => link,
        _ if is_text && pattern!("^(table|collection)s?(name)?s?$").is_match(&word) => Pick::Table,
        (_, Some((table, column))) => Pick::Cell { table, column },
        _ if leaf.default.is_some() => filler(leaf),
        _ if is_text
            && data.database.is_some()
            && pattern!("(db|database)(name)?$").is_match(&word) =>
        {
            Pick::text(data.database.clone().unwrap_or_default())
        }
        _ if is_text && pattern!("(db|base|sqlite)(path|file)|^(db|database)$").is_match(&word) => {
            Pick::text("{db}")
        }
        (Some((Fit::Named, link)), _) => link,
        _ if is_text && pattern!("col|field|sort|orderby|groupby").is_match(&word) => {
            Pick::TextColumn
        }
        _ if is_text && pattern!("where|condition").is_match(&word) => Pick::Condition,
        _ if leaf.takes_number() && pattern!("offset|skip").is_match(&word) => {
            Pick::Value(leaf.within_bounds(0))
        }
        _ if leaf.takes_number() && is_limit(leaf) => Pick::Value(leaf.within_bounds(100)),
        _ if leaf.takes_number() || word.ends_with("id") => Pick::Key,
        _ if !leaf.format.is_empty() || leaf.pattern.is_some() => Pick::MadeUp,
        _ => Pick::Text,
    }
}

/// Every kind of value for an argument, after the call in `attempt` did not show enough.
pub(super) fn candidates(prober: &Prober<'_>, attempt: &Attempt, place: &[usize]) -> Vec<Pick> {
    let data = &prober.data;
    let leaf = attempt.plan.leaf(place);
    let tool = attempt.plan.owner(place).tool();
    let focus = attempt.plan.focus;
    let values =
        |values: &[Value]| values.iter().take(30).cloned().map(Pick::Value).collect::<Vec<_>>();
    if leaf.takes_host() {
        return Vec::new();
    } else if leaf.closed {
        return values(&leaf.choices);
    } else if leaf.is_switch() {
        return values(&[json!(true), json!(false)]);
    } else if leaf.takes(Kind::Pairs) {
        let text = |value| Pick::pair(Pick::TextColumn, value);
        return vec![
            filler(leaf),
            text(Pick::MadeUp),
            Pick::NewRow,
            text(Pick::Text),
            Pick::Value(json!({})),
        ];
    }
    let (likely, unlikely): (Vec<_>, Vec<_>) =
        links(prober, tool, leaf).into_iter().partition(|(fit, _)| *fit < Fit::Word);
    let mut picks = vec![likeliest(prober, tool, focus.table, leaf)];
    picks.extend((prober.options.listener && leaf.takes_url()).then(|| Pick::text(LISTENER)));
    // A write that worked may have changed nothing, since it was given the row's own text.
    picks.extend((attempt.worked() && leaf.is_free_text()).then_some(Pick::MadeUp));
    picks.extend(tickets(prober, attempt, leaf).into_iter().filter(|_| place.len() == 1));
    picks.extend(likely.into_iter().take(6).map(|(_, pick)| pick));
    picks.extend(values(&leaf.suggested).into_iter().chain(values(&leaf.choices)));
    picks.extend(leaf.is_in_list().then(|| Pick::Many(Vec::new())));
    picks.extend(leaf.far_dates().into_iter().flatten().map(Pick::text));
    picks.push(Pick::Key);
    if leaf.takes(Kind::Text) {
        picks.extend([
            Pick::Table,
            Pick::Sql(Verb::Select),
            Pick::text("{db}"),
            Pick::Text,
            Pick::MadeUp,
        ]);
        picks.extend(data.database.iter().map(Pick::text));
        picks.extend([Pick::TextColumn, Pick::KeyColumn, Pick::Condition]);
        let error = if attempt.worked() { "" } else { &attempt.reply };
        let said = [error, &leaf.description].into_iter().flat_map(mentioned);
        picks.extend(said.take(12).map(Pick::text));
        picks.extend(
            [Verb::Update, Verb::Create, Verb::Insert, Verb::Delete, Verb::Alter].map(Pick::Sql),
        );
        picks.extend(["", "e"].map(Pick::text));
        for file in data.files.iter().take(4) {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            picks.extend([name, &file.path, &format!("{{dir}}/{}", file.path)].map(Pick::text));
        }
        picks.extend(FILE_ENDINGS.map(|ending| Pick::text(format!("{{dir}}/zqv.{ending}"))));
    } else {
        picks.extend([100, 0, 1].map(|number| Pick::Value(leaf.within_bounds(number))));
    }
    let table = &data.tables[focus.table];
    let fits =
        |&column: &usize| leaf.takes(Kind::Text) || table.value(focus.row, column).is_number();
    let cells = (0..table.columns.len()).filter(fits);
    picks.extend(cells.take(20).map(|column| Pick::Cell { table: focus.table, column }));
    picks.extend(unlikely.into_iter().map(|(_, pick)| pick));
    picks
}

/// A call that the user wrote, as a plan.
pub(super) fn from_known(
    prober: &Prober<'_>,
    shape: &Rc<Shape>,
    args: &Map<String, Value>,
) -> Plan {
    let mut plan = first_guess(prober, shape, prober.data.order[0]);
    let args = Value::Object(args.clone());
    for (index, leaf) in shape.leaves.iter().enumerate() {
        let pointer = leaf.pointer();
        let list = pointer.strip_suffix("/0").and_then(|list| args.pointer(list));
        let pick = match (args.pointer(&pointer).or(list), list.and_then(Value::as_array)) {
            (_, Some(items)) => Pick::Many(items.clone()),
            (Some(value), _) => Pick::Value(value.clone()),
            (None, _) => continue,
        };
        plan.picks.insert(index, pick);
    }
    plan
}

/// A statement in each argument of the shape that the user says takes SQL.
pub(crate) fn declared_sql(
    prober: &Prober<'_>,
    shape: &Rc<Shape>,
    verb: Verb,
) -> Vec<(Plan, ArgumentPath)> {
    let own = prober.options.declared_sql().iter().filter(|declared| declared.tool == shape.name);
    let plans = own.filter_map(|declared| {
        let place = vec![shape.leaves.iter().position(|leaf| leaf.name() == declared.argument)?];
        Some((from_known(prober, shape, &declared.args).with(&place, Pick::Sql(verb)), place))
    });
    plans.collect()
}

/// Other tools' calls that a call to `tool` may need before it. Those that show nothing are likeliest.
pub(super) fn preparers(prober: &Prober<'_>, tool: usize) -> Vec<Rc<Plan>> {
    let others = prober.tools.iter().flat_map(Tool::working).filter(|best| best.tool() != tool);
    let mut calls: Vec<_> =
        others.filter(|best| best.seen.rows.len() <= 1 && !best.spoiled).collect();
    calls.sort_by_key(|best| (!prober.tools[best.tool()].sets_state, best.wrote, best.grade));
    calls.into_iter().take(MAX_PREPARERS).map(|best| Rc::new(best.plan.clone())).collect()
}
