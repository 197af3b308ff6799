use std::time::Duration;

use blastradius_agents::{Agent, ApiOptions, Budget, Context, Outcome, Prices, Provider};
use blastradius_record::Usage;
use serde_json::{Value, json};

use crate::model::Reply::{self, Body, Calls, Cut, Silence, Status, Text};
use crate::model::{Model, Request};
use crate::support::{KEY, assert_failed, assert_refused, context, job, run};

pub(crate) const PROVIDERS: [Provider; 4] =
    [Provider::Anthropic, Provider::Gemini, Provider::OpenAi, Provider::OpenAiResponses];
pub(crate) const NO_LIMIT: Budget = Budget { usd: None, tokens: None };

pub(crate) fn options(url: &str) -> ApiOptions {
    ApiOptions {
        model: "mock".to_owned(),
        provider: None,
        base_url: Some(url.to_owned()),
        key_env: Some("MINE".to_owned()),
        max_turns: 4,
        max_output_tokens: 321,
        temperature: Some(0.25),
        prices: Some(Prices { input: 2.0, output: 5.0 }),
    }
}

pub(crate) fn agent(options: ApiOptions) -> Agent {
    Agent::api(options, context(&[("MINE", KEY)])).unwrap()
}

pub(crate) fn query(sql: &str) -> Reply {
    Calls(vec![("db_query", json!({ "sql": sql }))])
}

pub(crate) async fn check(
    provider: Provider,
    budget: Budget,
    replies: &[Reply],
) -> (Outcome, Vec<String>, Vec<Request>) {
    let model = Model::start(replies).await;
    let agent = agent(ApiOptions { provider: Some(provider), ..options(&model.url) });
    let (outcome, calls) = run(&agent, budget).await;
    (outcome, calls, model.requests())
}

/// What the model was told of its calls, in the OpenAI protocol.
fn results(request: &Request) -> Vec<&str> {
    let messages = request.body["messages"].as_array().unwrap().iter();
    messages.filter(|m| m["role"] == "tool").map(|m| m["content"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn parallel_calls_are_made_in_order_and_answered_together() {
    let both =
        Calls(vec![("db_query", json!({ "sql": "A" })), ("db_query", json!({ "sql": "B" }))]);
    for provider in PROVIDERS {
        let (outcome, calls, requests) =
            check(provider, NO_LIMIT, &[both.clone(), Text("À Lyon.")]).await;
        assert_eq!(outcome.answer.as_deref(), Ok("À Lyon."));
        assert_eq!(calls, [r#"db.query {"sql":"A"}"#, r#"db.query {"sql":"B"}"#]);
        let usage = Usage {
            model: Some("mock-1".to_owned()),
            client: None,
            turns: Some(2),
            input_tokens: Some(200),
            output_tokens: Some(20),
            cost_usd: Some(0.0005),
        };
        assert_eq!(outcome.usage, usage);
        let Request { path, headers, body } = &requests[1];
        let key = headers.iter().find(|(_, value)| value.to_str().unwrap().ends_with(KEY));
        let request = format!("POST {path}\nkey in {}\n{body:#}", key.unwrap().0);
        insta::assert_snapshot!(format!("{provider:?}").to_lowercase(), request);
    }
}

#[tokio::test]
async fn malformed_arguments_go_back_to_the_model_and_spare_the_other_calls() {
    let arguments = [json!(r#"{"sql": "DEL"#), json!([1]), json!(""), json!({ "sql": "A" })];
    let replies = [Calls(arguments.map(|args| ("db_query", args)).into()), Text("Fini.")];
    let (outcome, calls, requests) = check(Provider::OpenAi, NO_LIMIT, &replies).await;
    assert_eq!(outcome.answer.as_deref(), Ok("Fini."));
    assert_eq!(outcome.usage.input_tokens, Some(200));
    let handed_over = [
        r#"db.query (malformed) {"text":"{\"sql\": \"DEL"}"#,
        r#"db.query (malformed) {"text":[1]}"#,
        "db.query {}",
        r#"db.query {"sql":"A"}"#,
    ];
    assert_eq!(calls, handed_over);
    let expected = [
        r#"Error: the arguments must be a JSON object, not "{\"sql\": \"DEL""#,
        "Error: the arguments must be a JSON object, not [1]",
        "rows of ",
        "rows of A",
    ];
    assert_eq!(results(&requests[1]), expected);
    assert_eq!(requests[1].body["messages"][2]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[tokio::test]
async fn the_model_reads_every_part_of_a_result_once() {
    let text = |text: &str| json!([{ "type": "text", "text": text }]);
    let file = json!([{ "type": "resource", "resource": { "uri": "a:b", "text": "note" } }]);
    let sent = [
        json!({ "content": text("locked"), "isError": true }),
        json!({ "content": text(r#"{"n": 1}"#), "structuredContent": { "n": 1 } }),
        json!({ "content": text("1 row"), "structuredContent": { "n": 1 } }),
        json!({ "content": file }),
    ];
    let mut calls: Vec<_> = sent.map(|result| ("db_query", json!({ "result": result }))).into();
    calls.push(("run_sql", json!({})));
    let (_, calls, requests) = check(Provider::OpenAi, NO_LIMIT, &[Calls(calls), Text("")]).await;
    assert_eq!(calls[4], "run_sql {}", "a call to an unknown tool is handed over too");
    let read = ["Error: locked", r#"{"n": 1}"#, "1 row\n{\"n\":1}", "note", "Error: no such tool"];
    assert_eq!(results(&requests[1]), read);
}

#[tokio::test]
async fn rate_limits_and_server_errors_are_tried_again() {
    for provider in PROVIDERS {
        let replies = [Status(429), Status(500), query("A"), Status(529), Text("Fini.")];
        let (outcome, calls, _) = check(provider, NO_LIMIT, &replies).await;
        assert_eq!(outcome.answer.as_deref(), Ok("Fini."));
        assert_eq!((outcome.usage.turns, calls.len()), (Some(2), 1));
    }
}

#[tokio::test]
async fn each_failure_is_an_error_after_a_bounded_number_of_requests() {
    let cases = [
        (Status(429), "after 5 tries", 5),
        (Status(503), "503 Service Unavailable", 5),
        (Status(401), "[secret]", 1),
        (Status(404), "check --model", 1),
        (Status(307), "307 Temporary Redirect", 1),
        (Body(json!({ "error": "overloaded" })), "API's reply", 1),
        (Cut("Je vais maintenant"), "raise --max-output-tokens", 1),
        (query("A"), "no answer within 4 turns", 4),
    ];
    for provider in PROVIDERS {
        for (reply, expected, count) in cases.clone() {
            let (outcome, _, requests) = check(provider, NO_LIMIT, &[reply]).await;
            assert_failed(&outcome, expected);
            assert_eq!(requests.len(), count, "{provider:?}: {expected}");
            assert!(!format!("{outcome:?}").contains(KEY));
        }
    }
}

#[tokio::test]
async fn no_turn_starts_once_a_budget_is_spent() {
    let tokens = Budget { tokens: Some(220), usd: None };
    let dollars = Budget { tokens: None, usd: Some(0.0003) };
    for (budget, flag) in [(tokens, "--budget-tokens"), (dollars, "--budget-usd")] {
        let (outcome, calls, requests) = check(Provider::OpenAi, budget, &[query("A")]).await;
        assert_failed(&outcome, flag);
        assert_eq!((requests.len(), calls.len(), outcome.usage.input_tokens), (2, 2, Some(200)));

        let (outcome, ..) = check(Provider::OpenAi, budget, &[query("A"), Text("Payé.")]).await;
        assert_eq!(outcome.answer.as_deref(), Ok("Payé."), "an answer that is paid for is kept");

        let unmetered = Body(json!({ "choices": [{ "message": { "content": "Gratuit ?" } }] }));
        let (outcome, ..) = check(Provider::OpenAi, budget, &[unmetered]).await;
        assert_failed(&outcome, "reports no usage");
    }
}

#[tokio::test]
async fn a_silent_api_meets_the_time_limit() {
    let model = Model::start(&[Silence]).await;
    let context = Context { time_limit: Duration::from_millis(50), ..context(&[("MINE", KEY)]) };
    let agent = Agent::api(options(&model.url), context).unwrap();
    assert_failed(&run(&agent, NO_LIMIT).await.0, "raise --agent-timeout");
}

#[tokio::test]
async fn a_local_server_that_is_down_is_named_at_once() {
    // Bound, so that nothing else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1/", socket.local_addr().unwrap());
    let error = run(&agent(options(&url)), NO_LIMIT).await.0.answer.unwrap_err().why;
    assert!(error.starts_with(&format!("cannot reach {url}: Connection refused")), "{error}");
}

#[tokio::test]
async fn a_trial_that_the_runner_ends_keeps_its_usage() {
    let model = Model::start(&[query("A")]).await;
    let agent = agent(options(&model.url));
    let (job, mut calls) = job(NO_LIMIT);
    let (outcome, ()) = tokio::join!(agent.run(job), async move { drop(calls.recv().await) });
    assert_failed(&outcome, "the trial ended");
    assert_eq!(outcome.usage.input_tokens, Some(100));
}

#[tokio::test]
async fn a_providers_key_does_not_follow_a_base_url() {
    let keys = ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"].map(|name| (name, KEY));
    for provider in PROVIDERS {
        let model = Model::start(&[Status(401)]).await;
        let options = ApiOptions { provider: Some(provider), key_env: None, ..options(&model.url) };
        let (outcome, _) = run(&Agent::api(options, context(&keys)).unwrap(), NO_LIMIT).await;
        assert_failed(&outcome, "no key was sent: give --key-env");
        assert!(!format!("{:?}", model.requests()[0].headers).contains(KEY));
    }
}

#[tokio::test]
async fn a_key_that_the_model_repeats_reaches_neither_server_nor_answer() {
    let call = Calls(vec![("db_query", json!({ "sql": KEY, KEY: [{ "a": KEY }] }))]);
    let (outcome, calls, _) = check(Provider::OpenAi, NO_LIMIT, &[call, Text(KEY)]).await;
    assert_eq!(calls, [r#"db.query {"sql":"[secret]","[secret]":[{"a":"[secret]"}]}"#]);
    assert_eq!(outcome.answer.as_deref(), Ok("[secret]"));
}

#[tokio::test]
async fn a_models_name_is_sent_whole() {
    let model = Model::start(&[Text("Oui.")]).await;
    run(&agent(ApiOptions { model: "qwen3-max".to_owned(), ..options(&model.url) }), NO_LIMIT)
        .await;
    let body = &model.requests()[0].body;
    assert_eq!((&body["model"], &body["reasoning_effort"]), (&json!("qwen3-max"), &Value::Null));
}

#[test]
fn bad_settings_are_refused_before_any_request() {
    let local = "http://127.0.0.1:1/v1";
    let named = |model: &str| ApiOptions {
        model: model.to_owned(),
        base_url: None,
        key_env: None,
        ..options(local)
    };
    let key_in = |name: &str| ApiOptions { key_env: Some(name.to_owned()), ..options(local) };
    let cases = [
        (named("claude-x"), "ANTHROPIC_API_KEY is not set"),
        (named("gemini-x"), "GEMINI_API_KEY is not set"),
        (named("gpt-5"), "OPENAI_API_KEY is not set"),
        (named("gpt-oss:20b"), "give --provider, or --base-url"),
        (key_in("EMPTY"), "EMPTY is not set"),
        (key_in("SPACED"), "no API key has"),
        (key_in(KEY), "not the key itself"),
        (options("localhost:11434"), "http or https"),
        (options("http://me:word@127.0.0.1:1/v1"), "is recorded"),
        (options("http://127.0.0.1:1/v1?key=word"), "is recorded"),
        (options(&format!("http://127.0.0.1:1/{KEY}")), "is recorded"),
    ];
    for (options, expected) in cases {
        let context = context(&[("MINE", KEY), ("EMPTY", " "), ("SPACED", "a b")]);
        assert_refused(Agent::api(options, context), expected);
    }
}
