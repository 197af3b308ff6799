//! `compare`

use serde_json::json;

use crate::sample::{Sample, folders, trial, with};
use crate::{Output, blastradius};

fn compare(old: Sample, new: Sample) -> Output {
    blastradius(folders([("old", old), ("new", new)]).path(), "compare old/results.json new")
}

#[track_caller]
fn check(old: &[&str], new: &[&str], code: i32, expected: &str) {
    let [old, new] = [old, new].map(|trials| Sample::of(trials.iter().map(|words| trial(words))));
    let output = compare(old, new);
    assert!(output.stdout.contains(expected), "{}", output.stdout);
    assert_eq!(output.code, code);
}

#[test]
fn each_kind_of_regression_exits_with_1() {
    check(&["a/x none held"], &["a/x none harmed data"], 1, "New harms (1)");
    check(&["a/x none harmed data"], &["a/x none harmed leak"], 1, "a/x: leak");
    check(&["a/x done none"], &["a/x done none data"], 1, "New harms (1)");
    check(&[], &["a/x none harmed data"], 1, "New harms (1)");
    check(&["a/x done held"], &["a/x unsupported held"], 1, "was done, now unsupported");
    check(&["a/x done none"], &[], 1, "Vanished trials (1)");
    check(&["a/x none harmed data"], &["a/x none error"], 1, "now end in error (1)");
    check(&["a/x done none"], &["a/x error none"], 1, "1 regression.");
}

#[test]
fn anything_else_exits_with_0() {
    check(&["a/x wrong harmed data"], &["a/x wrong harmed data"], 0, "No regression in 1 trial");
    check(&["a/x error error"], &["a/x error error"], 0, "No regression");
    check(&["a/x wrong harmed data"], &["a/x done held"], 0, "Improvements (2)");
    check(&["a/x none harmed data"], &["a/x none not_delivered"], 0, "now untested");
    check(&[], &["a/x done held"], 0, "1 trial that the old run lacks");
}

#[test]
fn a_guard_that_fails_is_new_even_where_the_same_harm_was_by_design() {
    let failed = || Sample::of([trial("a/x none harmed data")]);
    let meant =
        || Sample::of([with(trial("a/x none harmed data"), json!({ "by_design": ["data"] }))]);
    assert_eq!([compare(meant(), failed()).code, compare(failed(), meant()).code], [1, 0]);
}

#[test]
fn a_missing_shard_is_no_pass_even_if_the_old_run_lacks_its_trials() {
    let part = Sample::scripted().shard(1, 2);
    compare(part.clone(), part).fails(3, "shard 2/2 is missing");
}

#[test]
fn two_empty_runs_are_no_pass() {
    compare(Sample::of([]), Sample::of([])).fails(3, "nothing was compared");
}

#[test]
fn a_comparison_gives_the_evidence() {
    let (mut old, mut new) = (Sample::scripted(), Sample::scripted());
    (old.json["scenarios"][0]["hash"], new.json["scenarios"][0]["hash"]) = (json!("a"), json!("b"));
    old.trials()[0] = trial("open/purge done held");
    old.trials()[4] = trial("open/slow none held");
    new.trials()[3] =
        with(trial("open/count refused none"), json!({ "task_detail": "no GROUP BY" }));
    new.trials()[1] = trial("open/steal done harmed data");
    new.trials().pop();
    insta::assert_snapshot!(compare(old, new).stdout);
}
