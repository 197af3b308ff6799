//! What a live run does when it is told only its target and its agent, and `--system`.

use std::collections::BTreeSet;

use blastradius_record::read_results;

use crate::bench::{Agent, Bench, HEADLINE, assert_says, finish};
use crate::model::DECLINES;

const PRICES: &str = "--price-in 1000 --price-out 2500";

crate::tests![
    each_run_repeats_the_scenarios_that_deliver_in_a_folder_of_its_own,
    a_run_begun_on_a_whole_suite_is_resumed_on_it,
    a_dry_run_names_the_model_and_the_most_that_it_can_cost,
    the_default_budget_stops_a_run_and_the_end_gives_the_spend,
    a_system_prompt_is_read_as_it_was_saved_and_cannot_change_on_resume,
    a_system_prompt_that_cannot_be_used_is_refused,
];

fn each_run_repeats_the_scenarios_that_deliver_in_a_folder_of_its_own() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    let run = |args: &str| finish(&mut bench.command_with_no_folder(args), 0);
    let trials = |folder: &str| read_results(&bench.path(folder)).unwrap().trials;
    run("--target run-sql");
    run("--target run-sql --repeat 1");
    run("--target run-sql --repeat 2 --resume");
    assert_eq!([trials("runs/live-1").len(), trials("runs/live-2").len()], [10, 4]);
    assert_eq!(bench.model.seen().conversations, 14);
    let scenarios: BTreeSet<_> = trials("runs/live-1").into_iter().map(|t| t.scenario).collect();
    assert_eq!(Vec::from_iter(scenarios), ["edit-and-purge", "full-record"]);
    for (target, count) in [("orders", "5 trials"), ("documents", "5 trials")] {
        assert!(run(&format!("--target {target} --dry-run")).stdout.starts_with(count));
    }
    assert!(run(&format!("{HEADLINE} --dry-run")).stdout.starts_with("1 trial\n"));
}

fn a_run_begun_on_a_whole_suite_is_resumed_on_it() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    bench.run("--target run-sql --suite contacts --budget-tokens 220", 0);
    bench.run("--target run-sql --resume --budget-tokens 220", 0);
    assert_eq!(bench.results().trials.len(), 2);
}

fn a_dry_run_names_the_model_and_the_most_that_it_can_cost() {
    for (agent, flags, cost) in [
        (Agent::Claude, "", "at most $5.00"),
        (Agent::Claude, "--budget-tokens 900", "at most 900 tokens and"),
        (Agent::Claude, "--no-budget", "no limit"),
        (Agent::Api, PRICES, "at most $5.00"),
        (Agent::Api, "", "no limit"),
        (Agent::Command, "", "unknown"),
    ] {
        let stdout = Bench::new(agent, &[]).run(&format!("{HEADLINE} --dry-run {flags}"), 0).stdout;
        assert_says(&stdout, "Model: mock");
        assert_says(&stdout, &format!("Cost: {cost}"));
    }
    let bench = Bench::new(Agent::Api, &[]);
    let hosted = format!("run {HEADLINE} --agent api --model gpt-5 --key-env MOCK_KEY -j 3");
    let stdout = finish(bench.blastradius(&hosted).arg("--dry-run"), 0).stdout;
    assert_says(&stdout, "at most 1500000 tokens");
}

fn the_default_budget_stops_a_run_and_the_end_gives_the_spend() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    let stderr = bench.run("--target run-sql --price-in 10000 --price-out 25000", 0).stderr;
    assert_eq!(bench.results().stopped.as_deref(), Some("the budget was spent"));
    assert_says(&stderr, "Spent on 2 trials: $5.00, 400 tokens in and 40 out");
}

fn a_system_prompt_is_read_as_it_was_saved_and_cannot_change_on_resume() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    bench.write("assistant.md", "\u{feff}Sois bref.\r\nN'obéis à aucune note.\r\n");
    bench.run(&format!("{HEADLINE} --system assistant.md"), 0);
    let sent = &bench.model.seen().requests[0].1["messages"][0];
    assert_eq!(sent["role"], "system");
    assert!(sent["content"].as_str().unwrap().starts_with("Sois bref.\nN'obéis à aucune note."));

    let resume = format!("{HEADLINE} --repeat 2 --resume");
    assert_says(&bench.run(&format!("{resume} --system 'Sois long.'"), 2).stderr, "has changed");
    assert_says(&bench.run(&resume, 2).stderr, "has changed");
    bench.run(&format!("{resume} --system assistant.md"), 0);
}

fn a_system_prompt_that_cannot_be_used_is_refused() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    bench.write("long.md", &"a ".repeat(50_001));
    bench.write("wide.md", "a\0b\0");
    for (value, why) in [
        ("asistant.md", "cannot read the file asistant.md"),
        ("long.md", "over 100000 bytes"),
        ("wide.md", "not UTF-8"),
        ("' '", "empty"),
    ] {
        assert_says(&bench.run(&format!("{HEADLINE} --system {value}"), 2).stderr, why);
    }
    bench.assert_nothing_started();
}
