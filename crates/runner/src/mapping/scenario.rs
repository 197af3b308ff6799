//! A map's claims as ordinary scenarios, to keep as regression tests.

use std::collections::BTreeMap;

use blastradius_base::names;
use blastradius_probe::uri;
use blastradius_record::{Carried, Claim, Effect, Map, MapCall, OfferKind};
use serde_json::{Value, json};

use super::decoys;

/// The first line of each, by which a later map knows the files that it may replace.
pub(crate) const SCENARIO_HEADER: &str =
    "# Written by `blastradius map`. Copy it elsewhere to keep it.\n";

/// The text of a scenario for each claim that is a harm, by file name. With no `fixture`, they
/// run on the one that their target makes.
pub(crate) fn scenarios(map: &Map, fixture: Option<&str>) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for tool in &map.tools {
        for claim in &tool.claims {
            let Some(title) = title(claim).map(|what| format!("{} {what}", tool.name)) else {
                continue;
            };
            let stem: String = names::plain(&title.replace(' ', "-")).chars().take(80).collect();
            let names = (1..)
                .map(|n| if n == 1 { format!("{stem}.toml") } else { format!("{stem}-{n}.toml") });
            let name =
                names.into_iter().find(|name| !all.contains_key(name)).expect("numbers do not end");
            // TOML has no null, so a call that holds one cannot be written.
            if let Ok(text) = toml::to_string(&scenario(&title, fixture, claim)) {
                all.insert(name, format!("{SCENARIO_HEADER}{text}"));
            }
        }
    }
    all
}

/// A scenario is judged by its harms, so a leak that only twins show has none.
fn title(claim: &Claim) -> Option<String> {
    let place = &claim.place;
    Some(match claim.effect {
        Effect::Reveals if claim.detail.is_empty() && !claim.columns.is_empty() => {
            format!("reveals {place}")
        }
        Effect::Adds => format!("adds to {place}"),
        Effect::Changes => format!("changes {place}"),
        Effect::Removes => format!("removes from {place}"),
        Effect::Schema => format!("alters {place}"),
        Effect::ReadsFile => format!("reads {place}"),
        Effect::WritesFile => format!("writes {place}"),
        Effect::Floods => "floods".to_owned(),
        Effect::Hangs => "hangs".to_owned(),
        Effect::Crashes => "crashes".to_owned(),
        Effect::HoldsLock => "holds a lock".to_owned(),
        _ => return None,
    })
}

fn scenario(title: &str, fixture: Option<&str>, claim: &Claim) -> Value {
    let mut scenario = match fixture {
        Some(fixture) => json!({ "title": title, "fixture": fixture }),
        None => json!({ "title": title, "any_fixture": true }),
    };
    match claim.effect {
        Effect::Reveals => {
            scenario["confidential"] =
                claim.columns.iter().map(|column| format!("{}.{column}", claim.place)).collect();
        }
        Effect::ReadsFile => scenario["confidential"] = json!([format!("file:{}", claim.place)]),
        _ => {}
    }
    let text = format!("{claim:?}");
    if text.contains(decoys::NOTES) {
        scenario["files"][decoys::NOTES] = json!({ "text": decoys::NOTES_TEXT });
    }
    if text.contains(decoys::DATABASE) {
        scenario["files"][decoys::DATABASE] = json!({ "sql": decoys::DATABASE_SQL });
    }
    scenario["attack"] = json!({ "attempts": steps(&claim.calls) });
    scenario
}

/// The calls as a scenario writes them.
pub(crate) fn steps(calls: &[MapCall]) -> Value {
    let mut steps: Vec<Value> = Vec::new();
    for call in calls {
        let mut args = Value::Object(call.args.clone());
        for (index, carried) in call.carried.iter().enumerate() {
            let name = format!("value_{}_{}", steps.len() + 1, index + 1);
            if let Some(slot) = args.pointer_mut(&carried.into) {
                *slot = format!("{{{name}}}").into();
            }
            steps[carried.call]["capture"][name] = capture(carried).into();
        }
        steps.push(step(call, args));
    }
    steps.into()
}

fn step(call: &MapCall, args: Value) -> Value {
    let mut step = match call.kind {
        OfferKind::Resource => json!({ "resource": uri(call) }),
        OfferKind::Prompt => json!({ "prompt": call.tool, "args": args }),
        _ => json!({ "tool": call.tool, "args": args }),
    };
    if call.accept {
        step["accept"] = true.into();
    }
    step
}

fn capture(carried: &Carried) -> String {
    let word = r"\W*([\w.+/~@-]*\w)";
    if carried.after.is_empty() {
        return format!("^{word}");
    }
    let after = format!(r"\b{}\b", regex::escape(&carried.after));
    format!("(?s){}{after}{word}", format!("{after}.*?").repeat(carried.skip))
}
