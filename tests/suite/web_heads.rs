//! Response heads that are large, but that a browser reads.

use bloomcrawl::fetch::ErrorCode;

use crate::mock::{Listener, Mock, Reply, links, reply};
use crate::mock_crawl::crawl;

fn padded(reply: Reply, count: usize, length: usize) -> Reply {
    (0..count).fold(reply, |reply, n| reply.header(&format!("x-{n}"), "v".repeat(length)))
}

#[test]
fn a_head_of_many_or_long_headers_is_read() {
    for (count, length) in [(101, 1), (2000, 100), (16_000, 1), (1, 255 << 10)] {
        let site = Mock::new(move |path, _| match path {
            "/robots.txt" => padded(reply(200, "User-agent: *\nDisallow: /b"), count, length),
            _ => padded(links(["/a", "/b"]), count, length),
        });
        let crawled = crawl(site.url("/"), |options| options.output.warc = true);
        assert_eq!(crawled.stats.statuses, [(200, 2)].into(), "{count} headers");
        // What robots.txt showed of the host holds for its pages.
        site.got("/ /a");
    }
}

#[test]
fn a_head_past_the_limits_fails_its_own_page() {
    for (count, length) in [(16_385, 1), (1, 1 << 20)] {
        let site = Mock::new(move |path, _| match path {
            "/large" => padded(reply(200, ""), count, length),
            _ => links(["/large", "/a"]),
        });
        let crawled = crawl(site.url("/"), |_| {});
        assert_eq!(crawled.page("/large").error, Some(ErrorCode::BadResponse));
        assert_eq!((crawled.page("/a").status, site.count("/large")), (Some(200), 3));
    }
}

#[test]
fn a_long_http2_header_list_is_read() {
    let headers = (0..240).map(|n| (format!("x-{n}"), "v".repeat(1000)));
    let server = Listener::http2(headers.collect(), String::new());
    let crawled = crawl(format!("https://{}/", server.address).parse().unwrap(), |_| {});
    assert_eq!(crawled.stats.statuses, [(200, 1)].into());
}
