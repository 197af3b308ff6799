//! Turning a failure into a message that says what to do next.

use tokio_util::sync::CancellationToken;

use crate::{Database, Error, ServerError};

/// The most bytes shown of each text that comes from the server, which can quote a whole value.
const QUOTED_BYTES: usize = 300;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("The query failed: {}.", clip(&.0.to_string(), QUOTED_BYTES))]
    Query(#[from] Error),
    #[error("The database is unavailable. Tell the user: {}.", clip(&.0.to_string(), QUOTED_BYTES))]
    Unavailable(#[source] Error),
    #[error(
        "The call spent its time waiting behind other queries. Try again when they have ended."
    )]
    Busy,
    #[error("There is no statement to run. Send one query, such as a SELECT.")]
    Empty,
    #[error(
        "Refused: there is more than one statement, so none was run. Send one query in each call, \
         with nothing but comments after its semicolon."
    )]
    Several,
    #[error(
        "Refused: this tool is read-only, and that statement is not a read. Nothing was changed. \
         Use SELECT, with no INTO or FOR UPDATE; for scratch data, use WITH or VALUES."
    )]
    NotARead,
    #[error(
        "Refused: this tool holds no transaction open. Send the SELECT alone: it sees one \
         consistent state of the database."
    )]
    Transaction,
    #[error(
        "The query has a placeholder such as $1, and this tool binds none. Write the value in the \
         SQL, with text in 'single quotes'."
    )]
    Parameters,
    #[error("Refused: a U&\"…\" name cannot be decoded. Write it in plain double quotes.")]
    Undecodable,
    #[error("Refused: a plan would tell of rows that the policy hides. Run the query itself.")]
    PlanOfHiddenRows,
    #[error(
        "Refused: {}(){} can do more than read, so nothing was run. Rewrite the query without it. \
         If it is harmless, the user can start this server with --allow-function.",
        clip(name, 100),
        through.as_ref().map(|t| format!(", reached through {},", clip(t, 200))).unwrap_or_default()
    )]
    Function { name: String, through: Option<String> },
    #[error("Refused: {0}. Tell the user.")]
    Unfit(&'static str),
    #[error("There is no table or view `{}`.", clip(.0, 100))]
    NoSuchTable(String),
}

impl Failure {
    /// What went wrong, with no advice.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Query(error) | Self::Unavailable(error) => clip(&error.to_string(), QUOTED_BYTES),
            Self::Unfit(reason) => (*reason).to_owned(),
            other => other.to_string(),
        }
    }

    pub(crate) fn code(&self) -> Option<&str> {
        match self {
            Self::Query(Error::Server(error)) => Some(&error.code),
            _ => None,
        }
    }

    /// Whether time ran out, here or on the server.
    pub(crate) fn is_too_slow(&self) -> bool {
        matches!(self, Self::Query(Error::TimedOut)) || self.code() == Some("57014")
    }
}

impl Database {
    pub(crate) fn explain(&self, failure: &Failure, cancel: &CancellationToken) -> String {
        let text = match failure {
            _ if failure.is_too_slow() => format!(
                "The query was stopped at the deadline of {} s. Make it cheaper: filter on an \
                 indexed column, check that every join has a condition, and give any recursion an \
                 end.",
                self.settings.deadline.as_secs_f64()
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
        clip(&text, self.settings.max_chars - 4)
    }

    fn advise(&self, error: &ServerError, cancel: &CancellationToken) -> String {
        let columns = match self.settings.tools {
            Some((_, columns)) => format!("Call {columns} to see the columns that you can read."),
            None => String::new(),
        };
        let advice = match error.code.as_str() {
            "42P01" if error.hint.is_none() => {
                self.tables_like(error.message.split('"').nth(1).unwrap_or_default(), cancel)
            }
            "42703" => format!(
                "Put text in 'single quotes', and a name with capitals in \"double quotes\". \
                 {columns}"
            ),
            "42501" if self.settings.tools.is_none() => "Tell the user.".into(),
            "42501" => format!("Name only what this role may read, and avoid *. {columns}"),
            "55P03" => "Another session holds a lock on the table. Try again shortly.".into(),
            "40001" | "40P01" => "Another session changed the same rows. Try again.".into(),
            code if code.starts_with("53") => "Make the query smaller, or try later.".into(),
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
        advice.extend(self.settings.tools.map(|(list, _)| format!("Call {list} to see them all.")));
        advice.join(" ")
    }
}

/// `text`, ending in an ellipsis if it had more than `bytes` bytes.
pub(crate) fn clip(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    if end == text.len() { text.to_owned() } else { format!("{}…", &text[..end]) }
}
