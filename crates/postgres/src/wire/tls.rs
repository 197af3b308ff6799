//! TLS, verified as far as `sslmode` says.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, crypto};

use super::error::Error;
use super::socket::Socket;
use super::verifier::Verifier;
use crate::address::{Host, Security, SslMode};

pub(super) fn handshake(
    host: &Host,
    security: &Security,
    mut socket: Socket,
) -> Result<StreamOwned<ClientConnection, Socket>, Error> {
    let name = ServerName::try_from(host.name.clone())
        .map_err(|_| Error::Setup("the host's name is not one that TLS can check".into()))?;
    let mut session = ClientConnection::new(Arc::new(config(host.ssl_mode, security)?), name)?;
    while session.is_handshaking() {
        session.complete_io(&mut socket).map_err(|error| match error.downcast() {
            Ok(rustls::Error::InvalidCertificate(cause)) => Error::Setup(format!(
                "the server's certificate was refused ({cause}); name its authority with \
                 ?sslrootcert=FILE, and use a host name that the certificate lists"
            )),
            Ok(other) => Error::Tls(other),
            Err(error) => error.into(),
        })?;
    }
    Ok(StreamOwned::new(session, socket))
}

fn config(mode: SslMode, security: &Security) -> Result<ClientConfig, Error> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build")]
    let provider = Arc::new(crypto::ring::default_provider());
    // As in libpq, naming an authority makes `require` verify the chain.
    let (named, roots) = match &security.authorities {
        Some(file) => (certificates(file)?, Some(Vec::new())),
        None if mode >= SslMode::VerifyCa => {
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
        checks_name: mode == SslMode::VerifyFull || named.is_empty(),
        named,
        algorithms: provider.signature_verification_algorithms,
    };
    let versions = [(&TLS13, security.allows_tls_1_3), (&TLS12, security.allows_tls_1_2)];
    let versions: Vec<_> = versions.iter().filter(|(_, on)| *on).map(|(one, _)| *one).collect();
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_protocol_versions(&versions)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &security.identity {
        // The server checks that the two match. Here that would refuse a certificate of version 1.
        Some((chain, file)) => {
            let key =
                PrivateKeyDer::from_pem_file(file).map_err(|error| unreadable(file, error))?;
            let key = provider.key_provider.load_private_key(key)?;
            let identity = SingleCertAndKey::from(CertifiedKey::new(certificates(chain)?, key));
            builder.with_client_cert_resolver(Arc::new(identity))
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = security.sends_name;
    if security.is_direct {
        config.alpn_protocols = vec![b"postgresql".to_vec()];
    }
    Ok(config)
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| unreadable(file, error))?;
    if found.is_empty() { Err(unreadable(file, "it holds no certificate")) } else { Ok(found) }
}

fn unreadable(file: &Path, cause: impl Display) -> Error {
    Error::Setup(format!("cannot read {file:?} as PEM without a passphrase: {cause}"))
}
