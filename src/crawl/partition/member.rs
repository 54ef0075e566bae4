//! What a partition does as one of several: links leave it and reach it, and it can lose its owner.

use std::sync::Arc;

use url::Url;

use super::Partition;
use super::admit::{Candidate, Source};
use crate::crawl::Error;
use crate::crawl::node::{Delivery, ForeignLink, InboxState, LeaseDeadline, SeedList, Uplink};
use crate::frontier::HostId;
use crate::link::{Parts, Via};
use crate::store::Afterwards;
use crate::visited::Fingerprint;

pub struct Member {
    uplink: Arc<dyn Uplink>,
    inbox_state: InboxState,
    /// What the latest checkpoint of this owner said.
    saved: Option<InboxState>,
}

impl Member {
    pub fn has_news(&self) -> bool {
        self.saved != Some(self.inbox_state)
    }
}

impl Partition {
    /// Makes a partition that was just opened part of a larger crawl, with its own seeds queued.
    pub fn join(
        &mut self,
        epoch: u32,
        uplink: Arc<dyn Uplink>,
        former: Option<InboxState>,
        seeds: &SeedList,
    ) -> Result<(), Error> {
        self.frontier.epoch = epoch;
        self.seed_scope.shared = Some(Arc::clone(&seeds.scope));
        // An owner that saved nothing may still have made requests.
        self.is_resumed |= former.is_some();
        for seed in &seeds.with_logins {
            let clean = crate::link::crawlable(seed.clone());
            if clean.is_some_and(|url| uplink.owns(Parts::of(url.as_str()))) {
                self.logins.add(seed, &self.context.network)?;
            }
        }
        let inbox_state = InboxState { inbox: former.unwrap_or_default().inbox, is_idle: false };
        self.member = Some(Member { uplink: Arc::clone(&uplink), inbox_state, saved: None });
        if !self.manifest.stats.seeds_loaded {
            seeds.for_each(|url| match uplink.owns(Parts::of(url)).then(|| Url::parse(url)) {
                Some(Ok(parsed)) => {
                    let key = self.context.fingerprint(&parsed, &mut Vec::new());
                    let seed = Candidate { url, key, via: Via::Seed, depth: 0 };
                    self.admit(&[seed], Source::default())
                }
                _ => Ok(()),
            })?;
            self.manifest.stats.seeds_loaded = true;
        }
        self.reconcile().map(drop)
    }

    pub fn epoch(&self) -> u32 {
        self.frontier.epoch
    }

    pub fn fence(&self) -> Option<&LeaseDeadline> {
        self.member.as_ref().map(|member| member.uplink.fence())
    }

    pub fn is_owned(&self) -> bool {
        self.fence().is_none_or(LeaseDeadline::holds)
    }

    pub fn is_idle(&self) -> bool {
        self.member.as_ref().is_some_and(|member| member.inbox_state.is_idle)
    }

    /// The requests that may be in flight to the address of a host.
    pub fn address_cap(&self, host: HostId) -> u32 {
        self.frontier[host]
            .pace
            .concurrency
            .max(self.context.options.politeness.address_concurrency)
    }

    /// Once a round is drained, begins the next and returns true, or else becomes idle.
    pub fn find_more_work(&mut self) -> bool {
        if self.is_idle() || !self.is_drained() {
            return false;
        }
        let has_more = self.begin_next_round();
        self.member.iter_mut().for_each(|member| member.inbox_state.is_idle = !has_more);
        has_more
    }

    /// Forwards the candidates of other partitions and returns the rest, or `None` for all.
    pub(super) fn forward_foreign<'a>(
        &mut self,
        candidates: &[Candidate<'a>],
        source: Source<'_>,
    ) -> Result<Option<Vec<Candidate<'a>>>, Error> {
        let Some(Member { uplink, .. }) = &self.member else { return Ok(None) };
        let (own, foreign): (Vec<Candidate<'_>>, Vec<_>) =
            candidates.iter().partition(|candidate| uplink.owns(Parts::of(candidate.url)));
        if !foreign.is_empty() {
            let referrer = source.referrer.map(|at| self.register.referrer(at)).transpose()?;
            let (referrer, chain) = (referrer.map_or("", |(url, _)| url), source.chain);
            for Candidate { url, key, via, depth } in foreign {
                let key = key.to_bytes();
                uplink.forward(ForeignLink { url, key, via, depth, referrer, chain });
            }
        }
        Ok(Some(own))
    }

    /// Admits links from other partitions. No checkpoint claims the delivery until all are in.
    pub fn receive(&mut self, delivery: &dyn Delivery) -> Result<(), Error> {
        self.member.iter_mut().for_each(|member| member.inbox_state.is_idle = false);
        let links = delivery.links();
        for page in links.chunk_by(|a, b| (a.referrer, a.chain) == (b.referrer, b.chain)) {
            let ForeignLink { referrer, chain, .. } = page[0];
            let candidates = page.iter().map(|&ForeignLink { url, key, via, depth, .. }| {
                Candidate { url, key: Fingerprint::from_bytes(key), via, depth }
            });
            let referrer = self.register.offer_referrer(Some(referrer).filter(|r| !r.is_empty()));
            let admitted = self.admit(&candidates.collect::<Vec<_>>(), Source { referrer, chain });
            self.register.offer_referrer(None);
            admitted?;
        }
        self.member.iter_mut().for_each(|member| member.inbox_state.inbox = delivery.sequence());
        Ok(())
    }

    /// What tells the rest of the crawl of the checkpoint that is being begun.
    pub(super) fn announcement(&mut self) -> Option<Afterwards> {
        let member = self.member.as_mut()?;
        let (uplink, inbox_state) = (Arc::clone(&member.uplink), member.inbox_state);
        member.saved = Some(inbox_state);
        let manifest = self.manifest.clone();
        Some(Box::new(move || uplink.saved(manifest, inbox_state)))
    }
}
