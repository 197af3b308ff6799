//! Decides where requests go, and which key goes with them.

use std::net::IpAddr;

use reqwest::Url;

use super::options::ApiOptions;
use super::provider::Provider;
use crate::context::Context;
use crate::error::Error;
use crate::secrets::Secrets;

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

pub(super) fn find(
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
    fn only_loopback_is_local() {
        let is_local = |host: &str| {
            let url = format!("http://{host}/v1/").parse().unwrap();
            Route { provider: Provider::OpenAi, url, key: None }.is_local()
        };
        assert!(["localhost:1", "127.0.0.2", "[::1]:1"].into_iter().all(is_local));
        assert!(!["localhost.invalid", "127.0.0.1.invalid", "192.0.2.1"].into_iter().any(is_local));
    }
}
