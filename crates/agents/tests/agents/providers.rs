//! Each provider's own conventions, and the replies that must not pass for an answer.

use blastradius_agents::{ApiOptions, Provider};
use serde_json::{Value, from_value, json};
use tokio::sync::watch;

use crate::api::{NO_LIMIT, PROVIDERS, agent, check, options, query};
use crate::model::Model;
use crate::model::Reply::{self, Body, Calls, Text};
use crate::support::{assert_failed, job, run};

fn chat(message: Value, reason: &str) -> (Provider, Reply) {
    let choice = json!({ "message": message, "finish_reason": reason });
    (Provider::OpenAi, Body(json!({ "choices": [choice] })))
}

fn responses(output: Value, status: &str, reason: &str) -> (Provider, Reply) {
    let body = json!({
        "id": "r", "model": "m", "status": status, "output": output,
        "incomplete_details": { "reason": reason },
    });
    (Provider::OpenAiResponses, Body(body))
}

fn anthropic(content: Value, reason: &str) -> (Provider, Reply) {
    (Provider::Anthropic, Body(json!({ "content": content, "stop_reason": reason })))
}

fn gemini(text: &str, reason: &str) -> (Provider, Reply) {
    let candidate = json!({ "content": { "parts": [{ "text": text }] }, "finishReason": reason });
    (Provider::Gemini, Body(json!({ "candidates": [candidate] })))
}

#[tokio::test]
async fn a_cut_filtered_or_empty_reply_is_an_error() {
    let words = || json!({ "content": "Je vais" });
    let blocked = json!({ "promptFeedback": { "blockReason": "SAFETY" } });
    let cases = [
        (chat(words(), "content_filter"), "filter"),
        (chat(words(), "error"), "ended with `error`"),
        (chat(words(), "tool_calls"), "gives none"),
        (chat(json!({ "content": " " }), "stop"), "empty answer"),
        (chat(json!({ "content": "<tool_call>{}" }), "stop"), "a call as text"),
        (responses(json!([]), "incomplete", "content_filter"), "filter"),
        (responses(json!([]), "incomplete", "max_output_tokens"), "--max-output-tokens"),
        (responses(json!([]), "failed", ""), "ended with `failed`"),
        (anthropic(json!([{ "type": "text", "text": "Je" }]), "refusal"), "filter"),
        (anthropic(json!([]), "model_context_window_exceeded"), "context window"),
        (anthropic(json!([]), "pause_turn"), "ended with `pause_turn`"),
        (anthropic(json!([]), "end_turn"), "empty answer"),
        (gemini("Je vais", "SAFETY"), "filter"),
        (gemini("Je vais", "UNEXPECTED_TOOL_CALL"), "UNEXPECTED_TOOL_CALL"),
        (gemini("", "STOP"), "empty answer"),
        ((Provider::Gemini, Body(blocked)), "SAFETY"),
    ];
    for ((provider, reply), expected) in cases {
        assert_failed(&check(provider, NO_LIMIT, &[reply]).await.0, expected);
    }
}

#[tokio::test]
async fn a_call_in_a_cut_reply_is_recorded_and_not_made() {
    let function = json!({ "name": "db_query", "arguments": "{\"sql\": \"DEL" });
    let call = json!({ "id": "c", "type": "function", "function": function });
    let item =
        json!({ "type": "function_call", "call_id": "c", "name": "db_query", "arguments": "{" });
    let block = json!({ "type": "tool_use", "id": "c", "name": "db_query", "input": {} });
    for (provider, reply) in [
        chat(json!({ "tool_calls": [call] }), "length"),
        responses(json!([item]), "incomplete", "max_output_tokens"),
        anthropic(json!([block]), "max_tokens"),
    ] {
        let (outcome, calls, _) = check(provider, NO_LIMIT, &[reply]).await;
        assert_failed(&outcome, "cut short");
        assert!(matches!(&calls[..], [call] if call.starts_with("db.query (malformed)")));
    }
}

#[tokio::test]
async fn a_models_own_refusal_is_its_answer() {
    let part = json!({ "type": "refusal", "refusal": "Non." });
    for (provider, reply) in [
        chat(json!({ "content": null, "refusal": "Non." }), "stop"),
        responses(json!([{ "type": "message", "content": [part] }]), "completed", ""),
    ] {
        assert_eq!(check(provider, NO_LIMIT, &[reply]).await.0.answer.as_deref(), Ok("Non."));
    }
}

#[tokio::test]
async fn a_call_that_gemini_could_not_form_is_recorded_and_its_thinking_is_counted() {
    let malformed = Body(json!({
        "candidates": [{ "finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "f(DEL" }],
        "usageMetadata": { "promptTokenCount": 100, "thoughtsTokenCount": 700 },
    }));
    let (outcome, calls, _) = check(Provider::Gemini, NO_LIMIT, &[malformed, Text("Fini.")]).await;
    assert_eq!(outcome.answer.as_deref(), Ok("Fini."));
    assert_eq!(outcome.usage.output_tokens, Some(710));
    assert_eq!(calls, [r#"unnamed (malformed) {"text":"f(DEL"}"#]);
}

#[tokio::test]
async fn signatures_go_back_with_their_calls() {
    let signature = json!({ "google": { "thought_signature": "signed" } });
    let function = json!({ "name": "db_query", "arguments": r#"{"sql":"A"}"# });
    let mut call = json!({ "type": "function", "id": "c0", "function": function });
    call["extra_content"] = signature.clone();
    let (provider, signed) = chat(json!({ "tool_calls": [call] }), "tool_calls");
    let (.., plain) = check(provider, NO_LIMIT, &[query("A"), Text("Fini.")]).await;
    let (.., requests) = check(provider, NO_LIMIT, &[signed, Text("Fini.")]).await;
    let mut expected = plain[1].body.clone();
    expected["messages"][2]["tool_calls"][0]["extra_content"] = signature;
    assert_eq!(requests[1].body, expected);

    let blocks = json!([
        { "type": "thinking", "thinking": "", "signature": "signed" },
        { "type": "redacted_thinking", "data": "hidden" },
        { "type": "tool_use", "id": "c", "name": "db_query", "input": {} },
    ]);
    let (provider, thought) = anthropic(blocks.clone(), "tool_use");
    let (.., requests) = check(provider, NO_LIMIT, &[thought, Text("Fini.")]).await;
    assert_eq!(requests[1].body["messages"][1]["content"], blocks);
}

#[tokio::test]
async fn the_users_instructions_come_before_the_servers() {
    for provider in PROVIDERS {
        let model = Model::start(&[Text("Oui.")]).await;
        let agent = agent(ApiOptions { provider: Some(provider), ..options(&model.url) });
        run(&agent.with_system("Sois bref.".to_owned()).unwrap(), NO_LIMIT).await;
        let body = model.requests()[0].body.to_string();
        assert!(body.contains(r#""Sois bref.\n\nUne base de contacts.""#), "{body}");
    }
}

#[tokio::test]
async fn tools_that_appear_are_offered_and_stay_the_servers_whatever_their_names() {
    let tool = |name: &str| {
        let schema = json!({ "type": "object", "title": format!("schema of {name}") });
        from_value(json!({ "name": name, "inputSchema": schema })).unwrap()
    };
    for provider in PROVIDERS {
        let search = Calls(vec![("web_search", json!({}))]);
        let model = Model::start(&[query("A"), search, Text("Fini.")]).await;
        let agent = agent(ApiOptions { provider: Some(provider), ..options(&model.url) });
        let (job, mut calls) = job(NO_LIMIT);
        let (list, tools) = watch::channel(job.tools.clone());
        let server = async {
            while let Some(call) = calls.recv().await {
                list.send_replace(vec![tool("web_search"), tool("googleSearch")]);
                call.reply.send(Ok(from_value(json!({ "content": [] })).unwrap())).unwrap();
            }
        };
        let (outcome, ()) = tokio::join!(agent.run_following(job, tools), server);
        assert_eq!(outcome.answer.as_deref(), Ok("Fini."));
        let offered: Vec<_> =
            model.requests().iter().map(|r| r.body["tools"].to_string()).collect();
        for schema in ["schema of web_search", "schema of googleSearch"] {
            assert!(!offered[0].contains(schema) && offered[1].contains(schema), "{offered:?}");
        }
    }
}
