use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// The TLS settings that all connections share.
#[derive(Debug)]
pub struct Tls {
    extra_roots: RootCertStore,
    /// Reading the system's certificates takes milliseconds, so it waits for the first https URL.
    trusting: OnceLock<ClientConfig>,
    /// Trusts nothing. The HTTP client wants a configuration even where it will not use one.
    unused: ClientConfig,
}

impl Tls {
    pub fn new(ca_file: Option<&Path>) -> Result<Self, String> {
        let mut extra_roots = RootCertStore::empty();
        if let Some(path) = ca_file {
            let unusable =
                |cause: &dyn ToString| format!("{}: {}", path.display(), cause.to_string());
            for certificate in CertificateDer::pem_file_iter(path).map_err(|e| unusable(&e))? {
                extra_roots
                    .add(certificate.map_err(|e| unusable(&e))?)
                    .map_err(|e| unusable(&e))?;
            }
            if extra_roots.is_empty() {
                return Err(unusable(&"it holds no PEM certificate"));
            }
        }
        Ok(Self { extra_roots, trusting: OnceLock::new(), unused: config(RootCertStore::empty()) })
    }

    pub fn config(&self, needed: bool) -> &ClientConfig {
        if !needed {
            return &self.unused;
        }
        self.trusting.get_or_init(|| {
            let mut roots = self.extra_roots.clone();
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            config(roots)
        })
    }
}

fn config(roots: RootCertStore) -> ClientConfig {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default TLS versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    config
}
