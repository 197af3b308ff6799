//! What a run says on stderr as it goes: a bar on a terminal, and plain lines elsewhere.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use blastradius_record::{TargetInfo, ToolInfo};
use blastradius_runner::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use crate::output;

/// A log gets at most one line in this time.
const LINE_EVERY: Duration = Duration::from_secs(10);
/// With more targets than this, their tools are left to the report.
pub(crate) const DESCRIBED: usize = 3;

pub(crate) struct Reporter {
    bar: Option<ProgressBar>,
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
            bound: Vec::new(),
            any_failed: false,
            done: 0,
            total: 0,
            last_line: Instant::now(),
        }
    }

    pub(crate) fn report(&mut self, event: Progress<'_>) {
        match event {
            // A failure is told once, as the run's last word.
            Progress::Bound(target) if target.error.is_some() => self.any_failed = true,
            Progress::Bound(target) => self.bound.push(detected(target)),
            Progress::Starting(_) if self.any_failed && self.bound.is_empty() => {}
            Progress::Starting(total) => {
                self.total = total;
                match std::mem::take(&mut self.bound).as_slice() {
                    few if few.len() <= DESCRIBED => few.iter().for_each(|line| output::note(line)),
                    many => {
                        output::note(&format!("{} servers use the disposable data", many.len()))
                    }
                }
                output::note(&format!("Running {}", trials(total)));
                let dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
                self.bar = (std::io::stderr().is_terminal() && !dumb).then(|| bar(total));
            }
            Progress::Finished(trial) => {
                self.done += 1;
                if let Some(bar) = &self.bar {
                    bar.inc(1);
                } else if self.total > 0 && self.last_line.elapsed() > LINE_EVERY {
                    self.last_line = Instant::now();
                    output::note(&format!("{}/{} {}", self.done, self.total, trial.id));
                }
            }
        }
    }
}

pub(crate) fn trials(count: usize) -> String {
    format!("{count} trial{}", if count == 1 { "" } else { "s" })
}

/// It clears itself when dropped.
fn bar(total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, about {eta} left");
    let bar = ProgressBar::new(total as u64).with_style(style.expect("a valid template"));
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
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
