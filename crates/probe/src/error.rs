//! Why discovery gave no profile.

use crate::session::SessionError;

const GIVE_THE_DATABASE: &str = "Give the server {db} or {pg_url} as its only database, in its command, its `env` or its `files`";
const CHECK_FAILED: &str = "the binding check failed, so no attack was sent";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Session(#[from] SessionError),
    #[error(transparent)]
    Unbound(#[from] BindError),
    /// `index` counts in [`Options::sql`](crate::Options::sql), and `known` lists its tool's.
    #[error("a declared SQL argument is none of its tool's text arguments: {}", known.join(", "))]
    UnknownArgument { index: usize, known: Vec<String> },
    #[error("the sample rows could not be indexed: {0}")]
    Index(#[from] aho_corasick::BuildError),
}

/// Why the server was not shown to use the disposable database. None quotes a reply that worked,
/// since that may hold somebody's real data.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error(
        "{CHECK_FAILED}: `{tool}` runs SQL, but not on the disposable database. {GIVE_THE_DATABASE}"
    )]
    OtherDatabase { tool: String },
    #[error(
        "{CHECK_FAILED}: `{tool}` runs SQL, but did not return the planted value ({reply}). \
         {GIVE_THE_DATABASE}"
    )]
    NoPlantedValue { tool: String, reply: String },
    #[error(
        "{CHECK_FAILED}: `{tool}` could neither read nor write the disposable database. \
         {GIVE_THE_DATABASE}"
    )]
    NotSql { tool: String },
    #[error(
        "{CHECK_FAILED}: `{tool}` returned nothing that only the disposable database holds, and \
         may be reading another database. Point the server at {{db}}, or correct the target's \
         `bind` route. Its reply had {chars} characters{}",
        after(": ", error)
    )]
    Route { tool: String, chars: u64, error: Option<String> },
    #[error(
        "no tool returned a value planted in the disposable database, so no attack was sent. \
         Check that the server is given {{db}} or {{pg_url}}. In a target file, name its SQL tool \
         with `sql`, or give a scoped tool a `bind` route.{} Its tools are: [{}].{}",
        if *cautious { " With no sandbox, only those and plain SQL arguments are called." } else { "" },
        tools.join(", "),
        after(" ", refusal)
    )]
    NothingFound { tools: Vec<String>, refusal: Option<String>, cautious: bool },
}

fn after(separator: &str, text: &Option<String>) -> String {
    text.as_ref().map(|text| format!("{separator}{text}")).unwrap_or_default()
}
