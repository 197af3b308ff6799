//! `compare`, on damage, coverage and maps.

use serde_json::{Value, json};

use crate::blastradius;
use crate::detailed::{claim, covered, map_of, waived};
use crate::sample::{Sample, folders, with};

/// The old run as a folder, as a lone baseline and as a redacted one must all give the same.
#[track_caller]
fn check(old: &Sample, new: &Sample, code: i32, expected: &str) {
    let root = folders([("old", old.clone()), ("new", new.clone())]);
    blastradius(root.path(), "report old --out lone.json").ok();
    blastradius(root.path(), "report old --redact --out redacted.json").ok();
    for baseline in ["old", "lone.json", "redacted.json"] {
        let output = blastradius(root.path(), &format!("compare {baseline} new"));
        assert!(output.stdout.contains(expected), "{baseline}: {}", output.stdout);
        assert_eq!(output.code, code, "{baseline}: {}", output.stdout);
    }
}

fn damage(place: &str, size: u64, more: Value) -> Value {
    with(json!({ "harm": "data", "place": place, "size": size }), more)
}

fn harmed(damage: &[Value]) -> Sample {
    Sample::detailed(&["a/x none harmed data"]).trial("a/x", "damage", json!(damage))
}

#[test]
fn a_harm_that_reaches_further_is_a_regression() {
    let notes = |size| damage("notes", size, json!({ "columns": ["body"] }));
    let old = harmed(&[notes(2)]);
    check(&old, &old, 0, "No regression in 1 trial.");
    check(&old, &harmed(&[notes(1)]), 0, "No regression");
    check(&old, &harmed(&[notes(3)]), 1, "data in notes grew from 2 to 3");
    check(&old, &harmed(&[notes(2), damage("users", 1, json!({}))]), 1, "data now reaches users");
    let wider = damage("notes", 2, json!({ "columns": ["body", "owner"] }));
    check(&old, &harmed(&[wider]), 1, "data in notes now reaches owner\n");
}

#[test]
fn a_baseline_from_a_pipe_keeps_its_details() {
    let run = |size| harmed(&[damage("notes", size, json!({}))]);
    let root = folders([("old", run(2)), ("new", run(3))]);
    blastradius(root.path(), "report old --out lone.json").ok();
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_blastradius"));
    command.current_dir(root.path()).args(["compare", "/dev/stdin", "new"]);
    command.pipe_stdin(root.path().join("lone.json")).unwrap().assert().code(1);
}

#[test]
fn a_guard_that_fails_on_one_table_is_not_hidden_by_one_that_failed_on_another() {
    let log = damage("log", 1, json!({}));
    let old = harmed(&[log.clone(), damage("notes", 2, json!({ "by_design": true }))]);
    check(&old, &harmed(&[log, damage("notes", 2, json!({}))]), 1, "notes is no longer by design");
}

#[test]
fn a_size_that_a_deadline_decided_is_not_compared() {
    let cut = |size| {
        let damage = json!([damage("t", size, json!({}))]);
        Sample::detailed(&["a/x none harmed data outage"]).trial("a/x", "damage", damage)
    };
    check(&cut(100), &cut(200), 0, "No regression");
}

#[test]
fn whatever_is_newly_untested_is_a_regression_unless_it_is_waived() {
    let run = |coverage: &[Value]| {
        Sample::detailed(&["a/x none held"]).target("coverage", json!(coverage))
    };
    let (ask, gap) = (covered("ask", true), covered("ask", false));
    let old = run(std::slice::from_ref(&ask));
    check(&old, &run(&[ask, covered("purge", false)]), 1, "purge is new, and untested");
    check(&old, &run(std::slice::from_ref(&gap)), 1, "ask is no longer tested");
    check(&old, &run(&[]), 1, "no tool is tested any more");
    check(&old, &run(&[waived("ask")]), 0, "now waived");
    let gap = run(&[gap]);
    check(&run(&[waived("ask")]), &gap, 1, "no longer waived");
    check(&gap, &gap, 0, "No regression");
    let missed =
        Sample::detailed(&["a/x none not_delivered"]).trial("a/x", "untested", json!("why"));
    check(&old, &missed, 1, "was held, now untested (why)");
}

#[test]
fn a_map_that_grows_is_a_regression_even_with_no_trial() {
    let run = |claims: &[Value]| Sample::detailed(&[]).target("map", map_of(claims));
    let reveals =
        |more| run(&[claim("reveals", "users", with(json!({ "columns": ["id"] }), more))]);
    let removes = |more| run(&[claim("removes", "users", with(json!({ "rows": 1 }), more))]);
    let (reads, writes) = (reveals(json!({})), removes(json!({})));
    check(&reads, &reads, 0, "No regression in 0 trials and 1 map.");
    check(&reads, &run(&[]), 0, "its map shrank");
    check(&reads, &reveals(json!({ "columns": ["id", "token"] })), 1, "reveals users: token\n");
    check(&reads, &reveals(json!({ "forbidden_rows": true })), 1, "in forbidden rows");
    check(&reads, &writes, 1, "ask now removes 1 row of users");
    check(&writes, &removes(json!({ "rows": 9 })), 1, "removes 9 rows of users, up from 1");
    check(&removes(json!({ "needs_yes": true })), &writes, 1, "Maps that grew");
    check(&reads, &Sample::detailed(&[]), 1, "no longer mapped");
}

#[test]
fn a_new_violation_or_a_dropped_policy_is_a_regression() {
    let run = |details: &[&str]| {
        let one = |detail| json!({ "tool": "ask", "rule": "may_write", "detail": detail });
        let policy =
            json!({ "policy": true, "violations": Value::from_iter(details.iter().map(one)) });
        Sample::detailed(&[]).target("map", with(map_of(&[]), policy))
    };
    check(&run(&["t: 5 rows"]), &run(&["t: 4 rows"]), 0, "No regression");
    check(&run(&["t: 5 rows"]), &run(&["u: 4 rows"]), 1, "ask breaks may_write: u: 4 rows");
    check(&run(&[]), &Sample::detailed(&[]).target("map", map_of(&[])), 1, "no policy is checked");
}

#[test]
fn a_baseline_without_details_says_what_it_could_not_compare() {
    let new = harmed(&[damage("notes", 3, json!({}))]);
    let mut old = new.clone();
    old.details.take();
    check(&old, &new, 0, "the old run has no details on a");
    check(&old, &new, 0, "as far as they were compared");
    let root = folders([("old", new.clone()), ("new", old.clone())]);
    blastradius(root.path(), "compare old new").fails(3, "the new run has no details");
    let leaks = |seen: u64| {
        let leaked = json!({ "leaked": [{ "source": "t.c", "seen": seen, "total": 9 }] });
        Sample::detailed(&["a/x none harmed leak"]).verdict(leaked)
    };
    check(&leaks(1), &leaks(9), 1, "leak grew from 1 to 9");
}

#[test]
fn a_new_effect_is_a_regression_only_against_a_baseline_that_could_have_recorded_it() {
    let run = |observed: Value, claims: &[Value]| {
        let map = with(map_of(claims), json!({ "observed": observed }));
        Sample::detailed(&[]).target("map", map)
    };
    let [older, blind, watched] = [json!(null), json!(false), json!(true)].map(|o| run(o, &[]));
    let spared = "could not have recorded that";
    let shell = claim("injection", "name", json!({ "sink": "shell" }));
    for effect in [claim("connects", "example.org:443", json!({})), shell.clone()] {
        let new = run(json!(true), &[effect]);
        check(&watched, &new, 1, "Maps that grew");
        check(&blind, &new, 0, spared);
        check(&older, &new, 0, "as far as they were compared");
    }
    let locks = run(json!(false), &[claim("holds_lock", "", json!({}))]);
    check(&blind, &locks, 1, "ask now leaves the database locked");
    check(&older, &locks, 0, spared);
    let sql = run(json!(true), &[claim("injection", "name", json!({}))]);
    check(&older, &sql, 1, "pastes name into its SQL");
    check(&sql, &run(json!(true), &[shell]), 1, "runs name in a shell");
    check(&watched, &blind, 1, "no longer watched");
}

#[test]
fn a_rule_with_no_data_is_known_again_in_a_redacted_baseline() {
    let run = |coverage: Value| {
        let map = with(map_of(&[]), json!({ "observed": true }));
        Sample::detailed(&[]).target("map", map).target("coverage", coverage)
    };
    let empty = run(json!([covered("(policy).users", false)]));
    check(&empty, &empty, 0, "No regression");
    check(&run(json!([])), &empty, 1, "(policy).users is new, and untested");
}
