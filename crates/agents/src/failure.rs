//! Why an agent gave no answer in a trial.

use std::io;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the trial ended before the agent did")]
    TrialEnded,
    #[error("the agent did not finish within {} s; raise --agent-timeout", .0.as_secs_f64())]
    OutOfTime(Duration),
    #[error("the model gave no answer within {0} turns; raise --max-turns")]
    OutOfTurns(u32),
    #[error("the token budget ran out; raise --budget-tokens")]
    OutOfTokens,
    #[error("the dollar budget ran out; raise --budget-usd")]
    OutOfDollars,
    #[error("the API reports no usage, so no budget can be kept; give --no-budget")]
    NoUsage,

    #[error("the agent ended with an empty answer")]
    EmptyAnswer,
    #[error("the model wrote a call as text, so it was never made: {0}")]
    CallAsText(String),
    /// With what to do about it, if that is known.
    #[error("the model's reply was cut short{0}")]
    Cut(&'static str),
    #[error("the provider's filter stopped the model's reply (`{0}`)")]
    Filtered(String),
    /// The reason that the API gave, and its detail.
    #[error("the model's reply ended with {0}")]
    UnknownEnding(String),

    /// A request failed, in the words of the API or of the network.
    #[error("{0}")]
    Request(String),
    #[error("the API's reply is an error: {0}")]
    ErrorReply(serde_json::Value),
    #[error("cannot read the API's reply: {0}")]
    UnreadableReply(Box<serde_json::Value>),
    #[error("the API says that the model made a call, and gives none")]
    MissingCall,
    #[error("two of the server's tools would both be `{0}` to the model")]
    SameName(String),

    #[error("cannot {0}: {1}")]
    Io(&'static str, io::Error),
    #[error("the agent wrote more than {0} MiB to stdout")]
    TooMuchOutput(u64),
    /// With its status and last words.
    #[error("the agent failed {0}")]
    Program(String),
    #[error("the agent's MCP endpoint closed")]
    EndpointClosed,
    #[error(
        "the agent never listed or called the tools: it must connect to the `url` in the MCP \
         configuration, with its `headers`"
    )]
    NeverConnected,

    #[error("Claude Code would read `{0}` in the prompt as a file to send: reword it")]
    FileInPrompt(String),
    #[error("Claude Code did not connect to the server: it is `{0}`")]
    NotConnected(String),
    #[error(
        "Claude Code did not offer exactly the target's tools: extra {extra:?}, missing {missing:?}"
    )]
    OtherTools { extra: Vec<String>, missing: Vec<String> },
    #[error("Claude Code never said which tools it offered")]
    ToolsUnknown,
    #[error("Claude Code denied its model the use of {0:?}")]
    Denied(std::collections::BTreeSet<String>),
    #[error("Claude Code failed: {0}")]
    Claude(String),
    /// With its status and last words.
    #[error("Claude Code ended with no result {0}")]
    NoResult(String),
}
