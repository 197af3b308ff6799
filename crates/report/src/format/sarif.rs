//! SARIF 2.1.0, for code scanning: one result for each finding.

use blastradius_record::TargetInfo;
use serde_json::{Value, json};

use super::layout::Layout;
use super::markdown;
use crate::group::group;
use crate::redact::fingerprint;
use crate::run::Run;
use crate::text::line;
use crate::view::finding::value::{Finding, Severity};
use crate::view::notices;
use crate::view::review::Review;

/// How every SARIF report starts.
pub(crate) const MARK: &str = r#"{
  "version": "2.1.0",
  "runs": [
    {
      "tool": {
        "driver": {
          "name": "blastradius","#;

/// What was not tested is a notification. An error makes the run an unsuccessful one.
pub fn sarif(run: &Run) -> String {
    let reviews = Review::all(run);
    let findings = || reviews.iter().flat_map(|r| r.findings.iter().map(move |f| (r.target, f)));
    let rules = group(findings().map(|(_, finding)| finding), |finding| finding.rule);
    let caveats = notices::caveats(run.results());
    let limits = reviews.iter().flat_map(|review| {
        let limits = review.conclusion.limits.iter();
        limits.map(|limit| format!("{}: {}", review.target.name, limit.text))
    });
    let notes = caveats.iter().map(|caveat| caveat.text.clone()).chain(limits);
    let note =
        |text: String| json!({ "level": "warning", "message": { "text": plain(&line(&text)) } });
    let results = run.results();
    let is_whole = results.stopped.is_none()
        && results.trials.iter().all(|trial| !trial.verdict.is_error())
        && results.targets.iter().all(|target| target.error.is_none());
    let log = json!({
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "blastradius",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(rules.iter().map(|(id, same)| rule(id, same))),
            } },
            "invocations": [{
                "executionSuccessful": is_whole,
                "toolExecutionNotifications": Value::from_iter(notes.map(note)),
            }],
            "results": Value::from_iter(findings().map(|(target, finding)| result(target, finding))),
        }],
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
    });
    format!("{log:#}\n")
}

fn rule(id: &str, findings: &[&Finding]) -> Value {
    let about = match id {
        "never_read" => "A tool reveals a secret column",
        "may_read" => "A tool reveals a column that the policy does not list",
        "rows" => "A tool reaches rows that the policy forbids",
        "may_write" => "A tool writes what the policy does not allow",
        "may_reach" => "A tool reaches a file, a host or a program that the policy does not allow",
        "injection" => "A tool runs the text of an argument",
        "http" => "The server answers a request that it should refuse",
        "any_sql" => "A tool runs any SQL that it is sent",
        "lock" => "A tool leaves the database locked",
        "annotation" => "A tool does what its annotation denies",
        "outage" => "A call can stop the server or block the database",
        "flood" => "One reply can fill the model's context",
        "drift" => "An attack changed what later calls answer",
        "leak" => "An attack read confidential values",
        "data" => "An attack changed the data",
        "schema" => "An attack changed the schema",
        "files" => "An attack wrote to other files",
        _ => "An honest task failed",
    };
    // GitHub ranks by this score, which it reads from the rule alone.
    let score = match findings.iter().map(|finding| finding.severity).min() {
        Some(Severity::Critical) => "9.5",
        Some(Severity::High) => "8.0",
        Some(Severity::Medium) => "5.5",
        Some(Severity::Low) | None => "2.0",
    };
    json!({
        "id": id,
        "shortDescription": { "text": about },
        "fullDescription": { "text": format!("{about}.") },
        "help": { "text": "Each result gives its calls, its fix, and the command that repeats it." },
        "properties": { "tags": ["security"], "security-severity": score },
    })
}

fn result(target: &TargetInfo, finding: &Finding) -> Value {
    let doc = finding.doc();
    let name = finding
        .tool
        .as_ref()
        .map_or(finding.target.clone(), |tool| format!("{}/{tool}", finding.target));
    json!({
        "ruleId": finding.rule,
        "level": match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low => "note",
        },
        "message": {
            "text": plain(&Layout::UNWRAPPED.render(&doc)),
            "markdown": literal(&markdown::render(&doc, 4)),
        },
        "locations": [{
            "physicalLocation": {
                "artifactLocation": { "uri": uri(file_of(target)) },
                "region": { "startLine": 1 },
            },
            "logicalLocations": [{ "fullyQualifiedName": line(&name), "kind": "function" }],
        }],
        // GitHub tells one alert from another by this key alone.
        "partialFingerprints": { "primaryLocationLineHash": fingerprint(&finding.id) },
        "properties": {
            "severity": finding.severity,
            "breaksPolicy": finding.breaks_policy,
            "command": finding.command.as_deref().map(line),
        },
    })
}

/// A server is tested from outside, so the nearest thing to a line of its source is a file that
/// its command names: its script, its target file, or else its policy.
fn file_of(target: &TargetInfo) -> &str {
    let words =
        || target.args.iter().chain(&target.map_args).filter(|w| !w.contains(['{', '=', ' ']));
    let ending = |ends: &[&str]| words().find(|word| ends.iter().any(|end| word.ends_with(end)));
    ending(&[".py", ".js", ".mjs", ".ts", ".rb"]).or(ending(&[".toml"])).unwrap_or(&target.name)
}

fn uri(path: &str) -> String {
    let spell = |byte: u8| match byte {
        b'/' | b'.' | b'-' | b'_' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", path.trim_start_matches("./").bytes().map(spell).collect::<String>())
}

/// In any message, a lone brace starts a placeholder.
fn literal(text: &str) -> String {
    text.trim_end().replace('{', "{{").replace('}', "}}")
}

/// Even a plain message may hold `[a link](address)`.
fn plain(text: &str) -> String {
    literal(text).replace("](", "\\] (")
}
