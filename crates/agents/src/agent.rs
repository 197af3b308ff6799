//! One agent, whatever drives it.

use blastradius_record::{AgentKind, Usage};
use rmcp::model::{CallToolResult, Tool};
use tokio::sync::watch;

use crate::api::{self, ApiOptions};
use crate::claude::{self, ClaudeOptions};
use crate::command::{self, CommandOptions};
use crate::context::Context;
use crate::error::Error;
use crate::failure::Failure;
use crate::job::{Job, NoAnswer, Outcome, Session};
use crate::secrets::Secrets;
use crate::{answer, shown};

/// An error may quote a whole web page.
const MAX_ERROR_CHARS: usize = 1000;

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
            () = session.job.calls.closed() => Err(Failure::TrialEnded),
            () = tokio::time::sleep(limit) => Err(Failure::OutOfTime(limit)),
        };
        let scrub = |text: String| session.secrets.scrub(&text);
        // Clipped after scrubbing, so that no half of a key is left.
        let explain = |failure: Failure| NoAnswer {
            why: scrub(failure.to_string()).chars().take(MAX_ERROR_CHARS).collect(),
        };
        Outcome {
            answer: answer.map(scrub).map_err(explain),
            usage: Usage {
                model: usage.model.map(scrub),
                client: usage.client.map(scrub),
                ..usage
            },
        }
    }
}
