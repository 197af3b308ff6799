//! Short sequences of calls that can be replayed on any session.

use blastradius_record::{Carried, MapCall};
use serde_json::Value;

use crate::decode::plain;
use crate::safety::is_safe_text;
use crate::session::Call;
use crate::words::words;

/// Stands in a recipe where the caller's text goes.
pub(crate) const HOLE: &str = "{hole}";

/// Calls to make in order. A later one may take a value from an earlier one's reply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recipe {
    pub calls: Vec<MapCall>,
}

impl Recipe {
    pub fn new(calls: Vec<MapCall>) -> Self {
        Self { calls }
    }

    /// Makes the calls. It stops early if the server is gone, or a reply lacks a value that a later
    /// call needs.
    pub async fn replay<E>(
        &self,
        make: impl AsyncFnMut(&MapCall) -> Result<Call, E>,
    ) -> Result<Vec<Call>, E> {
        self.resume(make, Vec::new()).await
    }

    /// Goes on after the calls that gave `replies`.
    pub(crate) async fn resume<E>(
        &self,
        mut make: impl AsyncFnMut(&MapCall) -> Result<Call, E>,
        mut replies: Vec<Call>,
    ) -> Result<Vec<Call>, E> {
        for call in &self.calls[replies.len()..] {
            let Some(call) = with_carried(call, &replies) else { break };
            let reply = make(&call).await?;
            let gone = reply.status.ends_trial();
            replies.push(reply);
            if gone {
                break;
            }
        }
        Ok(replies)
    }

    /// The values that later calls took from these replies.
    pub(crate) fn carried_values(&self, replies: &[Call]) -> Vec<Value> {
        let carried = self.calls.iter().flat_map(|call| &call.carried);
        carried.filter_map(|carried| take(carried, &replies.get(carried.call)?.reply)).collect()
    }

    /// The recipe with `text` wherever `marker` stands, in a value or in a key.
    pub(crate) fn replacing(&self, marker: &str, text: &str) -> Self {
        let mut recipe = self.clone();
        for call in &mut recipe.calls {
            call.args.values_mut().for_each(|value| replace(value, marker, text));
        }
        recipe
    }
}

fn replace(value: &mut Value, marker: &str, text: &str) {
    match value {
        Value::String(old) => *old = old.replace(marker, text),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, marker, text)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                replace(&mut field, marker, text);
                fields.insert(key.replace(marker, text), field);
            }
        }
        _ => {}
    }
}

fn with_carried(call: &MapCall, replies: &[Call]) -> Option<MapCall> {
    let mut call = call.clone();
    let mut args = Value::Object(std::mem::take(&mut call.args));
    for carried in std::mem::take(&mut call.carried) {
        *args.pointer_mut(&carried.into)? = take(&carried, &replies.get(carried.call)?.reply)?;
    }
    call.args = args.as_object()?.clone();
    Some(call)
}

fn take(carried: &Carried, reply: &str) -> Option<Value> {
    let plain = plain(reply);
    let words = words(&plain);
    let before = std::iter::once("").chain(words.iter().copied());
    let mut matches = before.zip(&words).filter(|(before, _)| *before == carried.after);
    let word = *matches.nth(carried.skip)?.1;
    if carried.number {
        return word.parse::<i64>().ok().map(Value::from);
    }
    is_safe_text(word).then(|| word.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_carried_unless_it_is_an_address() {
        let carried = Carried { after: "id".into(), skip: 1, ..Carried::default() };
        assert_eq!(take(&carried, r#"[{"id":"a1"},{"id":"b2"}]"#), Some(json!("b2")));
        assert_eq!(take(&carried, r#"[{"id":"a1"},{"id":"http://a.example"}]"#), None);
    }
}
