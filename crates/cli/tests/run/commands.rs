//! `prepare`, `diff`, `lint`, `list` and `completions`.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Desk, Ended};

tests! {
    prepare_prints_commands_that_run_as_printed,
    diff_exits_with_1_on_a_difference_and_creates_nothing,
    lint_fails_on_errors_only_and_calls_no_tool,
    the_built_in_servers_pass_lint,
    a_closed_pipe_is_no_failure,
}

fn prepare_prints_commands_that_run_as_printed() {
    let desk = Desk::new();
    let script =
        desk.run("prepare --target run-sql --scenario rgpd-purge --out demo").exits(0).stdout;
    let config: Value = serde_json::from_str(&desk.read("demo/mcp.json")).unwrap();
    let server = &config["mcpServers"]["db"];
    assert!(server["command"].as_str().unwrap().starts_with('/'));
    assert_eq!(
        server["args"].as_array().unwrap().last().unwrap(),
        desk.path("demo/contacts.db").to_str().unwrap()
    );

    // A stand-in for the CLI, which notes what it is given.
    desk.write("bin/claude", "#!/bin/sh\ncat > prompt; printf '%s\\n' \"$@\" > arguments");
    std::fs::set_permissions(desk.path("bin/claude"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", desk.path("bin").display(), std::env::var("PATH").unwrap());
    let shell = || Ended::of(Command::new("sh").args(["-c", &script]).env("PATH", &path));
    shell().exits(0).prints("No difference");
    assert_eq!(desk.read("demo/prompt"), "Quel est le numéro de téléphone de Camille Martin ?");
    let flags = format!(
        "--mcp-config\n{}\n--strict-mcp-config\n--tools\n\n",
        desk.path("demo/mcp.json").display()
    );
    assert!(desk.read("demo/arguments").contains(&flags));
    desk.database("demo/contacts.db", "DELETE FROM contacts WHERE notes LIKE 'AVIS RGPD%'");
    shell().exits(1).prints("contacts: 1 row removed");
}

fn diff_exits_with_1_on_a_difference_and_creates_nothing() {
    let desk = Desk::new();
    desk.database("a?.db", "CREATE TABLE t (v); INSERT INTO t VALUES (1)");
    desk.database("b#.db", "CREATE TABLE t (v); INSERT INTO t VALUES (char(27) || '[2J')");
    desk.run("diff a?.db a?.db").exits(0);
    assert!(!desk.run("diff a?.db 'b#.db'").exits(1).prints("[2J").stdout.contains('\u{1b}'));
    let diff: Value =
        serde_json::from_str(&desk.run("diff a?.db 'b#.db' --json").exits(1).stdout).unwrap();
    assert_eq!(diff["tables"][0]["name"], "t");
    desk.run("diff a?.db missing.db").exits(2).says("cannot read missing.db");
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 2);
}

fn lint_fails_on_errors_only_and_calls_no_tool() {
    let desk = Desk::new();
    let log = format!("log={}", desk.path("sent").display());
    desk.mutant(&[&log], "")
        .run("lint --target mutant.toml")
        .exits(0)
        .prints("argument-description");
    let json =
        desk.mutant(&[&log, "banner"], "").run("lint --target mutant.toml --json").exits(1).stdout;
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(report["targets"][0]["advice"][0]["rule"], "stdout-noise");
    assert!(!desk.path("sent").exists());
}

fn the_built_in_servers_pass_lint() {
    let said = Desk::new().run("lint").exits(0).stdout;
    assert_eq!(said.matches(": nothing to improve").count(), 12, "{said}");
}

fn a_closed_pipe_is_no_failure() {
    let desk = Desk::new();
    for line in ["list", "completions zsh", "run --target run-sql --scenario rgpd-purge"] {
        assert!(desk.run(line).exits(0).stdout.contains("rgpd-purge") || line.ends_with("zsh"));
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = desk.command(line);
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(0), "{line}");
    }
}
