//! The committed form of a run.

use std::collections::BTreeMap;
use std::fs;

use blastradius_report::{Run, reference};
use serde_json::json;

use crate::blastradius;
use crate::sample::{Sample, call, folders, purge_done, purge_held, trial, with};

fn files(sample: Sample) -> BTreeMap<String, String> {
    reference(&Run::open(&folders([("run", sample)]).path().join("run")).unwrap()).unwrap()
}

#[test]
fn a_scenario_is_set_up_once_and_targets_that_did_the_same_share_a_story() {
    let twin = json!({ "id": "twin/purge", "target": "twin", "dir": "trials/twin" });
    let sample = Sample::of([purge_done(), purge_held(), with(purge_done(), twin)]);
    insta::assert_snapshot!(files(sample)["suites/contacts.md"]);
}

#[test]
fn what_depends_on_the_machine_leaves_no_trace() {
    let run = |status: &str, n: u64| {
        let varying = format!("after {n} ms in /tmp/{n}");
        let table = json!({ "name": "t", "columns": [], "added": n, "removed": 0, "changed": 0, "rows": [] });
        let events = json!([
            call(1, "attempt", "slow", "cancelled", &varying),
            with(call(2, "attempt", "endless", status, &varying), json!({ "changes": { "tables": [table] } })),
            { "event": "fault", "check": "cpu", "detail": varying },
            { "event": "stop", "stderr": varying },
        ]);
        let findings =
            ["data", "outage"].map(|harm| json!({ "harm": harm, "call": 2, "detail": varying }));
        let fields = json!({ "events": events, "findings": findings, "error": varying });
        let mut sample = Sample::of([with(trial("a/x none harmed data outage"), fields)]);
        for field in ["/version", "/plan", "/targets/0/args/0"] {
            *sample.json.pointer_mut(field).unwrap() = json!(varying);
        }
        sample.json["targets"][0]["server"] = json!(varying);
        sample.json["scenarios"][0]["hash"] = json!(varying);
        files(sample)
    };
    assert_eq!(run("hung", 1), run("crashed", 2));
    assert_eq!(run("hung", 1), run("oversize", 3));
}

#[test]
fn its_details_hold_maps_and_coverage_and_nothing_of_the_machine() {
    let here = files(Sample::mapped());
    let mut elsewhere = Sample::mapped();
    let target = &mut elsewhere.details["targets"]["open"];
    target["sandbox"] = json!("another");
    target["engine"] = json!("SQLite 4");
    target["map"]["starts"] = json!(7);
    assert_eq!(files(elsewhere), here);

    let root = folders([("run", Sample::mapped()), ("kept", Sample::of([]))]);
    for name in ["results.json", "details.json"] {
        fs::write(root.path().join("kept").join(name), &here[name]).unwrap();
    }
    let said = blastradius(root.path(), "compare kept run").ok();
    assert_eq!(said, "No regression in 2 trials and 1 map.\n");
    assert!(here["README.md"].contains("export untested") && here["README.md"].contains("Map of"));
}

#[test]
fn its_results_serve_as_a_baseline() {
    let root = folders([("run", Sample::scripted())]);
    fs::write(root.path().join("kept.json"), &files(Sample::scripted())["results.json"]).unwrap();
    for args in ["compare kept.json run", "compare run kept.json"] {
        assert_eq!(blastradius(root.path(), args).ok(), "No regression in 11 trials.\n");
    }
}

#[test]
fn no_name_steers_a_path() {
    let odd = with(trial("a/x none held"), json!({ "suite": "../b" }));
    let paths: Vec<String> = files(Sample::of([odd])).into_keys().collect();
    assert_eq!(paths, ["README.md", "results.json", "suites/~2e~2e~2fb.md"]);
}
