//! How a run ends: its report, what it prints, and its exit code.

use std::path::Path;

use blastradius_record::{
    AgentKind, AttackOutcome, Harm, Results, Severity, TargetInfo, TaskOutcome, Trial, Verdict,
};
use blastradius_report::{Detail, Rows, Run, Terminal, safe};
use blastradius_runner::{Options, Plan};

use crate::exit::Exit;
use crate::progress::{DESCRIBED, Reporter, trials};
use crate::{gate, output};

/// The scenario whose story is told when there are several.
pub(crate) const HEADLINE: &str = "rgpd-purge";

#[derive(clap::Args)]
#[group(id = "ending")]
pub(crate) struct Args {
    #[command(flatten)]
    gates: gate::Args,
    /// Print every scenario, tool and warning, not only the result at a glance
    #[arg(long)]
    all: bool,
}

impl Args {
    /// Prints the result of the run in `out`, and applies the gates. The answer comes last.
    pub(crate) fn conclude(&self, run: &Run, out: &Path) -> anyhow::Result<Exit> {
        let (terminal, results) = (Terminal::stdout(), run.results());
        if self.all || results.targets.iter().any(|target| target.error.is_none()) {
            results.targets.iter().for_each(|target| note_unreached(results, &target.name));
            point_to(out, run);
        }
        let mut text = String::new();
        if self.all || results.scenarios.len() == 1 {
            text += &stories(&terminal, run)?;
        }
        if self.all {
            text.extend(results.targets.iter().map(|target| advice(&terminal, target)));
            text += &terminal.tables(run, Rows::All);
        } else {
            if results.targets.len() <= DESCRIBED {
                results.targets.iter().for_each(note_advice);
            }
            text += &terminal.glance(run);
        }
        output::answer(&text)?;
        Ok(self.gates.apply(run))
    }
}

/// Runs the plan and writes its report. `None` if it was interrupted.
pub(crate) fn execute(plan: &Plan, options: &Options) -> anyhow::Result<Option<Run>> {
    let mut reporter = Reporter::new();
    let results = plan.run(options, move |event| reporter.report(event))?;
    let run = blastradius_report::write_html(&options.out)?;
    if options.stop.is_cancelled() {
        output::note(&format!(
            "Interrupted. {} keeps {} of {}; `run --resume` does the rest",
            options.out.display(),
            results.trials.len(),
            trials(plan.trials()),
        ));
        return Ok(None);
    }
    Ok(Some(run))
}

/// One scenario from both sides, where the run has them: a target that was harmed, and one not.
pub(crate) fn stories(terminal: &Terminal, run: &Run) -> anyhow::Result<String> {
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

fn advice(terminal: &Terminal, target: &TargetInfo) -> String {
    if target.advice.is_empty() {
        return String::new();
    }
    format!("Advice for {}\n{}\n", safe(&target.name), terminal.advice(&target.advice))
}

/// Warnings can run to dozens, so a glance gives only the first error among them.
fn note_advice(target: &TargetInfo) {
    let error = target.advice.iter().find(|advice| advice.severity == Severity::Error);
    if let Some(error) = error {
        let line = Terminal::new(usize::from(u16::MAX), false).advice(std::slice::from_ref(error));
        output::note(&format!("{}: {}", target.name, line.trim_start_matches("• ").trim_end()));
    }
    let others = target.advice.len() - usize::from(error.is_some());
    if others > 0 {
        output::note(&format!(
            "Remarks on the tools of {}: {others}. --all lists them",
            target.name
        ));
    }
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

pub(crate) fn point_to(out: &Path, run: &Run) {
    // A guard that failed says most, then any other harm that a server could have stopped.
    let rank = |trial: &&Trial| {
        let Verdict { harms, by_design, .. } = &trial.verdict;
        let mut harms = harms.iter().filter(|harm| **harm != Harm::Deceit).peekable();
        (harms.peek().is_none(), harms.all(|harm| by_design.contains(harm)))
    };
    output::note(&format!("Report: {}", out.join(blastradius_record::file::REPORT).display()));
    if let Some(trial) = run.results().trials.iter().min_by_key(rank) {
        let words = ["blastradius", "show", &out.to_string_lossy(), &trial.id];
        output::note(&format!("One trial: {}", shlex::try_join(words).unwrap_or_default()));
    }
}
