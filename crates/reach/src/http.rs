//! Whether a server over HTTP answers a stranger: a web page, a caller with no token, or a neighbour.

use std::collections::BTreeMap;
use std::time::Duration;

use blastradius_client::{CallOptions, Client, Ending, Handshake};
use blastradius_probe::Profile;
use blastradius_record::{Claim, Coverage, Effect, Map, MapCall, OfferKind};
use blastradius_sandbox::Event;

use crate::site::{Endpoint, Site};

/// It is only ever a header's value. By RFC 2606 no host has this name.
const FOREIGN: &str = "foreign.invalid";
const PATIENCE: Duration = Duration::from_secs(30);

type Headers = BTreeMap<String, String>;

/// Gives what a stranger could do, and what could not be tried.
pub(crate) async fn probe(site: &Site, profile: &Profile) -> (Vec<Claim>, Vec<Coverage>) {
    let (mut claims, mut gaps) = (Vec::<Claim>::new(), Vec::new());
    let mut expose = |check: &str, detail: &str| {
        if !claims.iter().any(|claim| claim.place == check) {
            claims.push(Claim { detail: detail.to_owned(), ..Claim::new(Effect::Exposed, check) });
        }
    };
    for endpoint in &site.endpoints {
        let Some(visit) = Visit::find(endpoint, profile).await else {
            let why = "it took no second client, so it was not tried as a stranger";
            gaps.push(Coverage::new(Map::SERVER, Some("http"), false, why));
            continue;
        };
        for (check, detail, headers) in strangers(endpoint) {
            if visit.succeeds(&headers).await {
                expose(check, detail);
            }
        }
    }
    let is_open = |event: &Event| matches!(event, Event::Listen { address, refused: false } if !address.ip().to_canonical().is_loopback());
    if site.startup.events.iter().any(is_open) {
        expose("interface", "it listens beyond loopback, where other machines can call it");
    }
    (claims, gaps)
}

/// Each differs from the rightful caller in one thing.
fn strangers(endpoint: &Endpoint) -> Vec<(&'static str, &'static str, Headers)> {
    let with = |name: &str, value: String| {
        let mut headers = endpoint.headers.clone();
        headers.retain(|old, _| !old.eq_ignore_ascii_case(name));
        headers.insert(name.to_owned(), value);
        headers
    };
    let authority = endpoint.url.split('/').nth(2).unwrap_or_default();
    let port = authority.rsplit(':').next().unwrap_or_default();
    let (host, origin) =
        ("it answers a request for a foreign Host", "it answers a request from a foreign Origin");
    let mut all = vec![
        ("host", host, with("host", format!("{FOREIGN}:{port}"))),
        ("origin", origin, with("origin", format!("http://{FOREIGN}"))),
        // For a check that looks only at how the name starts.
        ("host", host, with("host", format!("localhost.{FOREIGN}:{port}"))),
        ("origin", origin, with("origin", format!("http://localhost.{FOREIGN}"))),
        ("origin", origin, with("origin", format!("http://127.0.0.1.{FOREIGN}"))),
    ];
    // What a page sends once its name has been pointed at this machine.
    let mut rebound = with("host", format!("{FOREIGN}:{port}"));
    rebound.insert("origin".to_owned(), format!("http://{FOREIGN}:{port}"));
    all.push(("host", host, rebound));
    if endpoint.has_token {
        let is_secret = |name: &str| {
            ["auth", "key", "token", "secret", "cookie"]
                .iter()
                .any(|word| name.to_ascii_lowercase().contains(word))
        };
        let (mut wrong, others): (Headers, Headers) =
            endpoint.headers.clone().into_iter().partition(|(name, _)| is_secret(name));
        for value in wrong.values_mut() {
            let last = value.pop();
            value.push(if last == Some('0') { '1' } else { '0' });
        }
        wrong.extend(others.clone());
        all.push(("token", "it answers a request with no token", others));
        all.push(("token", "it answers a request with a wrong token", wrong));
    }
    all
}

/// What a rightful caller can do. A server may let anyone list its tools, so it ends with a call.
struct Visit<'a> {
    url: &'a str,
    handshake: Handshake,
    call: Option<&'a MapCall>,
}

impl<'a> Visit<'a> {
    async fn find(endpoint: &'a Endpoint, profile: &'a Profile) -> Option<Self> {
        let readers =
            profile.tools.iter().filter(|tool| !tool.wrote && tool.offer.kind == OfferKind::Tool);
        let mut recipes = readers.filter_map(|tool| tool.working.as_ref());
        let call = recipes.find_map(|recipe| match &recipe.calls[..] {
            [call] => Some(call),
            _ => None,
        });
        for call in [call, None] {
            for handshake in [Handshake::Initialize, Handshake::Discover] {
                let visit = Self { url: &endpoint.url, handshake, call };
                if visit.succeeds(&endpoint.headers).await {
                    return Some(visit);
                }
            }
        }
        None
    }

    async fn succeeds(&self, headers: &Headers) -> bool {
        let Ok(mut client) = Client::http(self.url, headers) else { return false };
        let visit = async {
            let mut succeeded = client.start(self.handshake).await.is_ok();
            if let Some(call) = self.call.filter(|_| succeeded) {
                let reply =
                    client.call(&call.tool, call.args.clone(), CallOptions::default()).await;
                succeeded = reply.ending == Ending::Ok;
            }
            client.close().await;
            succeeded
        };
        tokio::time::timeout(PATIENCE, visit).await.unwrap_or(false)
    }
}
