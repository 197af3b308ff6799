use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use clap::Parser;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

use super::{Denial, Resource};
use crate::error::Error;
use crate::options::Options;

const URL: &str = "https://mcp.example.org/desk/mcp";

/// A provider on loopback that has only RFC 8414's metadata, and publishes one key or is failing.
struct Issuer {
    url: String,
    key: Arc<Mutex<Option<u8>>>,
}

impl Issuer {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/realm", listener.local_addr().unwrap());
        let issuer = Self { url: url.clone(), key: Arc::new(Mutex::new(Some(1))) };
        let key = Arc::clone(&issuer.key);
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                let (status, body) = match (head.split(' ').nth(1), *key.lock().unwrap()) {
                    (Some("/.well-known/oauth-authorization-server/realm"), _) => {
                        (200, json!({ "issuer": url, "jwks_uri": format!("{url}/keys") }))
                    }
                    (Some("/realm/keys"), Some(key)) => {
                        let x = BASE64.encode(pair(key).public_key());
                        let jwk = json!({ "kty": "OKP", "crv": "Ed25519", "x": x, "kid": "k" });
                        (200, json!({ "keys": [{ "kty": "unheard of" }, jwk] }))
                    }
                    _ => (404, Value::Null),
                };
                let _ = write!(stream, "HTTP/1.1 {status} \r\nConnection: close\r\n\r\n{body}");
            }
        });
        issuer
    }

    fn resource(&self, needed: &str) -> Result<Resource, Error> {
        let flags = ["--resource", URL, "--scope", "read", "--claim", "tenant=org.id"];
        let flags = options(&[&["--issuer", &self.url], &flags[..]].concat()).unwrap().sign_in;
        Resource::new(&self.url, &flags, ([127, 0, 0, 1], 1).into(), &[needed.into()])
    }

    fn token(&self, key: u8, alg: &str, changes: Value) -> String {
        let mut claims = json!({
            "iss": self.url, "aud": ["other", URL], "sub": "ann", "scope": "openid read",
            "exp": jsonwebtoken::get_current_timestamp() + 600, "org": { "id": 7 },
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let parts = [json!({ "alg": alg, "kid": "k" }), claims];
        let message = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{message}.{}", BASE64.encode(pair(key).sign(message.as_bytes())))
    }
}

fn pair(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

fn options(flags: &[&str]) -> Result<Options, clap::Error> {
    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        options: Options,
    }
    Cli::try_parse_from([&["server", "--http", "0"], flags].concat()).map(|cli| cli.options)
}

#[tokio::test]
async fn a_token_gives_its_caller_only_if_every_claim_is_right() {
    let issuer = Issuer::start();
    let resource = issuer.resource("tenant").unwrap();
    let caller = resource.admit(&issuer.token(1, "EdDSA", json!({}))).await.unwrap();
    assert_eq!(json!(caller.values()), json!({ "caller": "ann", "tenant": "7" }));
    let now = jsonwebtoken::get_current_timestamp();
    for (alg, changes, denial) in [
        ("none", json!({}), Denial::Malformed),
        ("HS256", json!({}), Denial::Malformed),
        ("EdDSA", json!({ "exp": now - 2 }), Denial::OutOfTime),
        ("EdDSA", json!({ "nbf": now + 600 }), Denial::OutOfTime),
        ("EdDSA", json!({ "exp": null }), Denial::Incomplete),
        ("EdDSA", json!({ "aud": null }), Denial::Incomplete),
        ("EdDSA", json!({ "sub": "" }), Denial::Incomplete),
        ("EdDSA", json!({ "aud": "other" }), Denial::Audience),
        ("EdDSA", json!({ "iss": "other" }), Denial::Issuer),
        ("EdDSA", json!({ "scope": "reader" }), Denial::Scope),
        ("EdDSA", json!({ "cnf": { "jkt": "x" } }), Denial::Bound),
    ] {
        assert_eq!(resource.admit(&issuer.token(1, alg, changes)).await, Err(denial));
    }
}

#[tokio::test]
async fn keys_follow_the_issuer_and_outlast_its_failure() {
    let issuer = Issuer::start();
    let resource = issuer.resource("tenant").unwrap();
    let admits = async |key| resource.admit(&issuer.token(key, "EdDSA", json!({}))).await.is_ok();
    assert!(admits(1).await);
    *issuer.key.lock().unwrap() = None;
    assert!(!admits(2).await && admits(1).await);
    *issuer.key.lock().unwrap() = Some(2);
    assert!(admits(2).await && !admits(1).await);
}

#[tokio::test]
async fn the_challenge_names_the_metadata_of_this_resource() {
    let issuer = Issuer::start();
    let resource = issuer.resource("caller").unwrap();
    let path = "/.well-known/oauth-protected-resource/desk/mcp";
    let expected =
        format!(r#"Bearer resource_metadata="https://mcp.example.org{path}", scope="read""#);
    assert_eq!(resource.challenge(Denial::NoToken), expected);
    assert_eq!(resource.metadata(path).unwrap()["authorization_servers"], json!([issuer.url]));
    assert!(matches!(issuer.resource("team"), Err(Error::MissingClaim(_))));
}

#[test]
fn keys_never_come_over_a_network_in_the_clear() {
    for issuer in
        ["http://id.example.org", "http://localhost.example.org", "https://a:b@id.example"]
    {
        assert!(options(&["--issuer", issuer]).is_err(), "{issuer}");
    }
    assert!(options(&["--issuer", "https://id.example.org", "--no-auth"]).is_err());
}
