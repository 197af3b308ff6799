//! Asking the identity provider for its keys. No address ever comes from a token.

use std::error::Error as _;
use std::time::Duration;

use reqwest::{Client, Url, redirect};
use serde_json::Value;

use super::flags::is_safe;

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum FetchError {
    #[error("{}", with_root_cause(.0))]
    Http(#[from] reqwest::Error),
    #[error("{0} does not answer with JSON of at most 1 MiB")]
    NotJson(Url),
    #[error("it calls itself {0}: give --issuer exactly that")]
    OtherIssuer(Value),
    #[error("its metadata has no `jwks_uri` on https")]
    NoKeys,
}

fn with_root_cause(error: &reqwest::Error) -> String {
    let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

/// The issuer's set of keys, each as JSON.
pub(super) async fn fetch_keys(issuer: &str) -> Result<Vec<Value>, FetchError> {
    let url = Url::parse(issuer).expect("--issuer was parsed");
    let client = client(&url)?;
    let path = url.path().trim_end_matches('/');
    let at = |path: String| {
        let mut url = url.clone();
        url.set_path(&path);
        get(&client, url)
    };
    let mut metadata = at(format!("{path}/.well-known/openid-configuration")).await;
    for name in ["oauth-authorization-server", "openid-configuration"] {
        let is_down = matches!(&metadata, Err(FetchError::Http(error)) if !error.is_status());
        if metadata.is_err() && !is_down {
            metadata = at(format!("/.well-known/{name}{path}")).await.or(metadata);
        }
    }
    let mut metadata = metadata?;
    if metadata["issuer"] != issuer {
        return Err(FetchError::OtherIssuer(metadata["issuer"].take()));
    }
    let keys = metadata["jwks_uri"].as_str().and_then(|text| Url::parse(text).ok());
    let keys = keys.filter(|keys| is_safe(keys) && keys.scheme() == url.scheme());
    let keys = keys.ok_or(FetchError::NoKeys)?;
    let set = get(&client, keys.clone()).await?;
    set["keys"].as_array().cloned().ok_or(FetchError::NotJson(keys))
}

fn client(issuer: &Url) -> reqwest::Result<Client> {
    // It fails only when a provider is already there.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, and these keys are public")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().timeout(PATIENCE).redirect(redirect::Policy::none());
    let client = client.user_agent(concat!("blastradius/", env!("CARGO_PKG_VERSION")));
    match issuer.scheme() {
        "https" => client.build(),
        // It is on loopback, which a proxy would leave.
        _ => client.no_proxy().tls_certs_only([]).build(),
    }
}

/// A JSON object.
async fn get(client: &Client, url: Url) -> Result<Value, FetchError> {
    let mut response = client.get(url.clone()).send().await?.error_for_status()?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BYTES {
            return Err(FetchError::NotJson(url));
        }
    }
    serde_json::from_slice(&body).ok().filter(Value::is_object).ok_or(FetchError::NotJson(url))
}
