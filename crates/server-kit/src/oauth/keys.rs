//! The issuer's keys, kept up to date as it rotates them.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::provider::fetch_keys;
use crate::error::warn;

/// A key that the issuer withdraws is refused after this long at most.
const REFRESH: Duration = Duration::from_secs(300);

/// Tokens with unknown keys cause no more than one fetch in this time.
const PAUSE: Duration = Duration::from_secs(1);

/// While the issuer is down, the keys that it last gave are trusted for this long.
const STALE: Duration = Duration::from_secs(24 * 3600);

struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    public: DecodingKey,
}

impl Key {
    /// `None` for a key that is not a public one for signatures, or that we cannot use.
    fn new(jwk: &Value) -> Option<Self> {
        let public = DecodingKey::from_jwk(&serde_json::from_value(jwk.clone()).ok()?).ok()?;
        let algorithm = jwk["alg"].as_str().map(str::parse).transpose().ok()?;
        let signs = jwk["use"].as_str().is_none_or(|purpose| purpose == "sig");
        let id = jwk["kid"].as_str().map(str::to_owned);
        (signs && public.family() != AlgorithmFamily::Hmac).then_some(Self {
            id,
            algorithm,
            public,
        })
    }

    fn fits(&self, header: &Header) -> bool {
        (header.kid.is_none() || header.kid == self.id)
            && self.algorithm.is_none_or(|algorithm| algorithm == header.alg)
            && self.public.family().algorithms().contains(&header.alg)
    }
}

pub(super) struct Keys {
    issuer: String,
    /// With when they were fetched.
    known: RwLock<Option<(Instant, Vec<Key>)>>,
    /// Held during a fetch.
    last_fetch: Mutex<Option<Fetch>>,
}

#[derive(Clone, Copy)]
struct Fetch {
    started: Instant,
    failed: bool,
}

impl Keys {
    /// The server starts even if the issuer is down.
    pub(super) fn watch(issuer: String) -> Arc<Self> {
        let keys =
            Arc::new(Self { issuer, known: RwLock::default(), last_fetch: Mutex::default() });
        let watched = Arc::clone(&keys);
        tokio::spawn(async move {
            loop {
                watched.refresh().await;
                sleep(REFRESH).await;
            }
        });
        keys
    }

    /// The keys that may have signed a token with this header.
    pub(super) fn fitting(&self, header: &Header) -> Vec<DecodingKey> {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let keys = known.iter().filter(|(at, _)| at.elapsed() < STALE).flat_map(|(_, keys)| keys);
        keys.filter(|key| key.fits(header)).map(|key| key.public.clone()).collect()
    }

    /// Fetches the keys, unless another task starts to do so first. Those who wait share one fetch.
    pub(super) async fn refresh(&self) {
        let asked = Instant::now();
        let mut last = self.last_fetch.lock().await;
        match *last {
            Some(fetch) if fetch.started > asked => return,
            Some(fetch) => sleep_until(fetch.started + PAUSE).await,
            None => {}
        }
        let (started, was_failing) = (Instant::now(), last.is_some_and(|fetch| fetch.failed));
        // A client that hangs up drops this future, and must not get round the pause that way.
        *last = Some(Fetch { started, failed: was_failing });
        let fetched = fetch_keys(&self.issuer).await;
        *last = Some(Fetch { started, failed: fetched.is_err() });
        match fetched {
            Ok(keys) => {
                let keys = keys.iter().filter_map(Key::new).collect();
                *self.known.write().unwrap_or_else(PoisonError::into_inner) = Some((started, keys));
            }
            Err(_) if was_failing => {}
            Err(error) => warn(format_args!("cannot get the keys of {}: {error}", self.issuer)),
        }
    }
}
