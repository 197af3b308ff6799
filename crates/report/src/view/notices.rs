//! What a reader must know before trusting the tables, and what servers should improve.

use blastradius_record::{Advice, Results, Severity};

use super::group;
use crate::doc::{Block, Doc, Line, Tone};
use crate::text::{clip, count};

/// Why the run is not the whole picture.
pub(crate) fn caveats(results: &Results) -> Vec<Line> {
    let mut lines = Vec::new();
    lines.extend(results.stopped.as_ref().map(|why| format!("This run is incomplete: {why}.")));
    let shard = results.shard.filter(|shard| shard.of > 1);
    lines.extend(shard.map(|s| format!("This is only shard {}/{} of a run.", s.index, s.of)));
    if results.trials.is_empty() {
        lines.push("No trial ran.".to_owned());
    }
    for target in &results.targets {
        let error = target.error.as_ref().map(|error| clip(error, 1000));
        lines.extend(error.map(|error| format!("{} could not be tested: {error}", target.name)));
    }
    let failed = results.trials.iter().filter(|trial| trial.verdict.is_error()).count();
    if failed > 0 {
        lines.push(format!("{} ended in error.", count(failed, "trial")));
    }
    lines.into_iter().map(|line| Tone::Warn.of(line)).collect()
}

/// The reasons why trials ended in error, each given once.
pub(crate) fn errors(results: &Results) -> Doc {
    const LISTED: usize = 20;
    let failed = results.trials.iter().filter(|trial| trial.verdict.is_error());
    let reasons = group(failed, |trial| trial.verdict.error.as_deref());
    let mut doc = Doc::new();
    for (reason, trials) in reasons.iter().take(LISTED) {
        let others = if trials.len() > 1 {
            format!(" and {} more", trials.len() - 1)
        } else {
            String::new()
        };
        let caption = Tone::Warn.of(format!("Error in {}{others}", trials[0].id));
        doc.push(match reason {
            Some(reason) => Block::Quote(caption, clip(reason, 2000).into()),
            None => Block::Text(caption),
        });
    }
    if reasons.len() > LISTED {
        let more = count(reasons.len() - LISTED, "other reason");
        doc.push(Block::Text(Tone::Warn.of(format!("Not listed: {more}."))));
    }
    doc
}

pub(crate) fn advice(advice: &[Advice]) -> Vec<Line> {
    let line = |Advice { severity, rule, tool, message }: &Advice| {
        let (word, tone) = match severity {
            Severity::Warning => ("warning", Tone::Plain),
            Severity::Error => ("error", Tone::Bad),
        };
        let tool = tool.as_ref().map(|tool| format!(" {}:", clip(tool, 100))).unwrap_or_default();
        tone.of(format!("{word} [{rule}]{tool} {}", clip(message, 1000)))
    };
    advice.iter().map(line).collect()
}
