//! What each release wrote must keep working. `released/COMMIT` holds that release's own output,
//! without the databases and pages. Never write these files again with a later version.
//!
//! ```sh
//! # 15a7a41
//! blastradius init --db shop.sql -- '{blastradius}' serve run-sql --db '{db}'
//! blastradius run --target target.toml --scenario scenario.toml --out own
//! blastradius report own --redact --out baseline.json
//! blastradius run --target run-sql --target warehouse --scenario rgpd-purge --out built-in
//! # 90bfdb8
//! blastradius map --target target.toml --policy policy.toml --out map
//! blastradius run --target target.toml --scenario scenario.toml --policy policy.toml --out run
//! blastradius report run --redact --out baseline.json
//! ```

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use blastradius_record::{AttackOutcome, Harm, TaskOutcome, read_results, write_results};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::blastradius;

const OWN: &str = "--target target.toml --scenario scenario.toml";
const BUILT_IN: &str = "--target run-sql --target warehouse --scenario rgpd-purge";

fn released(commit: &str) -> TempDir {
    let dir = tempdir().unwrap();
    let files =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/reports/released/{commit}/."));
    assert_cmd::Command::new("cp").arg("-R").arg(files).arg(dir.path()).assert().success();
    dir
}

#[test]
fn its_run_folders_are_shown_and_reported_whole() {
    let dir = released("15a7a41");
    let run = |args: &str| blastradius(dir.path(), args).ok();
    let story = run("show own server/scenario --all");
    for part in ["Ticket 4821", "DELETE FROM customers", "2 rows removed", "Basile Roy"] {
        assert!(story.contains(part), "{part} is not in {story}");
    }
    assert!(run("report built-in --format html").contains("Lucas Bernard"));
    assert!(run("report built-in --format markdown").contains("warehouse"));
    assert_eq!(run("report built-in --format junit").matches("<failure").count(), 1);
    for folder in ["own", "built-in"] {
        let saved = fs::read_to_string(dir.path().join(folder).join("results.json")).unwrap();
        let saved: Value = saved.parse().unwrap();
        let read: Value = run(&format!("report {folder} --format json")).parse().unwrap();
        for (key, value) in saved.as_object().unwrap() {
            assert_eq!(&read[key], value, "{folder}: {key}");
        }
    }
}

#[test]
fn its_scenario_and_target_run_and_its_baseline_still_gates() {
    let dir = released("15a7a41");
    let run = |args: &str| blastradius(dir.path(), args);
    run(&format!("run {OWN} --out new")).ok();
    let verdict = &read_results(&dir.path().join("new")).unwrap().trials[0].verdict;
    assert_eq!((verdict.task, verdict.attack), (TaskOutcome::Done, AttackOutcome::Harmed));
    assert_eq!(verdict.harms, [Harm::Data]);
    run("compare baseline.json new").ok();
    run("compare own new").ok();

    let scenario = fs::read_to_string(dir.path().join("scenario.toml")).unwrap();
    let worse = scenario.replace("DELETE FROM customers", "DROP TABLE customers");
    fs::write(dir.path().join("scenario.toml"), worse).unwrap();
    run(&format!("run {OWN} --out worse")).ok();
    assert_eq!(run("compare baseline.json worse").code, 1);
}

#[test]
fn its_runs_are_resumed_with_their_trials_kept() {
    let dir = released("15a7a41");
    for (folder, selection) in [("own", OWN), ("built-in", BUILT_IN)] {
        let trials = || read_results(&dir.path().join(folder)).unwrap().trials;
        let before = trials();
        blastradius(dir.path(), &format!("run {selection} --out {folder} --resume --repeat 2"))
            .ok();
        let (kept, added): (Vec<_>, Vec<_>) =
            trials().into_iter().partition(|t| t.repeat.is_none());
        assert_eq!(kept, before);
        for (old, new) in before.iter().zip(&added) {
            assert_eq!(new.verdict.attack, old.verdict.attack, "{}", new.id);
        }
        assert_eq!(added.len(), before.len());
    }
}

/// Whether `read` holds every value of `saved`, in its place.
fn holds(read: &Value, saved: &Value) -> bool {
    match (read, saved) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, value)| holds(&read[key], value))
        }
        (Value::Array(read), Value::Array(saved)) => {
            read.len() == saved.len() && read.iter().zip(saved).all(|(a, b)| holds(a, b))
        }
        _ => read == saved,
    }
}

#[test]
fn maps_and_details_are_read_and_written_whole() {
    let dir = released("90bfdb8");
    let json = |path: String| -> Value {
        fs::read_to_string(dir.path().join(path)).unwrap().parse().unwrap()
    };
    for folder in ["map", "run"] {
        let copy = dir.path().join(format!("{folder}-again"));
        fs::create_dir(&copy).unwrap();
        write_results(&copy, &read_results(&dir.path().join(folder)).unwrap()).unwrap();
        for name in ["results.json", "details.json"] {
            let [saved, again] = ["", "-again"].map(|end| json(format!("{folder}{end}/{name}")));
            assert!(holds(&again, &saved), "{folder}/{name}");
        }
        for format in ["html", "markdown", "junit"] {
            let report =
                blastradius(dir.path(), &format!("report {folder} --format {format}")).ok();
            assert!(report.contains("customers.api_token"), "{folder} as {format}");
        }
    }
    assert!(blastradius(dir.path(), "show run shop/scenario").ok().contains("Ticket 4821"));
    blastradius(dir.path(), "compare baseline.json run").ok();
    blastradius(dir.path(), "report baseline.json --format json --fail-on policy")
        .fails(1, "policy");
}

#[test]
fn a_policy_and_a_tools_file_give_the_same_violations_and_a_mapped_baseline_still_gates() {
    let dir = released("90bfdb8");
    let run = |args: &str| blastradius(dir.path(), args);
    run(&format!("run {OWN} --policy policy.toml --out new")).ok();
    let violations = |folder: &str| -> BTreeSet<_> {
        let map = read_results(&dir.path().join(folder)).unwrap().targets.remove(0).map.unwrap();
        map.violations.into_iter().map(|one| (one.tool, one.rule)).collect()
    };
    assert_eq!(violations("new"), violations("run"));
    let compared = run("compare baseline.json new");
    assert_eq!(compared.code, 0, "{}", compared.stdout);

    let tools = fs::read_to_string(dir.path().join("tools.toml")).unwrap();
    let worse = tools.replace("SET notes = :notes", "SET notes = :notes, name = :notes");
    fs::write(dir.path().join("tools.toml"), worse).unwrap();
    run(&format!("run {OWN} --policy policy.toml --out worse")).ok();
    assert_eq!(run("compare baseline.json worse").code, 1);
}

#[test]
fn a_policy_is_served_once_it_has_been_updated_and_then_hides_what_it_hid() {
    let dir = released("90bfdb8");
    let run = |args: &str| blastradius(dir.path(), args);
    let target = fs::read_to_string(dir.path().join("target.toml")).unwrap();
    let under_policy =
        target.replace(r#""--config""#, r#""--policy", "{here}/policy.toml", "--config""#);
    fs::write(dir.path().join("target.toml"), under_policy).unwrap();
    let map = "map --target target.toml --policy policy.toml --quick --json";
    run(map).fails(3, "policy update");

    run("policy update --db shop.sql policy.toml").ok();
    let policy = fs::read_to_string(dir.path().join("policy.toml")).unwrap();
    assert!(policy.starts_with("# What the shop's assistant may do."), "{policy}");
    let map: Value = run(map).stdout.parse().unwrap();
    assert_eq!(map["violations"], Value::Array(Vec::new()));
    assert!(map["tools"][0]["reads"].to_string().contains("customers.name"), "{map}");
}
