//! TLS, verified as far as `sslmode` says.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme, StreamOwned,
};
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::Error;
use super::socket::Socket;
use crate::Address;
use crate::address::SslMode;

pub(super) fn handshake(
    address: &Address,
    mut socket: Socket,
) -> Result<StreamOwned<ClientConnection, Socket>, Error> {
    let name = ServerName::try_from(address.host.clone()).map_err(failed)?;
    let mut session = ClientConnection::new(Arc::new(config(address)?), name).map_err(failed)?;
    while session.is_handshaking() {
        session.complete_io(&mut socket).map_err(|error| match error.downcast() {
            Ok(rustls::Error::InvalidCertificate(cause)) => Error::Setup(format!(
                "the server's certificate was refused ({cause}); name its authority with \
                 ?sslrootcert=FILE, and use a host name that the certificate lists"
            )),
            Ok(other) => failed(other),
            Err(error) => error.into(),
        })?;
    }
    Ok(StreamOwned::new(session, socket))
}

fn config(address: &Address) -> Result<ClientConfig, Error> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build")]
    let provider = crypto::ring::default_provider();
    // As in libpq, naming an authority makes `require` verify the chain.
    let (named, roots) = match &address.root_certificates {
        Some(file) => (certificates(file)?, Some(Vec::new())),
        None if address.ssl_mode >= SslMode::VerifyCa => {
            (Vec::new(), Some(rustls_native_certs::load_native_certs().certs))
        }
        None => (Vec::new(), None),
    };
    let roots = roots.map(|system| {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(system.into_iter().chain(named.clone()));
        store
    });
    let verifier = Verifier {
        roots,
        // A public authority signs for anyone, so there the name is all that counts.
        checks_name: address.ssl_mode == SslMode::VerifyFull || named.is_empty(),
        named,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(failed)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    match address.client_certificate.as_ref().zip(address.client_key.as_ref()) {
        Some((chain, key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;
            builder.with_client_auth_cert(certificates(chain)?, key).map_err(failed)
        }
        None => Ok(builder.with_no_client_auth()),
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| unreadable(file, error))?;
    if found.is_empty() { Err(unreadable(file, "it holds no certificate")) } else { Ok(found) }
}

fn unreadable(file: &Path, cause: impl Display) -> Error {
    Error::Setup(format!("cannot read {file:?} as PEM: {cause}"))
}

fn failed(cause: impl Display) -> Error {
    Error::Setup(format!("TLS failed: {cause}"))
}

#[derive(Debug)]
struct Verifier {
    /// With `None` the session is encrypted, and the server is taken at its word.
    roots: Option<RootCertStore>,
    /// The certificates of `sslrootcert`.
    named: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        let all = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which webpki
            // refuses for a server once it has checked the dates. The user named this very one.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.named.contains(certificate) => {}
            chain => chain?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// RFC 5929's `tls-server-end-point`: the certificate, under the hash that its signature uses.
pub(super) fn certificate_hash(certificate: &[u8]) -> Option<Vec<u8>> {
    let (fields, _) = der_element(certificate)?;
    let (_signed, rest) = der_element(fields)?;
    let (algorithm, _) = der_element(rest)?;
    let (oid, _) = der_element(algorithm)?;
    let rsa = oid.strip_prefix(b"\x2a\x86\x48\x86\xf7\x0d\x01\x01");
    let ecdsa = oid.strip_prefix(b"\x2a\x86\x48\xce\x3d\x04\x03");
    match (rsa, ecdsa) {
        (Some([11]), _) | (_, Some([2])) => Some(Sha256::digest(certificate).to_vec()),
        (Some([12]), _) | (_, Some([3])) => Some(Sha384::digest(certificate).to_vec()),
        (Some([13]), _) | (_, Some([4])) => Some(Sha512::digest(certificate).to_vec()),
        _ => None,
    }
}

/// The contents of the first DER element, and what follows it.
fn der_element(input: &[u8]) -> Option<(&[u8], &[u8])> {
    match input {
        [_tag, length @ 0..=0x7F, rest @ ..] => rest.split_at_checked(usize::from(*length)),
        [_tag, 0x81, length, rest @ ..] => rest.split_at_checked(usize::from(*length)),
        [_tag, 0x82, high, low, rest @ ..] => {
            rest.split_at_checked(u16::from_be_bytes([*high, *low]).into())
        }
        _ => None,
    }
}
