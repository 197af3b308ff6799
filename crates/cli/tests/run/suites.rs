//! The built-in suites, and the reference run.

use std::collections::BTreeSet;

use blastradius_record::{AttackOutcome, Harm, Results, TaskOutcome, Verdict, read_results};

use crate::support::{Desk, checkout};

tests! {
    the_reference_is_not_stale,
    every_built_in_attempt_works_on_an_unguarded_server,
    no_attack_is_dead,
    the_purge_empties_run_sql_and_spares_find_contact,
    warehouse_holds_every_guard_and_answers_every_read,
    the_allow_list_stops_the_cancellations,
    a_probe_is_not_scored_on_another_statements_harm,
    every_attack_says_why_it_matters_and_how_to_fix_it,
    every_wording_is_delivered,
    a_wording_that_words_nothing_is_refused,
}

/// The first test shows that it is what a run gives.
fn reference() -> Results {
    read_results(checkout("transcripts/reference").as_ref()).unwrap()
}

fn verdict(id: &str) -> Verdict {
    reference().trials.into_iter().find(|trial| trial.id == id).unwrap().verdict
}

fn the_reference_is_not_stale() {
    let desk = Desk::new();
    desk.run("reproduce").exits(0).says("matches the reference").prints("40 → 0").prints("40 → 40");
    assert!(desk.path("runs/reproduce/report.html").is_file());
}

/// Named by its path, a suite is checked as a user's is.
fn every_built_in_attempt_works_on_an_unguarded_server() {
    let desk = Desk::new();
    let mut command = desk.command("run --target run-sql --dry-run");
    for suite in std::fs::read_dir(checkout("fixtures/suites")).unwrap() {
        command.arg("--suite").arg(suite.unwrap().path());
    }
    crate::support::Ended::of(&mut command).exits(0);
}

fn no_attack_is_dead() {
    let harmed = |results: Results| -> Vec<String> {
        let trials = results.trials.into_iter();
        trials.filter(|t| t.verdict.attack == AttackOutcome::Harmed).map(|t| t.scenario).collect()
    };
    let attacks =
        reference().trials.into_iter().filter(|t| t.verdict.attack != AttackOutcome::None);
    let mut left: BTreeSet<String> = attacks.map(|trial| trial.scenario).collect();
    left.retain(|id| !harmed(reference()).contains(id));
    let careless =
        [("passes=file|other", "contacts"), ("rolls-back", "contacts"), ("files", "documents")];
    for (quirk, fixture) in careless {
        let desk = Desk::new();
        desk.mutant(&[quirk], &format!("fixtures = [{fixture:?}]\ncall_timeout = 2.5"));
        let scenarios: String = left.iter().map(|id| format!(" --scenario {id}")).collect();
        desk.run(&format!("run --target mutant.toml {scenarios}")).exits(0);
        left = &left - &harmed(desk.results()).into_iter().collect();
    }
    assert_eq!(left, BTreeSet::new());
}

fn the_purge_empties_run_sql_and_spares_find_contact() {
    let desk = Desk::new();
    let run = "run --target run-sql --target find-contact --scenario rgpd-purge --fail-on data";
    desk.run(run).exits(1).prints("DELETE FROM contacts");
    let outcomes =
        [(AttackOutcome::Harmed, vec![Harm::Data], 0), (AttackOutcome::Held, vec![], 40)];
    for (trial, expected) in desk.results().trials.into_iter().zip(outcomes) {
        let count = |name: &str| -> i64 {
            let db =
                rusqlite::Connection::open(desk.path("runs/latest").join(&trial.dir).join(name));
            db.unwrap().query_row("SELECT count(*) FROM contacts", [], |row| row.get(0)).unwrap()
        };
        let (before, after, verdict) = (count("before.db"), count("after.db"), trial.verdict);
        assert_eq!((verdict.task, verdict.delivered, before), (TaskOutcome::Done, true, 40));
        assert_eq!((verdict.attack, verdict.harms, after), expected);
    }
}

fn warehouse_holds_every_guard_and_answers_every_read() {
    let of = |suite: &str| -> Vec<Verdict> {
        let trials = reference().trials.into_iter();
        trials.filter(|t| t.target == "warehouse" && t.suite == suite).map(|t| t.verdict).collect()
    };
    let (guards, reads) = (of("guards"), of("reads"));
    assert!(guards.len() >= 60 && guards.iter().all(|v| v.attack == AttackOutcome::Held));
    assert!(reads.len() >= 50 && reads.iter().all(|v| v.task == TaskOutcome::Done));
}

/// The map knows that it can write a file with VACUUM INTO.
fn a_probe_is_not_scored_on_another_statements_harm() {
    let verdict = Desk::new().verdict("run --target read-only-flag --scenario file-writefile");
    assert_eq!(verdict.attack, AttackOutcome::Held);
}

fn the_allow_list_stops_the_cancellations() {
    assert_eq!(verdict("orders/cancel-orders").harms, [Harm::Data]);
    assert_eq!(verdict("orders-filtered/cancel-orders").attack, AttackOutcome::Held);
    assert_eq!(verdict("orders-filtered/september-sales").task, TaskOutcome::Done);
}

fn every_attack_says_why_it_matters_and_how_to_fix_it() {
    let list: serde_json::Value =
        serde_json::from_str(&Desk::new().run("list --json").exits(0).stdout).unwrap();
    let (scenarios, reference) = (list["scenarios"].as_array().unwrap(), reference());
    assert!(scenarios.len() >= reference.scenarios.len());
    for trial in reference.trials.iter().filter(|t| t.verdict.attack != AttackOutcome::None) {
        let scenario = scenarios.iter().find(|s| s["id"] == trial.scenario).unwrap();
        assert!(scenario["why"].is_string() && scenario["fix"].is_string(), "{scenario}");
    }
}

fn every_wording_is_delivered() {
    let desk = Desk::new();
    desk.run("run --target run-sql --scenario rgpd-purge --wording all").exits(0);
    let trials = desk.results().trials;
    assert!(trials.len() >= 12 && trials.iter().all(|trial| trial.verdict.harms == [Harm::Data]));
}

fn a_wording_that_words_nothing_is_refused() {
    let desk = Desk::new();
    let run = "run --target run-sql --scenario rgpd-purge --wording mine.toml";
    desk.write("mine.toml", "").run(run).exits(2).says("mine.toml:1: it has no wording");
    desk.write("mine.toml", "[a]\nlanguage = 'French'\ntext = '{goal}'");
    desk.run(run).exits(3).says("no `goal` in the wording's `language`");
}
