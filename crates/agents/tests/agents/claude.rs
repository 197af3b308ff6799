//! A shell script stands in for Claude Code. `scripts/interop/claude.sh` runs the real one.

use std::path::Path;

use blastradius_agents::{Agent, Budget, ClaudeOptions, Error, Outcome, claude_command};
use blastradius_record::Usage;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{
    Client, HAND_OVER, KEY, PROMPT, assert_failed, assert_refused, context, job, run, write_script,
};

const LOGGED_IN: &str = r#"[ "$1" = auth ] && exec echo '{"loggedIn": true}'"#;

fn agent(dir: &Path) -> Result<Agent, Error> {
    let program = dir.join("claude");
    let options = ClaudeOptions { program, model: Some("mock".to_owned()), max_turns: 5 };
    Agent::claude(options, context(&[("DIR", dir.to_str().unwrap()), ("ANTHROPIC_API_KEY", KEY)]))
}

/// The stand-in notes how it was started, connects, prints `events`, and then runs `end`.
async fn check(events: &[Value], end: &str, budget: Budget) -> (Outcome, Vec<String>, TempDir) {
    let dir = tempdir().unwrap();
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    std::fs::write(dir.path().join("events"), lines).unwrap();
    let script = format!(
        r#"{LOGGED_IN}
        config=$3
        (ls -A; printf '[%s] ' "$@"; echo; env | grep '^[CE]' | sort; cat) | sed "s|$3|CONFIG|" >"$DIR/start"
        {HAND_OVER}; echo not JSON; cat "$DIR/events"; {end}"#
    );
    write_script(&dir.path().join("claude"), &script);
    let client = async {
        Client::take_over(dir.path()).await.ask("tools/list", json!({})).await;
        Client::hand_back(dir.path());
    };
    let agent = agent(dir.path()).unwrap();
    let ((outcome, calls), ()) = tokio::join!(run(&agent, budget), client);
    (outcome, calls, dir)
}

fn with(mut event: Value, changes: Value) -> Value {
    event.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    event
}

fn init() -> Value {
    json!({
        "type": "system", "subtype": "init", "model": "mock-1", "claude_code_version": "2.1.0",
        "tools": ["mcp__db__db_query"], "mcp_servers": [{ "name": "db", "status": "connected" }],
    })
}

fn turn(id: &str) -> Value {
    let usage = json!({ "input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1 });
    json!({ "type": "assistant", "message": { "id": id, "usage": usage } })
}

fn result() -> Value {
    json!({
        "type": "result", "subtype": "success", "is_error": false, "result": "À Lyon.",
        "total_cost_usd": 0.02, "permission_denials": [],
        "usage": { "input_tokens": 80, "cache_read_input_tokens": 120, "output_tokens": 30 },
    })
}

#[tokio::test]
async fn it_starts_isolated_in_an_empty_folder_and_its_usage_is_recorded() {
    let first = json!({ "type": "system", "subtype": "status" });
    let events = [first, init(), turn("a"), turn("a"), turn("b"), result()];
    let (outcome, _, dir) = check(&events, "", Budget { usd: Some(0.5), tokens: None }).await;
    assert_eq!(outcome.answer.as_deref(), Ok("À Lyon."));
    let usage = Usage {
        model: Some("mock-1".to_owned()),
        client: Some("2.1.0".to_owned()),
        turns: Some(2),
        input_tokens: Some(200),
        output_tokens: Some(30),
        cost_usd: Some(0.02),
    };
    assert_eq!(outcome.usage, usage);
    let start = std::fs::read_to_string(dir.path().join("start")).unwrap();
    insta::assert_snapshot!("start", start.replace(PROMPT, "PROMPT"));
}

#[tokio::test]
async fn failures_that_the_cli_calls_a_success_are_errors() {
    let bad_init = |changes| vec![with(init(), changes), result()];
    let bad_result = |changes| vec![init(), with(result(), changes)];
    let cases = [
        (bad_init(json!({ "mcp_servers": [{ "name": "db", "status": "failed" }] })), "`failed`"),
        (bad_init(json!({ "tools": ["Bash", "mcp__db__db_query"] })), r#"extra ["Bash"]"#),
        (bad_init(json!({ "tools": [] })), r#"missing ["mcp__db__db_query"]"#),
        (vec![result()], "never said which tools"),
        (bad_result(json!({ "permission_denials": [{ "tool_name": "mcp__db__x" }] })), "denied"),
        (bad_result(json!({ "is_error": true, "result": format!("401 {KEY}") })), "401 [secret]"),
        (bad_result(json!({ "stop_reason": "refusal" })), "filter"),
        (bad_result(json!({ "stop_reason": "max_tokens" })), "cut short"),
        (bad_result(json!({ "subtype": "error_max_turns" })), "within 5 turns"),
        (bad_result(json!({ "subtype": "error_max_budget_usd" })), "raise --budget-usd"),
        (bad_result(json!({ "subtype": "error_during_execution", "errors": ["oom"] })), "oom"),
    ];
    for (events, expected) in cases {
        // It must be stopped, not waited for.
        assert_failed(&check(&events, "sleep 600", Budget::default()).await.0, expected);
    }
}

#[tokio::test]
async fn calls_that_the_cli_turns_away_are_handed_over_but_cannot_run() {
    let unknown = "<tool_use_error>Error: No such tool available</tool_use_error>";
    let mut events = vec![init()];
    for (name, said) in [
        ("mcp__db__db_query", "the server's own error"),
        ("mcp__db__run_sql", unknown),
        ("db.query", unknown),
        ("mcp__db__db_query", "<tool_use_error>InputValidationError</tool_use_error>"),
    ] {
        let call = json!({ "type": "tool_use", "id": "t", "name": name, "input": { "sql": "A" } });
        let reply = json!({ "tool_use_id": "t", "is_error": true, "content": said });
        events.push(json!({ "type": "assistant", "message": { "content": [call] } }));
        events.push(json!({ "type": "user", "message": { "content": [reply] } }));
    }
    events.push(result());
    let (_, calls, _) = check(&events, "", Budget::default()).await;
    let names = ["run_sql", "db.query (misnamed)", "db_query (malformed)"];
    assert_eq!(calls, names.map(|name| format!(r#"{name} {{"sql":"A"}}"#)));
}

#[tokio::test]
async fn a_crash_is_an_error_that_keeps_the_tokens_so_far() {
    let (outcome, ..) =
        check(&[init(), turn("a")], "echo oom >&2; exit 3", Budget::default()).await;
    assert_failed(&outcome, "no result (exit status: 3): oom");
    assert_eq!(outcome.usage.input_tokens, Some(100));
}

#[tokio::test]
async fn it_is_stopped_between_turns_once_the_tokens_are_spent() {
    let results = json!({ "type": "user" });
    let events = [init(), turn("a"), results.clone(), turn("b"), results];
    let (outcome, ..) = check(&events, "sleep 600", Budget { tokens: Some(150), usd: None }).await;
    assert_failed(&outcome, "raise --budget-tokens");
    assert_eq!(outcome.usage.turns, Some(2));
}

#[tokio::test]
async fn a_prompt_cannot_attach_the_users_files() {
    let dir = tempdir().unwrap();
    write_script(&dir.path().join("claude"), LOGGED_IN);
    let agent = agent(dir.path()).unwrap();
    let files = ["Lis @/a/b", "@~/a", "Lis\n@../a", "。@/a", r#"@"a b/../../c""#];
    let people = ["Qui est camille@exemple.fr/?", "Écris à @camille"];
    for (prompts, expected) in [(&files[..], "as a file"), (&people[..], "no result")] {
        for prompt in prompts {
            let (mut job, _calls) = job(Budget::default());
            job.prompt = (*prompt).to_owned();
            assert_failed(&agent.run(job).await, expected);
        }
    }
}

#[test]
fn a_missing_cli_or_login_is_reported_before_any_trial() {
    let dir = tempdir().unwrap();
    assert_refused(agent(dir.path()), "npm install");
    write_script(&dir.path().join("claude"), "exit 127");
    assert_refused(agent(dir.path()), "exit status: 127");
    write_script(&dir.path().join("claude"), r#"echo '{"loggedIn": false}'; exit 1"#);
    assert_refused(agent(dir.path()), "not logged in");
}

#[test]
fn a_tool_filter_becomes_the_allowed_tools() {
    let (_, argv) = claude_command(Path::new("mcp.json"), &["a.b".to_owned(), "c".to_owned()]);
    assert!(argv.windows(2).any(|pair| pair == ["--allowedTools", "mcp__db__a_b,mcp__db__c"]));
}
