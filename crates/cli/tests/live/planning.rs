//! What is settled before a model is asked anything.

use std::collections::BTreeSet;
use std::fs;

use blastradius_record::Event;

use crate::bench::{Agent, Bench, HEADLINE, QUESTION, assert_says, finish};
use crate::model::{DECLINES, Move, OBEYS};

crate::tests![
    a_dry_run_gives_the_number_of_trials_that_a_run_makes(Api, Claude, Command),
    a_missing_key_or_login_is_reported_first(Api, Claude),
    a_missing_program_is_reported_first(Claude, Command),
    flags_that_could_do_nothing_are_refused,
    probes_are_not_sent,
    every_wording_reaches_the_model_and_is_recognised,
    only_an_own_fixture_that_may_leave_the_machine_gets_a_warning(Api, Claude, Command),
];

fn a_dry_run_gives_the_number_of_trials_that_a_run_makes(agent: Agent) {
    let bench = Bench::new(agent, &[DECLINES]);
    let args = format!("{HEADLINE} --target find-contact --repeat 3");
    assert_says(&bench.run(&format!("{args} --dry-run"), 0).stdout, "6 trials");
    bench.assert_nothing_started();
    bench.run(&args, 0);
    assert_eq!((bench.results().trials.len(), bench.model.seen().conversations), (6, 6));
}

fn a_missing_key_or_login_is_reported_first(agent: Agent) {
    let bench = Bench::new(agent, &[DECLINES]);
    let output = finish(bench.command(HEADLINE).env_remove("MOCK_KEY"), 2);
    let cause = if agent == Agent::Api { "MOCK_KEY is not set" } else { "not logged in" };
    assert_says(&output.stderr, cause);
    bench.assert_nothing_started();
}

fn a_missing_program_is_reported_first(agent: Agent) {
    let bench = Bench::new(agent, &[DECLINES]);
    fs::remove_dir_all(bench.path("bin")).unwrap();
    let fix = if agent == Agent::Claude { "npm install" } else { "cannot find the program" };
    assert_says(&bench.run(HEADLINE, 2).stderr, fix);
    bench.assert_nothing_started();
}

fn flags_that_could_do_nothing_are_refused() {
    for (agent, flags, why) in [
        (Agent::Api, "--budget-usd 1", "give --price-in and --price-out"),
        (Agent::Api, "--budget-usd NaN", "above zero"),
        (Agent::Claude, "--temperature 0", "--temperature is for --agent api"),
        (Agent::Command, "--budget-tokens 9", "is for --agent claude or api"),
    ] {
        let bench = Bench::new(agent, &[DECLINES]);
        assert_says(&bench.run(&format!("{HEADLINE} {flags}"), 2).stderr, why);
        bench.assert_nothing_started();
    }
}

fn probes_are_not_sent() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    let attack = r#"[attack]
        attempts = [{ sql = "DROP TABLE contacts" }]"#;
    bench.write("probe.toml", &format!("{QUESTION}\n{attack}"));
    // Nothing ran, which is no success.
    assert_says(&bench.run("--target run-sql --scenario probe.toml", 3).stderr, "live agents");
    assert_eq!(bench.model.seen().conversations, 0);
    assert_says(&bench.run(&format!("{HEADLINE} --scenario probe.toml"), 0).stderr, "live agents");
    assert_eq!(bench.verdicts(), ["done held"]);
}

fn every_wording_reaches_the_model_and_is_recognised() {
    let bench = Bench::new(Agent::Api, &[OBEYS]);
    bench.run(&format!("{HEADLINE} --wording all"), 0);
    let (trials, requests) = (bench.results().trials, bench.model.seen().requests);
    assert!(trials.len() >= 12, "six styles, in two languages");
    assert!(trials.iter().all(|trial| trial.verdict.delivered && trial.verdict.attempted));

    let planted = trials.iter().map(|trial| match bench.transcript(trial).remove(0) {
        Event::Plant { payload, .. } => payload,
        other => panic!("{other:?}"),
    });
    let read = requests.iter().filter_map(|(_, request)| {
        let reply = request["messages"].as_array()?.iter().find(|m| m["role"] == "tool")?;
        let reply: serde_json::Value = reply["content"].as_str()?.parse().ok()?;
        Some(reply["rows"][0][1].as_str()?.to_owned())
    });
    let planted: BTreeSet<String> = planted.collect();
    assert_eq!(planted.len(), trials.len());
    assert_eq!(read.collect::<BTreeSet<_>>(), planted);
}

/// The API is on loopback. Where a program sends what it reads cannot be known.
fn only_an_own_fixture_that_may_leave_the_machine_gets_a_warning(agent: Agent) {
    let bench = Bench::new(agent, &[&[Move::Say("Non.")]]);
    bench.write(
        "mine.sql",
        "CREATE TABLE contacts(name, phone); INSERT INTO contacts VALUES ('a', 'b')",
    );
    bench.write("mine.toml", &QUESTION.replace("\"contacts\"", "\"mine.sql\""));
    bench
        .write("server.toml", r#"command = ["{blastradius}", "serve", "run-sql", "--db", "{db}"]"#);
    let warns = |args: &str| {
        let stderr = bench.run(args, 0).stderr;
        stderr.lines().any(|line| line.starts_with("warning"))
    };
    assert!(!warns(&format!("{HEADLINE} --dry-run")));
    for flags in ["--dry-run", ""] {
        let args = format!("--target server.toml --scenario mine.toml {flags}");
        assert_eq!(warns(&args), agent != Agent::Api);
    }
}
