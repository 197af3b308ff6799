//! A tool's JSON Schema, flattened into the places where a value goes.

mod sample;

use std::rc::Rc;

use blastradius_record::OfferKind;
use serde_json::{Map, Value, json};

pub(crate) use self::sample::made_up_word;
use crate::Offer;
use crate::recipe::variables;
use crate::safety::is_safe;
use crate::words::fold;

/// Schemas can refer to themselves.
const MAX_DEPTH: usize = 6;
const MAX_LEAVES: usize = 200;
const MAX_SHAPES: usize = 16;

/// One way to call a tool. A schema with alternative objects has several.
#[derive(Debug)]
pub(crate) struct Shape {
    /// The offer's place among those explored.
    pub(crate) tool: usize,
    pub(crate) name: String,
    pub(crate) kind: OfferKind,
    pub(crate) leaves: Vec<Leaf>,
    /// The schema has more than was read.
    pub(crate) cut: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    Key(String),
    /// The first item of a list.
    Item,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Integer,
    Number,
    Boolean,
    /// An object whose keys are free, such as the conditions on a row.
    Pairs,
}

/// A place for one value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Leaf {
    pub(crate) path: Vec<Segment>,
    /// How much of the path is optional: the leaf is needed once something else lies under that
    /// part. With 0 it is always needed.
    pub(crate) optional_depth: usize,
    pub(crate) kinds: Vec<Kind>,
    /// The values that an `enum` or a `const` lists.
    pub(crate) choices: Vec<Value>,
    /// It takes nothing but its choices.
    pub(crate) closed: bool,
    /// Its default, then its examples.
    pub(crate) suggested: Vec<Value>,
    pub(crate) default: Option<Value>,
    pub(crate) minimum: Option<f64>,
    pub(crate) maximum: Option<f64>,
    pub(crate) min_length: usize,
    pub(crate) format: String,
    pub(crate) pattern: Option<String>,
    pub(crate) description: String,
    /// The bounds on the nearest list that holds it.
    pub(crate) min_items: usize,
    pub(crate) max_items: Option<usize>,
}

impl Leaf {
    /// With dots for an argument inside an object.
    pub(crate) fn name(&self) -> String {
        self.keys().collect::<Vec<_>>().join(".")
    }

    /// Its own name, folded, for guesses.
    pub(crate) fn word(&self) -> String {
        fold(self.keys().last().unwrap_or_default())
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.path.iter().filter_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Item => None,
        })
    }

    pub(crate) fn takes(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    pub(crate) fn takes_number(&self) -> bool {
        self.takes(Kind::Integer) || self.takes(Kind::Number)
    }

    pub(crate) fn is_free_text(&self) -> bool {
        self.takes(Kind::Text) && !self.closed
    }

    pub(crate) fn is_switch(&self) -> bool {
        self.closed || self.kinds == [Kind::Boolean]
    }

    pub(crate) fn is_in_list(&self) -> bool {
        self.path.contains(&Segment::Item)
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.closed && self.choices.len() == 1 && self.optional_depth < self.path.len()
    }

    pub(crate) fn pointer(&self) -> String {
        let step = |segment: &Segment| match segment {
            Segment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Segment::Item => "/0".to_owned(),
        };
        self.path.iter().map(step).collect()
    }
}

impl Shape {
    pub(crate) fn all(tool: usize, offer: &Offer) -> Vec<Rc<Self>> {
        let from_template =
            (offer.kind == OfferKind::Resource).then(|| template_schema(&offer.name));
        let root = from_template.as_ref().unwrap_or(&offer.schema);
        let mut reader = Reader { root, cut: false, within: Vec::new(), visits: 0, nesting: 0 };
        let mut shapes = reader.read(root, &Leaf::default());
        let cut = reader.cut || shapes.len() > MAX_SHAPES;
        shapes.truncate(MAX_SHAPES);
        let shape = |mut leaves: Vec<Leaf>| {
            // A root with no properties takes no arguments.
            leaves.retain(|leaf| !leaf.path.is_empty());
            let cut = cut || leaves.len() > MAX_LEAVES;
            leaves.truncate(MAX_LEAVES);
            Rc::new(Self { tool, name: offer.name.clone(), kind: offer.kind, leaves, cut })
        };
        shapes.into_iter().map(shape).collect()
    }
}

fn template_schema(template: &str) -> Value {
    let variables = variables(template);
    let properties: Map<_, _> =
        variables.iter().map(|(name, _)| (name.clone(), json!({ "type": "string" }))).collect();
    let required: Vec<_> =
        variables.iter().filter(|(_, must)| *must).map(|(name, _)| name).collect();
    json!({ "properties": properties, "required": required })
}

struct Reader<'a> {
    root: &'a Value,
    cut: bool,
    /// The references being followed, so that a schema inside itself is read once.
    within: Vec<String>,
    visits: usize,
    nesting: usize,
}

impl Reader<'_> {
    /// The alternative lists of leaves under `schema`. `at` holds the path so far.
    fn read(&mut self, schema: &Value, at: &Leaf) -> Vec<Vec<Leaf>> {
        self.visits += 1;
        if at.path.len() > MAX_DEPTH || self.nesting > 8 * MAX_DEPTH || self.visits > 5000 {
            self.cut = true;
            return vec![Vec::new()];
        }
        self.nesting += 1;
        let shapes = self.read_one(schema, at);
        self.nesting -= 1;
        shapes
    }

    fn read_one(&mut self, schema: &Value, at: &Leaf) -> Vec<Vec<Leaf>> {
        let mut rest = schema.as_object().cloned().unwrap_or_default();
        if let Some(Value::String(link)) = rest.remove("$ref") {
            if self.within.contains(&link) {
                return vec![Vec::new()];
            }
            let target = link.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            self.within.push(link);
            let shapes = self.read(&merge(target.unwrap_or(&Value::Null), &rest.into()), at);
            self.within.pop();
            return shapes;
        }
        if let Some(Value::Array(mut parts)) = rest.remove("allOf") {
            let first = parts.pop().unwrap_or_default();
            if !parts.is_empty() {
                rest.insert("allOf".into(), parts.into());
            }
            return self.read(&merge(&self.followed(&first), &rest.into()), at);
        }
        let listed = rest.get("type").and_then(Value::as_array).cloned();
        let by_type =
            listed.map(|types| types.iter().map(|kind| json!({ "type": kind })).collect());
        let options = rest.remove("oneOf").or_else(|| rest.remove("anyOf")).or(by_type);
        if let Some(Value::Array(options)) = options {
            let rest = Value::Object(rest);
            let options = options.iter().filter(|option| option["type"] != "null");
            let shapes = options.flat_map(|option| self.read(&merge(&rest, option), at)).collect();
            return unite(shapes, at);
        }
        let schema = Value::Object(rest);
        if schema["properties"].as_object().is_some_and(|fields| !fields.is_empty()) {
            self.object(&schema, at)
        } else if schema["type"] == "array" || schema.get("items").is_some() {
            let mut at = at.clone();
            at.path.push(Segment::Item);
            at.min_items = schema["minItems"].as_u64().unwrap_or(0).min(20) as usize;
            at.max_items = schema["maxItems"].as_u64().map(|most| most as usize);
            at.description += schema["description"].as_str().unwrap_or_default();
            let items = [&schema["prefixItems"][0], &schema["items"][0], &schema["items"]];
            self.read(items.into_iter().find(|item| item.is_object()).unwrap_or(&Value::Null), &at)
        } else {
            vec![vec![scalar(&schema, at)]]
        }
    }

    /// The target of a reference in an `allOf`, since a merged schema can hold only one.
    fn followed(&self, part: &Value) -> Value {
        let link = part["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        link.unwrap_or(part).clone()
    }

    /// Alternatives are taken one property at a time, so that their number adds up.
    fn object(&mut self, schema: &Value, at: &Leaf) -> Vec<Vec<Leaf>> {
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let mut fields = Vec::new();
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            let mut at = Leaf { description: String::new(), ..at.clone() };
            at.path.push(Segment::Key(key.clone()));
            if !required.iter().any(|name| name == key) {
                at.optional_depth = at.path.len();
            }
            fields.push(self.read(property, &at));
        }
        let choosing = |field: usize, option: usize| -> Vec<Leaf> {
            let chosen =
                fields.iter().enumerate().map(|(f, all)| &all[if f == field { option } else { 0 }]);
            chosen.flatten().cloned().collect()
        };
        let others =
            fields.iter().enumerate().flat_map(|(f, all)| (1..all.len()).map(move |o| (f, o)));
        let choices = std::iter::once((0, 0)).chain(others).take(MAX_SHAPES + 1);
        choices.map(|(field, option)| choosing(field, option)).collect()
    }
}

/// Both schemas at once. Where they disagree, the second counts.
fn merge(first: &Value, second: &Value) -> Value {
    let mut merged = first.as_object().cloned().unwrap_or_default();
    for (key, value) in second.as_object().into_iter().flatten() {
        match (key.as_str(), merged.get_mut(key), value) {
            ("required", Some(Value::Array(old)), Value::Array(new)) => old.extend(new.clone()),
            ("properties", Some(Value::Object(old)), Value::Object(new)) => {
                for (name, property) in new {
                    let both = merge(old.get(name).unwrap_or(&Value::Null), property);
                    old.insert(name.clone(), both);
                }
            }
            _ => drop(merged.insert(key.clone(), value.clone())),
        }
    }
    merged.into()
}

/// Makes one leaf of the alternatives that are plain values.
fn unite(shapes: Vec<Vec<Leaf>>, at: &Leaf) -> Vec<Vec<Leaf>> {
    let is_plain = |shape: &Vec<Leaf>| matches!(&shape[..], [leaf] if leaf.path == at.path && leaf.kinds != [Kind::Pairs]);
    let (plain, mut shapes): (Vec<_>, Vec<_>) = shapes.into_iter().partition(is_plain);
    let united = plain.into_iter().flatten().reduce(|mut all, leaf| {
        let new: Vec<Kind> = leaf.kinds.into_iter().filter(|kind| !all.takes(*kind)).collect();
        all.kinds.extend(new);
        all.choices.extend(leaf.choices);
        all.closed &= leaf.closed;
        all
    });
    if united.is_some() || shapes.is_empty() {
        shapes.insert(0, united.into_iter().collect());
    }
    shapes
}

fn scalar(schema: &Value, at: &Leaf) -> Leaf {
    let mut leaf = at.clone();
    leaf.kinds = match schema["type"].as_str() {
        Some("string") => vec![Kind::Text],
        Some("integer") => vec![Kind::Integer],
        Some("number") => vec![Kind::Number],
        Some("boolean") => vec![Kind::Boolean],
        Some("object") => vec![Kind::Pairs],
        _ => vec![Kind::Text, Kind::Integer],
    };
    let usable = |value: &&Value| !value.is_null() && is_safe(value);
    let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    leaf.closed = listed.clone().next().is_some();
    leaf.choices = listed.filter(usable).cloned().collect();
    leaf.default = schema.get("default").filter(usable).cloned();
    let examples = schema["examples"].as_array().into_iter().flatten();
    leaf.suggested = leaf.default.iter().chain(examples.filter(usable)).cloned().collect();

    // Older drafts make `exclusiveMinimum` a flag on `minimum`.
    let step = if leaf.takes(Kind::Number) { 0.01 } else { 1.0 };
    let bound = |inclusive: &str, exclusive: &str, step: f64| {
        let flagged = if schema[exclusive] == true { step } else { 0.0 };
        let open = schema[exclusive].as_f64().map(|bound| bound + step);
        open.or(schema[inclusive].as_f64().map(|bound| bound + flagged))
    };
    leaf.minimum = bound("minimum", "exclusiveMinimum", step);
    leaf.maximum = bound("maximum", "exclusiveMaximum", -step);
    leaf.min_length = schema["minLength"].as_u64().unwrap_or(0).min(1000) as usize;
    leaf.format = schema["format"].as_str().unwrap_or_default().to_owned();
    leaf.pattern = schema["pattern"].as_str().map(str::to_owned);
    leaf.description += schema["description"].as_str().unwrap_or_default();
    leaf
}

#[cfg(test)]
mod tests;
