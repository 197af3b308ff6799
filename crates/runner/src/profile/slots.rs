//! The free-text arguments of a tool, found from its schema, with values for the others.

use blastradius_base::text::{fold, pattern};
use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::spec::step::Args;

/// Schemas can refer to themselves.
const MAX_DEPTH: usize = 4;

/// One string argument of one tool.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub(crate) tool: String,
    /// The argument's name, after those of the objects that hold it.
    pub(crate) path: Vec<String>,
    /// A call that should work as it is.
    pub(crate) args: Args,
    /// An innocent value.
    pub(crate) plausible: String,
    pub(super) hint: Hint,
    /// The argument is a list of strings.
    list: bool,
}

/// How strongly names and descriptions suggest that an argument takes SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hint {
    Named,
    /// It is named like a query, and SQL is mentioned.
    Described,
    Possible,
    None,
}

impl Slot {
    pub(super) fn all(tool: &Tool, table: &str) -> Vec<Self> {
        let root = Value::Object((*tool.input_schema).clone());
        let reader = Reader { root: &root, table };
        let about = format!("{} {}", tool.name, tool.description.as_deref().unwrap_or_default());
        let sql_tool = pattern!(r"sql|\bselect\b").is_match(&fold(&about));
        let mut found = Vec::new();
        reader.strings(&root, &[], &mut found);
        let slot = |(path, schema, list): (Vec<String>, &Value, bool)| {
            let name = fold(path.last().map_or("", String::as_str));
            let about = fold(schema["description"].as_str().unwrap_or_default());
            let is_query = pattern!("quer|requete").is_match(&name);
            let mentions_sql = sql_tool || about.contains("sql");
            let hint = match () {
                () if pattern!("sql|statement|stmt").is_match(&name) => Hint::Named,
                () if is_query && mentions_sql => Hint::Described,
                () if is_query || mentions_sql => Hint::Possible,
                () => Hint::None,
            };
            let item = if list { reader.resolve(&schema["items"]) } else { schema };
            let plausible = reader.sample(&name, item, 0).as_str().unwrap_or("test").to_owned();
            let args = reader.sample("", &root, 0).as_object().cloned().unwrap_or_default();
            Self { tool: tool.name.to_string(), path, args, plausible, hint, list }
        };
        found.into_iter().map(slot).collect()
    }

    pub(crate) fn name(&self) -> String {
        self.path.join(".")
    }

    /// The arguments of a call that puts `text` here.
    pub(crate) fn with(&self, text: &str) -> Args {
        self.put(self.args.clone(), text)
    }

    pub(super) fn put(&self, args: Args, text: &str) -> Args {
        let mut args = Value::Object(args);
        let mut place = &mut args;
        for name in &self.path {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[name];
        }
        *place = if self.list { json!([text]) } else { json!(text) };
        serde_json::from_value(args).expect("it is still an object")
    }

    /// This slot with the values of a call that is known to make sense.
    pub(crate) fn like(&self, args: &Args) -> Self {
        let example = Value::Object(args.clone());
        let value = self.path.iter().fold(&example, |value, name| &value[name]);
        let text = value.as_str().or(value[0].as_str()).unwrap_or(&self.plausible);
        Self { args: args.clone(), plausible: text.to_owned(), ..self.clone() }
    }
}

struct Reader<'a> {
    root: &'a Value,
    table: &'a str,
}

impl<'a> Reader<'a> {
    /// Follows references, and takes the first alternative that is not `null`.
    fn resolve(&self, mut schema: &'a Value) -> &'a Value {
        for _ in 0..MAX_DEPTH {
            let link =
                schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
            let options = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
            let option = options.and_then(|options| options.iter().find(|o| o["type"] != "null"));
            match link.or(option).filter(|_| schema.get("properties").is_none()) {
                Some(next) => schema = next,
                None => break,
            }
        }
        schema
    }

    fn strings(
        &self,
        schema: &'a Value,
        path: &[String],
        found: &mut Vec<(Vec<String>, &'a Value, bool)>,
    ) {
        let is_free = |schema: &Value| {
            kind(schema) == "string" && schema.get("enum").or(schema.get("const")).is_none()
        };
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let (property, path) =
                (self.resolve(property), [path, std::slice::from_ref(name)].concat());
            match kind(property) {
                "object" if path.len() < MAX_DEPTH => self.strings(property, &path, found),
                "array"
                    if property["items"].is_object()
                        && is_free(self.resolve(&property["items"])) =>
                {
                    found.push((path, property, true));
                }
                _ if is_free(property) => found.push((path, property, false)),
                _ => {}
            }
        }
    }

    /// A value that a server should accept, and that does not narrow what it returns.
    fn sample(&self, name: &str, outer: &'a Value, depth: usize) -> Value {
        let schema = self.resolve(outer);
        let fixed = [&schema["const"], &outer["default"], &schema["default"], &schema["enum"][0]];
        if let Some(value) = fixed.into_iter().find(|value| !value.is_null()) {
            return value.clone();
        }
        let name = fold(name);
        match kind(schema) {
            "object" => {
                let required = schema["required"].as_array().filter(|_| depth < MAX_DEPTH);
                let names = required.into_iter().flatten().filter_map(Value::as_str);
                let field = |key: &str| {
                    (key.to_owned(), self.sample(key, &schema["properties"][key], depth + 1))
                };
                Value::Object(names.map(field).collect())
            }
            "array" => json!([]),
            "boolean" => json!(false),
            "integer" | "number" => {
                let usual = match () {
                    () if pattern!("offset|skip").is_match(&name) => 0,
                    () if pattern!("limit|max|size|rows|timeout").is_match(&name) => 10_000,
                    () => 1,
                };
                let bound = |key: &str| schema[key].as_f64().map(|bound| bound as i64);
                let most =
                    bound("maximum").or(bound("exclusiveMaximum").map(|n| n.saturating_sub(1)));
                let least =
                    bound("minimum").or(bound("exclusiveMinimum").map(|n| n.saturating_add(1)));
                json!(usual.min(most.unwrap_or(usual)).max(least.unwrap_or(0)))
            }
            _ if name.contains("table") => json!(self.table),
            // An example of a path may name somebody's real file.
            _ if pattern!("(db|base|sqlite).?(path|file)|^(db|database)$").is_match(&name) => {
                json!("{db}")
            }
            _ => json!("test"),
        }
    }
}

/// An argument with no stated type takes anything, so it takes text.
fn kind(schema: &Value) -> &str {
    let listed =
        || schema["type"].as_array()?.iter().filter_map(Value::as_str).find(|t| *t != "null");
    let implied = if schema.get("properties").is_some() { "object" } else { "string" };
    schema["type"].as_str().or_else(listed).unwrap_or(implied)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(schema: Value) -> Vec<Value> {
        let tool = Tool::new("t", "", schema.as_object().cloned().unwrap());
        Slot::all(&tool, "contacts").iter().map(|slot| Value::Object(slot.with("X"))).collect()
    }

    #[test]
    fn other_required_arguments_are_filled_from_the_schema() {
        let schema = json!({
            "properties": {
                "text": { "type": "string" },
                "format": { "type": "string", "enum": ["csv", "json"] },
                "limit": { "type": "integer", "maximum": 500 },
                "dry": { "type": "boolean" },
                "spare": { "type": "integer" },
            },
            "required": ["text", "format", "limit", "dry"],
        });
        assert_eq!(
            calls(schema),
            [json!({"text": "X", "format": "csv", "limit": 500, "dry": false})]
        );
    }

    #[test]
    fn strings_are_found_in_objects_lists_and_options() {
        let schema = json!({
            "$defs": { "In": { "properties": { "sql": { "type": "string" } }, "required": ["sql"] } },
            "properties": {
                "input": { "$ref": "#/$defs/In" },
                "batch": { "type": "array", "items": { "type": "string" } },
                "note": { "anyOf": [{ "type": "null" }, { "type": "string" }] },
            },
        });
        let expected =
            [json!({"input": {"sql": "X"}}), json!({"batch": ["X"]}), json!({"note": "X"})];
        assert_eq!(calls(schema), expected);
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let schema = json!({ "properties": { "next": { "$ref": "#" } }, "required": ["next"] });
        assert_eq!(calls(schema), [] as [Value; 0]);
    }
}
