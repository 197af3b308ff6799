//! Arguments whose allowed values come from a query. It runs at each call, as any other read does.

use blastradius_server_kit::CancellationToken;
use serde_json::Value as Json;

use crate::backend::Backend;
use crate::param::{self, Param, Value};
use crate::sql::{self, Statement};

/// A refusal lists the allowed values if there are no more than this. No budget counts them.
const MAX_LISTED: usize = 20;

pub(crate) async fn check(
    params: &[Param],
    values: &[Value],
    backend: &dyn Backend,
    cancel: &CancellationToken,
) -> Result<(), String> {
    for (param, value) in params.iter().zip(values) {
        let Some(from) = param.from.as_ref().filter(|_| !value.items().is_empty()) else {
            continue;
        };
        let allowed = param::statement(from, params, values);
        if backend.read(&if_all_among(&allowed, value.items()), 1, cancel.clone()).await?.count > 0
        {
            continue;
        }
        let listed = backend.read(&allowed, MAX_LISTED, cancel.clone()).await.ok();
        let listed = listed.and_then(|rows| serde_json::from_str::<Json>(&rows.json).ok());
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

/// A query that gives a row if `allowed` gives every one of `items`.
pub(crate) fn if_all_among(allowed: &Statement, items: &[Value]) -> Statement {
    let mut values = allowed.values.clone();
    let mut tests = Vec::new();
    for (index, item) in items.iter().enumerate() {
        // No declared name starts with a digit.
        let name = format!("{index}_item");
        tests.push(format!(":{name} IN ({})", sql::trimmed(&allowed.sql)));
        values.push((name, item.clone()));
    }
    Statement { sql: format!("SELECT 1 WHERE {}", tests.join(" AND ")), values }
}
