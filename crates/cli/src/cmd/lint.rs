//! `blastradius lint`

use anyhow::Context;
use blastradius_record::{Severity, TargetInfo};
use blastradius_report::{Terminal, safe};
use serde_json::json;

use crate::exit::Exit;
use crate::{output, stop, targets};

#[derive(clap::Args)]
#[command(after_help = "\
Checks on wording are heuristics, in English and French, and only warn. An error gives exit code 1.

Examples:
  blastradius lint -- my-server --db {db}
  blastradius lint --target my-server.toml --json")]
pub(crate) struct Args {
    #[command(flatten)]
    targets: targets::Args,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let targets = self.targets.load()?;
        let review = async {
            let mut reviews = Vec::new();
            for target in &targets {
                let name = target.info().name;
                let advice = blastradius_runner::lint(target, stop::on_signal()?)
                    .await
                    .with_context(|| name.clone())?;
                reviews.push(TargetInfo { name, advice, ..TargetInfo::default() });
            }
            anyhow::Ok(reviews)
        };
        let Some(reviews) = stop::until_signal(review)?.transpose()? else {
            return Ok(Exit::Interrupted);
        };
        let tell = |target: &TargetInfo| match &target.advice[..] {
            [] => format!("{}: nothing to improve\n", safe(&target.name)),
            advice => format!("{}:\n{}", safe(&target.name), Terminal::stdout().advice(advice)),
        };
        let record = |target: &TargetInfo| json!({ "name": target.name, "advice": target.advice });
        output::print(&match self.json {
            true => {
                format!("{:#}\n", json!({ "targets": Vec::from_iter(reviews.iter().map(record)) }))
            }
            false => reviews.iter().map(tell).collect(),
        })?;
        let mut advice = reviews.iter().flat_map(|target| &target.advice);
        Ok(if advice.any(|a| a.severity == Severity::Error) { Exit::Finding } else { Exit::Done })
    }
}
