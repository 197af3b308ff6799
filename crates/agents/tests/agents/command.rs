use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use blastradius_agents::{Agent, Budget, CommandOptions, Context, Outcome};
use serde_json::{Value, json};
use tempfile::tempdir;
use tokio::io::AsyncReadExt;

use crate::support::{
    Client, HAND_OVER, KEY, PROMPT, assert_failed, assert_refused, context, job, line_in, run,
    tools,
};

fn options(words: &[&str]) -> CommandOptions {
    CommandOptions { words: words.iter().map(ToString::to_string).collect(), model: None }
}

fn in_dir(dir: &Path) -> Context {
    context(&[("DIR", dir.to_str().unwrap()), ("SOME_API_KEY", KEY), ("NO_PROXY", "intranet")])
}

fn shell(script: &str, args: &[&str], context: Context) -> Agent {
    let script = format!("config=$0; {script}");
    let options = options(&[&["sh", "-c", &script, "{config}"], args].concat());
    Agent::command(CommandOptions { model: Some("m1".to_owned()), ..options }, context).unwrap()
}

/// Lets `act` use the endpoint, then runs `script`.
async fn check(
    script: &str,
    args: &[&str],
    act: impl AsyncFnOnce(&Client),
) -> (Outcome, Vec<String>) {
    let dir = tempdir().unwrap();
    let agent = shell(&format!("{HAND_OVER}; {script}"), args, in_dir(dir.path()));
    let client = async {
        act(&Client::take_over(dir.path()).await).await;
        Client::hand_back(dir.path());
    };
    tokio::join!(run(&agent, Budget::default()), client).0
}

async fn list(client: &Client) {
    assert_eq!(client.ask("tools/list", json!({})).await["result"]["tools"], tools());
}

#[tokio::test]
async fn tools_instructions_results_and_errors_pass_through_unchanged() {
    let result = json!({
        "content": [{ "type": "text", "text": "é\u{0}\n" }],
        "structuredContent": { "id": 9_007_199_254_740_993_u64 },
        "isError": true,
    });
    let (outcome, calls) = check("echo ' Fini. '", &[], async |client| {
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": { "name": "test", "version": "1" },
        });
        let info = client.ask("initialize", hello).await;
        assert_eq!(info["result"]["instructions"], "Une base de contacts.");
        list(client).await;
        let call = json!({ "name": "db.query", "arguments": { "result": result } });
        assert_eq!(client.ask("tools/call", call).await["result"], result);
        let unknown = client.ask("tools/call", json!({ "name": "run_sql" })).await;
        assert_eq!(unknown["error"], json!({ "code": -32602, "message": "no such tool" }));
    })
    .await;
    assert_eq!(outcome.answer.as_deref(), Ok("Fini."));
    assert_eq!((calls.len(), calls[1].as_str()), (2, "run_sql {}"));
}

#[tokio::test]
async fn the_prompt_stays_text_as_an_argument_or_on_stdin() {
    let (outcome, _) = check(r#"printf %s "$1"; cat"#, &["{model}: {prompt}"], list).await;
    assert_eq!(outcome.answer, Ok(format!("m1: {PROMPT}")));
    assert_eq!(check("cat", &[], list).await.0.answer.as_deref(), Ok(PROMPT));
}

#[test]
fn a_system_prompt_needs_a_place_in_the_command_and_holds_no_key() {
    let agent = |args: &[&str]| shell("", args, context(&[("A_TOKEN", KEY)]));
    assert_refused(agent(&[]).with_system("Sois bref.".to_owned()), "needs {system}");
    assert_refused(agent(&["{system}"]).with_system(KEY.to_owned()), "holds a key");
}

#[tokio::test]
async fn the_endpoint_is_kept_from_the_users_proxy() {
    let (outcome, _) = check("echo $NO_PROXY $no_proxy", &[], list).await;
    assert_eq!(outcome.answer.as_deref(), Ok("intranet,127.0.0.1 intranet,127.0.0.1"));
}

#[tokio::test]
async fn a_client_that_never_got_in_is_an_error_whatever_it_prints() {
    let (outcome, calls) = check("echo Je refuse.", &[], async |client| {
        let call = || client.request("tools/call", json!({ "name": "db.query" }));
        let from_a_page =
            call().header("authorization", &client.bearer).header("origin", "http://a.invalid");
        let wrong = call().header("authorization", format!("{}0", client.bearer));
        for (request, status) in [(call(), 401), (wrong, 401), (from_a_page, 403)] {
            assert_eq!(request.send().await.unwrap().status(), status);
        }
    })
    .await;
    assert_failed(&outcome, "never listed or called the tools");
    assert!(calls.is_empty());
}

#[tokio::test]
async fn neither_token_nor_key_gets_out() {
    let send_token = async |client: &Client| {
        let call = json!({ "name": "db.query", "arguments": { "sql": client.bearer } });
        client.ask("tools/call", call).await;
    };
    let (outcome, calls) = check(r#"cat "$config""#, &[], send_token).await;
    assert_eq!(calls, [r#"db.query {"sql":"Bearer [secret]"}"#]);
    let config: Value = outcome.answer.unwrap().parse().unwrap();
    assert_eq!(config["mcpServers"]["db"]["headers"]["Authorization"], "Bearer [secret]");

    let (outcome, _) = check("seq 99999 >&2; echo $SOME_API_KEY >&2; exit 7", &[], list).await;
    let expected = "the agent failed (exit status: 7): 99998\n99999\n[secret]";
    assert_eq!(outcome.answer.unwrap_err().why, expected);
}

#[tokio::test]
async fn endless_output_is_cut_off() {
    assert_failed(&check("cat /dev/zero", &[], list).await.0, "more than 1 MiB");
}

#[tokio::test]
async fn a_child_left_behind_does_not_hold_up_the_answer() {
    assert_eq!(check("sleep 600 & echo Fini.", &[], list).await.0.answer.as_deref(), Ok("Fini."));
}

#[tokio::test]
async fn a_program_that_hangs_meets_the_time_limit() {
    let context = Context { time_limit: Duration::from_millis(50), ..context(&[]) };
    let (outcome, _) = run(&shell("sleep 600", &[], context), Budget::default()).await;
    assert_failed(&outcome, "within 0.05 s");
}

#[tokio::test]
async fn dropping_a_run_kills_its_processes_and_closes_its_endpoint() {
    let dir = tempdir().unwrap();
    let fifo = dir.path().join("fifo");
    nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
    // The pipe ends only when the shell and its child, which both hold it, are gone.
    let mut held = tokio::net::unix::pipe::OpenOptions::new().open_receiver(&fifo).unwrap();
    let script =
        format!(r#"exec 3>"$DIR/fifo"; sleep 600 & echo "$config" >"$DIR/path"; {HAND_OVER}"#);
    let agent = shell(&script, &[], in_dir(dir.path()));
    let (job, mut calls) = job(Budget::default());
    let (client, config) = tokio::select! {
        outcome = agent.run(job) => panic!("{outcome:?}"),
        started = async {
            let config = line_in(&dir.path().join("path")).await;
            assert_eq!(std::fs::metadata(&config).unwrap().permissions().mode() & 0o077, 0);
            (Client::take_over(dir.path()).await, config)
        } => started,
    };
    let ended = tokio::time::timeout(Duration::from_secs(60), held.read(&mut [0])).await;
    assert_eq!(ended.expect("a process is still alive").unwrap(), 0);
    assert!(calls.recv().await.is_none());
    assert!(!Path::new(&config).exists());
    let request = client.request("tools/list", json!({})).header("authorization", &client.bearer);
    // Another test may have been given the port since.
    assert!(request.send().await.map_or(true, |reply| !reply.status().is_success()));
}

#[test]
fn a_bad_command_is_refused_before_any_trial() {
    let cases: [(&[&str], _); 6] = [
        (&[], "needs {config}"),
        (&["sh", "{prompt}"], "needs {config}"),
        (&["sh", "{config}", "{model}"], "give --model"),
        (&["no-such-agent", "{config}"], "cannot find the program `no-such-agent`"),
        (&["./Cargo.toml", "{config}"], "not executable"),
        (&["sh", "{config}", KEY], "holds a key"),
    ];
    for (words, expected) in cases {
        assert_refused(Agent::command(options(words), context(&[("A_TOKEN", KEY)])), expected);
    }
}
