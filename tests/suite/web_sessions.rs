//! Cookies and tokens that a server renews.

use bloomcrawl::crawl::{HostOptions, Options};
use bloomcrawl::fetch::Secret;
use bloomcrawl::link::StayIn;

use crate::files::text_below;
use crate::mock::{Mock, html, links};
use crate::mock_crawl::{TestCrawl, allow_loopback, crawl};

fn configure(options: &mut Options, host: &str, headers: &[(&str, &str)]) {
    let headers = headers.iter().map(|&(name, value)| (name.into(), Secret::new(value))).collect();
    options.hosts.insert(host.into(), HostOptions { headers, ..HostOptions::default() });
    options.scope.stay_in = StayIn::Any;
    allow_loopback(options);
}

/// The `Cookie` header of each request but the first, which is for robots.txt.
fn cookies_sent(site: &Mock) -> Vec<String> {
    site.requests()[1..].iter().map(|it| it.header("cookie").unwrap_or("").to_owned()).collect()
}

#[test]
fn renewed_secrets_stay_out_of_the_archive() {
    for login in ["", "ann:pw@"] {
        let site = Mock::new(move |_, request| {
            let value = if request.host().starts_with("other.") { "public" } else { "hunter2" };
            let hosts = ["img.site.test", "other.test"];
            links(hosts.map(|host| format!("//{host}:{}/", request.port())))
                .header("Set-Cookie", format!("sid={value}; Domain=site.test, next={value}"))
                .header("Set-Cookie", value)
                .header("Authentication-Info", format!("nextnonce={value}"))
                .header("X-CSRF-Token", value)
                .header("X-Pass", if login.is_empty() { value } else { "" })
        });
        let test_crawl = TestCrawl::new(|options| {
            let headers = [("X-Pass", "old"), ("Content-Type", "text/plain")];
            configure(options, "www.site.test", if login.is_empty() { &headers } else { &[] });
            options.output.warc = true;
        });
        test_crawl.run([site.named(&format!("{login}www.site.test"), "/")]);
        let stored = text_below(&test_crawl.options.directory);
        assert!(!stored.contains("hunter2"), "{stored}");
        let kept = ["set-cookie: sid=\r", "set-cookie: sid=public;", "content-type: text/html"];
        assert_eq!(kept.map(|line| stored.matches(line).count()), [2, 1, 3]);
    }
}

#[test]
fn a_configured_cookie_follows_the_server() {
    let site = Mock::new(|path, _| match path {
        "/" => links(["/1"]).header("Set-Cookie", "sid=fresh; Path=/"),
        "/1" => links(["/2"]).header("Set-Cookie", "theme=; Max-Age=0"),
        "/2" => links(["/3"]).header("Set-Cookie", "sid=; Expires=Thu, 01 Jan 1970 00:00:00 GMT"),
        "/3" => links(["/4"]).header("Set-Cookie", "sid=again"),
        _ => html(""),
    });
    let cookie = [("Cookie", "sid=stale; theme=dark")];
    crawl(site.url("/"), |options| configure(options, "127.0.0.1", &cookie));
    let wanted = ["sid=stale; theme=dark", "sid=fresh; theme=dark", "sid=fresh", "", "sid=again"];
    assert_eq!(cookies_sent(&site), wanted);
}

#[test]
fn a_host_that_was_not_sent_a_configured_cookie_cannot_replace_it() {
    let site = Mock::new(|path, request| match path {
        "/" => links([format!("//img.site.test:{}/guest", request.port())]),
        "/guest" => links([format!("//www.site.test:{}/back", request.port())])
            .header("Set-Cookie", "sid=guest; Domain=site.test"),
        _ => html(""),
    });
    let seed = site.named("www.site.test", "/");
    crawl(seed, |options| configure(options, "www.site.test", &[("Cookie", "sid=ann")]));
    assert_eq!(cookies_sent(&site).last().unwrap(), "sid=ann");
}

#[test]
fn cookies_go_out_by_length_of_path_and_then_by_age() {
    let set = "z=1|m=1; Path=/a|y=1|b=1; Path=/a/b|x=1|c=1; Path=/a|w=1|z=2|y=; Max-Age=0|y=2";
    let site = Mock::new(move |path, _| match path {
        "/" => set.split('|').fold(links(["/a/b/"]), |page, it| page.header("Set-Cookie", it)),
        _ => html(""),
    });
    crawl(site.url("/"), |options| configure(options, "127.0.0.1", &[("Cookie", "own=1")]));
    assert_eq!(cookies_sent(&site)[1], "b=1; m=1; c=1; own=1; z=2; x=1; w=1; y=2");
}
