//! One turn: a request to the model, tried again while the fault may pass.

use std::time::Duration;

use genai::chat::{ChatOptions, ChatRequest, ReasoningEffort};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, webc};
use reqwest::header::RETRY_AFTER;
use serde_json::Value;

use super::amend;
use super::options::ApiOptions;
use super::provider::Provider;
use super::route::Route;
use super::turn::Turn;
use crate::error::Error;
use crate::failure::Failure;

const TRIES: u32 = 5;
const MAX_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Model {
    client: Client,
    target: ServiceTarget,
    settings: ChatOptions,
    route: Route,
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
        if matches!(route.provider, Provider::OpenAi | Provider::OpenAiResponses) {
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

    pub(super) async fn ask(&self, chat: &ChatRequest) -> Result<Turn, Failure> {
        let mut settings = self.settings.clone();
        settings.extra_body =
            Some(amend::fields(self.route.provider, &self.target.model.model_name, chat));
        let mut tries = 1;
        loop {
            let request = self.client.exec_chat(self.target.clone(), chat.clone(), Some(&settings));
            let error = match request.await {
                Ok(response) => return Ok(Turn::of(response)),
                Err(genai::Error::ChatResponseGeneration { response_body: body, .. }) => {
                    return Turn::salvage(&body).ok_or(Failure::UnreadableReply(body));
                }
                Err(error) => error,
            };
            if !self.may_pass(&error) {
                return Err(Failure::Request(self.explain(&error)));
            }
            if tries == TRIES {
                let why = format!("after {TRIES} tries, {}", self.explain(&error));
                return Err(Failure::Request(why));
            }
            tokio::time::sleep(wait(tries, delay_asked(&error).as_deref())).await;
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
                    400 | 404 if body.contains("v1/responses") => {
                        " (give --provider openai-responses)"
                    }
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

/// How many seconds the API asks to be left alone: in `Retry-After`, or as Gemini does, in the body.
fn delay_asked(error: &genai::Error) -> Option<String> {
    if let Some(header) = error.headers()?.get(RETRY_AFTER) {
        return header.to_str().ok().map(str::to_owned);
    }
    let genai::Error::WebModelCall { webc_error, .. } = error else { return None };
    let webc::Error::ResponseFailedStatus { body, .. } = webc_error else { return None };
    let body: Value = body.parse().ok()?;
    // Its chat completions put the error in a list.
    let details = body.get(0).unwrap_or(&body)["error"]["details"].as_array()?;
    let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    delay.strip_suffix('s').map(str::to_owned)
}

/// What the API asks for, or else 1, 2, 4 and 8 seconds.
fn wait(tries: u32, asked: Option<&str>) -> Duration {
    let asked = asked.and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
    asked.unwrap_or(Duration::from_secs(1 << (tries - 1))).min(MAX_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn geminis_delay_is_read_from_the_body() {
        let error = r#"{"error": {"details": [{"violations": []}, {"retryDelay": "31.5s"}]}}"#;
        for body in [error.to_owned(), format!("[{error}]")] {
            let status = reqwest::StatusCode::TOO_MANY_REQUESTS;
            let error = genai::Error::WebModelCall {
                model_iden: ModelIden::new(Provider::Gemini.adapter(), "mock"),
                webc_error: webc::Error::ResponseFailedStatus {
                    status,
                    body,
                    headers: Box::default(),
                },
            };
            assert_eq!(wait(1, delay_asked(&error).as_deref()).as_secs_f64(), 31.5);
        }
    }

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
