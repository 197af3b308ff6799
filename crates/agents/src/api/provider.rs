//! The model APIs, and which one serves a model.

use genai::adapter::AdapterKind;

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
    pub(super) fn of_model(model: &str) -> Option<Self> {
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
    pub(super) fn home(self) -> (&'static str, &'static str) {
        match self {
            Self::Anthropic => ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
            Self::Gemini => ("https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY"),
            Self::OpenAi | Self::OpenAiResponses => ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        }
    }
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
}
