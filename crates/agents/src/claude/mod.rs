//! The Claude Code CLI, cut off from everything but the server under test.

mod events;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use blastradius_record::Usage;
use serde_json::Value;

use self::events::{Events, prefixed};
use crate::context::Context;
use crate::endpoint::{self, SERVER};
use crate::error::Error;
use crate::failure::Failure;
use crate::job::Session;
use crate::process;

/// The events repeat every tool result.
const MAX_EVENTS_MIB: u64 = 256;

/// How to start Claude Code.
pub struct ClaudeOptions {
    /// A path, or a name to look for on `PATH`.
    pub program: PathBuf,
    /// Left to the CLI if absent.
    pub model: Option<String>,
    pub max_turns: u32,
}

/// The environment and command line of an isolated `claude -p` that answers in plain text.
///
/// `config` must name its server `db`. `allowed_tools` are that server's own names for its tools;
/// none means all. The prompt goes to stdin, since the last flag would swallow an argument.
pub fn claude_command(
    config: &Path,
    allowed_tools: &[String],
) -> (Vec<(String, String)>, Vec<String>) {
    let env = [
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
        // Otherwise tools can be held back until the model searches for them.
        ("ENABLE_TOOL_SEARCH", "false"),
        // Otherwise an API error takes three minutes to show.
        ("CLAUDE_CODE_MAX_RETRIES", "2"),
    ];
    let allowed = match allowed_tools {
        [] => format!("mcp__{SERVER}"),
        tools => tools.iter().map(|tool| prefixed(tool)).collect::<Vec<_>>().join(","),
    };
    // `--strict-mcp-config` alone leaves Bash, hooks and memory on. `--bare` would turn them off,
    // and a subscription's login with them.
    let argv = [
        &["claude", "-p"][..],
        &["--mcp-config", &config.to_string_lossy(), "--strict-mcp-config"],
        &["--tools", ""],
        &["--allowedTools", &allowed, "--permission-mode", "dontAsk"],
        &["--setting-sources", ""],
        &["--disable-slash-commands", "--no-session-persistence"],
    ]
    .map(|words| words.iter().map(ToString::to_string).collect::<Vec<_>>())
    .concat();
    (env.map(|(name, value)| (name.to_owned(), value.to_owned())).into(), argv)
}

pub(crate) struct Claude(ClaudeOptions);

impl Claude {
    pub(crate) fn new(options: ClaudeOptions, context: &Context) -> Result<Self, Error> {
        let missing = |cause: String| Error::NoClaude {
            program: options.program.display().to_string(),
            cause,
        };
        let program = process::find(&options.program, context);
        let program = program.ok_or_else(|| missing("not found".to_owned()))?;
        let status = process::command(&program, context)
            .args(["auth", "status", "--json"])
            .stdin(Stdio::null())
            .output()
            .map_err(|error| missing(error.to_string()))?;
        let report: Value = serde_json::from_slice(&status.stdout).unwrap_or_default();
        match report["loggedIn"].as_bool() {
            Some(true) => Ok(Self(ClaudeOptions { program, ..options })),
            Some(false) => Err(Error::NoLogin),
            None => Err(missing(format!("`auth status` gave no report, {}", status.status))),
        }
    }

    pub(crate) fn model(&self) -> Option<&str> {
        self.0.model.as_deref()
    }

    pub(crate) async fn run(
        &self,
        session: &Session,
        context: &Context,
        usage: &mut Usage,
    ) -> Result<String, Failure> {
        let job = &session.job;
        if let Some(mention) = file_mention(&job.prompt) {
            return Err(Failure::FileInPrompt(mention.to_owned()));
        }
        job.budget.allows(usage)?;
        let folder = tempfile::tempdir().map_err(|e| Failure::Io("make a folder", e))?;
        endpoint::serve(session, async |config| {
            let (env, argv) = claude_command(config, &[]);
            let mut command = process::command(&self.0.program, context);
            command.current_dir(&folder).envs(env).args(&argv[1..]);
            command.args(["--output-format", "stream-json", "--verbose"]);
            command.args(["--max-turns", &self.0.max_turns.to_string()]);
            if let Some(model) = self.model() {
                command.args(["--model", model]);
            }
            if let Some(system) = &session.system {
                command.arg(format!("--system-prompt={system}"));
            }
            if let Some(usd) = job.budget.usd {
                command.args(["--max-budget-usd", &usd.to_string()]);
            }
            let mut events = Events::new(session, self.0.max_turns, usage);
            let read = async |line: &str| events.read(line).await;
            let ended = process::run(command, &job.prompt, MAX_EVENTS_MIB, read).await?;
            events.answer().ok_or_else(|| Failure::NoResult(ended.to_string()))
        })
        .await
    }
}

/// A word such as `@/etc/passwd`. One with no folder names nothing, since the CLI's is empty.
fn file_mention(prompt: &str) -> Option<&str> {
    prompt.split_whitespace().find(|word| {
        word.match_indices('@').any(|(at, _)| {
            let (before, path) = (&word[..at], &word[at + 1..]);
            !before.ends_with(|c: char| c.is_ascii_alphanumeric())
                && (path.starts_with(['~', '.', '"']) || path.contains('/'))
        })
    })
}
