//! A throwaway certificate authority for the practice web.

use std::io;
use std::sync::{Arc, OnceLock};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

use super::HostKind;
use super::hosts::Hosts;

/// Hosts share certificates, made on first use, so that a large web starts at once.
const HOSTS_PER_CERTIFICATE: u64 = 32;

pub(super) struct Certificates {
    trusted: Authority,
    /// Signs for [`HostKind::BadCertificate`].
    unknown: Authority,
}

impl Certificates {
    pub fn new(hosts: u64) -> io::Result<Self> {
        Ok(Self {
            trusted: Authority::new("bloomcrawl practice authority", hosts)?,
            unknown: Authority::new("bloomcrawl unknown authority", hosts)?,
        })
    }

    pub fn ca_pem(&self) -> String {
        self.trusted.issuer.pem()
    }

    pub fn acceptor(&self, hosts: &Hosts, host: u64) -> io::Result<&TlsAcceptor> {
        let is_bad = hosts.kind(host) == HostKind::BadCertificate;
        if is_bad { &self.unknown } else { &self.trusted }.acceptor(hosts, host)
    }
}

struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    acceptors: Vec<OnceLock<TlsAcceptor>>,
}

impl Authority {
    fn new(name: &str, hosts: u64) -> io::Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = KeyPair::generate()
            .and_then(|key| CertifiedIssuer::self_signed(params, key))
            .map_err(io::Error::other)?;
        let certificates = hosts.div_ceil(HOSTS_PER_CERTIFICATE);
        Ok(Self { issuer, acceptors: (0..certificates).map(|_| OnceLock::new()).collect() })
    }

    fn acceptor(&self, hosts: &Hosts, host: u64) -> io::Result<&TlsAcceptor> {
        let group = host / HOSTS_PER_CERTIFICATE;
        let slot = &self.acceptors[group as usize];
        if let Some(acceptor) = slot.get() {
            return Ok(acceptor);
        }
        let names = (group * HOSTS_PER_CERTIFICATE..hosts.count())
            .take(HOSTS_PER_CERTIFICATE as usize)
            .map(|host| {
                let mut name = Vec::new();
                hosts.write_name(host, &mut name);
                String::from_utf8_lossy(&name).into_owned()
            });
        let config = self.issue(names.collect()).map_err(io::Error::other)?;
        Ok(slot.get_or_init(|| Arc::new(config).into()))
    }

    fn issue(
        &self,
        names: Vec<String>,
    ) -> Result<ServerConfig, Box<dyn std::error::Error + Send + Sync>> {
        let key = KeyPair::generate()?;
        let certificate = CertificateParams::new(names)?.signed_by(&key, &self.issuer)?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Ok(ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.into()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?)
    }
}
