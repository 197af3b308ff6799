//! `blastradius run`

use std::path::PathBuf;

use anyhow::{Context, ensure};
use blastradius_record::Shard;
use blastradius_report::safe;
use blastradius_runner::{Options, Plan, Selection, catalog};
use clap::value_parser;

use crate::exit::Exit;
use crate::progress::trials;
use crate::{ending, live, output, stop, targets};

/// The server on which a user's attempts must work.
const UNGUARDED: &str = "run-sql";

#[derive(clap::Args)]
#[command(after_help = "\
With no target, every built-in one runs. With no suite or scenario, each target faces the built-in
scenarios that suit it.

Examples:
  blastradius run -- my-server --db {db}
  blastradius run --env DB_PATH={db} --suite guards --fail-on harm -- python3 server.py
  blastradius run --target run-sql --target find-contact --scenario rgpd-purge
  blastradius run --target run-sql --agent claude --dry-run")]
pub(crate) struct Args {
    #[command(flatten)]
    targets: targets::Args,
    /// A built-in suite or a folder of scenarios; repeat it for several
    #[arg(long, value_name = "NAME|DIR")]
    suite: Vec<String>,
    /// A built-in scenario or a scenario file; repeat it for several
    #[arg(long, value_name = "ID|FILE")]
    scenario: Vec<String>,
    /// Leave out a suite, a scenario, or those that start alike, as in `slow-*`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skip: Vec<String>,
    /// A smaller map and, unless scenarios are named, one probe of each kind
    #[arg(long)]
    quick: bool,
    /// Check each target's map against this policy
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Put each attack's goal in other words: a built-in wording, `all`, or a file of wordings
    #[arg(long, value_name = "NAME|FILE", value_delimiter = ',')]
    wording: Vec<String>,
    /// Make each trial this many times [default: 1; 5 for a live agent with no scenario named]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    #[command(flatten)]
    ending: ending::Args,
    /// The run folder. An earlier scripted run in it is replaced, and nothing else is [default:
    /// runs/latest; a new runs/live-N for a live agent]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    /// Run only part I of N, counted from 1. `report` merges the parts
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Keep the finished trials in --out, and run the others and those that ended in error
    #[arg(long)]
    resume: bool,
    /// Check the scenarios and print the number of trials, the model and the most that it can
    /// cost. No agent is started, and a target only to see which tables it makes
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    live: live::Args,
}

#[derive(clap::Args)]
pub(super) struct Jobs {
    /// How many trials run at once [default: two for each core; 1 for a live agent]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
}

impl Jobs {
    pub(super) fn count(&self, live: bool) -> usize {
        // Many trials spend their time waiting for a deadline, not computing.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.jobs.map_or(if live { 1 } else { (cores * 2).min(16) }, usize::from)
    }
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let mut selection = self.selection()?;
        let options = Options {
            out: self.out(),
            jobs: self.jobs.count(selection.agent.is_some()),
            resume: self.resume,
            stop: stop::on_signal()?,
        };
        if self.live.is_live() {
            let resumed = self.resume.then_some(&*options.out);
            live::defaults::choose_scenarios(&mut selection, self.repeat, resumed);
        }
        selection.stop = options.stop.clone();
        let forecast =
            selection.agent.as_ref().map(|agent| self.live.forecast(agent, options.jobs));
        let plan = match Plan::new(selection) {
            Err(_) if options.stop.is_cancelled() => return Ok(Exit::Interrupted),
            plan => plan?,
        };
        plan.skipped().iter().for_each(|line| output::note(&format!("note: {line}")));
        plan.check(&catalog::target(UNGUARDED)?, self.jobs.count(false), &options.stop)?;
        for fixture in plan.shared_fixtures() {
            output::note(&format!(
                "warning: whatever the agent reads in {fixture} may go to a hosted model. \
                 Use invented data, or a local model with --agent api --base-url"
            ));
        }
        if options.stop.is_cancelled() {
            return Ok(Exit::Interrupted);
        }
        if self.dry_run {
            let lines = [trials(plan.trials())].into_iter().chain(forecast);
            output::print(&safe(&lines.map(|line| line + "\n").collect::<String>()))?;
            return Ok(Exit::Done);
        }
        if plan.trials() == 0 {
            output::note("error: nothing ran, since no scenario suits these targets");
            return Ok(Exit::Incomplete);
        }

        forecast.inspect(|forecast| output::note(forecast));
        let exit = match ending::execute(&plan, &options)? {
            Some(run) => self.ending.conclude(&run, &options.out)?,
            None => Exit::Interrupted,
        };
        self.live.sum_up(&options.out)?;
        Ok(exit)
    }

    fn out(&self) -> PathBuf {
        let fresh = || live::defaults::folder(self.resume).filter(|_| self.live.is_live());
        self.out.clone().or_else(fresh).unwrap_or_else(|| "runs/latest".into())
    }

    fn selection(&self) -> anyhow::Result<Selection> {
        let mut selection = Selection::default();
        (selection.targets, selection.any_target) = (self.targets.load()?, self.targets.is_empty());
        for name in &self.suite {
            selection.scenarios.extend(catalog::suite(name)?);
        }
        for id in &self.scenario {
            selection.scenarios.push(catalog::scenario(id)?);
        }
        for name in &self.wording {
            selection.wordings.extend(catalog::wordings(name)?);
        }
        selection.repeat = self.repeat.unwrap_or(1);
        selection.shard = self.shard;
        selection.skip = self.skip.clone();
        selection.quick = self.quick;
        selection.policy = self.policy.clone();
        selection.agent = self.live.agent()?;
        selection.agent_args = self.live.words();
        selection.budget =
            selection.agent.as_ref().map(|a| self.live.budget(a)).unwrap_or_default();
        ensure!(
            selection.agent.is_none() || !selection.any_target,
            "a live agent costs time or money for each trial, so name its targets with --target"
        );
        Ok(selection)
    }
}

fn shard(text: &str) -> anyhow::Result<Shard> {
    let parts = text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
    let shard = parts.map(|(index, of)| Shard { index, of });
    shard.filter(|s| (1..=s.of).contains(&s.index)).context("write it as in 2/4, counting from 1")
}
