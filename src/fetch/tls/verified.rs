use std::sync::{Mutex, MutexGuard, PoisonError};

use rustls::crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256;
use rustls::pki_types::{CertificateDer, UnixTime};

const PLACES: usize = 8192;
/// A chain is verified again after this long, so that its end is soon noticed.
const LASTS_SECONDS: u64 = 600;

/// The SHA-256 of a chain of certificates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChainId([u8; 32]);

impl ChainId {
    pub fn of(own: &CertificateDer<'_>, intermediates: &[CertificateDer<'_>]) -> Self {
        let suite = TLS13_AES_128_GCM_SHA256.tls13().expect("it is a suite of TLS 1.3");
        let mut hash = suite.common.hash_provider.start();
        for certificate in [own].into_iter().chain(intermediates) {
            hash.update(&certificate.len().to_le_bytes());
            hash.update(certificate);
        }
        Self(hash.finish().as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    fn place(self) -> usize {
        usize::from(u16::from_le_bytes([self.0[0], self.0[1]])) % PLACES
    }
}

/// Chains that lately led to a trusted authority. Their signatures cost as much as the rest of a
/// handshake, and a polite crawl often has to connect to a host again.
#[derive(Debug, Default)]
pub struct VerifiedChains(Mutex<Vec<(ChainId, u64)>>);

impl VerifiedChains {
    fn places(&self) -> MutexGuard<'_, Vec<(ChainId, u64)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn contains(&self, chain: ChainId, now: UnixTime) -> bool {
        self.places().get(chain.place()).is_some_and(|&(known, verified)| {
            known == chain && (verified..verified + LASTS_SECONDS).contains(&now.as_secs())
        })
    }

    pub fn insert(&self, chain: ChainId, now: UnixTime) {
        let mut places = self.places();
        places.resize(PLACES, Default::default());
        places[chain.place()] = (chain, now.as_secs());
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_the_same_chain_is_known_and_only_for_a_while() {
        let at = |seconds| UnixTime::since_unix_epoch(Duration::from_secs(seconds));
        let id = |own: &[u8], next: &[u8]| ChainId::of(&own.into(), &[next.into()]);
        let chains = VerifiedChains::default();
        chains.insert(id(b"ab", b"c"), at(1000));
        let is_known = |chain, seconds| chains.contains(chain, at(seconds));
        assert_eq!([999, 1599, 1600].map(|at| is_known(id(b"ab", b"c"), at)), [false, true, false]);
        assert!(!is_known(id(b"a", b"bc"), 1000) && !is_known(id(b"ab", b"d"), 1000));
    }
}
