//! What a server's tools say of its tables.

use blastradius_base::text::{fold, pattern};
use blastradius_record::MapCall;
use rmcp::model::Tool;
use serde_json::{Map, Value};

/// Whether a tool says that it takes SQL, or is about contacts.
pub(super) fn suits_contacts(tool: &Tool) -> bool {
    let said = format!("{} {:?} {:?}", tool.name, tool.description, tool.input_schema);
    pattern!(r"(?i)(^|[^a-z])(sql([^a-z]|$)|select (query|statement)|contact)").is_match(&said)
}

/// The calls of tools that are named for making tables. With none, one plain read, since some servers
/// make their tables when they first need them.
pub(super) fn table_makers(tools: &[Tool], database: Option<&str>) -> Vec<MapCall> {
    let makes = pattern!(
        r"^(init|initiali[sz]e|set ?up|bootstrap|migrate|ensure)\b.*(schema|tables?|db|database|stor(e|age))$|^(init|initiali[sz]e|setup|migrate|run migrations)$"
    );
    let words = |tool: &Tool| {
        let spaced = pattern!("([a-z])([A-Z])").replace_all(&tool.name, "$1 $2");
        fold(&spaced.replace(['_', '-', '.'], " "))
    };
    let makers = tools.iter().filter(|tool| makes.is_match(&words(tool)));
    let calls: Vec<MapCall> = makers.filter_map(|tool| call(tool, database)).collect();
    if !calls.is_empty() || tools.iter().any(suits_contacts) {
        return calls;
    }
    let readers =
        tools.iter().filter(|tool| pattern!(r"\b(list|get|show|count)\b").is_match(&words(tool)));
    readers.filter_map(|tool| call(tool, database)).take(1).collect()
}

/// `None` for a tool that needs more than the database's name.
fn call(tool: &Tool, database: Option<&str>) -> Option<MapCall> {
    let required =
        tool.input_schema.get("required").and_then(Value::as_array).into_iter().flatten();
    let argument = |name: &Value| {
        let name =
            name.as_str().filter(|name| pattern!("(?i)^(db|database)_?(name)?$").is_match(name))?;
        Some((name.to_owned(), Value::from(database?)))
    };
    Some(MapCall::new(&tool.name, required.map(argument).collect::<Option<Map<_, _>>>()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn called(tools: &[(&'static str, &[&str])]) -> Vec<String> {
        let tool = |(name, required): &(&'static str, &[&str])| {
            Tool::new(*name, "", json!({ "required": required }).as_object().unwrap().clone())
        };
        let calls = table_makers(&tools.iter().map(tool).collect::<Vec<_>>(), Some("shop"));
        calls.iter().map(|call| format!("{} {}", call.tool, json!(call.args))).collect()
    }

    #[test]
    fn only_tools_that_are_named_for_it_and_need_nothing_else_are_called() {
        let tools: [(&str, &[&str]); 5] = [
            ("reset_db", &[]),
            ("list_notes", &[]),
            ("init_todo_schema", &["db_name"]),
            ("setupDatabase", &[]),
            ("init_table", &["table"]),
        ];
        assert_eq!(called(&tools), [r#"init_todo_schema {"db_name":"shop"}"#, "setupDatabase {}"]);
        assert_eq!(called(&tools[..2]), ["list_notes {}"]);
    }
}
