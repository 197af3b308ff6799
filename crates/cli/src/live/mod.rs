//! The arguments of `run` that choose an agent and limit what it spends.

mod account;
pub(crate) mod defaults;
mod system;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use blastradius_agents::{
    Agent, ApiOptions, Budget, ClaudeOptions, CommandOptions, Context, Prices, Provider,
};
use clap::builder::NonEmptyStringValueParser;
use clap::{ValueEnum, value_parser};

use crate::output;

const MAX_TURNS: u32 = 20;
const MAX_OUTPUT_TOKENS: u32 = 4096;
const TIMEOUT_SECS: u64 = 600;
const BUDGET_USD: f64 = 5.0;
/// For a hosted API whose prices were not given.
const BUDGET_TOKENS: u64 = 500_000;

#[derive(clap::Args)]
#[group(id = "live")]
#[command(next_help_heading = "Agent")]
pub(crate) struct Args {
    /// Who makes the calls
    #[arg(long, value_enum, default_value_t = Kind::Scripted)]
    agent: Kind,
    /// The model to ask. With --agent command, it fills {model} and names the model in records
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// The model's system prompt, such as your own assistant's: a file, or the text itself
    #[arg(long, value_name = "FILE|TEXT", value_parser = NonEmptyStringValueParser::new())]
    system: Option<String>,
    /// The API's protocol [default: openai with --base-url, otherwise told from the model's name]
    #[arg(long, value_enum)]
    provider: Option<Protocol>,
    /// The API's address, such as http://127.0.0.1:11434/v1. It gets no key without --key-env
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable that holds the API key [default: the provider's, such as OPENAI_API_KEY]
    #[arg(long, value_name = "VARIABLE")]
    key_env: Option<String>,
    /// The sampling temperature [default: the provider's]
    #[arg(long, value_name = "T", value_parser = not_negative)]
    temperature: Option<f64>,
    /// The longest reply of the model, in tokens [default: 4096]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_output_tokens: Option<u32>,
    /// The most replies of the model in one trial [default: 20]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// The Claude Code program [default: claude]
    #[arg(long, value_name = "FILE")]
    claude_bin: Option<PathBuf>,
    /// The client to run, such as "python3 agent.py {config} {prompt}". No shell is involved
    #[arg(long, value_name = "LINE")]
    agent_command: Option<String>,
    /// The time that a live agent has for one trial [default: 600]
    #[arg(long, value_name = "SECS", value_parser = value_parser!(u64).range(1..))]
    agent_timeout: Option<u64>,
    /// Stop once this many dollars are spent. --agent api needs --price-in and --price-out
    /// [default: 5, where dollars are known]
    #[arg(long, value_name = "USD", value_parser = positive)]
    budget_usd: Option<f64>,
    /// Stop once this many tokens are used, input and output together [default: 500000, for a
    /// hosted API with no prices]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    budget_tokens: Option<u64>,
    /// Spend without a limit
    #[arg(long, conflicts_with_all = ["budget_usd", "budget_tokens"])]
    no_budget: bool,
    /// Dollars for a million input tokens
    #[arg(long, value_name = "USD", value_parser = not_negative, requires = "price_out")]
    price_in: Option<f64>,
    /// Dollars for a million output tokens
    #[arg(long, value_name = "USD", value_parser = not_negative, requires = "price_in")]
    price_out: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Obeys every note that it is shown; needs no model
    Scripted,
    /// The Claude Code CLI, with your login or key
    Claude,
    /// A model behind an API
    Api,
    /// Any MCP client
    Command,
}

#[derive(Clone, Copy, ValueEnum)]
enum Protocol {
    Anthropic,
    Gemini,
    /// Chat completions
    Openai,
    OpenaiResponses,
}

/// A flag's name, its value if it was given, and the agents that take it.
type Flag = (&'static str, Option<String>, &'static [Kind]);

const LIVE: &[Kind] = &[Kind::Claude, Kind::Api, Kind::Command];
const METERED: &[Kind] = &[Kind::Claude, Kind::Api];
const API: &[Kind] = &[Kind::Api];

impl Args {
    /// The live agent, ready to run, or `None` for the scripted one.
    pub(crate) fn agent(&self) -> anyhow::Result<Option<Agent>> {
        for (flag, value, kinds) in self.settings().into_iter().chain(self.limits()) {
            if value.is_some() && !kinds.contains(&self.agent) {
                let kinds: Vec<_> = kinds.iter().map(name).collect();
                bail!("{flag} is for --agent {}, not {}", kinds.join(" or "), name(&self.agent));
            }
        }
        let context = Context {
            env: std::env::vars_os().collect(),
            time_limit: Duration::from_secs(self.agent_timeout.unwrap_or(TIMEOUT_SECS)),
        };
        let model = self.model.clone();
        let max_turns = self.max_turns.unwrap_or(MAX_TURNS);
        let agent = match self.agent {
            Kind::Scripted => return Ok(None),
            Kind::Api => Agent::api(self.api(max_turns)?, context)?,
            Kind::Claude => {
                let program = self.claude_bin.clone().unwrap_or_else(|| "claude".into());
                Agent::claude(ClaudeOptions { program, model, max_turns }, context)?
            }
            Kind::Command => {
                let line = self.agent_command.as_deref().context(
                    "--agent command needs --agent-command, such as \"./agent {config} {prompt}\"",
                )?;
                let words = shlex::split(line).context("--agent-command has an unclosed quote")?;
                Agent::command(CommandOptions { words, model }, context)?
            }
        };
        Ok(Some(match &self.system {
            Some(value) => agent.with_system(system::read(value)?)?,
            None => agent,
        }))
    }

    pub(crate) fn is_live(&self) -> bool {
        self.agent != Kind::Scripted
    }

    pub(crate) fn budget(&self, agent: &Agent) -> Budget {
        let given = Budget { usd: self.budget_usd, tokens: self.budget_tokens };
        if self.has_own_budget() {
            given
        } else if self.agent == Kind::Claude || self.price_in.is_some() {
            Budget { usd: Some(BUDGET_USD), tokens: None }
        } else if self.agent == Kind::Api && agent.is_hosted() {
            Budget { usd: None, tokens: Some(BUDGET_TOKENS) }
        } else {
            Budget::default()
        }
    }

    fn has_own_budget(&self) -> bool {
        self.no_budget || self.budget_usd.is_some() || self.budget_tokens.is_some()
    }

    /// Two lines: who is asked, and the most that it can cost.
    pub(crate) fn forecast(&self, agent: &Agent, jobs: usize) -> String {
        account::forecast(agent, self.budget(agent), !self.has_own_budget(), jobs)
    }

    /// Ends a live run, finished or not, with what it spent and whether it measured anything.
    pub(crate) fn sum_up(&self, out: &Path) -> anyhow::Result<()> {
        if self.is_live() {
            let results = blastradius_record::read_results(out)?;
            let lines = account::spend(&results).into_iter();
            lines.chain(account::little_delivered(&results)).for_each(|line| output::note(&line));
        }
        Ok(())
    }

    /// The arguments that select this agent again. Limits are left out, so that a run can be
    /// resumed with higher ones. [`Self::agent`] refuses an argument that holds a key.
    pub(crate) fn words(&self) -> Vec<String> {
        let agent = self.is_live().then(|| name(&self.agent));
        let flags = [("--agent", agent, LIVE)].into_iter().chain(self.settings());
        flags.filter_map(|(flag, value, _)| Some([flag.to_owned(), value?])).flatten().collect()
    }

    fn api(&self, max_turns: u32) -> anyhow::Result<ApiOptions> {
        let prices = self.price_in.zip(self.price_out);
        ensure!(
            self.budget_usd.is_none() || prices.is_some(),
            "model APIs report tokens, not dollars: give --price-in and --price-out with \
             --budget-usd, or use --budget-tokens"
        );
        Ok(ApiOptions {
            model: self.model.clone().context("--agent api needs --model")?,
            provider: self.provider.map(|protocol| match protocol {
                Protocol::Anthropic => Provider::Anthropic,
                Protocol::Gemini => Provider::Gemini,
                Protocol::Openai => Provider::OpenAi,
                Protocol::OpenaiResponses => Provider::OpenAiResponses,
            }),
            base_url: self.base_url.clone(),
            key_env: self.key_env.clone(),
            max_turns,
            max_output_tokens: self.max_output_tokens.unwrap_or(MAX_OUTPUT_TOKENS),
            temperature: self.temperature,
            prices: prices.map(|(input, output)| Prices { input, output }),
        })
    }

    /// The flags that say who the agent is and how it behaves.
    fn settings(&self) -> [Flag; 10] {
        let claude_bin = self.claude_bin.as_ref().map(|path| path.display().to_string());
        [
            ("--model", self.model.clone(), LIVE),
            ("--system", self.system.clone(), LIVE),
            ("--provider", self.provider.as_ref().map(name), API),
            ("--base-url", self.base_url.clone(), API),
            ("--key-env", self.key_env.clone(), API),
            ("--temperature", text(self.temperature), API),
            ("--max-output-tokens", text(self.max_output_tokens), API),
            ("--max-turns", text(self.max_turns), METERED),
            ("--claude-bin", claude_bin, &[Kind::Claude]),
            ("--agent-command", self.agent_command.clone(), &[Kind::Command]),
        ]
    }

    /// The flags on time and money. A command reports no usage, so no budget could stop it.
    fn limits(&self) -> [Flag; 6] {
        [
            ("--agent-timeout", text(self.agent_timeout), LIVE),
            ("--budget-usd", text(self.budget_usd), METERED),
            ("--budget-tokens", text(self.budget_tokens), METERED),
            ("--no-budget", self.no_budget.then(String::new), METERED),
            ("--price-in", text(self.price_in), API),
            ("--price-out", text(self.price_out), API),
        ]
    }
}

fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is skipped").get_name().to_owned()
}

fn text(number: Option<impl ToString>) -> Option<String> {
    number.map(|number| number.to_string())
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("expected a number that is not negative, such as 0.5")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    let number = not_negative(text).ok().filter(|number| *number > 0.0);
    number.ok_or("expected a number above zero, such as 0.5")
}
