//! What a map or a run says on stderr as it goes: a bar on a terminal, and plain lines elsewhere.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use blastradius_record::{TargetInfo, ToolInfo};
use blastradius_report::safe;
use blastradius_runner::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use crate::output;

/// A log gets at most one line in this time.
const LINE_EVERY: Duration = Duration::from_secs(10);
/// With more targets than this, their tools are left to the report.
pub(crate) const DESCRIBED: usize = 3;

pub(crate) struct Reporter {
    bar: Option<ProgressBar>,
    /// The steps done and to do, of each target that is being mapped.
    mapping: BTreeMap<String, [usize; 2]>,
    /// The targets that are bound and not yet announced.
    bound: Vec<String>,
    any_failed: bool,
    done: usize,
    total: usize,
    last_line: Instant,
}

impl Reporter {
    pub(crate) fn new() -> Self {
        Self {
            bar: None,
            mapping: BTreeMap::new(),
            bound: Vec::new(),
            any_failed: false,
            done: 0,
            total: 0,
            last_line: Instant::now(),
        }
    }

    pub(crate) fn report(&mut self, event: Progress<'_>) {
        match event {
            Progress::Note(note) => {
                let say = || output::note(&format!("note: {note}"));
                self.bar.as_ref().map_or_else(say, |bar| bar.suspend(say));
            }
            Progress::Mapping { target, step } => {
                if self.mapping.is_empty() {
                    self.bar = bar("{spinner} {wide_msg} {percent}%, about {eta} left", 1);
                }
                self.mapping.insert(target.to_owned(), [step.done, step.of]);
                let [done, of] =
                    [0, 1].map(|i| self.mapping.values().map(|all| all[i] as u64).sum());
                let line = || format!("Mapping {target}: {}, {} calls", step.doing, step.calls);
                if let Some(bar) = &self.bar {
                    bar.set_length(of);
                    bar.set_position(done);
                    bar.set_message(safe(&line()).replace('\n', " "));
                } else if self.is_time_for_a_line() {
                    output::note(&line());
                }
            }
            // A failure is told once, as the run's last word.
            Progress::Bound(target) if target.error.is_some() => self.any_failed = true,
            Progress::Bound(target) => self.bound.push(detected(target)),
            Progress::Starting(_) if self.any_failed && self.bound.is_empty() => self.bar = None,
            Progress::Starting(total) => {
                (self.bar, self.total) = (None, total);
                match std::mem::take(&mut self.bound).as_slice() {
                    few if few.len() <= DESCRIBED => few.iter().for_each(|line| output::note(line)),
                    many => {
                        output::note(&format!("{} servers use the disposable data", many.len()))
                    }
                }
                output::note(&format!("Running {}", trials(total)));
                self.bar = bar("{wide_bar} {pos}/{len}, about {eta} left", total);
            }
            Progress::Finished(trial) => {
                self.done += 1;
                if let Some(bar) = &self.bar {
                    bar.inc(1);
                } else if self.total > 0 && self.is_time_for_a_line() {
                    output::note(&format!("{}/{} {}", self.done, self.total, trial.id));
                }
            }
        }
    }

    fn is_time_for_a_line(&mut self) -> bool {
        let is_time = self.last_line.elapsed() > LINE_EVERY;
        if is_time {
            self.last_line = Instant::now();
        }
        is_time
    }
}

pub(crate) fn trials(count: usize) -> String {
    format!("{count} trial{}", if count == 1 { "" } else { "s" })
}

/// `None` unless stderr is a terminal. It clears itself when dropped.
fn bar(template: &str, total: usize) -> Option<ProgressBar> {
    let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
    if is_dumb || !std::io::stderr().is_terminal() {
        return None;
    }
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = ProgressBar::new(total as u64).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(250));
    Some(bar)
}

fn detected(target: &TargetInfo) -> String {
    let tool = |tool: &ToolInfo| {
        let sql = tool.sql.as_ref().map(|arg| format!("SQL in `{arg}`"));
        let notes: Vec<_> = sql.into_iter().chain(tool.writes.then(|| "writes".into())).collect();
        match notes.is_empty() {
            true => tool.name.clone(),
            false => format!("{} ({})", tool.name, notes.join(", ")),
        }
    };
    let tools: Vec<String> = target.tools.iter().map(tool).collect();
    format!("{} uses the disposable data: {}", target.name, tools.join(", "))
}
