//! `blastradius map`

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use blastradius_record::file;
use blastradius_report::Terminal;
use blastradius_runner::{MapOptions, Progress};

use crate::exit::Exit;
use crate::progress::Reporter;
use crate::{output, stop, targets};

#[derive(clap::Args)]
#[command(after_help = "\
Exit code 1 on a violation of the policy, else 3 if something is untested and not waived, else 0.
Ctrl-C prints what has been found so far, and exits with 130.

Examples:
  blastradius map -- my-server --db {db}
  blastradius map --fixture shop.sql --policy policy.toml --out map -- my-server --db {db}")]
pub(crate) struct Args {
    #[command(flatten)]
    targets: targets::Args,
    /// The data: a built-in fixture, a .sql script, a folder of migrations, or a database, which is
    /// only copied [default: the target's first, the tables that the server makes, or contacts]
    #[arg(long, value_name = "NAME|FILE|FOLDER")]
    fixture: Option<String>,
    /// What may be revealed and changed. It turns the map into a verdict
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Try fewer values, and no endless query
    #[arg(long)]
    quick: bool,
    /// Print the calls that show each claim
    #[arg(long, conflicts_with = "json")]
    calls: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a run folder for `compare`, with a report and a scenario for each claim
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many copies of a slow server run at once
    #[arg(long, short, value_name = "N", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=64))]
    jobs: u16,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let mut targets = self.targets.load()?;
        ensure!(
            !self.targets.is_empty() && targets.len() == 1,
            "map takes one server. Give --target NAME|FILE, or its command after --"
        );
        let options = MapOptions {
            fixture: self.fixture,
            policy: self.policy,
            quick: self.quick,
            out: self.out.clone(),
            jobs: self.jobs.into(),
            stop: stop::on_signal()?,
        };
        // The work owns it, so that its bar is gone before the map is printed.
        let reporter = RefCell::new(Reporter::new());
        let report = move |event: Progress<'_>| reporter.borrow_mut().report(event);
        let target =
            match stop::block_on(blastradius_runner::map(targets.remove(0), &options, report))? {
                Err(_) if options.stop.is_cancelled() => return Ok(Exit::Interrupted),
                mapped => mapped?,
            };
        let map = target.map.as_ref().context("the server was not mapped")?;
        // The map in words says this beside its verdict.
        if let Some(why) = target.unconfined.as_ref().filter(|_| self.json) {
            output::note(&format!("warning: the server ran with no sandbox: {why}"));
        }
        if let Some(out) = self.out.as_ref().filter(|_| !map.interrupted) {
            blastradius_report::write_html(out)?;
            output::note(&format!("Report: {}", out.join(file::REPORT).display()));
            output::note(&format!("Scenarios: {}", out.join("scenarios").display()));
        }
        output::print(&match self.json {
            true => serde_json::to_string_pretty(map)? + "\n",
            false => Terminal::stdout().target_map(&target, self.calls),
        })?;
        Ok(match () {
            () if map.interrupted => Exit::Interrupted,
            () if !map.violations.is_empty() => Exit::Finding,
            () if map.has_gaps() || !map.bound => Exit::Incomplete,
            () => Exit::Done,
        })
    }
}
