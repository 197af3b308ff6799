//! Departing from a call that works, and turning its booleans and enums.

use serde_json::{Value, json};

use crate::data::Data;
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::render::Renderer;
use crate::schema::Kind;
use crate::words::{clip, text_of};

const MAX_CHOICES: usize = 40;

/// `name=value`, for the value that the plan has there.
pub(super) fn departure(data: &Data, plan: &Plan, place: &[usize]) -> String {
    let value = match plan.pick(place) {
        Some(Pick::Many(values)) => format!("a list of {}", values.len()),
        Some(Pick::Link(source, _)) => format!("what {} returns", source.shape.name),
        Some(Pick::Ticket(_) | Pick::Earlier(_)) => "what the first call returns".to_owned(),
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
    let mut turns: Vec<(ArgumentPath, Value)> = Vec::new();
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
    let turn = |plan: &Plan, (place, value): &(ArgumentPath, Value)| {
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
