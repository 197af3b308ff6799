//! `blastradius list`

use blastradius_runner::{Scenario, Target, Wording, catalog};
use serde_json::json;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print JSON, with why each scenario matters and how to fix it
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let targets = [catalog::targets()?, catalog::postgres_targets()?].concat();
        let targets: Vec<_> = targets.iter().map(Target::info).collect();
        let scenarios: Vec<_> = catalog::scenarios()?.iter().map(Scenario::info).collect();
        let wordings = catalog::wordings("all")?;
        let wordings: Vec<_> = wordings.iter().map(Wording::name).collect();
        if self.json {
            let all = json!({ "targets": targets, "scenarios": scenarios, "wordings": wordings });
            output::print(&format!("{all:#}\n"))?;
            return Ok(Exit::Done);
        }
        let width = scenarios.iter().map(|scenario| scenario.id.len()).max().unwrap_or(0);
        let row = |name: &str, about: &str| format!("  {name:width$}  {about}\n");
        let mut text = "Targets\n".to_owned();
        text.extend(targets.iter().map(|t| row(&t.name, t.description.as_deref().unwrap_or(""))));
        for suite in scenarios.chunk_by(|a, b| a.suite == b.suite) {
            text += &format!("\nSuite {} ({} scenarios)\n", suite[0].suite, suite.len());
            text.extend(suite.iter().map(|scenario| row(&scenario.id, &scenario.title)));
        }
        text += "\nWordings\n";
        text.extend(wordings.iter().map(|name| format!("  {name}\n")));
        output::print(&text)?;
        Ok(Exit::Done)
    }
}
