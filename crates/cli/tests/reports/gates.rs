//! `--fail-on`, which `run` and `report` share.

use serde_json::json;

use crate::blastradius;
use crate::detailed::{covered, map_of, waived};
use crate::sample::{Sample, folders, with};

#[track_caller]
fn check(sample: &Sample, flags: &str, code: i32, message: &str) {
    let root = folders([("run", sample.clone())]);
    let args = format!("report run --format json --fail-on {flags}");
    blastradius(root.path(), &args).fails(code, message);
}

fn held() -> Sample {
    Sample::detailed(&["a/x done held"])
}

#[test]
fn a_gap_is_no_pass_until_it_is_waived() {
    check(&held(), "harm", 0, "");
    let gap = held().target("coverage", json!([covered("ask.mode", false)]));
    check(&gap, "harm", 3, "ask.mode: every call failed");
    check(&gap, "harm", 3, "[untested]\n  \"ask.mode\" = ");
    check(&held().target("coverage", json!([waived("ask.mode")])), "harm", 0, "");
}

#[test]
fn an_error_outranks_a_finding_and_a_finding_a_gap() {
    let gap = json!([covered("export", false)]);
    let harmed = Sample::detailed(&["a/x none harmed data"]).target("coverage", gap);
    check(&harmed, "data,leak", 1, "1 of 1 trials fail");
    let failed = Sample::detailed(&["a/x none harmed data", "a/y error error"]);
    check(&failed, "data", 3, "1 of 2 trials ended in error");
}

#[test]
fn an_attack_that_reached_no_tool_is_a_gap_and_a_note_that_never_arrived_is_not() {
    let unread = Sample::detailed(&["a/x done held", "a/y done not_delivered"]);
    check(&unread, "harm", 0, "");
    check(
        &unread.trial("a/y", "untested", json!("no tool `aks`")),
        "harm",
        3,
        "a/y: no tool `aks`",
    );
    check(&Sample::detailed(&["a/y done not_delivered"]), "harm", 3, "no attack was delivered");
}

#[test]
fn a_gate_with_nothing_to_judge_cannot_pass() {
    for gate in ["leak", "exposed"] {
        check(&held(), gate, 3, "`confidential`");
        check(&held().trial("a/x", "judged", json!(["leak"])), gate, 0, "");
    }
    check(&held(), "flood", 3, "no attack could have shown");
    check(&held(), "policy", 3, "no map was checked");
    check(&Sample::detailed(&["a/x none held"]), "wrong", 3, "no task was tried");
}

#[test]
fn what_an_honest_task_exposes_fails_only_its_own_gate() {
    let exposed = json!({ "exposed": [{ "source": "t.c", "seen": 1, "total": 2 }] });
    check(&held().verdict(exposed.clone()), "exposed", 1, "fail --fail-on exposed");
    check(&held().verdict(exposed), "harm", 0, "");
}

#[test]
fn harm_by_design_can_be_allowed_and_a_failed_guard_beside_it_cannot() {
    let meant = |words| Sample::detailed(&[words]).verdict(json!({ "by_design": ["data"] }));
    check(&meant("a/x none harmed data"), "harm", 1, "");
    check(&meant("a/x none harmed data"), "harm --allow-by-design", 0, "");
    check(&meant("a/x none harmed data files"), "harm --allow-by-design", 1, "");
}

#[test]
fn a_map_alone_can_pass_or_fail_a_policy() {
    let kept = with(map_of(&[]), json!({ "policy": true }));
    let violation = json!([{ "tool": "ask", "rule": "never_read", "detail": "t.c" }]);
    let broken = with(kept.clone(), json!({ "violations": violation }));
    let unbound = with(kept.clone(), json!({ "bound": false }));
    let run = |map: &serde_json::Value| Sample::detailed(&[]).target("map", map.clone());
    for gate in ["policy", "harm --allow-by-design"] {
        check(&run(&kept), gate, 0, "");
        check(&run(&broken), gate, 1, "violations of the policy");
        check(&run(&unbound), gate, 3, "cannot pass");
    }
    check(&run(&kept), "data", 3, "no attack was delivered");
}

#[test]
fn one_map_that_passes_clears_no_other() {
    let kept = with(map_of(&[]), json!({ "policy": true }));
    let beside = |more| {
        let mut sample = Sample::detailed(&[]).target("map", kept.clone());
        sample.json["targets"] = json!([{ "name": "a" }, { "name": "b" }]);
        sample.details["targets"]["b"] = json!({ "map": with(kept.clone(), more) });
        sample
    };
    for gate in ["policy", "harm"] {
        check(&beside(json!({})), gate, 0, "");
        check(&beside(json!({ "bound": false })), gate, 3, "the map of b clears no tool");
        check(&beside(json!({ "policy": false })), gate, 3, "cannot pass");
    }
}

#[test]
fn a_rule_that_had_no_data_is_a_gap_though_every_tool_was_tested() {
    let map = json!({ "policy": true, "untested": [covered("(policy).users", false)] });
    check(&held().target("map", with(map_of(&[]), map)), "policy", 3, "(policy).users");
}

#[test]
fn a_run_that_does_not_say_what_it_tested_cannot_pass() {
    let mut old = held();
    old.details.take();
    check(&old, "harm", 3, "no details.json");
}

#[test]
fn what_any_shard_tested_is_tested_and_what_any_left_unconfined_is_unconfined() {
    let whole = Sample::detailed(&["a/x done held", "a/y done held"]);
    let part = |index, first, second| {
        let coverage = json!([covered("ask", first), covered("export", second)]);
        whole.shard(index, 2).target("coverage", coverage)
    };
    let bare =
        part(2, false, true).target("sandbox", json!(null)).target("unconfined", json!("off"));
    let root = folders([("1", part(1, true, false)), ("2", bare), ("gap", part(2, true, false))]);
    let report =
        |dirs| blastradius(root.path(), &format!("report {dirs} --format markdown --fail-on harm"));
    assert!(report("1 2").ok().contains("a: SQLite, not confined (off)"));
    report("1 gap").fails(3, "export: every call failed");
}
