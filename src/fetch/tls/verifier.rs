//! The usual checks of a server's certificate, and the two exceptions that a user can ask for.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
};

use super::verified::{ChainId, VerifiedChains};

/// Why no trusted authority vouches for a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Untrusted {
    #[error("the certificate is self-signed")]
    SelfSigned,
    #[error(
        "the server sends its certificate without the intermediate one that signed it, or \
             that is a private authority's"
    )]
    Alone,
    #[error("the certificate comes from an authority that is not trusted")]
    UnknownAuthority,
}

#[derive(Debug)]
pub struct Verifier {
    pub roots: Arc<RootCertStore>,
    /// A server that shows one of these needs no authority.
    pub named: Vec<CertificateDer<'static>>,
    /// Hosts that may show any certificate.
    pub unverified: Vec<String>,
    pub algorithms: WebPkiSupportedAlgorithms,
    pub verified: VerifiedChains,
}

fn is_out_of_date(error: &Error) -> bool {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    matches!(
        error,
        Error::InvalidCertificate(
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. }
        )
    )
}

fn names_no_host(error: &Error) -> bool {
    use CertificateError::NotValidForNameContext;
    matches!(error, Error::InvalidCertificate(NotValidForNameContext { presented, .. }) if presented.is_empty())
}

/// Says more exactly why a chain leads to no trusted authority, if that is the error.
fn diagnose(error: Error, own: &CertificateDer<'_>, is_alone: bool) -> Error {
    let is_self_signed =
        webpki::EndEntityCert::try_from(own).is_ok_and(|it| it.issuer() == it.subject());
    let cause = match error {
        _ if is_out_of_date(&error) => return error,
        _ if is_self_signed => Untrusted::SelfSigned,
        Error::InvalidCertificate(CertificateError::UnknownIssuer) if is_alone => Untrusted::Alone,
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => Untrusted::UnknownAuthority,
        other => return other,
    };
    CertificateError::Other(OtherError(Arc::new(cause))).into()
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_host = |host: &String| host.trim_matches(['[', ']']) == name.to_str();
        if self.unverified.iter().any(is_host) {
            return Ok(ServerCertVerified::assertion());
        }
        let (parsed, is_named) = (ParsedCertificate::try_from(own)?, self.named.contains(own));
        let (chain, algorithms) = (ChainId::of(own, intermediates), self.algorithms.all);
        if !self.verified.contains(chain, now) {
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                algorithms,
            ) {
                Ok(()) => self.verified.insert(chain, now),
                // The dates are checked first, so a certificate with another error is in date.
                Err(error) if is_named && !is_out_of_date(&error) => {}
                Err(error) => return Err(diagnose(error, own, intermediates.is_empty())),
            }
        }
        match verify_server_name(&parsed, name) {
            Err(error) if !(is_named && names_no_host(&error)) => Err(error),
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
