//! `blastradius report`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use blastradius_report::{self as report, Rows, Run, Terminal};

use crate::exit::Exit;
use crate::{gate, output};

#[derive(clap::Args)]
#[command(after_help = "\
With a shard missing, the report is written and marked incomplete, and the exit code is 3.

Examples:
  blastradius report runs/demo --format markdown
  blastradius report shards/* --out junit.xml
  blastradius report runs/ci --out findings.sarif
  blastradius report shards/* --out report.html --fail-on harm
  blastradius report runs/scripted runs/live --out report.html
  blastradius report runs/real-data --redact --out shareable.html")]
pub(crate) struct Args {
    /// Run folders, or results.json files
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// [default: by the extension of --out, or else html]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write here instead of stdout. Only an earlier report is ever replaced
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Keep verdicts and counts only: no prompt, call, reply, row or error text
    #[arg(long)]
    redact: bool,
    /// In Markdown, give every finding, and every scenario of a long suite its own row
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    gates: gate::Args,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One page that works offline, with each trial's story
    Html,
    /// Tables and fixes, for a job summary or a pull request
    Markdown,
    /// One test case for each trial
    Junit,
    /// One result for each finding, for code scanning
    Sarif,
    /// Verdicts and details in one file, for `compare`
    Json,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "md" | "markdown" => Some(Self::Markdown),
            "xml" => Some(Self::Junit),
            "sarif" => Some(Self::Sarif),
            "json" if path.with_extension("").extension().is_some_and(|end| end == "sarif") => {
                Some(Self::Sarif)
            }
            "json" => Some(Self::Json),
            _ => None,
        }
    }
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let format = self.format.or_else(|| Format::of(self.out.as_deref()?));
        let format = format.unwrap_or(Format::Html);
        ensure!(
            format != Format::Html || self.out.is_some() || !io::stdout().is_terminal(),
            "a page cannot be read in a terminal. Add --out report.html, or use `blastradius show`"
        );
        let mut run = Run::merge(&self.dirs)?;
        if let Some(warning) = run.unlike_scenarios() {
            output::note(&format!("warning: {warning}"));
        }
        if self.redact {
            run.redact();
        }
        if format != Format::Json {
            run.shorten_stand_ins();
        }
        let text = match format {
            Format::Html => report::html(&run),
            Format::Markdown => {
                report::markdown(&run, if self.all { Rows::All } else { Rows::Notable })
            }
            Format::Junit => report::junit(&run),
            Format::Sarif => report::sarif(&run),
            Format::Json => report::json(&run),
        };
        match &self.out {
            Some(path) => {
                report::save(&run, path, &text)?;
                output::note(&format!("Wrote {}", path.display()));
            }
            None => output::print(&text)?,
        }
        if let Some(missing) = run.missing_shards() {
            output::note(&format!(
                "error: {missing}, so the report is incomplete. Give every shard"
            ));
            return Ok(Exit::Incomplete);
        }
        if self.gates.is_empty() {
            return Ok(Exit::Done);
        }
        let exit = self.gates.apply(&run);
        if exit == Exit::Finding {
            // The report may be a file that a job's log does not show.
            run.shorten_stand_ins();
            output::note(&format!("\n{}", Terminal::log().findings(&run).trim_end()));
        }
        if exit == Exit::Done && !run.results().targets.iter().all(|t| t.is_described()) {
            output::note(
                "error: a run with no details.json does not say what it tested, so --fail-on \
                 cannot pass. Run it again",
            );
            return Ok(Exit::Incomplete);
        }
        Ok(exit)
    }
}
