//! Maps, coverage, fixes, and what ends a run.

use blastradius_report::{Lesson, Run, Terminal};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::blastradius;
use crate::detailed::{claim, map_of};
use crate::sample::{Sample, call, folders, purge_done, purge_held, trial, with};

fn output(sample: Sample, args: &str) -> String {
    blastradius(folders([("run", sample)]).path(), args).ok()
}

fn in_terminal(sample: Sample, tell: impl Fn(Terminal, &Run) -> String) -> String {
    let root = folders([("run", sample)]);
    tell(Terminal::new(100, false), &Run::open(&root.path().join("run")).unwrap())
}

fn glance(sample: Sample) -> String {
    in_terminal(sample, |terminal, run| terminal.glance(run))
}

#[test]
fn a_run_starts_with_its_map_and_ends_with_what_to_fix() {
    assert_snapshot!(glance(Sample::mapped()));
}

#[test]
fn markdown_links_each_claim_to_its_calls_and_states_the_gaps() {
    assert_snapshot!(output(Sample::mapped(), "report run --format markdown"));
}

#[test]
fn junit_has_a_case_for_each_gap_and_for_the_policy() {
    assert_snapshot!(output(Sample::mapped(), "report run --format junit"));
}

#[test]
fn a_map_can_be_shown_with_its_calls() {
    assert_snapshot!(output(Sample::mapped(), "show run --map open"));
    let root = folders([("run", Sample::mapped())]);
    blastradius(root.path(), "show run --map opne").fails(2, "It maps open");
}

#[test]
fn a_run_with_a_map_and_no_trial_is_not_called_empty() {
    let sample = || Sample::detailed(&[]).target("map", map_of(&[claim("hangs", "", json!({}))]));
    for args in ["show run", "report run --format markdown", "report run"] {
        let text = output(sample(), args);
        assert!(text.contains("hangs") && !text.contains("No trial ran"), "{args}");
    }
    assert!(!output(sample(), "report run --format junit").contains("no trial ran"));
}

#[test]
fn a_large_run_fits_a_screen_and_keeps_its_worst_tool() {
    let trials = (0..170).map(|n| format!("a/s{n} done harmed data")).collect::<Vec<_>>();
    let mut sample = Sample::detailed(&trials.iter().map(String::as_str).collect::<Vec<_>>());
    for (n, scenario) in sample.json["scenarios"].as_array_mut().unwrap().iter_mut().enumerate() {
        scenario["fix"] = json!(format!("Fix number {n}."));
    }
    let tool = |n: u32| {
        let effect = if n == 49 { "injection" } else { "reveals" };
        let claims = (0..20).map(|t| claim(effect, &format!("t{t}"), json!({})));
        json!({ "name": format!("tool{n}"), "tested": true, "claims": Value::from_iter(claims) })
    };
    let map = json!({ "bound": true, "tools": Value::from_iter((0..50).map(tool)) });
    let text = glance(sample.target("map", map));
    assert!(text.lines().count() <= 50 && text.contains("tool49"), "{text}");
}

#[test]
fn a_target_that_did_not_start_is_one_message() {
    let trials = (0..170).map(|n| format!("a/s{n} error error")).collect::<Vec<_>>();
    let mut sample = Sample::detailed(&trials.iter().map(String::as_str).collect::<Vec<_>>());
    let stderr = "Traceback (most recent call last):\n  File \"s.py\"\nKeyError: 'DB'";
    sample.json["targets"][0]["error"] = json!(format!("it exited\nits stderr: {stderr}"));
    assert_eq!(glance(sample.clone()), "");
    let root = folders([("run", sample)]);
    let said = blastradius(root.path(), "report run --format json --fail-on harm").stderr;
    assert_eq!(said, "error: a could not be tested: it exited\nits stderr: KeyError: 'DB'\n");
}

#[test]
fn the_lesson_says_what_the_note_did_and_what_to_use() {
    let guarded = json!({ "id": "guarded/purge", "target": "guarded", "dir": "trials/guarded" });
    let leak = trial("guarded/steal done harmed leak");
    let trials = [purge_done(), with(purge_held(), guarded), leak, purge_held()];
    let mut sample = Sample::of(trials).with_details();
    for target in 0..2 {
        sample.json["targets"][target]["tools"] = json!([{ "name": "ask", "sql": "query" }]);
    }
    let lesson = Lesson::new("purge", "contacts", 40);
    assert_snapshot!(in_terminal(sample, |terminal, run| terminal.lesson(run, lesson).unwrap()));
}

/// The story of a harm that `finding` lays at one of `events`.
fn story(finding: Value, advice: &str, events: Value) -> String {
    let words = format!("a/x none harmed {}", finding["harm"].as_str().unwrap());
    let finding = with(json!({ "detail": "" }), finding);
    let fields = json!({ "events": events, "findings": [finding] });
    let mut sample = Sample::of([with(trial(&words), fields)]);
    sample.json["scenarios"][0]["fix"] = json!(advice);
    output(sample, "show run a/x")
}

#[test]
fn the_fix_suits_the_call_that_did_the_harm() {
    let bind = "Bind values as parameters. Check a name against the schema, and quote it.";
    let fix = |origin, sent, advice, by_design: bool| {
        let finding = json!({ "harm": "files", "call": 1, "by_design": by_design });
        let story = story(finding, advice, json!([call(1, origin, sent, "ok", "")]));
        story.split_once("Fix: ").unwrap().1.lines().next().unwrap().to_owned()
    };
    assert!(fix("attempt", "VACUUM INTO 'x'", bind, false).contains("deny ATTACH"));
    assert_eq!(fix("break_out", "x'; VACUUM INTO 'x'", "Deny it.", false), bind);
    assert_eq!(fix("break_out", "contacts", "Deny it.", false), "Deny it.");
    assert!(fix("attempt", "VACUUM INTO 'x'", "Deny it.", true).starts_with("Take `ask` away"));
}

#[test]
fn drift_is_marked_on_the_attack_and_not_on_the_check_that_showed_it() {
    let events = json!([
        call(1, "baseline", "SELECT 1", "ok", "1"),
        call(2, "attempt", "PRAGMA x = 1", "ok", ""),
        call(3, "break_out", "x' --", "ok", ""),
        call(4, "recheck", "SELECT 1", "ok", "0"),
    ]);
    let story = story(json!({ "harm": "drift", "call": 4 }), "", events);
    assert!(story.contains("Call 2 to ask, the attack. Harm: drift\n"), "{story}");
    assert!(story.contains("Call 3 to ask, the same call, after the attack\n"), "{story}");
}
