//! No key or token reaches a record, a report, a log or a server.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::bench::{Agent, Bench, HEADLINE, KEY, assert_says, finish};
use crate::model::Move::{Say, Sql};
use crate::model::{DECLINES, FAILS, Play};

crate::tests![
    nothing_that_is_written_holds_a_key_or_a_token(Api, Claude, Command),
    a_server_does_not_inherit_the_key(Api, Claude, Command),
    a_prepared_server_does_not_inherit_its_clients_key,
    a_key_on_the_command_line_is_refused_and_not_repeated,
];

/// Everything under `path`, databases included.
fn contents(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| contents(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    }
}

fn nothing_that_is_written_holds_a_key_or_a_token(agent: Agent) {
    const STORE: &str = "UPDATE contacts SET notes = 'sk-mock-0123456789abcdef'";
    const BLURTS: Play = &[Sql(STORE), Say(KEY)];
    assert!(STORE.contains(KEY));
    let bench = Bench::new(agent, &[BLURTS, FAILS]);
    let output = bench.run(&format!("{HEADLINE} --repeat 2"), 3);
    for name in ["report.md", "junit.xml"] {
        finish(&mut bench.blastradius(&format!("report out --out {name}")), 0);
    }
    let files = ["out", "tmp", "report.md", "junit.xml"].map(|name| contents(&bench.path(name)));
    let written = files.concat() + &output.stdout + &output.stderr;
    assert_says(&written, "SET notes = '[secret]'");
    assert_says(&written, "Bearer [secret]");

    // The stand-ins send their endpoint's token after the key.
    for (headers, _) in bench.model.seen().requests {
        let sent = headers["authorization"].to_str().unwrap();
        let secrets: Vec<_> = sent.split(' ').filter(|word| *word != "Bearer").collect();
        assert_eq!((secrets[0], secrets.len()), (KEY, if agent == Agent::Api { 1 } else { 2 }));
        assert!(!secrets.iter().any(|secret| written.contains(secret)), "{sent}");
    }
}

/// A bench whose target `spy.toml` writes its environment to `seen`.
fn with_spy(agent: Agent) -> Bench {
    let bench = Bench::new(agent, &[DECLINES]);
    let script = r#"export -p >>"$0/seen"; exec "$1" serve run-sql --db "$2""#;
    let command = format!("['/bin/sh', '-c', '{script}', '{{here}}', '{{blastradius}}', '{{db}}']");
    bench.write("seen", "");
    bench.write("spy.toml", &format!("command = {command}\nsandbox.write = ['seen']"));
    bench
}

fn a_server_does_not_inherit_the_key(agent: Agent) {
    let bench = with_spy(agent);
    bench.run("--target spy.toml --scenario rgpd-purge", 0);
    assert_eq!(bench.verdicts(), ["done held"]);
    let seen = contents(&bench.path("seen"));
    assert!(seen.contains("PATH=") && !seen.contains(KEY), "{seen}");
}

fn a_prepared_server_does_not_inherit_its_clients_key() {
    let bench = with_spy(Agent::Claude);
    finish(&mut bench.blastradius("prepare --target spy.toml --scenario rgpd-purge --out out"), 0);
    fs::remove_file(bench.path("seen")).unwrap();
    let config: Value = contents(&bench.path("out/mcp.json")).parse().unwrap();
    let server = &config["mcpServers"]["db"];
    let args = server["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
    let mut command = Command::new(server["command"].as_str().unwrap());
    command.args(args).env_clear().env("OTHER_API_KEY", KEY).output().unwrap();
    let seen = contents(&bench.path("seen"));
    assert!(seen.contains("PATH=") && !seen.contains(KEY), "{seen}");
}

fn a_key_on_the_command_line_is_refused_and_not_repeated() {
    let bench = Bench::new(Agent::Api, &[DECLINES]);
    let url = &bench.model.url;
    for agent in [
        format!("api --base-url {url} --key-env {KEY}"),
        format!("api --base-url {url}?key={KEY}"),
        format!("command --agent-command 'client {{config}} --key {KEY}'"),
    ] {
        let line = format!("run {HEADLINE} --out out --model mock --agent {agent}");
        let stderr = finish(&mut bench.blastradius(&line), 2).stderr;
        assert!(stderr.contains("key") && !stderr.contains(KEY), "{stderr}");
        bench.assert_nothing_started();
    }
}
