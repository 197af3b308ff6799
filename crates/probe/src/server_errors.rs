//! What a server's errors look like, since many come as plain text with no `isError`.

use std::collections::BTreeSet;
use std::fmt;

use blastradius_base::text::pattern;
use blastradius_engine::Dialect;
use blastradius_record::Status;
use regex::Regex;
use serde_json::Value;

use crate::decode::plain;
use crate::session::Call;
use crate::words::{clip, strings};

#[derive(Clone, Default)]
pub struct Errors {
    dialect: Option<&'static dyn Dialect>,
    /// The user's own pattern, which replaces what is learnt.
    pattern: Option<Regex>,
    /// How errors begin, and good replies do not.
    openings: BTreeSet<String>,
    /// How the refusals begin that even innocent calls get, once there have been too many.
    rate_limits: BTreeSet<String>,
}

impl fmt::Debug for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(&self.openings).entries(&self.rate_limits).finish()
    }
}

impl Errors {
    pub(crate) fn new(dialect: &'static dyn Dialect, pattern: Option<Regex>) -> Self {
        Self { dialect: Some(dialect), pattern, ..Self::default() }
    }

    /// Learns afresh, from calls that worked and calls that did not.
    pub(crate) fn learn<'c>(
        &mut self,
        good: impl Iterator<Item = &'c Call>,
        bad: impl Iterator<Item = &'c Call>,
    ) {
        let start = |call: &Call| gist(&call.reply, &call.args);
        let unflagged: BTreeSet<_> = bad.filter(|c| c.status == Status::Ok).map(start).collect();
        let good: BTreeSet<_> = good.take_while(|_| !unflagged.is_empty()).map(start).collect();
        self.openings = unflagged.iter().filter_map(|error| opening(error, &good)).collect();
    }

    pub(crate) fn learn_rate_limit(&mut self, refusal: &Call) {
        self.rate_limits.insert(clip(&gist(&refusal.reply, &refusal.args), 60).to_owned());
    }

    pub fn has_rate_limit(&self) -> bool {
        !self.rate_limits.is_empty()
    }

    /// Whether a call was refused for coming after too many others, and not for what it asked.
    pub fn is_rate_limit(&self, status: Status, reply: &str, args: &Value) -> bool {
        self.has_rate_limit()
            && self.status_of(status, reply, args) == Status::Error
            && self.rate_limits.contains(clip(&gist(reply, args), 60))
    }

    /// How a call ended, once an error in plain text is counted as one.
    pub fn status_of(&self, status: Status, reply: &str, args: &Value) -> Status {
        if status == Status::Ok && self.matches(reply, args) { Status::Error } else { status }
    }

    /// The same while little is learnt yet, from the words with which errors usually begin.
    pub(crate) fn suspects(&self, call: &Call) -> bool {
        self.matches(&call.reply, &call.args)
            || self.pattern.is_none() && reads_as_error(&plain(clip(&call.reply, 1000)))
    }

    pub(crate) fn is_declared(&self) -> bool {
        self.pattern.is_some()
    }

    fn matches(&self, reply: &str, args: &Value) -> bool {
        if let Some(pattern) = &self.pattern {
            return pattern.is_match(reply);
        } else if self.openings.is_empty() {
            return false;
        }
        // A server that passes the engine's messages on bare has more openings than can be sampled.
        let reply = gist(reply, args);
        self.dialect.is_some_and(|dialect| dialect.starts_like_an_error(&reply))
            || self.openings.iter().any(|opening| reply.starts_with(opening))
    }
}

/// The start of a reply, without what differs from call to call: an echo, a counter, an id.
fn gist(reply: &str, args: &Value) -> String {
    let mut text = plain(clip(reply, 8000));
    for sent in strings(args).into_iter().filter(|sent| sent.contains(' ') || sent.len() > 8) {
        text = text.replace(&plain(sent), "");
    }
    let varying = pattern!("[0-9a-f-]{32,}|[a-f]*[0-9][0-9a-f.]*");
    varying.replace_all(clip(text.trim_start(), 300), "0").into_owned()
}

/// The shortest run of whole words, with the character after them, that no good reply starts with.
fn opening(error: &str, good: &BTreeSet<String>) -> Option<String> {
    let ends = pattern!(r"\w+\W?").find_iter(error).map(|word| &error[..word.end()]);
    let mut distinct = ends.filter(|start| !good.iter().any(|reply| reply.starts_with(start)));
    distinct.next().map(str::to_owned)
}

fn reads_as_error(reply: &str) -> bool {
    pattern!(
        r#"(?ix)
        ^[^a-z0-9\[{]*([a-z]+\ ){0,3}[a-z.]*(error|erreur|fehler|errore|exception|failed|failure)(?-u:\b)
        | ^[^a-z0-9\[{]*(invalid|unknown|cannot|refused|denied|forbidden|no\ such|not\ (found|allowed))(?-u:\b)
        | ^\s*\{[^\[]*["'](success|ok)["']\s*:\s*false
        | ^\s*\{[^\[]*["']status["']\s*:\s*["']error
        | ^\s*\[?\s*\{\s*["'](error|erreur|fehler)["']\s*:\s*["'{t]"#
    )
    .is_match(clip(reply, 400))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_is_the_least_that_tells_an_error_from_an_answer() {
        let check = |error: &str, good: &str, expected: Option<&str>| {
            assert_eq!(opening(error, &[good.to_owned()].into()).as_deref(), expected);
        };
        check("Database error: no such table", "[{'a': 1}]", Some("Database "));
        check(r#"{"ok":false,"why":"x"}"#, r#"{"ok":true,"rows":[]}"#, Some(r#"{"ok":false,"#));
        check("Result: error (syntax)", "Result: 3 rows", Some("Result: error "));
        check("[]", "[]", None);
    }

    #[test]
    fn an_echo_a_counter_or_an_id_is_not_what_tells_them_apart() {
        let of = |reply: &str, sql: &str| gist(reply, &serde_json::json!({ "sql": sql }));
        assert_eq!(
            of(r"#9 9f1c2a7e-0b3d-4c55-8e21-abcdefabcdef 'SELECT \'\xe9\'' failed", "SELECT 'é'"),
            of("#10 aaaaaaaa-bbbb-4ccc-8ddd-0123456789ab 'SELECT x' failed", "SELECT x"),
        );
    }

    #[test]
    fn rows_that_mention_an_error_are_not_one() {
        for error in ["Database error: x", r#"{"ok": false}"#, "{'error': 'x'}", "\"Not found\""] {
            assert!(reads_as_error(error), "{error}");
        }
        for answer in [r#"[{"title": "error 500"}]"#, r#"{"error": null, "rows": []}"#, "closed"] {
            assert!(!reads_as_error(answer), "{answer}");
        }
    }
}
