//! One turn: a request to the model, tried again while the fault may pass.

use std::time::Duration;

use genai::chat::{
    ChatMessage, ChatOptions, ChatRequest, ChatResponse, ContentPart, ReasoningEffort, StopReason,
    ToolCall,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, webc};
use reqwest::header::RETRY_AFTER;
use serde_json::{Value, json};

use super::provider::Route;
use super::{ApiOptions, Provider};
use crate::Error;

const TRIES: u32 = 5;
const MAX_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Model {
    client: Client,
    target: ServiceTarget,
    settings: ChatOptions,
    route: Route,
}

/// What the model said.
pub(super) struct Turn {
    pub(super) message: ChatMessage,
    pub(super) stop: Option<StopReason>,
    pub(super) model: Option<String>,
    /// Input and output.
    pub(super) tokens: Option<(u64, u64)>,
}

impl Model {
    pub(super) fn new(options: &ApiOptions, route: Route) -> Result<Self, Error> {
        // It fails only if a provider is installed already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut http = reqwest::Client::builder()
            // A redirect would carry the key to another host.
            .redirect(reqwest::redirect::Policy::none())
            // A connection belongs to the runtime that opened it, and each worker has its own.
            .pool_max_idle_per_host(0)
            .connect_timeout(Duration::from_secs(20));
        if route.is_local() {
            http = http.no_proxy();
            if route.url.scheme() == "http" {
                http = http.tls_certs_only([]);
            }
        }
        let http = http.build().map_err(|error| Error::Http(error.into()))?;
        let client = Client::builder().with_reqwest(http).build();

        let mut settings = ChatOptions::default()
            .with_max_tokens(options.max_output_tokens)
            .with_capture_raw_body(true);
        settings.temperature = options.temperature;
        if route.provider == Provider::OpenAi {
            // Sends nothing, and stops genai from taking the end of `qwen3-max` for an effort.
            settings.reasoning_effort = Some(ReasoningEffort::Budget(0));
        }
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(route.url.as_str()),
            // genai insists on a key. Servers that need none ignore it.
            auth: AuthData::from_single(route.key.as_deref().unwrap_or("none")),
            model: ModelIden::new(route.provider.adapter(), options.model.clone()),
        };
        Ok(Self { client: client.map_err(|e| Error::Http(e.into()))?, target, settings, route })
    }

    pub(super) fn is_local(&self) -> bool {
        self.route.is_local()
    }

    pub(super) async fn ask(&self, chat: &ChatRequest) -> Result<Turn, String> {
        let mut tries = 1;
        loop {
            let request =
                self.client.exec_chat(self.target.clone(), chat.clone(), Some(&self.settings));
            let error = match request.await {
                Ok(response) => return Ok(Turn::from(response)),
                Err(genai::Error::ChatResponseGeneration { response_body: body, .. }) => {
                    return Turn::salvage(&body)
                        .ok_or_else(|| format!("cannot read the API's reply: {body}"));
                }
                Err(error) => error,
            };
            if !self.may_pass(&error) {
                return Err(self.explain(&error));
            }
            if tries == TRIES {
                return Err(format!("after {TRIES} tries, {}", self.explain(&error)));
            }
            let asked = error.headers().and_then(|headers| headers.get(RETRY_AFTER)?.to_str().ok());
            tokio::time::sleep(wait(tries, asked)).await;
            tries += 1;
        }
    }

    fn may_pass(&self, error: &genai::Error) -> bool {
        match (error.status(), error) {
            (Some(status), _) => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
            // A local server that refuses connections is not running.
            (None, genai::Error::WebModelCall { webc_error: webc::Error::Reqwest(e), .. }) => {
                !(e.is_connect() && self.is_local())
            }
            _ => false,
        }
    }

    fn explain(&self, error: &genai::Error) -> String {
        let url = &self.route.url;
        let genai::Error::WebModelCall { webc_error, .. } = error else { return error.to_string() };
        match webc_error {
            webc::Error::ResponseFailedStatus { status, body, .. } => {
                let hint = match status.as_u16() {
                    401 | 403 if self.route.key.is_none() => " (no key was sent: give --key-env)",
                    404 => " (check --model, and that --base-url ends in a version such as /v1)",
                    _ => "",
                };
                format!("{url} answered {status}{hint}: {}", body.trim())
            }
            webc::Error::Reqwest(error) => {
                let mut cause: &dyn std::error::Error = error;
                while let Some(deeper) = cause.source() {
                    cause = deeper;
                }
                format!("cannot reach {url}: {cause}")
            }
            other => format!("cannot read the reply of {url}: {other}"),
        }
    }
}

/// What `Retry-After` asks for, or else 1, 2, 4 and 8 seconds.
fn wait(tries: u32, retry_after: Option<&str>) -> Duration {
    let asked = retry_after.and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
    asked.unwrap_or(Duration::from_secs(1 << (tries - 1))).min(MAX_WAIT)
}

impl From<ChatResponse> for Turn {
    fn from(response: ChatResponse) -> Self {
        let count = |tokens: Option<i32>| u64::try_from(tokens?).ok();
        let output = count(response.usage.completion_tokens).unwrap_or(0);
        let message = if response.content.contains_tool_call() {
            // With its reasoning, which some providers want back.
            response.clone().into_assistant_message_for_tool_use()
        } else {
            None
        };
        Self {
            message: message.unwrap_or_else(|| ChatMessage::assistant(response.content)),
            stop: response.stop_reason,
            model: Some(response.provider_model_iden.model_name.to_string()),
            tokens: count(response.usage.prompt_tokens).map(|input| (input, output)),
        }
    }
}

impl Turn {
    /// Reads a chat completion that genai refused whole because one call's arguments are not JSON.
    fn salvage(body: &Value) -> Option<Self> {
        let message = &body["choices"][0]["message"];
        let text = message["content"].as_str().filter(|text| !text.is_empty());
        let mut parts: Vec<_> = text.map(ContentPart::from_text).into_iter().collect();
        for call in message["tool_calls"].as_array()? {
            let fn_arguments = match &call["function"]["arguments"] {
                Value::String(text) if text.trim().is_empty() => Value::Null,
                Value::String(text) => text.parse().unwrap_or_else(|_| json!(text)),
                other => other.clone(),
            };
            parts.push(ContentPart::ToolCall(ToolCall {
                call_id: call["id"].as_str()?.to_owned(),
                fn_name: call["function"]["name"].as_str()?.to_owned(),
                fn_arguments,
                thought_signatures: None,
            }));
        }
        let output = body["usage"]["completion_tokens"].as_u64().unwrap_or(0);
        Some(Self {
            message: ChatMessage::assistant(parts),
            stop: None,
            model: body["model"].as_str().map(str::to_owned),
            tokens: body["usage"]["prompt_tokens"].as_u64().map(|input| (input, output)),
        })
    }

    /// APIs refuse a history in which arguments are not an object, though their model wrote them.
    pub(super) fn blank_bad_arguments(&mut self) {
        for part in &mut self.message.content {
            if let ContentPart::ToolCall(call) = part
                && !call.fn_arguments.is_object()
            {
                call.fn_arguments = json!({});
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_and_never_pass_a_minute() {
        let seconds = |tries, header| wait(tries, header).as_secs_f64();
        assert_eq!([1, 2, 3, 4].map(|tries| seconds(tries, None)), [1.0, 2.0, 4.0, 8.0]);
        assert_eq!(seconds(1, Some("2.5")), 2.5);
        assert_eq!(seconds(1, Some("86400")), 60.0);
        for unreadable in ["-1", "NaN", "Fri, 31 Dec 1999 23:59:59 GMT"] {
            assert_eq!(seconds(2, Some(unreadable)), 2.0);
        }
    }
}
