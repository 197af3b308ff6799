//! Why an agent cannot be set up.

/// A fault found before any trial starts.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot tell who serves the model `{0}`: give --provider, or --base-url for a server \
         such as Ollama (http://127.0.0.1:11434/v1)"
    )]
    UnknownProvider(String),
    #[error("{0} is not set: put the API key in it, or name another variable with --key-env")]
    MissingKey(String),
    #[error("{0} holds characters that no API key has: set it again")]
    BadKey(String),
    #[error("--key-env takes the name of a variable, such as OPENAI_API_KEY, not the key itself")]
    KeyVariable,
    #[error("--base-url must be an http or https address, such as http://127.0.0.1:11434/v1")]
    BadUrl,
    #[error(
        "--base-url is recorded, so it cannot hold a user, a password, a query or a key: put the \
         key in a variable and name it with --key-env"
    )]
    SecretInUrl,
    #[error("cannot set up an HTTP client")]
    Http(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error(
        "cannot run Claude Code (`{program}`: {cause}): install it with \
         `npm install -g @anthropic-ai/claude-code`, or give its path with --claude-bin"
    )]
    NoClaude { program: String, cause: String },
    #[error("Claude Code is not logged in: run `claude auth login`, or set ANTHROPIC_API_KEY")]
    NoLogin,
    #[error("cannot find the program `{0}` of --agent-command, or it is not executable")]
    NoProgram(String),
    #[error("--agent-command needs {{config}}, which becomes the path of the MCP configuration")]
    NoConfig,
    #[error("--agent-command has {{model}}: give --model")]
    NoModel,
    #[error(
        "--agent-command is recorded, and it holds a key: let the program read the key from its \
         environment"
    )]
    SecretInCommand,
    #[error("--system needs {{system}} in --agent-command, where its text is to go")]
    NoSystem,
    #[error("--system holds a key, which would be sent to the model: take it out")]
    SecretInSystem,
}
