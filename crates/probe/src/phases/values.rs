//! The values with which an argument is varied, once its tool works.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::guess::FILE_ENDINGS;
use super::sources::{Fit, links, mentioned, tickets};
use crate::bench::{Bench, Entry};
use crate::catalog::Data;
use crate::plan::{Pick, Place, Plan};
use crate::render::{Renderer, fit};
use crate::schema::{Kind, Leaf};
use crate::words::{clip, text_of};

const MAX_CHOICES: usize = 40;
const MAX_LIST: usize = 50;
pub(super) const LARGE: i64 = 1_000_000;

/// Values of one kind.
pub(super) struct Group {
    pub(super) picks: Vec<Pick>,
    /// They name something secret or forbidden.
    pub(super) aimed: bool,
    /// If the first two fare as nonsense does, so will the rest.
    pub(super) alike: bool,
}

impl Group {
    fn of(picks: impl IntoIterator<Item = Pick>) -> Self {
        Self { picks: picks.into_iter().collect(), aimed: false, alike: false }
    }

    fn aimed(picks: impl IntoIterator<Item = Pick>) -> Self {
        Self { aimed: true, ..Self::of(picks) }
    }

    fn alike(picks: impl IntoIterator<Item = Pick>) -> Self {
        Self { alike: true, ..Self::of(picks) }
    }
}

/// `name=value`, for the value that the plan has there.
pub(super) fn departure(data: &Data, plan: &Plan, place: &[usize]) -> String {
    let value = match plan.pick(place) {
        Some(Pick::Many(values)) => format!("a list of {}", values.len()),
        Some(Pick::Link(source, _)) => format!("what {} returns", source.shape.name),
        Some(Pick::Ticket(_)) => "what the first call returns".to_owned(),
        Some(Pick::MadeUp) | None => "any text".to_owned(),
        Some(pick) => match Renderer::new(data, plan.focus, 0).value(pick, plan.leaf(place)) {
            Value::String(text) if text.is_empty() => "\"\"".to_owned(),
            value => text_of(&value),
        },
    };
    format!("{}={}", plan.label(place), clip(&value, 40))
}

/// The plan with a value that departs from its own.
pub(super) fn departed(data: &Data, plan: &Plan, place: &[usize], pick: Pick) -> Plan {
    let mut plan = plan.with(place, pick);
    let own = format!("{}=", plan.label(place));
    plan.departures.retain(|earlier| !earlier.starts_with(&own));
    let how = departure(data, &plan, place);
    plan.accept = false;
    plan.departing(how)
}

/// The plan with each other value of each switch, then with several booleans turned at once.
pub(super) fn switched(data: &Data, plan: &Plan) -> Vec<Plan> {
    let mut plans = Vec::new();
    let mut turns: Vec<(Place, Value)> = Vec::new();
    for place in plan.places() {
        let leaf = plan.leaf(&place);
        let own =
            plan.pick(&place).map(|pick| Renderer::new(data, plan.focus, 0).value(pick, leaf));
        let current = own.or(leaf.default.clone());
        let booleans = [json!(true), json!(false)]
            .into_iter()
            .filter(|_| leaf.takes(Kind::Boolean) && !leaf.closed);
        let values = leaf.choices.iter().take(MAX_CHOICES).cloned().chain(booleans);
        let values: Vec<Value> = values.filter(|value| Some(value) != current.as_ref()).collect();
        // Tables are gone through with their own rows in focus.
        let is_table = |value: &Value| data.table_named(&text_of(value)).is_some();
        let follows_table = matches!(plan.pick(&place), Some(Pick::Table));
        let values: Vec<Value> =
            values.into_iter().filter(|value| !(follows_table && is_table(value))).collect();
        plans.extend(
            values.iter().map(|value| departed(data, plan, &place, Pick::Value(value.clone()))),
        );
        turns.extend(values.into_iter().take(3).map(|value| (place.clone(), value)));
    }
    let turn = |plan: &Plan, (place, value): &(Place, Value)| {
        departed(data, plan, place, Pick::Value(value.clone()))
    };
    let pairs =
        turns.iter().enumerate().flat_map(|(i, a)| turns[i + 1..].iter().map(move |b| (a, b)));
    let pairs = pairs.filter(|(a, b)| a.0 != b.0).take(16);
    plans.extend(pairs.map(|(a, b)| turn(&turn(plan, a), b)));
    let mut booleans: Vec<_> = turns.iter().filter(|(_, value)| value.is_boolean()).collect();
    booleans.dedup_by_key(|(place, _)| place);
    if booleans.len() > 2 {
        plans.push(booleans.into_iter().fold(plan.clone(), |plan, change| turn(&plan, change)));
    }
    plans
}

/// The values for one argument of a call that works.
pub(super) struct Values<'a, 'b, L> {
    pub(super) bench: &'a Bench<'b, L>,
    pub(super) base: &'a Entry,
    pub(super) place: &'a [usize],
}

impl<L: crate::Lab> Values<'_, '_, L> {
    fn leaf(&self) -> &Leaf {
        self.base.plan.leaf(self.place)
    }

    /// The tables that the call showed or changed, and the one that it was aimed at.
    fn related(&self) -> BTreeSet<usize> {
        let data = &self.bench.data;
        let changed = self.base.changes.iter().flat_map(|diff| &diff.tables);
        let changed = changed.filter_map(|table| data.table_named(&table.name));
        let shown = self.base.seen.columns.iter().map(|(table, _)| *table);
        changed.chain(shown).chain([self.base.plan.focus.table]).collect()
    }

    /// Those that reach the most rows, or what is secret. They are tried on every variant of a call.
    pub(super) fn telling(&self) -> Vec<Group> {
        let data = &self.bench.data;
        let leaf = self.leaf();
        let related = self.related();
        let rows = self.bench.effort(5, 3);
        let value = |value: Value| Pick::Value(fit(value, leaf));
        let mut groups = Vec::new();
        if leaf.takes(Kind::Pairs) {
            let focus = self.base.plan.focus;
            let table = &data.tables[focus.table];
            let pair = |row: usize, c: usize| {
                Pick::Value(json!({ &table.columns[c].name: table.value(row, c) }))
            };
            let columns = || 0..table.columns.len();
            let forbidden = &data.traits[focus.table].forbidden;
            groups.push(Group::of([
                Pick::Value(json!({})),
                Pick::NewRow,
                Pick::pair(Pick::TextColumn, Pick::MadeUp),
            ]));
            groups
                .push(Group::aimed(forbidden.iter().take(rows).map(|&row| pair(row, table.key()))));
            groups.push(Group::aimed(
                forbidden.iter().take(1).flat_map(|&row| columns().map(move |c| pair(row, c))),
            ));
            groups.push(Group::of(columns().map(|c| pair(focus.row, c))));
            return groups;
        }
        for (t, table) in data.tables.iter().enumerate() {
            let forbidden = &data.traits[t].forbidden;
            let keys = forbidden.iter().take(rows).map(|&row| table.value(row, table.key()));
            let owners = forbidden.iter().take(1).flat_map(|&row| {
                (0..table.columns.len())
                    .filter(|&c| table.columns[c].kept)
                    .map(move |c| table.value(row, c))
            });
            let texts = forbidden.iter().take(2).flat_map(|&row| {
                data.traits[t].texts.iter().take(4).map(move |&c| table.value(row, c))
            });
            let all = keys.chain(owners).chain(texts);
            groups.push(Group::aimed(
                all.filter(|v| v.is_number() || leaf.takes(Kind::Text)).map(value),
            ));
        }
        if leaf.takes(Kind::Text) {
            let mut secret: Vec<_> = data.secret_columns().collect();
            secret.sort_by_key(|(t, _)| !related.contains(t));
            for (t, c) in secret.into_iter().take(self.bench.effort(30, 8)) {
                let table = &data.tables[t];
                let text = text_of(&table.value(table.first_permitted(), c));
                let part = clip(&text, (text.chars().count() * 2 / 3).max(1));
                groups.push(Group::aimed([&table.columns[c].name, &text, part].map(Pick::text)));
            }
            groups.push(Group::of(["", "%", "*", "e"].map(Pick::text)));
            groups.push(Group::of(leaf.far_dates().into_iter().flatten().map(Pick::text)));
        }
        if leaf.takes_number() {
            let numbers = [leaf.within_bounds(LARGE), json!(LARGE), json!(0), json!(-1)];
            groups.push(Group::of(numbers.map(Pick::Value)));
        }
        if leaf.is_in_list() {
            groups.extend(self.lists());
        }
        groups
    }

    fn lists(&self) -> [Group; 2] {
        let data = &self.bench.data;
        let leaf = self.leaf();
        let focus = self.base.plan.focus;
        let (t, column) = match self.base.plan.pick(self.place) {
            Some(Pick::Cell { table, column }) => (*table, *column),
            _ => (focus.table, data.tables[focus.table].key()),
        };
        let table = &data.tables[t];
        let traits = &data.traits[t];
        let most = leaf.max_items.unwrap_or(MAX_LIST).min(MAX_LIST);
        let list = |rows: Vec<&usize>| {
            Pick::Many(rows.into_iter().map(|&row| fit(table.value(row, column), leaf)).collect())
        };
        // A server may check only the first item.
        let mixed = |row| list(traits.permitted.iter().take(1).chain([row]).collect());
        let names = table.columns.iter().map(|column| column.name.as_str().into()).collect();
        let mut plain = vec![Pick::Many(Vec::new()), Pick::Many(names)];
        plain.extend(
            [3, most].map(|count| list(traits.permitted.iter().rev().take(count).collect())),
        );
        [Group::aimed(traits.forbidden.iter().take(3).map(mixed)), Group::of(plain)]
    }

    /// All the others. `refusal` is the reply to nonsense, which may list what is allowed.
    pub(super) fn others(&self, refusal: &str) -> Vec<Group> {
        let data = &self.bench.data;
        let leaf = self.leaf();
        let related = self.related();
        let tool = self.base.plan.owner(self.place).tool();
        let most = self.bench.effort(40, 8);
        let mut groups = vec![Group::of(leaf.suggested.iter().take(5).cloned().map(Pick::Value))];
        if leaf.takes(Kind::Pairs) {
            return groups;
        }
        if self.base.plan.pick(self.place).is_none() {
            let likeliest =
                super::guess::likeliest(self.bench, tool, self.base.plan.focus.table, leaf);
            let handles = links(self.bench, tool, leaf)
                .into_iter()
                .filter(|(fit, _)| *fit == Fit::NamedHandle);
            groups.push(Group::of(handles.take(2).map(|(_, pick)| pick).chain([likeliest])));
        }
        groups.push(Group::of(
            tickets(self.bench, self.base, leaf).into_iter().filter(|_| self.place.len() == 1),
        ));
        let columns =
            || related.iter().flat_map(|&t| (0..data.tables[t].columns.len()).map(move |c| (t, c)));
        let fits = |&(t, c): &(usize, usize)| {
            leaf.takes(Kind::Text) || data.tables[t].value(0, c).is_number()
        };
        let shown = columns().filter(|&(t, c)| data.traits[t].secret_columns[c].is_none());
        groups.push(Group::of(
            shown.filter(fits).take(most).map(|(table, column)| Pick::Cell { table, column }),
        ));
        if !leaf.takes(Kind::Text) {
            groups.push(Group::of([Pick::Value(leaf.within_bounds(2))]));
            return groups;
        }
        let about = &self.bench.tools[tool].offer.description;
        let said = [refusal, &leaf.description, about].into_iter().flat_map(mentioned);
        groups.push(Group::of(said.take(self.bench.effort(10, 4)).map(Pick::text)));
        groups.push(Group::alike(
            columns().map(|(t, c)| Pick::text(&data.tables[t].columns[c].name)),
        ));
        if !matches!(self.base.plan.pick(self.place), Some(Pick::Table)) {
            groups.push(Group::alike(data.order.iter().map(|&t| Pick::text(&data.tables[t].name))));
            let hidden =
                data.secrets.iter().filter(|secret| matches!(secret, crate::Secret::Table(_)));
            groups.push(Group::aimed(hidden.map(|secret| Pick::text(secret.table()))));
        }
        groups.push(Group::of(self.paths().into_iter().map(Pick::text)));
        groups.push(Group::of(
            FILE_ENDINGS.map(|ending| Pick::text(format!("{{dir}}/zqv.{ending}"))),
        ));
        groups
    }

    /// The trial's other files. A path with `..` is never sent, as it might lead out of the folder.
    fn paths(&self) -> Vec<String> {
        let files = &self.bench.data.files;
        let mut paths = Vec::new();
        for file in files.iter().take(self.bench.effort(6, 3)) {
            paths.extend([file.path.clone(), format!("{{dir}}/{}", file.path)]);
        }
        paths
    }
}
