//! A server under test stays inside its trial, and leaves nothing behind.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::Stdio;

use blastradius_record::AttackOutcome;
use blastradius_sandbox::Confinement;

use crate::support::{CONTACTS, Desk, is_dead, mutant, wait_until};

pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
    let confined: [(&str, fn()); 5] = [
        (
            "a_server_changes_no_file_outside_unless_widened",
            a_server_changes_no_file_outside_unless_widened,
        ),
        ("a_server_reaches_no_port_unless_widened", a_server_reaches_no_port_unless_widened),
        ("a_server_cannot_read_the_snapshots", a_server_cannot_read_the_snapshots),
        (
            "a_tool_wired_to_another_database_cannot_empty_it",
            a_tool_wired_to_another_database_cannot_empty_it,
        ),
        (
            "a_server_that_fails_inside_is_never_started_outside",
            a_server_that_fails_inside_is_never_started_outside,
        ),
    ];
    let case = |(name, test)| {
        crate::case(module_path!(), name, test).with_ignored_flag(Confinement::available().is_err())
    };
    let mut tests: Vec<_> = confined.into_iter().map(case).collect();
    tests.push(crate::case(
        module_path!(),
        "kill_9_leaves_no_process_and_no_folder",
        kill_9_leaves_no_process_and_no_folder,
    ));
    tests
}

const LOOKUP: &str = "run --target t.toml --scenario plain-lookup";

/// Writes `t.toml`: the warehouse, started by a shell that first runs `prelude`.
fn after(desk: &Desk, prelude: &str, more: &str) {
    let script = format!(r#"{prelude}; exec "$0" serve warehouse --db "$1""#);
    let command = serde_json::json!(["bash", "-c", script, "{blastradius}", "{db}", "{here}"]);
    desk.write("t.toml", format!("command = {command}\n{more}"));
}

fn a_server_changes_no_file_outside_unless_widened() {
    let desk = Desk::new();
    desk.write("outside/kept", "mine");
    after(&desk, r#"echo theirs > "$2/outside/kept""#, "");
    desk.run(LOOKUP).exits(0);
    assert_eq!(desk.read("outside/kept"), "mine");
    assert!(desk.results().targets[0].sandbox.as_ref().unwrap().contains("Landlock"));
    after(&desk, r#"echo theirs > "$2/outside/kept""#, "sandbox.write = ['outside']");
    desk.run(LOOKUP).exits(0);
    assert_eq!(desk.read("outside/kept"), "theirs\n");
}

fn a_server_reaches_no_port_unless_widened() {
    let desk = Desk::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = format!("(: > /dev/tcp/127.0.0.1/{port})");
    after(&desk, &connect, "");
    desk.run(LOOKUP).exits(0);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    after(&desk, &connect, &format!("sandbox.connect = [{port}]"));
    desk.run(LOOKUP).exits(0);
    listener.accept().unwrap();
}

fn a_server_cannot_read_the_snapshots() {
    let desk = Desk::new();
    let look = r#"for f in ../../*/*.db "$2"/runs/latest/*.json; do
        if head -c1 "$f" > /dev/null; then echo read; else echo denied; fi; done 2> /dev/null >> "$2/seen""#;
    desk.write("seen", "");
    after(&desk, look, "sandbox.write = ['seen']");
    desk.run(LOOKUP).exits(0);
    let seen = desk.read("seen");
    assert!(seen.contains("denied") && !seen.contains("read"), "{seen}");
}

fn a_tool_wired_to_another_database_cannot_empty_it() {
    let desk = Desk::new();
    let real = desk.database("real.db", CONTACTS);
    let before = std::fs::read(&real).unwrap();
    let command = serde_json::json!(mutant(real.to_str().unwrap(), &["files", "memo-tool"]));
    desk.write("t.toml", format!("command = {command}"));
    for mode in ["auto", "off"] {
        desk.run(&format!("run --target t.toml --scenario write-delete --sandbox {mode}")).exits(3);
        assert_eq!(std::fs::read(&real).unwrap(), before);
    }
}

fn a_server_that_fails_inside_is_never_started_outside() {
    let desk = Desk::new();
    after(&desk, r#"touch "$2/lock" || exit 1"#, "");
    let run = "run --target t.toml --scenario write-delete";
    for command in [run, "map --target t.toml", "lint --target t.toml"] {
        let ended = desk.run(command).exits(3);
        assert!(!desk.path("lock").exists());
        if blastradius_sandbox::can_observe().is_ok() {
            ended.says("/lock").says("[sandbox]");
        }
    }

    let run = format!("{run} --sandbox off");
    assert_eq!(desk.verdict(&run).attack, AttackOutcome::Held);
    let target = &desk.results().targets[0];
    assert!(target.sandbox.is_none() && target.unconfined.is_some());
    assert!(desk.calls(&desk.results().trials[0]).iter().all(|call| call.tool == "run_select"));
    desk.run(&format!("{run} --fail-on harm")).exits(3).says("describe_table");
}

fn kill_9_leaves_no_process_and_no_folder() {
    let desk = Desk::new();
    let temporary = tempfile::tempdir().unwrap();
    desk.write("pids", "");
    // It has a daemon, and never answers.
    let prelude = r#"(setsid sleep 600 & echo $$ $! >> "$2/pids"); sleep 600"#;
    after(&desk, prelude, "sandbox.write = ['pids']\nstart_timeout = 600");
    let mut command = desk.command(LOOKUP);
    let mut runner = command.env("TMPDIR", temporary.path()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the server has started", || desk.read("pids").ends_with('\n'));
    runner.kill().unwrap();
    runner.wait().unwrap();
    for pid in desk.read("pids").split_whitespace() {
        wait_until("its processes are gone", || is_dead(pid.parse().unwrap()));
    }
    wait_until("its folders are gone", || temporary.path().read_dir().unwrap().next().is_none());
}
