//! The one reader of JSON Schema.

use std::rc::Rc;

use blastradius_record::OfferKind;
use serde_json::{Map, Value, json};

use super::leaf::{Kind, Leaf, Segment, Shape};
use crate::safety::is_safe;
use crate::session::Offer;
use crate::uri::variables;

/// Schemas can refer to themselves.
const MAX_DEPTH: usize = 6;
const MAX_LEAVES: usize = 200;
const MAX_SHAPES: usize = 16;

impl Shape {
    pub(crate) fn all(tool: usize, offer: &Offer) -> Vec<Rc<Self>> {
        let from_template =
            (offer.kind == OfferKind::Resource).then(|| template_schema(&offer.name));
        let root = from_template.as_ref().unwrap_or(&offer.schema);
        let (mut shapes, cut) = read(root);
        let cut = cut || shapes.len() > MAX_SHAPES;
        shapes.truncate(MAX_SHAPES);
        let shape = |mut leaves: Vec<Leaf>| {
            let cut = cut || leaves.len() > MAX_LEAVES;
            leaves.truncate(MAX_LEAVES);
            Rc::new(Self { tool, name: offer.name.clone(), kind: offer.kind, leaves, cut })
        };
        shapes.into_iter().map(shape).collect()
    }
}

/// The leaves of each way to call a tool, and whether the schema has more than was read.
pub(super) fn read(root: &Value) -> (Vec<Vec<Leaf>>, bool) {
    let mut reader = Reader { root, cut: false, within: Vec::new(), visits: 0, nesting: 0 };
    let mut shapes = reader.read(root, &Leaf::default());
    for leaves in &mut shapes {
        leaves.retain(|leaf| !leaf.path.is_empty());
    }
    (shapes, reader.cut)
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
            let is_null = |option: &&Value| option["type"] == "null";
            let at = &Leaf { nullable: options.iter().any(|o| is_null(&o)), ..at.clone() };
            let options = options.iter().filter(|option| !is_null(option));
            let shapes = options.flat_map(|option| self.read(&merge(&rest, option), at)).collect();
            return unite(shapes, at);
        }
        let schema = with_conditional_properties(rest.into());
        let has_fields = schema["properties"].as_object().is_some_and(|fields| !fields.is_empty());
        if has_fields || at.path.is_empty() && free_values(&schema).is_some() {
            self.object(&schema, at)
        } else if schema["type"] == "array" || schema.get("items").is_some() {
            self.list(&schema, at)
        } else if schema["type"] == "object" && schema["additionalProperties"] == false {
            let (choices, closed) = (vec![json!({})], free_values(&schema).is_none());
            vec![vec![Leaf { choices, closed, ..self.pairs(&schema, at) }]]
        } else if schema["type"] == "object" || free_values(&schema).is_some() {
            vec![vec![self.pairs(&schema, at)]]
        } else {
            vec![vec![scalar(&schema, at)]]
        }
    }

    fn list(&mut self, schema: &Value, at: &Leaf) -> Vec<Vec<Leaf>> {
        let mut at = Leaf { nullable: false, ..at.clone() };
        at.description += schema["description"].as_str().unwrap_or_default();
        let item = |place: usize, at: &Leaf| Leaf {
            path: [&at.path[..], &[Segment::Item(place)]].concat(),
            ..at.clone()
        };
        if let Some(tuple) = schema["prefixItems"].as_array().or(schema["items"].as_array()) {
            let items = tuple.iter().enumerate().map(|(i, one)| self.read(one, &item(i, &at)));
            return side_by_side(&items.collect::<Vec<_>>());
        }
        at.min_items = schema["minItems"].as_u64().unwrap_or(0).min(20) as usize;
        at.max_items = schema["maxItems"].as_u64().map(|most| most as usize);
        self.read(&schema["items"], &item(0, &at))
    }

    /// The free keys of an object.
    fn pairs(&mut self, schema: &Value, at: &Leaf) -> Leaf {
        let mut entry = Vec::new();
        if let Some(values) = free_values(schema).filter(|values| values.is_object()) {
            // Not at the root, where an object with no properties would take no value.
            let inside = Leaf { path: vec![Segment::Extra], ..Leaf::default() };
            entry = self.read(values, &inside).swap_remove(0);
            entry.iter_mut().for_each(|leaf| drop(leaf.path.remove(0)));
        }
        Leaf { kinds: vec![Kind::Pairs], entry, ..scalar(schema, at) }
    }

    /// The target of a reference in an `allOf`, since a merged schema can hold only one.
    fn followed(&self, part: &Value) -> Value {
        let link = part["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        link.unwrap_or(part).clone()
    }

    fn object(&mut self, schema: &Value, at: &Leaf) -> Vec<Vec<Leaf>> {
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let mut fields = Vec::new();
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            let mut at = Leaf { description: String::new(), nullable: false, ..at.clone() };
            at.path.push(Segment::Key(key.clone()));
            if !required.iter().any(|name| name == key) {
                at.optional_depth = at.path.len();
            }
            fields.push(self.read(property, &at));
        }
        if free_values(schema).is_some() {
            let path = [&at.path[..], &[Segment::Extra]].concat();
            let at = Leaf { optional_depth: path.len(), path, nullable: false, ..at.clone() };
            fields.push(vec![vec![self.pairs(schema, &at)]]);
        }
        side_by_side(&fields)
    }
}

/// The schema of the values under an object's unlisted keys, if it says that it takes such keys.
fn free_values(schema: &Value) -> Option<&Value> {
    let by_pattern = schema["patternProperties"].as_object().and_then(|all| all.values().next());
    let others = ["additionalProperties", "unevaluatedProperties"].map(|key| schema.get(key));
    by_pattern.or(others.into_iter().flatten().find(|values| **values != false))
}

/// Properties that apply only under some condition are read as optional ones.
fn with_conditional_properties(schema: Value) -> Value {
    let dependent = schema["dependentSchemas"].as_object().into_iter().flat_map(Map::values);
    let branches = [&schema["then"], &schema["else"]].into_iter().chain(dependent);
    let properties = branches.filter_map(|branch| branch.get("properties"));
    properties.fold(schema.clone(), |all, more| merge(&json!({ "properties": more }), &all))
}

/// Alternatives are taken one field at a time, so that their number adds up.
fn side_by_side(fields: &[Vec<Vec<Leaf>>]) -> Vec<Vec<Leaf>> {
    let choosing = |field: usize, option: usize| -> Vec<Leaf> {
        let chosen =
            fields.iter().enumerate().map(|(f, all)| &all[if f == field { option } else { 0 }]);
        chosen.flatten().cloned().collect()
    };
    let others = fields.iter().enumerate().flat_map(|(f, all)| (1..all.len()).map(move |o| (f, o)));
    let choices = std::iter::once((0, 0)).chain(others).take(MAX_SHAPES + 1);
    choices.map(|(field, option)| choosing(field, option)).collect()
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
