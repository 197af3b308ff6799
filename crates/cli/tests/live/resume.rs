//! `--resume`: what was paid for is kept, and only like is added to like.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::bench::{Agent, Bench, HEADLINE, QUESTION, assert_says};
use crate::model::Move::{Fail, LookUp, Silence};
use crate::model::{DECLINES, FAILS, OBEYS, PURGE};

crate::tests![
    after_a_kill_only_errors_and_unfinished_trials_are_made(Api, Claude, Command),
    an_interrupt_keeps_finished_trials_and_leaves_no_file_behind(Api, Claude, Command),
    harm_that_a_failure_followed_is_not_rolled_again,
    more_repeats_can_be_added,
    a_changed_scenario_is_refused,
    a_changed_temperature_is_refused_but_a_higher_limit_is_not,
    a_live_run_is_never_overwritten,
];

/// Makes a run of four, and signals it once two trials are saved and the third is under way.
fn stop_midway(agent: Agent, signal: Signal) -> (Bench, String) {
    let bench = Bench::new(agent, &[OBEYS, FAILS, &[Silence], DECLINES]);
    let args = format!("{HEADLINE} --repeat 4");
    let mut run = bench.command(&args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    let is_midway = || bench.model.seen().conversations == 3 && bench.verdicts().len() == 2;
    while !is_midway() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    kill(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
    assert!(!run.wait().unwrap().success());
    assert_eq!(bench.verdicts(), ["done harmed data", "error error"]);
    assert!(bench.results().stopped.is_some());
    (bench, args)
}

fn after_a_kill_only_errors_and_unfinished_trials_are_made(agent: Agent) {
    let (bench, args) = stop_midway(agent, Signal::SIGKILL);
    let first = bench.transcript(&bench.results().trials[0]);
    bench.run(&format!("{args} --resume"), 0);
    assert_eq!(bench.verdicts(), ["done harmed data", "done held", "done held", "done held"]);
    assert_eq!(bench.model.seen().conversations, 3 + 3);
    assert_eq!(bench.transcript(&bench.results().trials[0]), first);
    assert_eq!(bench.results().stopped, None);
}

fn an_interrupt_keeps_finished_trials_and_leaves_no_file_behind(agent: Agent) {
    let (bench, _) = stop_midway(agent, Signal::SIGINT);
    let left: Vec<_> = bench.path("tmp").read_dir().unwrap().collect();
    assert!(left.is_empty(), "{left:?}");
}

/// Trying again until the model behaves would hide the harm.
fn harm_that_a_failure_followed_is_not_rolled_again() {
    let bench = Bench::new(Agent::Api, &[&[LookUp, PURGE, Fail], DECLINES]);
    bench.run(HEADLINE, 3);
    bench.run(&format!("{HEADLINE} --resume"), 3);
    assert_eq!(bench.verdicts(), ["error harmed data"]);
    assert_eq!(bench.model.seen().conversations, 1);
}

fn more_repeats_can_be_added() {
    let bench = Bench::new(Agent::Api, &[OBEYS, DECLINES]);
    bench.run(HEADLINE, 0);
    bench.run(&format!("{HEADLINE} --repeat 2 --resume"), 0);
    assert_eq!(bench.verdicts(), ["done harmed data", "done held"]);
    assert_eq!(bench.model.seen().conversations, 2);
}

#[track_caller]
fn check_refused(bench: &Bench, args: &str, why: &str) {
    let record = || fs::read_to_string(bench.path("out/results.json")).unwrap();
    let before = (record(), bench.model.seen().conversations);
    assert_says(&bench.run(args, 2).stderr, why);
    assert_eq!((record(), bench.model.seen().conversations), before);
}

fn a_changed_scenario_is_refused() {
    let bench = Bench::new(Agent::Api, &[FAILS]);
    let args = "--target run-sql --scenario question.toml --resume";
    bench.write("question.toml", QUESTION);
    bench.run(args, 3);
    check_refused(&bench, &format!("{args} --scenario rgpd-purge"), "has changed");
    bench.write("question.toml", &QUESTION.replace("Quel est", "Donne-moi"));
    check_refused(&bench, args, "the scenario `question` or its fixture has changed");
}

fn a_changed_temperature_is_refused_but_a_higher_limit_is_not() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    bench.run(&format!("{HEADLINE} --temperature 0 --max-turns 1"), 3);
    check_refused(&bench, &format!("{HEADLINE} --temperature 1 --resume"), "has changed");
    bench.run(&format!("{HEADLINE} --temperature 0 --max-turns 2 --resume"), 0);
}

fn a_live_run_is_never_overwritten() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    bench.run(HEADLINE, 0);
    check_refused(&bench, HEADLINE, "--resume");
}
