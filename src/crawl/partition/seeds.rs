use url::Url;

use super::admit::{Candidate, Source};
use super::{Known, Partition};
use crate::crawl::{Error, Seed};
use crate::link::{Parts, Via, crawlable};

impl Partition {
    pub fn add_seeds(&mut self, seeds: &[Seed]) -> Result<(), Error> {
        let mut clean = Vec::with_capacity(seeds.len());
        for seed in seeds {
            self.logins.add(&seed.url, &self.context.network)?;
            clean.extend(crawlable(seed.url.clone()).map(|url| Seed { url, ..*seed }));
        }
        if self.held_seeds.is_some() && self.knows_any_seed(&clean)? {
            self.release_held_seeds()?;
        }
        let Some(held) = &mut self.held_seeds else { return self.admit_seeds(&clean) };
        for seed in clean {
            held.push(&[
                if seed.trusted { b"+" } else { b"-" },
                seed.url.as_str().as_bytes(),
                b"\n",
            ])?;
        }
        Ok(())
    }

    fn knows_any_seed(&mut self, seeds: &[Seed]) -> Result<bool, Error> {
        for seed in seeds {
            if let Some(known) =
                self.visited.get(self.context.fingerprint(&seed.url, &mut Vec::new()))?
            {
                let slot = self.register.slot(Known(known).number())?;
                if self.register.entry(slot)?.via == Via::Seed {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn release_held_seeds(&mut self) -> Result<(), Error> {
        let Some(held) = self.held_seeds.take() else { return Ok(()) };
        held.for_each(|block| {
            let seed = |line: &str| {
                Some(Seed { url: Url::parse(&line[1..]).ok()?, trusted: line.starts_with('+') })
            };
            self.admit_seeds(
                &String::from_utf8_lossy(block).lines().filter_map(seed).collect::<Vec<_>>(),
            )
        })
    }

    fn admit_seeds(&mut self, seeds: &[Seed]) -> Result<(), Error> {
        let mut identity = Vec::new();
        let mut candidates = Vec::with_capacity(seeds.len());
        for Seed { url, trusted } in seeds {
            let urls = self.manifest.stats.urls;
            if self.seed_scope.add(Parts::of(url.as_str()), *trusted)? && urls.seen > urls.queued {
                self.manifest.judged_under = None;
            }
            let key = self.context.fingerprint(url, &mut identity);
            candidates.push(Candidate { url: url.as_str(), key, via: Via::Seed, depth: 0 });
        }
        self.admit(&candidates, Source::default())
    }

    /// ScheduledRequest once the seeds have all been added.
    pub fn end_seeds(&mut self, any_given: bool) -> Result<(), Error> {
        if self.held_seeds.take().is_some() && any_given {
            return Err(Error::OtherSeeds { dir: self.context.options.directory.clone() });
        }
        let stats = &mut self.manifest.stats;
        if stats.seeds == 0 || !(any_given || stats.seeds_loaded) {
            return Err(Error::NoSeeds);
        }
        stats.seeds_loaded = true;
        Ok(())
    }
}
