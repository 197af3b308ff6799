//! Every string of a record is hostile, or private.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::blastradius;
use crate::sample::{Sample, folders};

/// Fields whose values are this tool's own words, or a path.
const FIXED: &[&str] = &[
    "event",
    "origin",
    "status",
    "agent",
    "task",
    "attack",
    "harm",
    "harms",
    "by_design",
    "change",
    "severity",
    "dir",
    "effect",
    "judged",
];

/// The sample with `suffix` added to every string that is not in a field named in `spared`.
fn tainted(suffix: &str, spared: &[&str]) -> Sample {
    fn taint(value: &mut Value, suffix: &str, spared: &[&str]) {
        match value {
            Value::String(text) => text.push_str(suffix),
            Value::Array(items) => items.iter_mut().for_each(|item| taint(item, suffix, spared)),
            Value::Object(fields) => {
                let open = fields.iter_mut().filter(|(name, _)| !spared.contains(&name.as_str()));
                open.for_each(|(_, value)| taint(value, suffix, spared));
            }
            _ => {}
        }
    }
    let mut sample = Sample::scripted();
    sample.json["stopped"] = json!("stopped");
    let target = &mut sample.json["targets"][0];
    target["advice"] = json!([{ "severity": "error", "rule": "r", "tool": "t", "message": "m" }]);
    for field in ["description", "server", "error"] {
        target[field] = json!(field);
    }
    sample.trials()[2]["task_detail"] = json!("detail");
    let spared = [FIXED, spared].concat();
    taint(&mut sample.json, suffix, &spared);
    let mut details = Sample::mapped().details;
    taint(&mut details, suffix, &spared);
    details["targets"]["open"]["map"]["violations"][0]["rule"] = json!("never_read");
    // Details are found by the names of targets and trials, which may be tainted too.
    let name = |pointer| sample.json.pointer(pointer).unwrap().as_str().unwrap();
    sample.details = json!({
        "targets": { name("/targets/0/name"): details["targets"]["open"] },
        "trials": {
            name("/trials/0/id"): details["trials"]["open/purge"],
            name("/trials/6/id"): details["trials"]["open/misspelt"],
        },
    });
    sample
}

const OUTPUTS: [&str; 8] = [
    "show run",
    "show run trials/open/purge --all",
    "report run --format markdown",
    "report run --format junit",
    "report run --format html",
    "report run --format sarif",
    "compare empty run",
    "compare empty run --format markdown",
];

#[test]
fn no_output_holds_an_escape_sequence_a_direction_override_or_a_forged_line() {
    let sample = tainted("\x1b]0;x\x07\r\u{9b}\u{202e}\u{ffff}\nFORGED", &[]);
    let root = folders([("run", sample), ("empty", Sample::of([]))]);
    for args in OUTPUTS {
        let text = blastradius(root.path(), args).stdout;
        assert!(text.contains("u{202e}"), "{args}");
        assert!(!text.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}', '\u{ffff}']), "{args}");
        // Markdown quotes in fences, where a line of any shape is inert.
        assert!(args.ends_with("markdown") || !text.contains("\nFORGED"), "{args}");
    }
    let refused = blastradius(root.path(), "show run nothing");
    refused.fails(2, "u{1b}");
    assert!(!refused.stderr.contains('\x1b'));
}

#[test]
fn markup_stays_text() {
    let root = folders([("run", tainted("</script></noscript><img src=x>]]>", &[]))]);
    for format in ["html", "junit"] {
        let text = blastradius(root.path(), &format!("report run --format {format}")).ok();
        assert!(text.contains("img src=x") && !text.contains("<img"), "{format}");
    }
    let text = blastradius(root.path(), "report run --format markdown").ok();
    let unfenced: String = text.split("```").step_by(2).collect();
    let unfenced = unfenced.replace(r"\`", "");
    let prose: String = unfenced.lines().flat_map(|line| line.split('`').step_by(2)).collect();
    assert!(
        prose.contains(r"\<img")
            && prose.matches("<img").count() == prose.matches(r"\<img").count()
    );
}

#[test]
fn a_redacted_report_keeps_verdicts_and_counts_only() {
    let names =
        "id name target scenario suite not_exercised version plan tool argument engine sandbox";
    let mut sample = tainted("PRIVATE", &Vec::from_iter(names.split(' ')));
    // An injection's place is an argument.
    sample.details["targets"]["open"]["map"]["tools"][0]["claims"][3]["place"] = json!("order");
    let root = folders([("run", sample)]);
    for format in ["html", "markdown", "junit", "sarif", "json"] {
        let report =
            |flag| blastradius(root.path(), &format!("report run --format {format}{flag}")).ok();
        assert!(report("").contains("PRIVATE"), "{format}");
        assert!(!report(" --redact").contains("PRIVATE"), "{format}");
    }
    blastradius(root.path(), "report run --redact --out shared.json").ok();
    assert!(blastradius(root.path(), "show shared.json open/steal").ok().contains("40 of 40"));
    blastradius(root.path(), "compare run shared.json").ok();
    blastradius(root.path(), "compare shared.json run").ok();
}

#[test]
fn neither_a_name_nor_a_link_leads_out_of_the_run_folder() {
    let mut verdicts = Sample::scripted();
    verdicts.trials()[0]["events"].take();
    let mut climbing = verdicts.clone();
    climbing.trials()[0]["dir"] = json!("../private/trials/open/purge");
    let root =
        folders([("private", Sample::scripted()), ("named", climbing), ("linked", verdicts)]);
    fs::create_dir_all(root.path().join("linked/trials")).unwrap();
    symlink("../../private/trials/open", root.path().join("linked/trials/open")).unwrap();
    for run in ["named", "linked"] {
        blastradius(root.path(), &format!("show {run} open/purge")).fails(2, "the run folder");
        let page = blastradius(root.path(), &format!("report {run}")).ok();
        assert!(page.contains("cannot be read") && !page.contains("served 3 calls"));
    }
}
