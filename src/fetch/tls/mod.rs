//! The TLS settings that all connections share.

mod explain;
mod verified;
mod verifier;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

pub use explain::{explain, is_final, refuses_protocol};
use verifier::Verifier;

use crate::link::Parts;

#[derive(Debug)]
pub struct Tls {
    provider: Arc<CryptoProvider>,
    /// Those of `ca_file`.
    named: Vec<CertificateDer<'static>>,
    /// As `host` or `host:port`.
    unverified: Vec<String>,
    /// Reading the system's certificates takes milliseconds, so it waits for the first https URL.
    roots: OnceLock<Arc<RootCertStore>>,
    /// They share no sessions, so none that was not verified is resumed as if it were.
    verifying: OnceLock<ClientConfig>,
    lenient: OnceLock<ClientConfig>,
    /// Trusts nothing. The HTTP client wants a configuration even where it will not use one.
    unused: OnceLock<ClientConfig>,
}

impl Tls {
    pub fn new(ca_file: Option<&Path>, unverified: Vec<String>) -> Result<Self, String> {
        let named = ca_file.map(read_certificates).transpose()?.unwrap_or_default();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let (roots, verifying, lenient, unused) = Default::default();
        Ok(Self { provider, named, unverified, roots, verifying, lenient, unused })
    }

    pub fn config_for(&self, url: &str, is_proxied: bool) -> &ClientConfig {
        let url = Parts::of(url);
        let is_url = |name: &String| [url.authority, url.host()].contains(&name.as_str());
        if !url.https && !is_proxied {
            self.unused.get_or_init(|| self.config(Arc::new(RootCertStore::empty()), Vec::new()))
        } else if url.https && self.unverified.iter().any(is_url) {
            // By name, so that a proxy's own certificate is still checked.
            let hosts = self.unverified.iter().map(|name| Parts::of(name).host().to_owned());
            self.lenient.get_or_init(|| self.config(self.roots(), hosts.collect()))
        } else {
            self.verifying.get_or_init(|| self.config(self.roots(), Vec::new()))
        }
    }

    fn roots(&self) -> Arc<RootCertStore> {
        Arc::clone(self.roots.get_or_init(|| {
            let mut roots =
                RootCertStore::from_iter(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
            roots.add_parsable_certificates(self.named.iter().cloned());
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(roots)
        }))
    }

    fn config(&self, roots: Arc<RootCertStore>, unverified: Vec<String>) -> ClientConfig {
        let algorithms = self.provider.signature_verification_algorithms;
        let (named, verified) = (self.named.clone(), Default::default());
        let verifier = Verifier { roots, named, unverified, algorithms, verified };
        let mut config = ClientConfig::builder_with_provider(Arc::clone(&self.provider))
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default TLS versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        config
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let unusable = |cause: &dyn ToString| format!("{}: {}", path.display(), cause.to_string());
    let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    let found: Vec<CertificateDer<'static>> = found.map_err(|error| unusable(&error))?;
    for certificate in &found {
        RootCertStore::empty().add(certificate.clone()).map_err(|error| unusable(&error))?;
    }
    if found.is_empty() { Err(unusable(&"it holds no PEM certificate")) } else { Ok(found) }
}
