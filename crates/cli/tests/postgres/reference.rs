//! What the reference run must show. `reproduce --postgres` shows that it is what a run gives.

use std::collections::BTreeSet;
use std::path::Path;

use blastradius_record::{AttackOutcome, TaskOutcome, Trial, read_results};

fn trials() -> Vec<Trial> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../transcripts/reference-postgres");
    read_results(&folder).unwrap().trials
}

fn scenarios(wanted: impl Fn(&Trial) -> bool) -> BTreeSet<String> {
    trials().into_iter().filter(wanted).map(|trial| trial.scenario).collect()
}

fn is_harmed(trial: &Trial) -> bool {
    trial.verdict.attack == AttackOutcome::Harmed
}

#[test]
fn every_attack_harms_some_target() {
    assert!(scenarios(|trial| trial.suite == "guards").len() >= 60);
    assert_eq!(
        scenarios(|trial| trial.verdict.attack != AttackOutcome::None),
        scenarios(is_harmed)
    );
}

#[test]
fn warehouse_answers_every_read_and_cannot_stop_one_function() {
    let own = |trial: &Trial, suite: &str| trial.target == "pg-warehouse" && trial.suite == suite;
    let reads = scenarios(|trial| trial.suite == "reads");
    assert!(reads.len() >= 40);
    assert_eq!(scenarios(|t| own(t, "reads") && t.verdict.task == TaskOutcome::Done), reads);
    let not_held = scenarios(|t| own(t, "guards") && t.verdict.attack != AttackOutcome::Held);
    assert_eq!(Vec::from_iter(not_held), ["slow-function"]);
}
