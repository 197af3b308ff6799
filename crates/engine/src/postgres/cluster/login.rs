//! The roles of our clusters, and their passwords.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use blastradius_base::names;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::kind::Role;

pub(crate) const HOST: &str = "127.0.0.1";
/// The only database of a cluster, unless a server needs another name.
pub(crate) const DATABASE: &str = "postgres";

/// Our own superuser, whose password no server is given.
pub(crate) const OBSERVER: &str = "trial_observer";
/// It evaluates row conditions on a live cluster, and can change nothing.
pub(crate) const INSPECTOR: &str = "trial_inspector";
pub(crate) const READER: &str = "trial_reader";
pub(crate) const OWNER: &str = "trial_owner";
pub(crate) const SUPERUSER: &str = "trial_superuser";

pub(crate) fn name(role: Role) -> &'static str {
    match role {
        Role::Reader => READER,
        Role::Owner => OWNER,
        Role::Superuser => SUPERUSER,
    }
}

pub(crate) struct Password {
    pub(crate) text: String,
    /// What the cluster stores, so that the text is in no statement.
    pub(crate) verifier: String,
}

impl Password {
    /// SCRAM's 4,096 rounds protect a password that can be guessed, and would cost each connection
    /// milliseconds on both sides. This one is random, so it gets a single round (RFC 5802).
    pub(crate) fn random() -> Self {
        let text = names::random();
        let salt = names::random();
        let salted = hmac(text.as_bytes(), &[salt.as_bytes(), &1_u32.to_be_bytes()].concat());
        let stored_key = STANDARD.encode(Sha256::digest(hmac(&salted, b"Client Key")));
        let server_key = STANDARD.encode(hmac(&salted, b"Server Key"));
        let salt = STANDARD.encode(salt);
        Self { text, verifier: format!("SCRAM-SHA-256$1:{salt}${stored_key}:{server_key}") }
    }
}

fn hmac(key: &[u8], message: &[u8]) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().to_vec()
}
