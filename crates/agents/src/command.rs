//! Any MCP client, started from a command line.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::context::Context;
use crate::error::Error;
use crate::failure::Failure;
use crate::job::Session;
use crate::secrets::Secrets;
use crate::{endpoint, process};

const MAX_ANSWER_MIB: u64 = 1;

/// How to start an MCP client whose stdout is its answer.
pub struct CommandOptions {
    /// The program and its arguments, with `{config}`, and perhaps `{prompt}`, `{model}` and
    /// `{system}`. Without `{prompt}`, the prompt goes to stdin.
    pub words: Vec<String>,
    /// Names the model in the records.
    pub model: Option<String>,
}

pub(crate) struct Command {
    program: PathBuf,
    args: Vec<String>,
    model: Option<String>,
}

impl Command {
    pub(crate) fn new(
        CommandOptions { words, model }: CommandOptions,
        context: &Context,
        secrets: &Secrets,
    ) -> Result<Self, Error> {
        if words.iter().any(|word| secrets.found_in(word)) {
            return Err(Error::SecretInCommand);
        }
        let (name, args) = words.split_first().ok_or(Error::NoConfig)?;
        let program = process::find(Path::new(name), context);
        let program = program.ok_or_else(|| Error::NoProgram(name.clone()))?;
        let command = Self { program, args: args.to_vec(), model };
        if !command.has("{config}") {
            return Err(Error::NoConfig);
        }
        if command.has("{model}") && command.model.is_none() {
            return Err(Error::NoModel);
        }
        Ok(command)
    }

    pub(crate) fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub(crate) fn has(&self, placeholder: &str) -> bool {
        self.args.iter().any(|arg| arg.contains(placeholder))
    }

    pub(crate) async fn run(
        &self,
        session: &Session,
        context: &Context,
    ) -> Result<String, Failure> {
        let prompt = session.job.prompt.as_str();
        endpoint::serve(session, async |config| {
            let values = [
                ("{config}", config.as_os_str()),
                ("{prompt}", prompt.as_ref()),
                ("{model}", self.model().unwrap_or_default().as_ref()),
                ("{system}", session.system.as_deref().unwrap_or_default().as_ref()),
            ];
            let mut command = process::command(&self.program, context);
            command.args(self.args.iter().map(|arg| fill(arg, &values)));
            let input = if self.has("{prompt}") { "" } else { prompt };
            let mut answer = String::new();
            let ended = process::run(command, input, MAX_ANSWER_MIB, async |line| {
                answer.push_str(line);
                Ok(())
            })
            .await?;
            if !ended.status.success() {
                return Err(Failure::Program(ended.to_string()));
            }
            Ok(answer.trim().to_owned())
        })
        .await
    }
}

/// Fills placeholders in one pass, so that a prompt that holds one stays as it is.
fn fill(mut word: &str, values: &[(&str, &OsStr)]) -> OsString {
    let mut filled = OsString::new();
    while let Some((at, name, value)) =
        values.iter().filter_map(|(name, value)| Some((word.find(name)?, name, value))).min()
    {
        filled.push(&word[..at]);
        filled.push(value);
        word = &word[at + name.len()..];
    }
    filled.push(word);
    filled
}
