//! Servers that are slow, broken or overloaded.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use bloomcrawl::crawl::Status;
use bloomcrawl::fetch::ErrorCode;
use flate2::read::DeflateEncoder;

use crate::files::{gzip, read_all};
use crate::mock::{
    Listener, Mock, Switch, hang_up, html, links, raw, reply, typed, verbatim, wait_until,
};
use crate::mock_crawl::{TestCrawl, crawl};
use crate::support::seeds;

fn numbered(count: u32) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("/{number}"))
}

#[test]
fn retry_after_pauses_its_host() {
    for (status, as_date) in [(429, false), (503, true)] {
        let busy = Mock::new(move |path, request| match (path, request.earlier) {
            ("/", 0) => {
                let (now, date) = (SystemTime::now(), httpdate::fmt_http_date);
                let wait = if as_date { date(now + Duration::from_secs(2)) } else { "2".into() };
                reply(status, "").header("Date", date(now)).header("Retry-After", wait)
            }
            _ => html(""),
        });
        let crawled = crawl(busy.url("/"), |options| options.fetch.retries = 1);
        assert_eq!(crawled.stats.statuses, [(200, 1)].into());
        let [_, first, second] = &busy.requests()[..] else { panic!("{:?}", busy.requests()) };
        assert!(second.at - first.at >= Duration::from_secs(2));
    }
}

#[test]
fn retry_after_pauses_no_other_host() {
    let (refuse, refused) = Switch::pair();
    let busy = Mock::new(move |path, _| match path {
        "/" => {
            refuse.turn_on();
            reply(429, "").header("Retry-After", "3000")
        }
        _ => html(""),
    });
    let other = Mock::new(move |_, _| {
        refused.wait();
        links(numbered(10))
    });
    let test_crawl = TestCrawl::new(|options| options.fetch.retries = 1);
    let pages = test_crawl.open().unwrap().stream(seeds([busy.url("/"), other.url("/")])).unwrap();
    wait_until(|| other.requests().len() == 12);
    pages.handle().stop();
    pages.finish_blocking().unwrap();
    busy.got("/");
}

#[test]
fn a_page_that_keeps_failing_is_retried_ever_later_and_then_recorded() {
    let site = Mock::new(|path, _| if path == "/bad" { reply(500, "") } else { html("") });
    let crawled = crawl(site.url("/bad"), |options| options.fetch.retries = 2);
    let page = crawled.page("/bad");
    assert_eq!((page.status, page.error), (Some(500), Some(ErrorCode::HttpStatus)));
    let [_, one, two, three] = &site.requests()[..] else { panic!("{:?}", site.requests()) };
    assert!(two.at - one.at >= Duration::from_millis(500));
    assert!(three.at - two.at >= Duration::from_secs(1));
}

#[test]
fn a_slow_host_with_a_long_queue_holds_up_no_other() {
    let (stall, stalled) = Switch::pair();
    let (release, released) = Switch::pair();
    let slow = Mock::new(move |path, _| match path {
        "/" | "/robots.txt" => links(numbered(10_000)),
        _ => {
            stall.turn_on();
            released.wait();
            html("")
        }
    });
    let quick = Mock::new(move |_, _| {
        stalled.wait();
        links(numbered(10))
    });
    let test_crawl = TestCrawl::new(|options| options.fetch.workers = 2);
    let mut pages =
        test_crawl.open().unwrap().stream(seeds([slow.url("/"), quick.url("/")])).unwrap();
    assert!(pages.blocking().take(12).all(|page| page.status == Some(200)));
    assert_eq!((quick.requests().len(), slow.requests().len()), (12, 3));
    pages.handle().stop();
    release.turn_on();
    pages.finish_blocking().unwrap();
}

#[test]
fn a_host_that_goes_dead_keeps_its_queue() {
    for death in [hang_up, || reply(502, "")] {
        let (die, dead) = Switch::pair();
        let site = Mock::new(move |path, _| match path {
            _ if dead.is_on() => death(),
            "/" => links(numbered(10_000)),
            "/4" => {
                die.turn_on();
                html("")
            }
            _ => html(""),
        });
        let stats = crawl(site.url("/"), |_| {}).stats;
        assert_eq!(
            (stats.status, stats.hosts_down, stats.urls.fetched),
            (Status::Incomplete, 1, 6)
        );
        assert!(stats.urls.queued >= 9_992 && site.requests().len() < 15, "{:?}", stats.urls);
    }
}

#[test]
fn one_url_that_kills_its_connection_fails_alone() {
    let site = Mock::new(|path, _| match path {
        "/closes" => hang_up(),
        "/garbage" => verbatim("\x1b[2J not HTTP\r\n\r\n"),
        _ => links(["/closes", "/garbage", "/fine"]),
    });
    let crawled = crawl(site.url("/"), |_| {});
    assert_eq!(crawled.stats.errors, [("bad_response".to_owned(), 2)].into());
    assert_eq!((crawled.stats.status, crawled.page("/fine").status), (Status::Finished, Some(200)));
}

#[test]
fn a_kept_connection_that_the_server_has_closed_costs_no_retry() {
    let closes_when_idle =
        Mock::new(|_, _| verbatim("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"));
    let closes_when_asked =
        Mock::new(|_, request| if request.reuses > 0 { hang_up() } else { html("") });
    for site in [closes_when_idle, closes_when_asked] {
        let crawled = TestCrawl::new(|_| {}).run(numbered(20).map(|path| site.url(&path)));
        assert_eq!(crawled.stats.statuses, [(200, 20)].into());
    }
}

#[test]
fn one_connection_serves_a_whole_site() {
    let site =
        Mock::new(|path, _| if path == "/3" { reply(404, "no") } else { links(numbered(30)) });
    crawl(site.url("/"), |_| {});
    assert!(site.connections() < 4, "{}", site.connections());
}

#[test]
fn a_body_that_drips_for_ever_ends_at_the_timeout() {
    let site = Mock::new(|path, _| match path {
        "/drip" => raw(|out| {
            out.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")?;
            loop {
                out.write_all(b" ")?;
                sleep(Duration::from_millis(50));
            }
        }),
        _ => html(""),
    });
    let crawled =
        crawl(site.url("/drip"), |options| options.fetch.timeout = Duration::from_secs(2));
    assert_eq!(crawled.page("/drip").error, Some(ErrorCode::Timeout));
}

#[test]
fn every_compression_is_decoded() {
    let page = &b"<title>t</title><a href=/next>"[..];
    for (coding, body) in [
        ("deflate", read_all(DeflateEncoder::new(page, flate2::Compression::best()))),
        ("gzip", [gzip(page), b"\r\ntrailing".to_vec()].concat()),
        ("br", read_all(brotli::CompressorReader::new(page, 4096, 5, 22))),
        ("zstd", zstd::encode_all(page, 3).unwrap()),
        ("UTF-8", page.to_vec()),
    ] {
        let site = Mock::new(move |_, _| html(&body).header("Content-Encoding", coding));
        assert_eq!(crawl(site.url("/"), |_| {}).page("/next").bytes, Some(page.len() as u64));
    }
}

#[test]
fn a_body_that_stops_short_is_retried_and_never_passed_off_as_whole() {
    let packed = gzip(numbered(500).collect::<String>());
    for rest in [
        b"Content-Length: 99\r\n\r\n<a href=/no>".to_vec(),
        b"Transfer-Encoding: chunked\r\n\r\nc\r\n<a href=/no>\r\n".to_vec(),
        [b"Content-Encoding: gzip\r\n\r\n", &packed[..packed.len() / 2]].concat(),
    ] {
        let cut = [b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n", &rest[..]].concat();
        let site = Mock::new(move |path, request| match (path, request.earlier) {
            ("/once", 0) | ("/always", _) => verbatim(cut.clone()),
            _ => links(["/always"]),
        });
        let crawled = crawl(site.url("/once"), |options| options.fetch.retries = 1);
        let (once, always) = (crawled.page("/once"), crawled.page("/always"));
        assert_eq!((once.error, always.error), (None, Some(ErrorCode::IncompleteBody)));
        assert!(always.truncated && !once.truncated);
        assert_eq!(["/once", "/always"].map(|path| site.count(path)), [2, 2]);
    }
}

#[test]
fn a_body_that_nothing_uses_is_not_downloaded() {
    let site = Mock::new(|path, _| match path {
        "/film" => raw(|out| {
            let head = "HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Length: 900000000";
            write!(out, "{head}\r\n\r\nonly the start")
        }),
        "/icon" => typed("image/png", "short"),
        _ => links(["/film", "/icon"]),
    });
    let crawled = crawl(site.url("/"), |_| {});
    let film = crawled.page("/film");
    assert_eq!((film.error, film.bytes, &film.content_hash), (None, Some(900_000_000), &None));
    assert!(crawled.page("/icon").content_hash.is_some());
}

#[test]
fn a_name_that_fails_to_resolve_once_is_tried_again() {
    let (site, asked) = (Mock::page("<a href=/a>"), Switch::default());
    let test_crawl = TestCrawl::new(|options| options.fetch.retries = 1);
    let mut crawl = test_crawl.open().unwrap();
    crawl.resolve_with(Arc::new(move |_| {
        let found = asked.is_on().then(|| vec![Ipv4Addr::LOCALHOST.into()]);
        asked.turn_on();
        found.ok_or(std::io::Error::other("try again"))
    }));
    crawl.run(seeds([site.named("a.test", "/")])).unwrap();
    site.got("/ /a");
}

#[test]
fn a_server_that_speaks_only_http2_is_crawled() {
    // Longer than the flow-control window.
    let page = " ".repeat(300_000) + "<a href=/a><a href=/b>";
    let server = Listener::http2(vec![("content-type".into(), "text/html".into())], page);
    let crawled = crawl(format!("https://{}/", server.address).parse().unwrap(), |_| {});
    assert_eq!(crawled.stats.statuses, [(200, 3)].into());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare and ip"]
fn a_lost_network_is_waited_for() {
    use crate::mock_crawl::{is_in_own_network, shell};

    if !is_in_own_network("a_lost_network_is_waited_for") {
        return;
    }
    let site = Mock::new(|path, request| {
        if path == "/5" && request.earlier == 0 {
            shell("ip address flush dev lo && ip link set lo down");
        }
        links(numbered(20))
    });
    let test_crawl = TestCrawl::new(|options| options.fetch.idle_timeout = Duration::from_secs(1));
    let pages = test_crawl.open().unwrap().stream(seeds([site.url("/")])).unwrap();
    wait_until(|| pages.handle().progress().limiter == bloomcrawl::crawl::Limiter::Outage);
    // Long enough for several attempts, of which the first would be the last for a dead host.
    sleep(Duration::from_secs(7));
    shell("ip link set lo up");
    let stats = pages.finish_blocking().unwrap().stats;
    assert_eq!((stats.status, stats.urls.fetched, stats.urls.failed), (Status::Finished, 21, 0));
}

#[test]
fn a_tls_server_may_end_only_an_unframed_body_by_hanging_up() {
    for (framing, error) in [
        ("", None),
        ("Content-Length: 99\r\n", Some(ErrorCode::IncompleteBody)),
        ("Transfer-Encoding: chunked\r\n\r\n99", Some(ErrorCode::IncompleteBody)),
    ] {
        let site = Mock::new(move |_, _| {
            raw(move |out| {
                write!(out, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n{framing}\r\n<p>")?;
                out.flush()
            })
        });
        let seed = format!("https://{}/", site.address()).parse().unwrap();
        assert_eq!(crawl(seed, |options| options.politeness.robots = false).pages[0].error, error);
    }
}
