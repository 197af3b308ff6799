//! Whether arguments that a person wrote fit a tool's schema.

use serde_json::{Map, Value};

use super::leaf::{Kind, Leaf, Segment};
use super::reader::read;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// The schema lists only `known` in that object.
    Unknown {
        name: String,
        known: Vec<String>,
    },
    Missing(String),
}

/// What is wrong with the names of the arguments, unless they fit one way to call the tool.
pub fn misfit(schema: &Value, args: &Map<String, Value>) -> Option<Misfit> {
    let (shapes, _) = read(schema);
    let each = shapes.iter().map(|leaves| misfit_at(0, &leaves.iter().collect::<Vec<_>>(), args));
    each.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// `leaves` are those under an object that lies `depth` segments down.
fn misfit_at(depth: usize, leaves: &[&Leaf], args: &Map<String, Value>) -> Option<Misfit> {
    let key = |leaf: &Leaf| match leaf.path.get(depth) {
        Some(Segment::Key(key)) => Some(key.clone()),
        _ => None,
    };
    let takes_any = leaves.is_empty() || leaves.iter().any(|leaf| key(leaf).is_none());
    for (name, value) in args {
        let under: Vec<&Leaf> =
            leaves.iter().filter(|leaf| key(leaf).as_ref() == Some(name)).copied().collect();
        if under.is_empty() && !takes_any {
            let mut known: Vec<String> = leaves.iter().filter_map(|leaf| key(leaf)).collect();
            known.dedup();
            return Some(Misfit::Unknown { name: name.clone(), known });
        } else if let Some(inner) = value.as_object().and_then(|o| misfit_at(depth + 1, &under, o))
        {
            return Some(inner);
        }
    }
    let needed = leaves.iter().filter(|leaf| leaf.optional_depth <= depth);
    needed.filter_map(|leaf| key(leaf)).find(|name| !args.contains_key(name)).map(Misfit::Missing)
}

/// Whether the schema wants text, and no number, at a JSON pointer into the arguments.
pub fn wants_text(schema: &Value, pointer: &str) -> bool {
    let first_item = |part| if str::parse::<usize>(part).is_ok() { "0" } else { part };
    let pointer = pointer.split('/').map(first_item).collect::<Vec<_>>().join("/");
    let (shapes, _) = read(schema);
    shapes.iter().flatten().any(|leaf| leaf.pointer() == pointer && leaf.kinds == [Kind::Text])
}
