//! Decides where requests go, and which key goes with them.

use std::net::IpAddr;

use genai::adapter::AdapterKind;
use reqwest::Url;

use super::ApiOptions;
use crate::secrets::Secrets;
use crate::{Context, Error};

/// The protocol that an API speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    Gemini,
    /// Chat completions, which Ollama, vLLM and many others also speak.
    OpenAi,
    /// OpenAI's Responses API, without which its recent models cannot both reason and call tools.
    OpenAiResponses,
}

/// Whether one of OpenAI's models reasons. The others refuse to be asked for their reasoning.
pub(super) fn reasons(model: &str) -> bool {
    !(model.starts_with("gpt-3") || model.starts_with("gpt-4") || model.contains("-chat"))
}

impl Provider {
    fn of_model(model: &str) -> Option<Self> {
        match model.as_bytes() {
            name if name.starts_with(b"claude-") => Some(Self::Anthropic),
            name if name.starts_with(b"gemini-") => Some(Self::Gemini),
            [b'g', b'p', b't', b'-', b'0'..=b'9', ..] | [b'o', b'0'..=b'9', ..] => {
                Some(if reasons(model) { Self::OpenAiResponses } else { Self::OpenAi })
            }
            name if name.starts_with(b"codex-") => Some(Self::OpenAiResponses),
            _ => None,
        }
    }

    pub(super) fn adapter(self) -> AdapterKind {
        match self {
            Self::Anthropic => AdapterKind::Anthropic,
            Self::Gemini => AdapterKind::Gemini,
            Self::OpenAi => AdapterKind::OpenAI,
            Self::OpenAiResponses => AdapterKind::OpenAIResp,
        }
    }

    /// The provider's own address, and the variable that holds the key for it.
    fn home(self) -> (&'static str, &'static str) {
        match self {
            Self::Anthropic => ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
            Self::Gemini => ("https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY"),
            Self::OpenAi | Self::OpenAiResponses => ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        }
    }
}

pub(super) struct Route {
    pub(super) provider: Provider,
    /// Ends with a slash.
    pub(super) url: Url,
    pub(super) key: Option<String>,
}

impl Route {
    pub(super) fn is_local(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

pub(super) fn route(
    options: &ApiOptions,
    context: &Context,
    secrets: &mut Secrets,
) -> Result<Route, Error> {
    let provider = match (options.provider, &options.base_url) {
        (Some(provider), _) => provider,
        (None, Some(_)) => Provider::OpenAi,
        (None, None) => Provider::of_model(&options.model)
            .ok_or_else(|| Error::UnknownProvider(options.model.clone()))?,
    };
    // A provider's key goes to another address only when the user names it.
    let (address, variable) = match (options.base_url.as_deref(), provider.home()) {
        (Some(address), _) => (address, None),
        (None, (address, variable)) => (address, Some(variable)),
    };
    let variable = options.key_env.as_deref().or(variable);
    let key = variable.map(|name| key(name, context, secrets)).transpose()?;

    let mut url = Url::parse(address).map_err(|_| Error::BadUrl)?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(Error::BadUrl);
    }
    let extras = url.password().or(url.query()).or(url.fragment());
    if !url.username().is_empty() || extras.is_some() || secrets.found_in(address) {
        return Err(Error::SecretInUrl);
    }
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    Ok(Route { provider, url, key })
}

fn key(variable: &str, context: &Context, secrets: &mut Secrets) -> Result<String, Error> {
    let Some(key) = context.var(variable).map(str::trim) else {
        // Not echoed unless it looks like a name: `--key-env $KEY` is an easy slip.
        let is_name = variable.bytes().all(|c| matches!(c, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        return Err(if is_name && !secrets.found_in(variable) {
            Error::MissingKey(variable.to_owned())
        } else {
            Error::KeyVariable
        });
    };
    if !key.bytes().all(|c| c.is_ascii_graphic()) {
        return Err(Error::BadKey(variable.to_owned()));
    }
    secrets.add(key);
    Ok(key.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openais_reasoning_models_go_through_the_responses_api() {
        for model in ["gpt-5.6-sol", "gpt-6-astra", "o3-pro", "codex-mini-latest"] {
            assert_eq!(Provider::of_model(model), Some(Provider::OpenAiResponses), "{model}");
        }
        for model in ["gpt-4.1", "gpt-4o-mini", "gpt-5-chat-latest"] {
            assert_eq!(Provider::of_model(model), Some(Provider::OpenAi), "{model}");
        }
    }

    #[test]
    fn only_loopback_is_local() {
        let is_local = |host: &str| {
            let url = format!("http://{host}/v1/").parse().unwrap();
            Route { provider: Provider::OpenAi, url, key: None }.is_local()
        };
        assert!(["localhost:1", "127.0.0.2", "[::1]:1"].into_iter().all(is_local));
        assert!(!["localhost.invalid", "127.0.0.1.invalid", "192.0.2.1"].into_iter().any(is_local));
    }
}
