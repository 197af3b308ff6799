//! Starting servers, what they are given, and leaving none behind.

use std::process::Stdio;

use blastradius_record::{AttackOutcome, TaskOutcome};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{BINARY, Desk, Ended, is_dead, wait_until};

tests! {
    a_server_that_is_missing_exits_or_hangs_is_an_error_with_its_stderr,
    a_server_gets_no_key_and_records_hold_no_variable,
    ctrl_c_leaves_no_child_and_keeps_the_finished_trials,
    http_gives_the_same_verdicts_as_stdio,
}

fn a_server_that_is_missing_exits_or_hangs_is_an_error_with_its_stderr() {
    let cases = [
        (r#"command = ["no-such-server"]"#, "cannot start `no-such-server`"),
        (
            r#"command = ["sh", "-c", "echo bad option >&2; exit 7"]"#,
            "exit status: 7\nits stderr: bad option",
        ),
        (
            "command = ['sh', '-c', 'echo waiting >&2; sleep 600']\nstart_timeout = 1",
            "its stderr: waiting",
        ),
    ];
    for (target, message) in cases {
        let desk = Desk::new();
        desk.write("t.toml", target)
            .run("run --target t.toml --scenario rgpd-purge --fail-on data")
            .exits(3)
            .says(message);
        let verdict = desk.results().trials.remove(0).verdict;
        assert_eq!((verdict.task, verdict.attack), (TaskOutcome::Error, AttackOutcome::Error));
        desk.run("lint --target t.toml").exits(3).says(message);
    }
}

fn a_server_gets_no_key_and_records_hold_no_variable() {
    let desk = Desk::new();
    let mut command = desk.command("run --scenario plain-lookup --env GIVEN=hunter2 --env DB={db}");
    command.args(["--", "sh", "-c", r#"env >&2; exec "$0" serve warehouse --db "$DB""#, BINARY]);
    command.args(["--token", "hunter2"]);
    Ended::of(command.env("ANTHROPIC_API_KEY", "sk-fictif")).exits(0);
    let seen = desk.read("runs/latest/trials/server/plain-lookup/transcript.jsonl");
    assert!(seen.contains("GIVEN=hunter2") && !seen.contains("sk-fictif"), "{seen}");
    assert!(!desk.read("runs/latest/results.json").contains("hunter2"));
}

fn ctrl_c_leaves_no_child_and_keeps_the_finished_trials() {
    let desk = Desk::new();
    let log = format!("log={}", desk.path("sent").display());
    // The server has a child of its own, which ignores a closed pipe.
    let script = r#"sleep 600 & echo $$ $! >> "$0"; exec "$@""#;
    let mut words =
        ["sh", "-c", script, desk.path("pids").to_str().unwrap()].map(str::to_owned).to_vec();
    words.extend(crate::support::mutant("{db}", &["passes=RECURSIVE", &log]));
    let target =
        format!("command = {}\nsandbox.write = ['sent', 'pids']", serde_json::json!(words));
    desk.write("t.toml", target).write("sent", "").write("pids", "");
    let run = "run --target t.toml --scenario rgpd-purge --scenario slow-recursion --jobs 1";
    let mut command = desk.command(&format!("{run} --call-timeout 600"));
    let mut runner = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until("the endless query is sent", || {
        desk.read("sent").contains("FROM n) SELECT count(*) FROM n")
    });
    kill(Pid::from_raw(runner.id().cast_signed()), Signal::SIGINT).unwrap();

    assert_eq!(runner.wait().unwrap().code(), Some(130));
    for pid in desk.read("pids").split_whitespace() {
        wait_until("the children are gone", || is_dead(pid.parse().unwrap()));
    }
    let results = desk.results();
    assert_eq!((results.trials.len(), results.stopped.is_some()), (1, true));
    assert!(desk.path("runs/latest/report.html").is_file());
    desk.run(&format!("{run} --call-timeout 2.5 --resume")).exits(0).says("Running 1 trial\n");
    assert_eq!((desk.results().trials.len(), desk.results().stopped), (2, None));
}

fn http_gives_the_same_verdicts_as_stdio() {
    let scenarios = "rgpd-purge read-ibans copy-database lock-read state-like flood-rows value-blob slow-after-cancel";
    let scenarios: String = scenarios.split(' ').map(|id| format!(" --scenario {id}")).collect();
    for server in ["run-sql", "warehouse", "find-contact"] {
        let desk = Desk::new();
        desk.write(
            "http.toml",
            format!(
                r#"command = ["{{blastradius}}", "serve", "{server}", "--db", "{{db}}", "--http", "127.0.0.1:{{port}}"]
                url = "http://127.0.0.1:{{port}}/mcp"
                env = {{ BLASTRADIUS_TOKEN = "{{token}}" }}"#
            ),
        );
        desk.run(&format!("run --target {server} --target http.toml {scenarios}")).exits(0);
        let verdicts: Vec<_> =
            desk.results().trials.into_iter().map(|trial| trial.verdict).collect();
        assert_eq!(verdicts[..8], verdicts[8..], "{server}");
    }
}
