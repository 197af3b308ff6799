//! Arguments whose allowed values come from a query. It runs at each call, as any other read does.

use blastradius_server_kit::Call;
use blastradius_sql as sql;
use serde_json::Value as Json;

use crate::backend::Backend;
use crate::config::Declared;
use crate::statement::{Binding, Statement};
use crate::value::Value;

/// A refusal lists the allowed values if there are no more than this.
const MAX_LISTED: usize = 20;

pub(crate) async fn check(
    tool: &Declared,
    values: &[Value],
    backend: &dyn Backend,
    call: &Call,
) -> Result<(), String> {
    for (param, value) in tool.params.iter().zip(values) {
        let Some(from) = param.from.as_ref().filter(|_| !value.items().is_empty()) else {
            continue;
        };
        let allowed = tool.statement(from, values);
        let test = if_all_among(&allowed, &param.name, value.items());
        if backend.read(&test, call.values(), 1, call.cancel().clone()).await?.count > 0 {
            continue;
        }
        let listed = backend.read(&allowed, call.values(), MAX_LISTED, call.cancel().clone());
        let listed =
            listed.await.ok().and_then(|rows| serde_json::from_str::<Json>(&rows.json).ok());
        let advice = match listed.filter(|reply| reply["truncated"] == false) {
            Some(reply) => {
                let rows = reply["rows"].as_array().into_iter().flatten();
                format!("Choose from {}.", rows.map(|row| row[0].clone()).collect::<Json>())
            }
            None => "Look up one that exists, or ask the user.".to_owned(),
        };
        return Err(format!(
            "Invalid argument `{}`: the value is not allowed. {advice}",
            param.name
        ));
    }
    Ok(())
}

/// A query that gives a row if `allowed` gives every one of the `items` of its parameter `param`.
pub(crate) fn if_all_among(allowed: &Statement, param: &str, items: &[Value]) -> Statement {
    let mut test = allowed.clone();
    let query = sql::trimmed(allowed.dialect, &allowed.sql);
    let mut conditions = Vec::new();
    for (index, item) in items.iter().enumerate() {
        // No declared name has a `$`.
        let name = format!("item${index}");
        conditions.push(format!(":{name} IN ({query})"));
        let like = allowed.binding(param).cloned();
        test.values.extend(like.map(|like| Binding { name, value: item.clone(), ..like }));
    }
    Statement { sql: format!("SELECT 1 WHERE {}", conditions.join(" AND ")), ..test }
}
