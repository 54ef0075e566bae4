//! Each failure of a handshake in plain words, with its remedy.

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription as Alert, CertificateError as Certificate, Error};

use super::verifier::Untrusted;

const SKIP: &str = "set verify_tls = false in this host's [hosts] table";
/// The names of a certificate that a message lists.
const NAMES: usize = 3;

/// Whether another handshake would end the same way.
pub fn is_final(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(_) | Error::PeerIncompatible(_))
}

/// Whether the server speaks none of the versions of HTTP that it was offered.
pub fn refuses_protocol(error: &Error) -> bool {
    matches!(error, Error::AlertReceived(Alert::NoApplicationProtocol))
}

pub fn explain(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(error) => explain_certificate(error),
        Error::InvalidMessage(_) => {
            "the server does not speak TLS on this port; try http://".into()
        }
        Error::PeerIncompatible(_)
        | Error::AlertReceived(Alert::ProtocolVersion | Alert::InsufficientSecurity) => {
            "the server speaks neither TLS 1.2 nor 1.3 with a safe cipher; try http://, or a proxy \
             that does the handshake"
                .into()
        }
        Error::AlertReceived(Alert::HandshakeFailure) => {
            "the server broke off the handshake: it has no certificate for this name, only old \
             ciphers, or wants a client certificate; check the name, or try http://"
                .into()
        }
        Error::AlertReceived(Alert::UnrecognisedName) => {
            "the server has no certificate for this name; check the name, or try http://".into()
        }
        Error::AlertReceived(Alert::CertificateRequired | Alert::BadCertificate) => {
            "the server wants a client certificate; use a proxy that presents one".into()
        }
        other => format!("the secure handshake failed ({other}); try again later, or try http://"),
    }
}

fn explain_certificate(error: &Certificate) -> String {
    let day = |time: &UnixTime| {
        let time = jiff::Timestamp::from_second(time.as_secs() as i64).unwrap_or_default();
        time.strftime("%F").to_string()
    };
    let problem = match error {
        Certificate::Other(other) if let Some(cause) = other.0.downcast_ref::<Untrusted>() => {
            let file = match cause {
                Untrusted::SelfSigned => "a copy of it",
                Untrusted::Alone => "the signer's certificate",
                Untrusted::UnknownAuthority => "the authority's certificate",
            };
            return format!("{cause}; name {file} in fetch.ca_file, or {SKIP}");
        }
        Certificate::Other(other)
            if other.0.downcast_ref() == Some(&webpki::Error::UnsupportedCertVersion) =>
        {
            return "the certificate is of version 1, which cannot name a host; issue it again with \
                    a subjectAltName"
                .into();
        }
        Certificate::ExpiredContext { not_after, .. } => format!("expired on {}", day(not_after)),
        Certificate::NotValidYetContext { not_before, .. } => {
            format!("is not valid until {}, unless this machine's clock is wrong", day(not_before))
        }
        Certificate::NotValidForNameContext { expected, presented } => {
            // They come as `DnsName("a.test")` or `IpAddress(192.0.2.1)`.
            let bare = |name: &String| {
                let inner = name.split_once('(').map_or(name.as_str(), |(_, inner)| inner);
                inner.trim_matches(['"', ')']).to_owned()
            };
            let names: Vec<_> = presented.iter().take(NAMES).map(bare).collect();
            match (names.join(", "), presented.len() > NAMES) {
                (names, _) if names.is_empty() => "names no host in its subjectAltName".into(),
                (names, false) => format!("is for {names}, not {}", expected.to_str()),
                (names, true) => format!("is for {names} and others, not {}", expected.to_str()),
            }
        }
        Certificate::UnsupportedSignatureAlgorithmContext { .. }
        | Certificate::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "is signed with an algorithm that is no longer safe, such as SHA-1".into()
        }
        Certificate::BadSignature => "has a signature that is wrong, or too short a key".into(),
        Certificate::InvalidPurpose | Certificate::InvalidPurposeContext { .. } => {
            "was not issued for a web server".into()
        }
        _ => "is malformed or breaks its authority's rules".into(),
    };
    format!("the certificate {problem}; to accept it anyway, {SKIP}")
}
