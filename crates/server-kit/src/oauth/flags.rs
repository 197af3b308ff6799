//! The options of sign-in.

use std::net::IpAddr;

use reqwest::Url;

use crate::caller::is_value_name;

#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "sign_in")]
pub(crate) struct Flags {
    /// Accept the JWTs of this identity provider, written exactly as in their `iss` claim
    #[arg(long, value_name = "URL", value_parser = safe_url, help_heading = "Sign-in")]
    #[arg(requires = "http", conflicts_with_all = ["token_file", "named_tokens", "no_auth", "caller"])]
    pub(crate) issuer: Option<String>,

    /// The URL at which clients reach this server [default: http://ADDR/mcp]
    #[arg(long, value_name = "URL", value_parser = safe_url)]
    #[arg(requires = "issuer", help_heading = "Sign-in")]
    pub(crate) resource: Option<String>,

    /// What a token's `aud` claim must hold [default: the resource's URL]
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    #[arg(requires = "issuer", help_heading = "Sign-in")]
    pub(super) audience: Option<String>,

    /// A scope that every token must have (repeatable)
    #[arg(long, value_name = "SCOPE", value_parser = scope)]
    #[arg(requires = "issuer", help_heading = "Sign-in")]
    pub(super) scope: Vec<String>,

    /// Take the caller's value NAME from this claim (repeatable) [default: caller=sub]
    #[arg(long, value_name = "NAME=CLAIM", value_parser = claim)]
    #[arg(requires = "issuer", help_heading = "Sign-in")]
    pub(super) claim: Vec<(String, String)>,
}

/// Whether nobody on the network can read or alter what is sent there.
pub(super) fn is_safe(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    url.scheme() == "https" || url.scheme() == "http" && is_loopback
}

/// It stays as it was written, since tokens must match it exactly.
fn safe_url(text: &str) -> Result<String, &'static str> {
    let is_plain = is_quotable(text) && !text.contains(['?', '#', '@']);
    match Url::parse(text) {
        Ok(url) if is_plain && is_safe(&url) => Ok(text.to_owned()),
        _ => Err("give an https:// URL, or http:// on loopback, with no login, `?` or `#`"),
    }
}

fn scope(text: &str) -> Result<String, &'static str> {
    if is_quotable(text) { Ok(text.to_owned()) } else { Err("give one scope, such as db:read") }
}

/// Whether it can stand in quotes in a header.
fn is_quotable(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
}

fn claim(text: &str) -> Result<(String, String), &'static str> {
    let pair =
        text.split_once('=').filter(|(name, claim)| is_value_name(name) && !claim.is_empty());
    let (name, claim) = pair.ok_or("write NAME=CLAIM, such as tenant=org_id")?;
    Ok((name.to_owned(), claim.to_owned()))
}
