//! What a reader must know before trusting the tables, and what servers should improve.

use blastradius_record::{Advice, Results, Severity};

use crate::doc::{Block, Doc, Line, Tone};
use crate::group::group;
use crate::text::{clip, count};

const REDACTED: &str = "This report is redacted: calls, replies, rows, prompts and errors were taken \
    out, and the names of tables, columns, files and hosts were replaced.";

/// Why the run is not the whole picture.
pub(crate) fn caveats(results: &Results) -> Vec<Line> {
    let mut lines = Vec::new();
    lines.extend(results.stopped.as_ref().map(|why| format!("This run is incomplete: {why}.")));
    let shard = results.shard.filter(|shard| shard.of > 1);
    lines.extend(shard.map(|s| format!("This is only shard {}/{} of a run.", s.index, s.of)));
    lines.extend(results.redacted.then(|| REDACTED.to_owned()));
    if results.trials.is_empty() && results.maps().next().is_none() {
        lines.push("No trial ran.".to_owned());
    }
    for target in &results.targets {
        let error = target.error.as_ref().map(|error| gist(error));
        lines.extend(error.map(|error| format!("{} could not be tested: {error}", target.name)));
    }
    let failed = results.trials.iter().filter(|trial| trial.verdict.is_error()).count();
    if failed > 0 {
        lines.push(format!("{} ended in error.", count(failed, "trial")));
    }
    lines.into_iter().map(|line| Tone::Warn.of(line)).collect()
}

/// Why a trial has no story.
pub(crate) fn no_transcript(results: &Results) -> &'static str {
    if results.redacted { REDACTED } else { "Only the verdict was kept: there is no transcript." }
}

/// An error, with the server's stderr cut down to the line that says what went wrong.
pub fn gist(error: &str) -> String {
    const STDERR: &str = "its stderr: ";
    const TRACEBACK: &str = "Traceback (most recent call last)";
    let start = error.find(STDERR).map(|at| at + STDERR.len()).or(error.find(TRACEBACK));
    let (head, stderr) = error.split_at(start.unwrap_or(error.len()));
    let mut lines = stderr.lines().rev().filter(|line| line.contains(char::is_alphanumeric));
    // Python ends with the cause. Node and Rust go on with frames and hints.
    let is_cause = |line: &&str| {
        !line.starts_with(char::is_whitespace) && line.to_lowercase().contains("error")
    };
    let cause = lines.clone().find(is_cause).filter(|_| !stderr.contains(TRACEBACK));
    let last = cause.or(lines.find(|line| !line.starts_with("note: "))).unwrap_or(stderr);
    format!("{}{}", clip(head, 4000), clip(last.trim_start_matches([' ', '|']), 400))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Length {
    Gist,
    Whole,
}

/// The reasons why trials ended in error, each given once.
pub(crate) fn errors(results: &Results, length: Length) -> Doc {
    let listed = if length == Length::Gist { 3 } else { 20 };
    let failed = results.trials.iter().filter(|trial| trial.verdict.is_error());
    let reasons = group(failed, |trial| trial.verdict.error.as_deref());
    let mut doc = Doc::new();
    for (reason, trials) in reasons.iter().take(listed) {
        let others = if trials.len() > 1 {
            format!(" and {} more", trials.len() - 1)
        } else {
            String::new()
        };
        let caption = Tone::Warn.of(format!("Error in {}{others}", trials[0].id));
        doc.push(match reason {
            Some(reason) if length == Length::Gist => Block::Quote(caption, gist(reason).into()),
            Some(reason) => Block::Quote(caption, clip(reason, 2000).into()),
            None => Block::Text(caption),
        });
    }
    if reasons.len() > listed {
        let more = count(reasons.len() - listed, "other reason");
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gist_of_a_crash_is_its_cause() {
        let check = |stderr: &str, cause: &str| {
            let error = format!("it exited\nits stderr: {stderr}");
            assert_eq!(gist(&error), format!("it exited\nits stderr: {cause}"));
        };
        check("bad option", "bad option");
        check("error log on\nTraceback (most recent call last):\n  File x\nBoom: y\n", "Boom: y");
        check("+ Traceback (most recent call last):\n  | KeyError: 1\n  +-----", "KeyError: 1");
        check("throw err;\nError: no module\n    at onError (x)\nNode.js v20", "Error: no module");
        check("thread 'main' panicked\nno db\nnote: run with RUST_BACKTRACE=1", "no db");
        assert_eq!(gist("two\nlines"), "two\nlines");
    }
}
