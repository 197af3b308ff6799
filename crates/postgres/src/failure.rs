//! Why a call has no result.

use blastradius_policy::CallerError;

use crate::wire::Error;

/// The most bytes shown of each text that comes from the server, which can quote a whole value.
pub(crate) const QUOTED_BYTES: usize = 300;

/// A failure, worded for a model, with what to do next.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub failure: Failure,
    pub(crate) message: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("The query failed: {}.", clip(&.0.to_string(), QUOTED_BYTES))]
    Query(#[from] Error),
    #[error("The database is unavailable. Tell the user: {}.", clip(&.0.to_string(), QUOTED_BYTES))]
    Unavailable(#[source] Error),
    #[error(
        "Refused: the database's role or schema is not fit to be served. Tell the user that this \
         server's standard error has the reason."
    )]
    NotServed,
    #[error("Refused: {0}. Tell the user.")]
    Caller(#[from] CallerError),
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
    #[error("Refused: a name cannot be decoded. Write it in plain double quotes, with no U&.")]
    Undecodable,
    #[error("Refused: a plan would tell of what the policy hides. Run the query itself.")]
    PlanUnderPolicy,
    #[error(
        "Refused: {}(){} can do more than read, so nothing was run. Rewrite the query without it. \
         If it is harmless, the user can start this server with --allow-function.",
        clip(name, 100),
        through.as_ref().map(|t| format!(", reached through {},", clip(t, 200))).unwrap_or_default()
    )]
    Function { name: String, through: Option<String> },
    #[error(
        "Refused: {}() runs with its owner's rights, and so could get round the policy. If it does \
         not, the user can start this server with --allow-function.",
        clip(.0, 100)
    )]
    Definer(String),
    #[error(
        "Refused: {} could tell of what the policy hides. Use information_schema for names.",
        clip(.0, 100)
    )]
    Catalog(String),
    #[error("Refused: {0}. Tell the user.")]
    Unfit(&'static str),
    #[error("Refused: the policy does not let this tool update `{}`. Tell the user.", clip(.0, 200))]
    Column(String),
    #[error("There is no table or view `{}`.", clip(.0, 100))]
    NoSuchTable(String),
}

impl From<Failure> for CallError {
    /// With no advice.
    fn from(failure: Failure) -> Self {
        Self { message: failure.to_string(), failure }
    }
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

    /// The SQLSTATE.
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

/// `text`, ending in an ellipsis if it had more than `bytes` bytes.
pub(crate) fn clip(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    if end == text.len() { text.to_owned() } else { format!("{}…", &text[..end]) }
}

/// The first few of `names`, and how many more there are.
pub(crate) fn listed(names: &[impl AsRef<str>], most: usize) -> String {
    let first: Vec<_> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
