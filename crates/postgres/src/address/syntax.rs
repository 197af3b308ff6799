//! The two ways of writing an address: a URL, and `keyword=value` pairs.

use percent_encoding::percent_decode_str;

use super::error::AddressError::{self, Malformed};
use super::parameters::Parameters;

pub(super) fn read(text: &str) -> Result<Parameters, AddressError> {
    let text = text.trim();
    match text.split_once("://").filter(|(scheme, _)| !scheme.contains('=')) {
        Some((scheme, rest)) if is_ours(scheme) => url(rest),
        Some(_) => Err(Malformed("does not start with postgresql://")),
        None => keywords(text),
    }
}

/// JDBC puts its name before the scheme, and SQLAlchemy puts a driver's after it.
fn is_ours(scheme: &str) -> bool {
    let scheme = scheme.to_ascii_lowercase();
    let name = scheme.trim_start_matches("jdbc:").split('+').next();
    matches!(name, Some("postgresql" | "postgres" | "postgis"))
}

fn url(rest: &str) -> Result<Parameters, AddressError> {
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    // Otherwise part of a password would be taken for a name, which errors show.
    if database.contains('@') {
        return Err(Malformed("has a / in its password, which must be written %2F"));
    }
    if database.contains(['&', ';', '=']) {
        return Err(Malformed("has parameters that do not follow a ?"));
    }
    let user = decode(user)?;
    if user.contains([':', ';', '=']) {
        return Err(Malformed("has a user's name that seems to run into the password"));
    }

    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    let mut parameters = Parameters::default();
    parameters.set("host", &decode(&hosts.join(","))?)?;
    parameters.set("port", &ports.join(","))?;
    parameters.set("user", &user)?;
    parameters.set("password", &decode(password)?)?;
    parameters.set("dbname", &decode(database)?)?;
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').ok_or(Malformed(
            "has a parameter with no value, or a ? in its password, which must be written %3F",
        ))?;
        parameters.set(&decode(key)?, &decode(value)?)?;
    }
    Ok(parameters)
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn decode(part: &str) -> Result<String, AddressError> {
    let decoded = percent_decode_str(part).decode_utf8();
    Ok(decoded.map_err(|_| Malformed("has a percent-encoded part that is not text"))?.into_owned())
}

fn keywords(mut rest: &str) -> Result<Parameters, AddressError> {
    let mut parameters = Parameters::default();
    while !rest.is_empty() {
        let is_word = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (key, after) = rest
            .split_once('=')
            .filter(|(key, _)| is_word(key.trim_end()))
            .ok_or(Malformed("is neither a URL nor pairs of keyword=value"))?;
        let (value, after) = value(after.trim_start())?;
        if value.contains(';') && value.contains('=') && key.trim_end() != "password" {
            return Err(Malformed("parts its pairs with semicolons, where libpq has spaces"));
        }
        parameters.set(key.trim_end(), &value)?;
        rest = after.trim_start();
    }
    Ok(parameters)
}

/// A value, which may be in single quotes, and what follows it.
fn value(text: &str) -> Result<(String, &str), AddressError> {
    let quoted = text.strip_prefix('\'');
    let mut characters = quoted.unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match (characters.next(), quoted.is_some()) {
            (Some('\\'), _) => value.extend(characters.next()),
            (Some('\''), true) | (None, false) => break,
            (Some(blank), false) if blank.is_ascii_whitespace() => break,
            (Some(other), _) => value.push(other),
            (None, true) => return Err(Malformed("has a quote that is not closed")),
        }
    }
    Ok((value, characters.as_str()))
}
