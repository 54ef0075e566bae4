use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cookie_store::Cookie;
use foldhash::HashMap;
use reqwest::header::{HeaderMap, HeaderValue, SET_COOKIE};
use url::Url;

const MAX_COOKIE_BYTES: usize = 4096;
/// Past this a site's cookies are dropped and it starts again, as if on a first visit.
const MAX_SITE_BYTES: usize = 64 << 10;
/// What the store spends on a cookie beside its text.
const OVERHEAD: usize = 2048;
/// Renewals of configured cookies that a site keeps when its other cookies are dropped.
const MAX_RENEWALS: usize = 32;

/// Cookies for this run, in a jar for each site so that none can reach another site.
#[derive(Debug)]
pub struct Cookies {
    jars: Mutex<Jars>,
    budget: usize,
    in_use: AtomicBool,
}

/// When `recent` fills its half of the budget, the sites not asked since the last time lose their
/// cookies.
#[derive(Debug, Default)]
struct Jars {
    recent: HashMap<String, Jar>,
    older: HashMap<String, Jar>,
    recent_bytes: usize,
}

/// One site's cookies, the oldest first.
#[derive(Debug, Default)]
struct Jar(Vec<Stored>);

#[derive(Debug)]
struct Stored {
    cookie: Cookie<'static>,
    /// It replaces a configured cookie, which it keeps from being sent even once it has expired.
    is_renewal: bool,
}

pub(super) fn site(url: &Url) -> &str {
    url.domain().and_then(psl::domain_str).or(url.host_str()).unwrap_or_default()
}

/// The name in the `name=value` that `text` starts with.
pub(super) fn cookie_name(text: &[u8]) -> Option<&[u8]> {
    let end = text.iter().position(|byte| b"=;".contains(byte))?;
    (text[end] == b'=').then(|| text[..end].trim_ascii())
}

fn pairs(header: Option<&HeaderValue>) -> impl Iterator<Item = &[u8]> {
    let parts = header.into_iter().flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
    parts.map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty())
}

fn position_of(name: &str, header: Option<&HeaderValue>) -> Option<usize> {
    pairs(header).position(|pair| cookie_name(pair) == Some(name.as_bytes()))
}

impl Jar {
    fn weight(&self) -> usize {
        let size = |it: &Cookie<'_>| it.name().len() + it.value().len() + it.path.len();
        self.0.iter().map(|stored| 2 * size(&stored.cookie) + OVERHEAD).sum()
    }

    fn has_renewed(&self, name: &[u8], url: &Url) -> bool {
        let mut renewals = self.0.iter().filter(|stored| stored.is_renewal);
        renewals.any(|it| it.cookie.name().as_bytes() == name && it.cookie.matches(url))
    }

    /// In the order of RFC 6265 5.4. Configured cookies count as the oldest, with the path `/`.
    fn header(&self, url: &Url, configured: Option<&HeaderValue>) -> Option<HeaderValue> {
        let mut sent = Vec::new();
        for (age, pair) in pairs(configured).enumerate() {
            if !cookie_name(pair).is_some_and(|name| self.has_renewed(name, url)) {
                sent.push((1, age, pair.to_vec()));
            }
        }
        for Stored { cookie, is_renewal } in &self.0 {
            let age = position_of(cookie.name(), configured);
            if (*is_renewal || age.is_none()) && cookie.matches(url) && !cookie.is_expired() {
                let pair = format!("{}={}", cookie.name(), cookie.value());
                sent.push((cookie.path.len(), age.unwrap_or(usize::MAX), pair.into_bytes()));
            }
        }
        sent.sort_by_key(|&(path, age, _)| (Reverse(path), age));
        let sent: Vec<Vec<u8>> = sent.into_iter().map(|(.., pair)| pair).collect();
        let mut header = HeaderValue::from_bytes(&sent.join(&b"; "[..])).ok()?;
        header.set_sensitive(configured.is_some());
        Some(header).filter(|header| !header.is_empty())
    }

    /// Only the answer to a request that had a configured cookie can renew it: a guest's session
    /// from a sibling host must not end the login.
    fn insert(&mut self, cookie: Cookie<'static>, url: &Url, configured: Option<&HeaderValue>) {
        let is_renewal = position_of(cookie.name(), configured).is_some()
            || self.has_renewed(cookie.name().as_bytes(), url);
        let same = self.0.iter_mut().find(|Stored { cookie: old, .. }| {
            old.name() == cookie.name()
                && *old.path == *cookie.path
                && old.domain.as_cow() == cookie.domain.as_cow()
        });
        match same {
            Some(old) if old.is_renewal && !is_renewal => {}
            Some(old) => *old = Stored { cookie, is_renewal },
            None => self.0.push(Stored { cookie, is_renewal }),
        }
        self.0.retain(|stored| stored.is_renewal || !stored.cookie.is_expired());
    }

    /// Drops all but the renewals with the widest paths. Returns whether any is left.
    fn shrink(&mut self) -> bool {
        self.0.retain(|stored| stored.is_renewal);
        self.0.sort_by_key(|stored| stored.cookie.path.len());
        self.0.truncate(MAX_RENEWALS);
        !self.0.is_empty()
    }
}

impl Cookies {
    pub fn new(budget: usize) -> Self {
        Self { jars: Mutex::default(), budget, in_use: AtomicBool::new(false) }
    }

    fn jars(&self) -> MutexGuard<'_, Jars> {
        self.jars.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The `Cookie` header for a request whose host has the header `configured`.
    pub fn header(&self, url: &Url, configured: Option<&HeaderValue>) -> Option<HeaderValue> {
        if !self.in_use.load(Ordering::Relaxed) {
            return configured.cloned();
        }
        let site = site(url);
        let mut jars = self.jars();
        if let Some(jar) = jars.older.remove(site) {
            jars.keep(site, jar, self.budget);
        }
        jars.recent.get(site).map_or_else(|| configured.cloned(), |jar| jar.header(url, configured))
    }

    pub fn store(&self, url: &Url, response: &HeaderMap, configured: Option<&HeaderValue>) {
        if !response.contains_key(SET_COOKIE) {
            return;
        }
        self.in_use.store(true, Ordering::Relaxed);
        let site = site(url);
        let mut jars = self.jars();
        let mut jar = jars.recent.remove(site).unwrap_or_default();
        jars.recent_bytes -= jar.weight();
        jar = jars.older.remove(site).unwrap_or(jar);
        for header in response.get_all(SET_COOKIE).iter().filter(|h| h.len() <= MAX_COOKIE_BYTES) {
            if jar.weight() > MAX_SITE_BYTES + 50 * OVERHEAD {
                jar.shrink();
            }
            // As in a browser, a cookie that breaks the rules is ignored.
            if let Ok(cookie) = Cookie::parse(String::from_utf8_lossy(header.as_bytes()), url) {
                jar.insert(cookie.into_owned(), url, configured);
            }
        }
        if !jar.0.is_empty() {
            jars.keep(site, jar, self.budget);
        }
    }
}

impl Jars {
    fn keep(&mut self, site: &str, jar: Jar, budget: usize) {
        if self.recent_bytes > budget / 2 {
            self.older.retain(|_, jar| jar.shrink());
            self.older.extend(std::mem::take(&mut self.recent));
            self.recent_bytes = 0;
        }
        self.recent_bytes += jar.weight();
        self.recent.insert(site.to_owned(), jar);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(cookies: &Cookies, url: &str, cookie: &str) {
        let headers = [(SET_COOKIE, cookie.parse().unwrap())].into_iter().collect();
        cookies.store(&url.parse().unwrap(), &headers, None);
    }

    #[test]
    fn a_cookie_stays_on_its_site() {
        let cookies = Cookies::new(1 << 20);
        set(&cookies, "http://a.site.co.uk/", "wide=1; Domain=co.uk");
        set(&cookies, "https://b.example/", "safe=1; Secure");
        let sent = |url: &str| cookies.header(&url.parse().unwrap(), None);
        assert_eq!(sent("http://other.co.uk/"), None);
        assert_eq!(sent("http://b.example/"), None);
        assert_eq!(sent("https://b.example/").unwrap(), "safe=1");
    }

    #[test]
    fn a_renewal_outlasts_a_full_jar_and_a_full_budget() {
        let (cookies, home) = (Cookies::new(1 << 20), "http://site0.example/".parse().unwrap());
        let configured = HeaderValue::from_static("sid=stale");
        let renewal = [(SET_COOKIE, "sid=fresh".parse().unwrap())].into_iter().collect();
        cookies.store(&home, &renewal, Some(&configured));
        for n in 0..3000 {
            set(&cookies, &format!("http://site{}.example/", n / 200), &format!("c{n}=1"));
            set(&cookies, &format!("http://other{n}.example/"), "c=1");
        }
        assert_eq!(cookies.header(&home, Some(&configured)).unwrap(), "sid=fresh");
    }

    #[test]
    fn memory_is_bounded_and_the_latest_cookie_survives() {
        let budget = 1 << 20;
        let cookies = Cookies::new(budget);
        for n in 0..3000 {
            let url = format!("http://site{}.example/", if n % 2 == 0 { 0 } else { n });
            set(&cookies, &url, &format!("c{n}={}", "x".repeat(900)));
            let sent = cookies.header(&url.parse().unwrap(), None).unwrap();
            assert!(sent.to_str().unwrap().contains(&format!("c{n}=")));
        }
        let jars = cookies.jars();
        let held: usize = jars.recent.values().chain(jars.older.values()).map(Jar::weight).sum();
        assert!(held < budget * 3 / 2, "{held}");
    }
}
