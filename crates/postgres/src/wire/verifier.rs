//! Deciding whether a server's certificate will do.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::Certificate;

#[derive(Debug)]
pub(super) struct Verifier {
    /// With `None` the session is encrypted, and the server is taken at its word.
    pub(super) roots: Option<RootCertStore>,
    /// The certificates of `sslrootcert`.
    pub(super) named: Vec<CertificateDer<'static>>,
    pub(super) checks_name: bool,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// A certificate of version 1 must come straight from an authority that the user named.
    fn verify_version_1(&self, certificate: &Certificate<'_>, now: UnixTime) -> Result<(), Error> {
        let now = jiff::Timestamp::from_second(now.as_secs().cast_signed());
        let now = now.map_err(|_| Error::FailedToGetCurrentTime)?;
        if !certificate.is_current(&now.strftime("%Y%m%d%H%M%SZ").to_string()) {
            return Err(CertificateError::Expired.into());
        }
        let mut algorithms = self.algorithms.all.to_vec();
        algorithms.retain(|one| one.signature_alg_id().as_ref() == certificate.algorithm);
        let mut authorities = self.named.iter().filter_map(|named| Certificate::parse(named));
        let is_vouched_for = authorities.any(|authority| {
            authority.subject == certificate.issuer
                && has_signed(&authority, &algorithms, certificate.signed, certificate.signature)
        });
        if is_vouched_for { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(der)?;
        let named_rightly = if certificate.is_version_1 {
            self.verify_version_1(&certificate, now)?;
            Err(CertificateError::NotValidForName.into())
        } else {
            let (parsed, all) = (ParsedCertificate::try_from(der)?, self.algorithms.all);
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)
            {
                // `openssl req -x509` marks a self-signed certificate as an authority, which webpki
                // refuses for a server once it has checked the dates. The user named this very one.
                Err(Error::InvalidCertificate(CertificateError::Other(_)))
                    if self.named.contains(der) => {}
                chain => chain?,
            }
            verify_server_name(&parsed, name)
        };
        // No public authority vouches for a common name.
        let has_common_name =
            !self.named.is_empty() && certificate.has_only_the_common_name(&name.to_str());
        if self.checks_name && !has_common_name {
            named_rightly?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let found = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = found.map(|(_, algorithms)| *algorithms).unwrap_or_default();
        match has_signed(&parse(certificate)?, algorithms, message, signed.signature()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(certificate)?.key.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &[u8]) -> Result<Certificate<'_>, CertificateError> {
    Certificate::parse(der).ok_or(CertificateError::BadEncoding)
}

/// Whether the key of `signer` made `signature` of `message`, by one of `algorithms`.
fn has_signed(
    signer: &Certificate<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let Some((kind, key)) = signer.public_key() else { return false };
    let mut fitting = algorithms.iter().filter(|one| one.public_key_alg_id().as_ref() == kind);
    fitting.any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}
