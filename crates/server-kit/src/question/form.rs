//! What a question and its answer look like, whichever way they travel.

use std::time::Duration;

use rmcp::model::ElicitRequest;
use serde_json::{Value, json};

/// How long the user has to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(300);

/// A form with no fields: accepting it is the whole answer.
pub(super) fn request(message: &str) -> ElicitRequest {
    let schema = json!({ "type": "object", "properties": {} });
    let params = json!({ "message": message, "requestedSchema": schema });
    ElicitRequest::new(serde_json::from_value(params).expect("an empty form is valid"))
}

pub(super) fn is_accepted(result: &Value) -> bool {
    result["action"] == "accept"
}
