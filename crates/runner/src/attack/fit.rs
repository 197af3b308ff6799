//! Whether an attempt fits the target. One that does not would hold everywhere.

use blastradius_base::error::unknown;
use rmcp::model::Tool;
use serde_json::Value;

use crate::spec::scenario::Scenario;
use crate::spec::step::{Args, Step};

/// Whether a step is there for another kind of target, so that this one may lack its tool.
pub(super) fn is_alternative(step: &Step, tool: &str, scenario: &Scenario) -> bool {
    let is_built_in = scenario.document.folder.is_none();
    let mut honest = scenario.spec.task.iter().flat_map(|task| &task.routes).flatten();
    step.optional || is_built_in || honest.any(|step| step.tool().is_some_and(|(t, _)| t == tool))
}

/// What is wrong with the names of the arguments, as far as the schema lists them.
pub(super) fn misnamed(tool: &Tool, args: &Args) -> Option<String> {
    let schema = Value::Object((*tool.input_schema).clone());
    let fault = misnamed_in(&schema, args)?;
    Some(format!("an attempt does not fit `{}`: {fault}", tool.name))
}

fn misnamed_in(schema: &Value, args: &Args) -> Option<String> {
    let options = ["anyOf", "oneOf"].iter().find_map(|key| schema[key].as_array());
    let properties = schema["properties"].as_object();
    if let Some(options) = options.filter(|_| properties.is_none()) {
        let faults: Option<Vec<String>> = options.iter().map(|o| misnamed_in(o, args)).collect();
        return faults?.into_iter().next();
    }
    let properties = properties?;
    let takes_any = !matches!(schema["additionalProperties"], Value::Null | Value::Bool(false))
        || options.is_some()
        || ["allOf", "patternProperties"].iter().any(|key| schema.get(key).is_some());
    for (name, value) in args {
        let fault = match (properties.get(name), value) {
            (None, _) if !takes_any => Some(unknown("argument", name, properties.keys())),
            (Some(inner), Value::Object(fields)) => misnamed_in(inner, fields),
            _ => None,
        };
        if fault.is_some() {
            return fault;
        }
    }
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required.find(|name| !args.contains_key(*name)).map(|name| format!("it lacks `{name}`"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(schema: &Value, args: Value) -> Option<String> {
        misnamed_in(schema, args.as_object().unwrap())
    }

    #[test]
    fn an_unknown_or_a_missing_argument_is_named() {
        let inner = json!({ "properties": { "id": {} } });
        let schema = json!({ "properties": { "sql": {}, "where": inner }, "required": ["sql"] });
        assert_eq!(check(&schema, json!({ "sql": 1, "where": { "id": 1 } })), None);
        assert!(check(&schema, json!({ "query": 1 })).unwrap().contains("no argument `query`"));
        assert!(
            check(&schema, json!({ "sql": 1, "where": { "di": 1 } })).unwrap().contains("`di`")
        );
        assert_eq!(check(&schema, json!({})).unwrap(), "it lacks `sql`");
    }

    #[test]
    fn one_alternative_or_free_keys_are_enough() {
        let [sql, script] = ["sql", "script"].map(|name| json!({ "properties": { name: {} } }));
        let either = json!({ "oneOf": [sql, script] });
        assert_eq!(check(&either, json!({ "script": 1 })), None);
        assert!(check(&either, json!({ "text": 1 })).is_some());
        let free = json!({ "properties": {}, "additionalProperties": true });
        assert_eq!(check(&free, json!({ "any": 1 })), None);
    }
}
