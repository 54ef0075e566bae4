use super::{Discovery, Parts, Reason, Role, ScopeOptions, StayIn, Via, Vias};

/// The longest DNS name with its closing dot, and a port.
const MAX_AUTHORITY: usize = 254 + ":65535".len();

/// The rules that decide whether, and for what, a URL is fetched.
#[derive(Clone, Debug)]
pub struct Scope {
    options: ScopeOptions,
    assets: bool,
    obey_nofollow: bool,
}

impl Scope {
    pub fn new(options: ScopeOptions, assets: bool, obey_nofollow: bool) -> Self {
        Self { options, assets, obey_nofollow }
    }

    /// Names the area that `directory` opens on the site of `url`. See [`Self::areas_around`].
    pub fn area(&self, url: Parts<'_>, directory: &str) -> String {
        let mut area = self.site(url);
        if self.options.stay_in == StayIn::Path {
            area.push_str(directory);
        }
        area
    }

    /// Whether the scope depends on the answer to this seed, whose last segment may name a file or
    /// a directory.
    pub fn awaits_answer(&self, seed: Parts<'_>) -> bool {
        self.options.stay_in == StayIn::Path && !seed.path().ends_with('/')
    }

    /// The directory that a seed stands for, without a closing slash. Unless the seed's redirect
    /// to `target` shows otherwise, a last segment with a dot is a file and any other a directory.
    pub fn directory_of_seed<'a>(seed: Parts<'a>, target: Option<Parts<'_>>) -> &'a str {
        let Some((parent, last)) = seed.path().rsplit_once('/') else { return "" };
        let added = target.and_then(|target| target.path().strip_prefix(seed.path()));
        let is_file = match added {
            _ if last.is_empty() => true,
            Some(added) if added.is_empty() || added.starts_with('/') => false,
            Some(added) if added.starts_with('.') && !added.contains('/') => true,
            _ => last.contains('.'),
        };
        if is_file { parent } else { seed.path() }
    }

    /// Whether `is_open` holds for any area that contains `url`: then it is near a seed.
    pub fn areas_around<E>(
        &self,
        url: Parts<'_>,
        mut is_open: impl FnMut(&str) -> Result<bool, E>,
    ) -> Result<bool, E> {
        let mut area = self.site(url);
        if is_open(&area)? {
            return Ok(true);
        }
        if self.options.stay_in == StayIn::Path {
            for segment in url.path().split('/').skip(1).take(self.options.max_path_depth) {
                area.extend(["/", segment]);
                if is_open(&area)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn site(&self, url: Parts<'_>) -> String {
        let host = url.host().trim_end_matches('.');
        let name = match self.options.stay_in {
            StayIn::Any => return String::new(),
            StayIn::Domain
                if host.starts_with('[') || host.parse::<std::net::Ipv4Addr>().is_ok() =>
            {
                host
            }
            StayIn::Domain => psl::domain_str(host).unwrap_or(host),
            StayIn::Host | StayIn::Path => host.strip_prefix("www.").unwrap_or(host),
        };
        [name, url.port_suffix()].concat()
    }

    /// What to fetch `url` for, or why not to.
    pub fn judge(&self, url: Parts<'_>, found: Discovery, near_seed: bool) -> Result<Role, Reason> {
        // These two come first, so that the stored reason shows that any other link may replace it.
        if found.via == Via::Nofollow && self.obey_nofollow {
            return Err(Reason::Nofollow);
        }
        if found.via == Via::Refused {
            return Err(Reason::Hook);
        }
        if self.excluded_by(url).is_some() {
            return Err(Reason::Excluded);
        }
        if found.is_seed() {
            return Ok(Role::Page);
        }
        let as_page = self.judge_as_page(url, found, near_seed);
        let role = match (found.via, as_page) {
            (Via::Sitemap | Via::GuessedSitemap, _) => Role::Sitemap,
            (_, Ok(())) => Role::Page,
            (Via::Asset, _) if self.assets => Role::Asset,
            (_, Err(Reason::OutOfScope | Reason::NotIncluded)) if self.options.check_external => {
                Role::Check
            }
            (_, Err(reason)) => return Err(reason),
        };
        self.trap(url, found).map_or(Ok(role), Err)
    }

    /// [`Self::judge`] for a URL that references of the kinds in `vias` lead to as well: the best
    /// role that any gives it, or else the reason that `found` does.
    pub fn judge_all(
        &self,
        url: Parts<'_>,
        found: Discovery,
        vias: Vias,
        near_seed: bool,
    ) -> Result<Role, Reason> {
        let others = vias.starting_with(found.via).skip(1).filter_map(|via| {
            let redirects = found.redirects.max(usize::from(via == Via::Seed));
            self.judge(url, Discovery { via, redirects, ..found }, near_seed).ok()
        });
        let own = self.judge(url, found, near_seed);
        others.chain(own).max().map_or(own, Ok)
    }

    /// Whether a URL is past `max_url_length`, or its host is longer than a name can be.
    pub fn is_too_long(&self, url: Parts<'_>) -> bool {
        url.url.len() > self.options.max_url_length || url.authority.len() > MAX_AUTHORITY
    }

    /// Whether links that leave the scope are fetched for their status.
    pub fn checks_external(&self) -> bool {
        self.options.check_external
    }

    /// The exclude pattern that `url` matches.
    pub fn excluded_by(&self, url: Parts<'_>) -> Option<&str> {
        let matching = self.options.exclude.iter().find(|pattern| pattern.is_match(url.url));
        matching.map(regex::Regex::as_str)
    }

    fn judge_as_page(&self, url: Parts<'_>, found: Discovery, near: bool) -> Result<(), Reason> {
        let include = &self.options.include;
        let included = || include.is_empty() || include.iter().any(|rule| rule.is_match(url.url));
        match found.via {
            Via::Seed if near => Ok(()),
            Via::Seed => Err(Reason::SeedRedirectedAway),
            _ if !near => Err(Reason::OutOfScope),
            _ if !included() => Err(Reason::NotIncluded),
            _ if self.options.max_depth.is_some_and(|max| found.depth > max) => {
                Err(Reason::TooDeep)
            }
            _ => Ok(()),
        }
    }

    fn trap(&self, url: Parts<'_>, found: Discovery) -> Option<Reason> {
        if self.is_too_long(url) {
            return Some(Reason::UrlTooLong);
        }
        if found.redirects > self.options.max_redirects {
            return Some(Reason::TooManyRedirects);
        }
        let path = url.path();
        let depth = path.bytes().filter(|&byte| byte == b'/').count();
        if depth > self.options.max_path_depth {
            return Some(Reason::PathTooDeep);
        }
        let allowed = self.options.max_repeated_segments;
        if depth <= allowed {
            return None;
        }
        let mut segments: Vec<&str> = path.split('/').skip(1).collect();
        segments.sort_unstable();
        let repeats = segments.chunk_by(|one, other| one == other).any(|run| run.len() > allowed);
        repeats.then_some(Reason::RepeatedSegments)
    }

    /// The round in which a URL is fetched; a round is finished before the next begins.
    ///
    /// With `max_depth`, rounds make a URL's depth its shortest path. Status checks go last where
    /// a URL may turn out to need its body. A better role or a lower depth never gives a later round.
    pub fn round(&self, role: Role, depth: u32) -> u32 {
        let checks_wait = self.assets || self.options.max_depth.is_some();
        if role == Role::Check && checks_wait { u32::MAX } else { self.level(depth) }
    }

    /// As much of a depth as the rules can tell apart.
    pub fn level(&self, depth: u32) -> u32 {
        self.options.max_depth.map_or(0, |max| depth.min(max.saturating_add(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn near(stay_in: StayIn, seed: &str, url: &str) -> bool {
        let scope = Scope::new(ScopeOptions { stay_in, ..ScopeOptions::default() }, false, true);
        let seed = Parts::of(seed);
        let open = scope.area(seed, Scope::directory_of_seed(seed, None));
        scope.areas_around(Parts::of(url), |area| Ok::<_, ()>(area == open)).unwrap()
    }

    #[test]
    fn each_form_of_stay_in_has_its_edge() {
        use StayIn::{Any, Domain, Host, Path};
        for (stay_in, seed, inside, outside) in [
            (Host, "http://a.com/x", "https://www.a.com/", "http://b.a.com/"),
            (Host, "http://www.a.com/", "http://a.com/", "http://a.com:81/"),
            (Host, "http://a.com:81/", "https://a.com:81/", "http://a.com/"),
            (Path, "http://a.com/docs", "http://a.com/docs/x", "http://a.com/docs2"),
            (Path, "http://a.com/docs/", "http://a.com/docs", "http://a.com/"),
            (Path, "http://a.com/d/i.html", "https://a.com/d/e/f?q", "http://b.com/d/"),
            (Path, "http://a.com/", "http://a.com/any/thing", "http://b.com/"),
            (Domain, "http://x.a.co.uk/", "http://y.z.a.co.uk/", "http://b.co.uk/"),
            (Domain, "http://a.github.io/", "http://x.a.github.io/", "http://b.github.io/"),
            (Domain, "http://1.2.3.4/", "http://1.2.3.4/x", "http://9.2.3.4/"),
        ] {
            assert!(near(stay_in, seed, inside), "{seed} holds {inside}");
            assert!(!near(stay_in, seed, outside), "{seed} lacks {outside}");
            assert!(near(Any, seed, outside));
        }
    }

    #[test]
    fn trap_rules_bite_just_past_their_limits() {
        let scope = Scope::new(ScopeOptions::default(), false, true);
        let judge = |path: String, redirects| {
            let found = Discovery { via: Via::Link, depth: 1, redirects };
            scope.judge(Parts::of(&format!("http://a{path}")), found, true)
        };
        let distinct = |count: usize| (0..count).map(|n| format!("/{n}")).collect::<String>();
        assert_eq!(judge("/x/y".repeat(8), 20), Ok(Role::Page));
        assert_eq!(judge(distinct(64), 0), Ok(Role::Page));
        assert_eq!(judge("/x/y".repeat(9), 0), Err(Reason::RepeatedSegments));
        assert_eq!(judge(distinct(65), 0), Err(Reason::PathTooDeep));
        assert_eq!(judge("/".into(), 21), Err(Reason::TooManyRedirects));
        assert_eq!(judge(format!("/{}", "x".repeat(8192)), 0), Err(Reason::UrlTooLong));
    }
}
