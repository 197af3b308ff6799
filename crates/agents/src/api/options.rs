//! What the user says of a model.

use super::provider::Provider;

/// Which model to ask, and how.
pub struct ApiOptions {
    pub model: String,
    /// If absent: OpenAI's protocol with a `base_url`, and otherwise told from the model's name.
    pub provider: Option<Provider>,
    pub base_url: Option<String>,
    /// The variable that holds the key. If absent: the provider's own, but none with a `base_url`.
    pub key_env: Option<String>,
    pub max_turns: u32,
    pub max_output_tokens: u32,
    pub temperature: Option<f64>,
    /// Without them no cost is recorded, and a dollar budget is an error.
    pub prices: Option<Prices>,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
}
