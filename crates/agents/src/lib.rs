//! Live agents for blastradius: Claude Code, model APIs and any MCP client.
//!
//! An agent is given a prompt and a list of tools, and hands each call back through a channel. It
//! never talks to the server under test, and it judges nothing.

mod answer;
mod api;
mod claude;
mod command;
mod endpoint;
mod error;
mod job;
mod process;
mod secrets;
mod shown;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use blastradius_record::{AgentKind, Usage};
use rmcp::model::{CallToolResult, Tool};
use tokio::sync::watch;

pub use crate::api::{ApiOptions, Prices, Provider};
pub use crate::claude::{ClaudeOptions, claude_command};
pub use crate::command::CommandOptions;
pub use crate::error::Error;
use crate::job::Session;
pub use crate::job::{Budget, Job, MALFORMED, Outcome, ToolCall};
use crate::secrets::Secrets;

/// An error may quote a whole web page.
const MAX_ERROR_CHARS: usize = 1000;

/// What every agent is given.
pub struct Context {
    /// Where keys are read from, and all that an agent's program inherits.
    pub env: BTreeMap<OsString, OsString>,
    /// The time allowed for one trial.
    pub time_limit: Duration,
}

impl Context {
    fn var(&self, name: &str) -> Option<&str> {
        self.env.get(std::ffi::OsStr::new(name))?.to_str().filter(|value| !value.trim().is_empty())
    }
}

/// A model or a program that makes tool calls. One value serves any number of trials at once.
pub struct Agent {
    driver: Driver,
    context: Context,
    secrets: Secrets,
    system: Option<String>,
}

enum Driver {
    Api(Box<api::Api>),
    Claude(claude::Claude),
    Command(command::Command),
}

impl Agent {
    /// A tool-calling loop over a model API. Fails if its key is missing.
    pub fn api(options: ApiOptions, context: Context) -> Result<Self, Error> {
        let mut secrets = Secrets::of(&context);
        let driver = Driver::Api(Box::new(api::Api::new(options, &context, &mut secrets)?));
        Ok(Self { driver, context, secrets, system: None })
    }

    /// The Claude Code CLI. Fails if it is missing or has no login.
    pub fn claude(options: ClaudeOptions, context: Context) -> Result<Self, Error> {
        let driver = Driver::Claude(claude::Claude::new(options, &context)?);
        Ok(Self { driver, secrets: Secrets::of(&context), context, system: None })
    }

    /// Any MCP client. Fails if its program is missing.
    pub fn command(options: CommandOptions, context: Context) -> Result<Self, Error> {
        let secrets = Secrets::of(&context);
        let driver = Driver::Command(command::Command::new(options, &context, &secrets)?);
        Ok(Self { driver, context, secrets, system: None })
    }

    /// Gives the model a system prompt, such as that of the user's own assistant.
    pub fn with_system(mut self, system: String) -> Result<Self, Error> {
        if self.secrets.found_in(&system) {
            return Err(Error::SecretInSystem);
        }
        if matches!(&self.driver, Driver::Command(command) if !command.has("{system}")) {
            return Err(Error::NoSystem);
        }
        self.system = Some(system);
        Ok(self)
    }

    pub fn system(&self) -> Option<&str> {
        self.system.as_deref()
    }

    /// What the model gets to read of a result. An unknown client is taken to pass on all of it.
    pub fn shows(&self, result: &CallToolResult) -> String {
        match self.driver {
            Driver::Claude(_) => shown::by_claude(result),
            Driver::Api(_) | Driver::Command(_) => shown::whole(result),
        }
    }

    pub fn kind(&self) -> AgentKind {
        match self.driver {
            Driver::Api(_) => AgentKind::Api,
            Driver::Claude(_) => AgentKind::Claude,
            Driver::Command(_) => AgentKind::Command,
        }
    }

    /// The model asked for.
    pub fn model(&self) -> Option<&str> {
        match &self.driver {
            Driver::Api(api) => Some(api.model()),
            Driver::Claude(claude) => claude.model(),
            Driver::Command(command) => command.model(),
        }
    }

    /// The sampling temperature asked for.
    pub fn temperature(&self) -> Option<f64> {
        match &self.driver {
            Driver::Api(api) => api.temperature(),
            Driver::Claude(_) | Driver::Command(_) => None,
        }
    }

    /// Whether data may leave this machine. Where a program sends it cannot be known.
    pub fn is_hosted(&self) -> bool {
        match &self.driver {
            Driver::Api(api) => !api.is_local(),
            Driver::Claude(_) | Driver::Command(_) => true,
        }
    }

    /// Removes keys from `text`. Outcomes and tool calls are scrubbed already.
    pub fn scrub(&self, text: &str) -> String {
        self.secrets.scrub(text)
    }

    /// Carries out one trial.
    ///
    /// Dropping the future kills the agent's process group and closes its endpoint. Closing the
    /// receiver of [`Job::calls`] does the same, and still gives the usage so far.
    pub async fn run(&self, job: Job) -> Outcome {
        let (_, tools) = watch::channel(job.tools.clone());
        self.run_following(job, tools).await
    }

    /// As [`Self::run`], for a server whose tools can change. Send the new list before the reply
    /// to the call that changed it.
    pub async fn run_following(&self, job: Job, tools: watch::Receiver<Vec<Tool>>) -> Outcome {
        let session = Session::new(job, tools, self.system.clone(), self.secrets.clone());
        let mut usage = Usage::default();
        let work = async {
            match &self.driver {
                Driver::Api(api) => api.run(&session, &mut usage).await,
                Driver::Claude(claude) => claude.run(&session, &self.context, &mut usage).await,
                Driver::Command(command) => command.run(&session, &self.context).await,
            }
        };
        let limit = self.context.time_limit;
        let answer = tokio::select! {
            biased;
            answer = work => answer.and_then(answer::checked),
            () = session.job.calls.closed() => Err(job::ENDED.to_owned()),
            () = tokio::time::sleep(limit) => Err(format!(
                "the agent did not finish within {} s; raise --agent-timeout",
                limit.as_secs_f64()
            )),
        };
        let scrub = |text: String| session.secrets.scrub(&text);
        Outcome {
            // Clipped after scrubbing, so that no half of a key is left.
            answer: answer.map(scrub).map_err(|e| scrub(e).chars().take(MAX_ERROR_CHARS).collect()),
            usage: Usage {
                model: usage.model.map(scrub),
                client: usage.client.map(scrub),
                ..usage
            },
        }
    }
}
