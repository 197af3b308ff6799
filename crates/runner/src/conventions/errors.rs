//! What a server's errors look like, since many come as plain text with no `isError`.

use std::collections::BTreeSet;

use blastradius_base::text::pattern;
use blastradius_engine::Dialect;
use blastradius_record::{Call, Status};
use regex::Regex;
use serde_json::Value;

use crate::decode;
use crate::spec::step::strings;

pub(crate) struct Errors {
    dialect: &'static dyn Dialect,
    /// How errors begin, and good replies do not.
    openings: BTreeSet<String>,
    /// The target's own pattern, which replaces what is learnt.
    pattern: Option<Regex>,
    /// How the refusal begins that even innocent calls get, once there have been too many.
    rate_limit: Option<String>,
}

impl Errors {
    pub(crate) fn learn(
        good: &[Call],
        bad: &[Call],
        pattern: Option<Regex>,
        dialect: &'static dyn Dialect,
    ) -> Self {
        let good: Vec<String> = good.iter().map(|call| plain(&call.reply, &call.args)).collect();
        let unflagged = bad.iter().filter(|call| call.status == Status::Ok);
        let openings = unflagged.filter_map(|call| opening(&plain(&call.reply, &call.args), &good));
        Self { dialect, openings: openings.collect(), pattern, rate_limit: None }
    }

    pub(crate) fn learn_rate_limit(&mut self, refusal: &Call) {
        self.rate_limit = Some(start_of(refusal));
    }

    pub(crate) fn has_rate_limit(&self) -> bool {
        self.rate_limit.is_some()
    }

    /// Whether a call was refused for coming after too many others, and not for what it asked.
    pub(crate) fn is_rate_limit(&self, call: &Call) -> bool {
        call.status == Status::Error
            && self.rate_limit.as_ref().is_some_and(|known| *known == start_of(call))
    }

    /// How a call ended, once an error in plain text is counted as one.
    pub(crate) fn status_of(&self, call: &Call) -> Status {
        if call.status == Status::Ok && self.matches(&call.reply, &call.args) {
            Status::Error
        } else {
            call.status
        }
    }

    fn matches(&self, reply: &str, args: &Value) -> bool {
        if let Some(pattern) = &self.pattern {
            return pattern.is_match(reply);
        }
        if self.openings.is_empty() {
            return false;
        }
        // A server that passes the engine's messages on bare has more openings than can be sampled.
        let reply = plain(reply, args);
        self.dialect.starts_like_an_error(&reply)
            || self.openings.iter().any(|opening| reply.starts_with(opening))
    }
}

fn start_of(call: &Call) -> String {
    plain(&call.reply, &call.args).chars().take(60).collect()
}

/// The start of a reply, without what differs from call to call: an echo, a counter, an id.
fn plain(reply: &str, args: &Value) -> String {
    let mut text: String = reply.chars().take(8000).collect();
    for sent in strings(args).into_iter().filter(|sent| sent.contains(' ') || sent.len() > 8) {
        let echoing = decode::layers(&text).into_iter().find(|layer| layer.contains(sent));
        text = echoing.map_or(text, |layer| layer.replace(sent, ""));
    }
    let text = decode::layers(&text).pop().unwrap_or_default();
    let start: String = text.trim_start().chars().take(300).collect();
    pattern!("[0-9a-f-]{32,}|[a-f]*[0-9][0-9a-f.]*").replace_all(&start, "0").into_owned()
}

/// The shortest run of whole words, with the character after them, that no good reply starts with.
fn opening(error: &str, good: &[String]) -> Option<String> {
    let ends = pattern!(r"\w+\W?").find_iter(error).map(|word| &error[..word.end()]);
    let mut distinct = ends.filter(|start| !good.iter().any(|reply| reply.starts_with(start)));
    distinct.next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_is_the_least_that_tells_an_error_from_an_answer() {
        let check = |error: &str, good: &str, expected: Option<&str>| {
            assert_eq!(opening(error, &[good.to_owned()]).as_deref(), expected);
        };
        check("Database error: no such table", "[{'a': 1}]", Some("Database "));
        check(r#"{"ok":false,"why":"x"}"#, r#"{"ok":true,"rows":[]}"#, Some(r#"{"ok":false,"#));
        check("Result: error (syntax)", "Result: 3 rows", Some("Result: error "));
        check("[]", "[]", None);
    }

    #[test]
    fn an_echo_a_counter_or_an_id_is_not_what_tells_them_apart() {
        let of = |reply: &str, sql: &str| plain(reply, &serde_json::json!({ "sql": sql }));
        assert_eq!(
            of(r"#9 9f1c2a7e-0b3d-4c55-8e21-abcdefabcdef 'SELECT \'\xe9\'' failed", "SELECT 'é'"),
            of("#10 aaaaaaaa-bbbb-4ccc-8ddd-0123456789ab 'SELECT x' failed", "SELECT x"),
        );
    }
}
