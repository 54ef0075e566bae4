use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cookie_store::{Cookie, CookieStore};
use foldhash::HashMap;
use reqwest::header::{HeaderMap, HeaderValue, SET_COOKIE};
use url::Url;

const MAX_COOKIE_BYTES: usize = 4096;
/// Past this a site's cookies are dropped and it starts again, as if on a first visit.
const MAX_SITE_BYTES: usize = 64 << 10;
/// What the store spends on a cookie beside its text.
const OVERHEAD: usize = 2048;

/// Cookies for this run, in a jar for each site so that none can reach another site.
#[derive(Debug)]
pub struct Cookies {
    jars: Mutex<Jars>,
    budget: usize,
    in_use: AtomicBool,
}

/// When `recent` fills its half of the budget, the sites not asked since the last time are dropped.
#[derive(Debug, Default)]
struct Jars {
    recent: HashMap<String, CookieStore>,
    older: HashMap<String, CookieStore>,
    recent_bytes: usize,
}

fn site(url: &Url) -> &str {
    url.domain().and_then(psl::domain_str).or(url.host_str()).unwrap_or_default()
}

fn weight(jar: &CookieStore) -> usize {
    let size = |cookie: &Cookie<'_>| cookie.name().len() + cookie.value().len() + cookie.path.len();
    jar.iter_any().map(|cookie| 2 * size(cookie) + OVERHEAD).sum()
}

impl Cookies {
    pub fn new(budget: usize) -> Self {
        Self { jars: Mutex::default(), budget, in_use: AtomicBool::new(false) }
    }

    fn jars(&self) -> MutexGuard<'_, Jars> {
        self.jars.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The `Cookie` header for a request.
    pub fn header(&self, url: &Url) -> Option<HeaderValue> {
        if !self.in_use.load(Ordering::Relaxed) {
            return None;
        }
        let site = site(url);
        let mut jars = self.jars();
        if let Some(jar) = jars.older.remove(site) {
            jars.keep(site, jar, self.budget);
        }
        let pairs = jars.recent.get(site)?.get_request_values(url);
        let pairs: Vec<String> = pairs.map(|(name, value)| format!("{name}={value}")).collect();
        HeaderValue::try_from(pairs.join("; ")).ok().filter(|header| !header.is_empty())
    }

    pub fn store(&self, url: &Url, response: &HeaderMap) {
        if !response.contains_key(SET_COOKIE) {
            return;
        }
        self.in_use.store(true, Ordering::Relaxed);
        let site = site(url);
        let mut jars = self.jars();
        let mut jar = jars.recent.remove(site).unwrap_or_default();
        jars.recent_bytes -= weight(&jar);
        jar = jars.older.remove(site).unwrap_or(jar);
        for header in response.get_all(SET_COOKIE).iter().filter(|h| h.len() <= MAX_COOKIE_BYTES) {
            if weight(&jar) > MAX_SITE_BYTES + 50 * OVERHEAD {
                jar.clear();
            }
            // As in a browser, a cookie that breaks the rules is ignored.
            _ = jar.parse(&String::from_utf8_lossy(header.as_bytes()), url);
        }
        if jar.iter_any().next().is_some() {
            jars.keep(site, jar, self.budget);
        }
    }
}

impl Jars {
    fn keep(&mut self, site: &str, jar: CookieStore, budget: usize) {
        if self.recent_bytes > budget / 2 {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += weight(&jar);
        self.recent.insert(site.to_owned(), jar);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(cookies: &Cookies, url: &str, cookie: &str) {
        let headers = [(SET_COOKIE, cookie.parse().unwrap())].into_iter().collect();
        cookies.store(&url.parse().unwrap(), &headers);
    }

    #[test]
    fn a_cookie_stays_on_its_site() {
        let cookies = Cookies::new(1 << 20);
        set(&cookies, "http://a.site.co.uk/", "wide=1; Domain=co.uk");
        set(&cookies, "https://b.example/", "safe=1; Secure");
        let sent = |url: &str| cookies.header(&url.parse().unwrap());
        assert_eq!(sent("http://other.co.uk/"), None);
        assert_eq!(sent("http://b.example/"), None);
        assert_eq!(sent("https://b.example/").unwrap(), "safe=1");
    }

    #[test]
    fn memory_is_bounded_and_the_latest_cookie_survives() {
        let budget = 1 << 20;
        let cookies = Cookies::new(budget);
        for n in 0..3000 {
            let url = format!("http://site{}.example/", if n % 2 == 0 { 0 } else { n });
            set(&cookies, &url, &format!("c{n}={}", "x".repeat(900)));
            let sent = cookies.header(&url.parse().unwrap()).unwrap();
            assert!(sent.to_str().unwrap().contains(&format!("c{n}=")));
        }
        let jars = cookies.jars();
        let held: usize = jars.recent.values().chain(jars.older.values()).map(weight).sum();
        assert!(held < budget * 3 / 2, "{held}");
    }
}
