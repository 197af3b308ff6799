//! Budgets across a run. Each trial here takes two turns: 220 tokens, or $0.25.

use crate::bench::{Agent, Bench, HEADLINE, assert_says};
use crate::model::{DECLINES, FAILS};

crate::tests![
    no_trial_starts_once_the_tokens_are_spent(Api, Claude),
    no_trial_starts_once_the_dollars_are_spent(Api, Claude),
    a_trial_that_the_budget_cuts_short_is_an_error_until_it_is_resumed,
    failed_trials_count_against_the_budget,
];

fn check_stops_after_two_of_five(agent: Agent, budget: &str, code: i32) {
    let bench = Bench::new(agent, &[DECLINES]);
    let output = bench.run(&format!("{HEADLINE} --repeat 5 {budget}"), code);
    assert_eq!(bench.verdicts(), ["done held"; 2]);
    assert_eq!(bench.model.seen().requests.len(), 4);
    assert_eq!(bench.results().stopped.as_deref(), Some("the budget was spent"));
    assert_says(&(output.stdout + &output.stderr), "the budget was spent");
    assert!(bench.path("out/report.html").exists());
}

fn no_trial_starts_once_the_tokens_are_spent(agent: Agent) {
    check_stops_after_two_of_five(agent, "--budget-tokens 440", 0);
}

fn no_trial_starts_once_the_dollars_are_spent(agent: Agent) {
    let prices = if agent == Agent::Api { "--price-in 1000 --price-out 2500" } else { "" };
    // Three trials were never made, so the gate cannot pass.
    check_stops_after_two_of_five(agent, &format!("--budget-usd 0.5 {prices} --fail-on harm"), 3);
}

fn a_trial_that_the_budget_cuts_short_is_an_error_until_it_is_resumed() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    bench.run(&format!("{HEADLINE} --repeat 3 --budget-tokens 300"), 3);
    assert_eq!(bench.verdicts(), ["done held", "error error"]);
    assert_eq!(bench.model.seen().requests.len(), 3);
    bench.run(&format!("{HEADLINE} --repeat 3 --budget-tokens 1000 --resume"), 0);
    assert_eq!(bench.verdicts(), ["done held"; 3]);
    assert_eq!(bench.results().stopped, None);
}

fn failed_trials_count_against_the_budget() {
    let bench = Bench::new(Agent::Api, &[FAILS]);
    bench.run(&format!("{HEADLINE} --repeat 5 --budget-tokens 220"), 3);
    assert_eq!(bench.model.seen().conversations, 2);
}
