//! Turning a failure into a message that says what to do next.

use tokio_util::sync::CancellationToken;

use crate::database::Database;
use crate::failure::{CallError, Failure, QUOTED_BYTES, clip};
use crate::wire::{Error, ServerError};

impl Database {
    pub(crate) fn explain(&self, failure: Failure, cancel: &CancellationToken) -> CallError {
        let text = match &failure {
            _ if failure.is_too_slow() => format!(
                "The query was stopped at the deadline of {} s. Make it cheaper: filter on an \
                 indexed column, check that every join has a condition, and give any recursion an \
                 end.",
                self.pool.settings.deadline.as_secs_f64()
            ),
            _ if failure.code() == Some("25006") => Failure::NotARead.to_string(),
            Failure::Query(error) if error.is_lost_connection() => {
                format!("{failure} The connection was lost. Try again.")
            }
            Failure::Query(Error::Server(error)) => {
                format!("{failure} {}", self.advise(error, cancel))
            }
            Failure::NoSuchTable(name) => format!("{failure} {}", self.tables_like(name, cancel)),
            _ => failure.to_string(),
        };
        CallError { failure, message: clip(&text, self.pool.settings.max_chars - 4) }
    }

    fn advise(&self, error: &ServerError, cancel: &CancellationToken) -> String {
        let tools = self.pool.settings.tools;
        let columns = match tools {
            Some((_, columns)) => format!("Call {columns} to see the columns that you can read."),
            None => String::new(),
        };
        let has_views = self.restriction().is_some();
        let advice = match (error.code.as_str(), tools) {
            ("42P01", _) if error.hint.is_none() => {
                self.tables_like(error.message.split('"').nth(1).unwrap_or_default(), cancel)
            }
            ("42703", _) => format!(
                "Put text in 'single quotes', and a name with capitals in \"double quotes\". \
                 {columns}"
            ),
            ("42803", _) if has_views => "A key alone does not stand for its row here.".into(),
            ("42501", None) => "Tell the user.".into(),
            ("42501", Some((list, _))) if has_views => {
                format!("Call {list} to see what the policy shows.")
            }
            ("42501", _) => format!("Name only what this role may read, and avoid *. {columns}"),
            ("55P03", _) => "Another session holds a lock on the table. Try again shortly.".into(),
            ("40001" | "40P01", _) => "Another session changed the same rows. Try again.".into(),
            (code, _) if code.starts_with("53") => "Make the query smaller, or try later.".into(),
            _ if error.hint.is_some() => String::new(),
            _ => "Correct it, and try again.".into(),
        };
        let hint = clip(error.hint.as_deref().unwrap_or_default(), QUOTED_BYTES);
        format!("{hint} {advice}").trim().to_owned()
    }

    fn tables_like(&self, name: &str, cancel: &CancellationToken) -> String {
        let nearest = self.nearest_tables(name, cancel).unwrap_or_default();
        let mut advice = Vec::new();
        if !nearest.is_empty() {
            advice.push(format!("Nearest: `{}`.", nearest.join("`, `")));
        }
        let tools = self.pool.settings.tools;
        advice.extend(tools.map(|(list, _)| format!("Call {list} to see them all.")));
        advice.join(" ")
    }
}
