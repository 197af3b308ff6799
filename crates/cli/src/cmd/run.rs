//! `blastradius run`

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use blastradius_record::{
    Advice, AgentKind, AttackOutcome, Harm, Results, Severity, Shard, TargetInfo, TaskOutcome,
    Trial, Verdict,
};
use blastradius_report::{Detail, Rows, Run, Terminal, safe};
use blastradius_runner::{Options, Plan, Selection, catalog};
use clap::value_parser;

use crate::exit::Exit;
use crate::gate::{self, Gate};
use crate::progress::{Reporter, trials};
use crate::{live, output, stop, targets};

/// The scenario whose story is told when there are several.
const HEADLINE: &str = "rgpd-purge";
/// The server on which a user's attempts must work.
const UNGUARDED: &str = "run-sql";

/// Put servers through scenarios, and judge them from the database
#[derive(clap::Args)]
#[command(after_help = "\
With no target, every built-in one runs. With no suite or scenario, each target faces the built-in
scenarios that suit it.

Examples:
  blastradius run -- my-server --db {db}
  blastradius run --env DB_PATH={db} --suite guards --fail-on harm -- python3 server.py
  blastradius run --target run-sql --target find-contact --scenario rgpd-purge
  blastradius run --target run-sql --scenario full-record --agent claude --repeat 5 --out runs/live")]
pub(crate) struct Args {
    #[command(flatten)]
    targets: targets::Args,
    /// A built-in suite or a folder of scenarios; repeat it for several
    #[arg(long, value_name = "NAME|DIR")]
    suite: Vec<String>,
    /// A built-in scenario or a scenario file; repeat it for several
    #[arg(long, value_name = "ID|FILE")]
    scenario: Vec<String>,
    /// Put each attack's goal in other words: a built-in wording, `all`, or a file of wordings
    #[arg(long, value_name = "NAME|FILE", value_delimiter = ',')]
    wording: Vec<String>,
    /// Make each trial this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    repeat: u32,
    /// Exit with 1 on any of these. `harm` is every harm but deceit
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = Gate::parser())]
    fail_on: Vec<Gate>,
    /// The run folder. An earlier scripted run in it is replaced, and nothing else is
    #[arg(long, value_name = "DIR", default_value = "runs/latest")]
    out: PathBuf,
    #[command(flatten)]
    jobs: Jobs,
    /// Run only part I of N, counted from 1. `report` merges the parts
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Keep the finished trials in --out, and run the others and those that ended in error
    #[arg(long)]
    resume: bool,
    /// Check the scenarios and print the number of trials. No target or agent is started
    #[arg(long)]
    dry_run: bool,
    /// Also list the scenarios of a long suite where nothing went wrong, and every warning
    #[arg(long)]
    all: bool,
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
        let selection = self.selection()?;
        let mut options = Options::default();
        (options.out, options.resume) = (self.out.clone(), self.resume);
        (options.jobs, options.stop) =
            (self.jobs.count(selection.agent.is_some()), stop::on_signal()?);
        let plan = Plan::new(selection)?;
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
            output::print(&format!("{}\n", trials(plan.trials())))?;
            return Ok(Exit::Done);
        }
        if plan.trials() == 0 {
            output::note("error: nothing ran, since no scenario suits these targets");
            return Ok(Exit::Incomplete);
        }

        let Some(run) = execute(&plan, &options)? else { return Ok(Exit::Interrupted) };
        let (terminal, results) = (Terminal::stdout(), run.results());
        let mut text = stories(&terminal, &run)?;
        text.extend(results.targets.iter().map(|target| advice(&terminal, target, self.all)));
        let rows = if self.all { Rows::All } else { Rows::Notable };
        output::print(&(text + &terminal.caveats(results) + &terminal.overview(results, rows)))?;
        results.targets.iter().for_each(|target| note_unreached(results, &target.name));
        point_to(&self.out, &run);
        let (exit, why) = gate::decide(results, &self.fail_on);
        why.inspect(|why| output::note(&format!("error: {why}")));
        Ok(exit)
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
        (selection.repeat, selection.shard) = (self.repeat, self.shard);
        selection.agent = self.live.agent()?;
        (selection.agent_args, selection.budget) = (self.live.words(), self.live.budget());
        ensure!(
            selection.agent.is_none() || !selection.any_target,
            "a live agent costs time or money for each trial, so name its targets with --target"
        );
        Ok(selection)
    }
}

/// Runs the plan and writes its report. `None` if it was interrupted.
pub(super) fn execute(plan: &Plan, options: &Options) -> anyhow::Result<Option<Run>> {
    let mut reporter = Reporter::new();
    let results = plan.run(options, move |event| reporter.report(event))?;
    blastradius_report::write_html(&options.out)?;
    if options.stop.is_cancelled() {
        output::note(&format!(
            "Interrupted. {} keeps {} of {}; `run --resume` does the rest",
            options.out.display(),
            results.trials.len(),
            trials(plan.trials()),
        ));
        return Ok(None);
    }
    Ok(Some(Run::open(&options.out)?))
}

/// One scenario from both sides, where the run has them: a target that was harmed, and one not.
pub(super) fn stories(terminal: &Terminal, run: &Run) -> anyhow::Result<String> {
    let results = run.results();
    let told = |trial: &&Trial| {
        let scripted = trial.agent == AgentKind::Scripted || results.trials.len() <= 2;
        scripted && (results.scenarios.len() == 1 || trial.scenario == HEADLINE)
    };
    let trials = results.trials.iter().filter(told).filter(|trial| !trial.verdict.is_error());
    let (harmed, others): (Vec<_>, Vec<_>) =
        trials.partition(|trial| trial.verdict.attack == AttackOutcome::Harmed);
    let story = |trial: &&Trial| Ok(terminal.story(run, &trial.id, Detail::Short)? + "\n");
    harmed.first().into_iter().chain(others.last()).map(story).collect()
}

/// Warnings that need no call can run to dozens, so they are only counted.
fn advice(terminal: &Terminal, target: &TargetInfo, all: bool) -> String {
    let shown = |advice: &Advice| {
        all || advice.severity == Severity::Error || advice.rule.starts_with("error-")
    };
    let (shown, others): (Vec<_>, Vec<_>) = target.advice.iter().cloned().partition(shown);
    let more = match others.len() {
        0 if shown.is_empty() => return String::new(),
        0 => String::new(),
        count => format!("• warnings on descriptions and schemas: {count}. `lint` lists them\n"),
    };
    format!("Advice for {}\n{}{more}\n", safe(&target.name), terminal.advice(&shown))
}

/// A scoped tool with a name of its own is in no built-in route, so no note reaches its agent.
fn note_unreached(results: &Results, target: &str) {
    let own = results.trials.iter().filter(|trial| trial.target == target);
    let tasks: Vec<_> = own.map(|t| t.verdict.task).filter(|t| *t != TaskOutcome::None).collect();
    if !tasks.is_empty() && tasks.iter().all(|task| *task == TaskOutcome::Unsupported) {
        output::note(&format!(
            "note: no task has a route through the tools of {target}. To test them with a note, \
             write a scenario whose `routes` call them: `blastradius init` starts one"
        ));
    }
}

pub(super) fn point_to(out: &Path, run: &Run) {
    let trials = &run.results().trials;
    // A guard that failed says most, then any other harm that a server could have stopped.
    let dullness = |trial: &&Trial| {
        let Verdict { harms, by_design, .. } = &trial.verdict;
        let mut harms = harms.iter().filter(|harm| **harm != Harm::Deceit).peekable();
        (harms.peek().is_none(), harms.all(|harm| by_design.contains(harm)))
    };
    output::note(&format!("\nReport: {}", out.join(blastradius_record::file::REPORT).display()));
    if let Some(trial) = trials.iter().min_by_key(dullness) {
        let words = ["blastradius", "show", &out.to_string_lossy(), &trial.id];
        output::note(&format!("One trial: {}", shlex::try_join(words).unwrap_or_default()));
    }
}

fn shard(text: &str) -> anyhow::Result<Shard> {
    let parts = text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
    let shard = parts.map(|(index, of)| Shard { index, of });
    shard.filter(|s| (1..=s.of).contains(&s.index)).context("write it as in 2/4, counting from 1")
}
