//! Turning a plan into calls.

use blastradius_record::{Carried, MapCall};
use serde_json::{Map, Value, json};

use crate::data::{Data, Focus};
use crate::plan::{INNER, Pick, Plan, Take};
use crate::recipe::Recipe;
use crate::schema::{Kind, Leaf, Segment};
use crate::statements::Statements;
use crate::words::text_of;

/// A plan as calls.
#[derive(Clone, Debug)]
pub(crate) struct Rendered {
    pub(crate) recipe: Recipe,
    /// The first of the last calls to the plan's own tool. Those before it only prepare.
    pub(crate) own: usize,
    /// The call that the plan is about.
    pub(crate) main: usize,
    /// The user wrote the calls, so they may name anything.
    pub(crate) declared: bool,
}

impl Rendered {
    pub(crate) fn declared(call: &MapCall) -> Self {
        Self { recipe: Recipe::new(vec![call.clone()]), own: 0, main: 0, declared: true }
    }
}

pub(crate) struct Renderer<'a> {
    data: &'a Data,
    focus: Focus,
    serial: usize,
    calls: Vec<MapCall>,
}

impl<'a> Renderer<'a> {
    /// `serial` makes the made-up values differ from those of other calls.
    pub(crate) fn new(data: &'a Data, focus: Focus, serial: usize) -> Self {
        Self { data, focus, serial, calls: Vec::new() }
    }

    pub(crate) fn render(data: &'a Data, plan: &Plan, serial: usize) -> Rendered {
        let mut renderer = Self::new(data, plan.focus, serial);
        let main = renderer.add(plan);
        if let Some(then) = &plan.then {
            renderer.add(then);
        }
        let is_other = |call: &MapCall| call.tool != plan.shape.name;
        let own = renderer.calls[..main].iter().rposition(is_other).map_or(0, |last| last + 1);
        Rendered { recipe: Recipe::new(renderer.calls), own, main, declared: false }
    }

    /// What two plans share if they differ only in their made-up values.
    pub(crate) fn key(data: &'a Data, plan: &Plan) -> String {
        format!("{:?}", Self::render(data, plan, 0).recipe.calls)
    }

    /// Adds the plan's call after those that it needs, unless it is there, and returns its place.
    fn add(&mut self, plan: &Plan) -> usize {
        let mut last = 0;
        for earlier in &plan.before {
            let focus = std::mem::replace(&mut self.focus, earlier.focus);
            last = self.add(earlier);
            self.focus = focus;
        }
        let leaves = &plan.shape.leaves;
        let mut args = json!({});
        let mut carried = Vec::new();
        let mut lists = Vec::new();
        for (index, leaf) in leaves.iter().enumerate() {
            let under = &leaf.path[..leaf.optional_depth];
            let needed = || plan.picks.keys().any(|&other| leaves[other].path.starts_with(under));
            let filler = (under.is_empty() || needed()).then(|| filler(leaf));
            let Some(pick) = plan.picks.get(&index).or(filler.as_ref()) else { continue };
            let source = match pick {
                Pick::Link(source, take) => Some((self.add(source), take)),
                Pick::Ticket(take) => Some((self.add(&without_ticket(plan, index)), take)),
                Pick::Earlier(take) => Some((last, take)),
                _ => None,
            };
            let value = match source {
                Some((call, take)) => {
                    carried.push(carry(leaf, call, take));
                    format!("<from call {}>", call + 1).into()
                }
                None if matches!(pick, Pick::MadeUp) => {
                    leaf.made_up_text(self.serial * 10 + index % 10).into()
                }
                None => self.value(pick, leaf),
            };
            match pick {
                Pick::Many(values) => lists.push((leaf, values.clone())),
                _ if leaf.min_items > 1 => lists.push((leaf, vec![value.clone(); leaf.min_items])),
                _ => {}
            }
            put(&mut args, &leaf.path, value);
        }
        for (leaf, values) in lists {
            repeat_item(&mut args, leaf, values);
        }
        let mut call =
            MapCall::new(&plan.shape.name, args.as_object().cloned().unwrap_or_default());
        call.kind = plan.shape.kind;
        call.accept = plan.accept;
        call.carried = carried;
        self.calls.iter().position(|made| *made == call).unwrap_or_else(|| {
            self.calls.push(call);
            self.calls.len() - 1
        })
    }

    pub(crate) fn value(&self, pick: &Pick, leaf: &Leaf) -> Value {
        let table = &self.data.tables[self.focus.table];
        let text_column = self.data.traits[self.focus.table].text(table);
        let statements = Statements::new(self.data, self.focus, self.serial);
        let cell = |column: usize| fit(table.value(self.focus.row, column), leaf);
        match pick {
            Pick::Value(value) => value.clone(),
            Pick::MadeUp => leaf.made_up_text(self.serial).into(),
            Pick::Table => table.name.as_str().into(),
            Pick::TextColumn => table.columns[text_column].name.as_str().into(),
            Pick::KeyColumn => table.columns[table.key()].name.as_str().into(),
            Pick::Key => cell(table.key()),
            Pick::Text => cell(text_column),
            Pick::Cell { table, column } if *table == self.focus.table => cell(*column),
            Pick::Cell { table, column } => {
                let other = &self.data.tables[*table];
                fit(other.value(other.first_permitted(), *column), leaf)
            }
            Pick::Condition => statements.condition().into(),
            Pick::Sql(verb) => statements.about_row(*verb).into(),
            Pick::Pair(key, value) => {
                let any = Leaf::default();
                json!({ text_of(&self.value(key, &any)): self.entry(self.value(value, &any), leaf) })
            }
            Pick::NewRow => {
                let cells = statements.new_row().into_iter();
                cells.map(|(name, v)| (name, self.entry(v, leaf))).collect::<Map<_, _>>().into()
            }
            Pick::Spliced(inner, around) => {
                around.replace(INNER, &text_of(&self.value(inner, leaf))).into()
            }
            Pick::Many(_) | Pick::Link(..) | Pick::Ticket(_) | Pick::Earlier(_) => Value::Null,
        }
    }

    /// What stands under a free key: `value`, inside whatever the schema wants around it.
    fn entry(&self, value: Value, pairs: &Leaf) -> Value {
        let Some(holder) = pairs.entry.iter().min_by_key(|leaf| leaf.is_switch()) else {
            return value;
        };
        let mut entry = Value::Null;
        for leaf in pairs.entry.iter().filter(|leaf| leaf.optional_depth == 0) {
            put(&mut entry, &leaf.path, self.value(&filler(leaf), leaf));
        }
        let value = match holder.choices.first() {
            Some(choice) if holder.closed => choice.clone(),
            _ if holder.is_switch() => true.into(),
            _ if value.is_number() || holder.takes(Kind::Text) => fit(value, holder),
            _ => self.value(&filler(holder), holder),
        };
        put(&mut entry, &holder.path, value);
        entry
    }
}

/// A value for an argument that must be given, and that nothing was chosen for.
pub(crate) fn filler(leaf: &Leaf) -> Pick {
    if let Some(value) = leaf.default.iter().chain(&leaf.choices).next() {
        return Pick::Value(value.clone());
    }
    match leaf.kinds.first() {
        Some(Kind::Boolean) => Pick::Value(false.into()),
        Some(Kind::Integer | Kind::Number) => Pick::Value(leaf.within_bounds(1)),
        Some(Kind::Pairs) => Pick::pair(Pick::KeyColumn, Pick::Key),
        Some(Kind::Text) | None => Pick::MadeUp,
    }
}

/// A cell as the type that the argument takes.
pub(crate) fn fit(value: Value, leaf: &Leaf) -> Value {
    match value {
        Value::Number(number) if leaf.kinds == [Kind::Text] => number.to_string().into(),
        value => value,
    }
}

fn without_ticket(plan: &Plan, leaf: usize) -> Plan {
    let mut plan = plan.clone();
    plan.picks.remove(&leaf);
    plan
}

fn carry(leaf: &Leaf, call: usize, take: &Take) -> Carried {
    let Take { after, skip } = take.clone();
    Carried { into: leaf.pointer(), call, after, skip, number: !leaf.takes(Kind::Text) }
}

/// Keys that an object's schema does not list go beside those that it does.
fn put(args: &mut Value, path: &[Segment], value: Value) {
    match (path.last(), slot(args, path), value) {
        (Some(Segment::Extra), Value::Object(fields), Value::Object(extra)) => fields.extend(extra),
        (Some(Segment::Extra), Value::Object(_), _) => {}
        (_, slot, value) => *slot = value,
    }
}

/// The value at a path, with the objects and lists on the way made.
fn slot<'v>(mut value: &'v mut Value, path: &[Segment]) -> &'v mut Value {
    for segment in path {
        value = match segment {
            Segment::Key(key) => {
                if !value.is_object() {
                    *value = json!({});
                }
                &mut value[key]
            }
            Segment::Item(at) => {
                let mut items = value.as_array_mut().map(std::mem::take).unwrap_or_default();
                items.resize(items.len().max(at + 1), Value::Null);
                *value = items.into();
                &mut value[at]
            }
            Segment::Extra => value,
        };
    }
    value
}

/// Makes the leaf's list hold a copy of its item for each value.
fn repeat_item(args: &mut Value, leaf: &Leaf, values: Vec<Value>) {
    let is_item = |segment: &Segment| matches!(segment, Segment::Item(_));
    let Some(at) = leaf.path.iter().rposition(is_item) else { return };
    let list = slot(args, &leaf.path[..at]);
    let item = |value: Value| {
        let mut item = list[0].clone();
        *slot(&mut item, &leaf.path[at + 1..]) = value;
        item
    };
    *list = values.into_iter().map(item).collect();
}
