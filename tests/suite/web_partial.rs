//! Answers that are odd or come only in part, and asking again for them.

use bloomcrawl::fetch::ErrorCode;
use bloomcrawl::output::Content;
use regex::Regex;

use crate::cli_support::Folder;
use crate::files::{files_below, gzip, text_below};
use crate::mock::{Mock, html, links, raw, redirect, reply};
use crate::mock_crawl::{TestCrawl, crawl};
use crate::support::records;

fn archived(test_crawl: &TestCrawl) -> String {
    text_below(&test_crawl.options.directory.join("warc"))
}

#[test]
fn a_redirect_that_is_followed_in_place_is_archived_and_obeys_exclude() {
    let site = Mock::new(|path, _| match path {
        "/a?utm_source=x" => redirect("/a"),
        "/b?utm_source=x" => redirect("/b"),
        _ => html("<title>page</title>"),
    });
    let test_crawl = TestCrawl::new(|options| {
        (options.output.warc, options.scope.exclude) = (true, vec![Regex::new("/b$").unwrap()]);
    });
    let crawled = test_crawl.run([site.url("/a?utm_source=x"), site.url("/b?utm_source=x")]);
    site.got("/a?utm_source=x /a /b?utm_source=x");
    let barred = crawled.page("/b?utm_source=x");
    assert_eq!((barred.status, barred.error), (Some(302), None));
    for path in ["/a?utm_source=x", "/a", "/b?utm_source=x"] {
        let target = format!("WARC-Target-URI: {}\r\n", site.url(path));
        assert_eq!(archived(&test_crawl).matches(&target).count(), 2, "{path}");
    }
}

#[test]
fn a_body_that_always_stops_short_gives_what_came() {
    let page = format!("<title>half</title><a href=/before>{}", "words ".repeat(400));
    let cut = |coding: &'static str, body: Vec<u8>, length: usize| {
        raw(move |out| {
            let head = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding";
            write!(out, "{head}: {coding}\r\nContent-Length: {length}\r\n\r\n")?;
            out.write_all(&body)
        })
    };
    for coding in ["identity", "gzip"] {
        let page = page.clone();
        let site = Mock::new(move |path, _| match (path, coding) {
            ("/", "identity") => cut(coding, page.clone().into(), 99_999),
            ("/", _) => {
                let body = gzip(&page);
                cut(coding, body[..body.len() - 8].to_vec(), body.len() - 8)
            }
            _ => html(""),
        });
        let test_crawl = TestCrawl::new(|options| {
            (options.output.warc, options.output.content) = (true, Content::Text);
            options.fetch.retries = 1;
        });
        let crawled = test_crawl.run([site.url("/")]);
        site.got("/ / /before");
        let record = crawled.page("/");
        assert_eq!((record.status, record.error), (Some(200), Some(ErrorCode::IncompleteBody)));
        assert!(record.truncated && record.content.as_ref().unwrap().contains("words"));
        assert_eq!(
            archived(&test_crawl).matches("WARC-Truncated: disconnect").count(),
            1,
            "{coding}"
        );
    }
}

#[test]
fn a_408_is_retried_and_a_300_is_followed_if_it_has_a_location() {
    let site = Mock::new(|path, request| match (path, request.earlier) {
        ("/", _) => links(["/slow", "/preferred", "/undecided"]),
        ("/slow", 0) => reply(408, ""),
        ("/preferred", _) => reply(300, "").header("Location", "/choice"),
        ("/undecided", _) => reply(300, ""),
        _ => html(""),
    });
    let crawled = crawl(site.url("/"), |options| options.fetch.retries = 1);
    site.got("/ /slow /slow /preferred /choice /undecided");
    assert_eq!((crawled.page("/slow").status, crawled.stats.urls.failed), (Some(200), 0));
}

#[test]
fn a_page_that_was_too_large_is_read_again_once_its_limit_is_raised() {
    let large = format!("{}<a href=/last>", "<p>words</p>".repeat(150_000));
    let site = Mock::page(large.clone());
    let mut test_crawl = TestCrawl::new(|options| {
        (options.output.content, options.memory_limit) = (Content::Text, 64 << 20);
    });
    for _ in 0..2 {
        assert_eq!(test_crawl.run([site.url("/")]).page("/").error, Some(ErrorCode::PageTooLarge));
    }
    site.got("/ /last");
    test_crawl.options.memory_limit = 1 << 30;
    let crawled = test_crawl.run([]);
    assert!(crawled.page("/").content.is_some() && crawled.stats.errors.is_empty());
    site.got("/");

    let mut test_crawl = TestCrawl::new(|options| options.fetch.max_body = 1000);
    assert!(test_crawl.run([site.url("/")]).page("/").truncated);
    test_crawl.run([]);
    site.got("/");
    test_crawl.options.fetch.max_body = 1 << 21;
    assert_eq!(test_crawl.run([]).page("/").bytes, Some(large.len() as u64));
    site.got("/ /last");
}

#[test]
fn retry_status_asks_again_for_those_statuses_only() {
    let site = Mock::new(|path, request| match (path[1..].parse(), request.earlier) {
        (Ok(status), 0) => reply(status, ""),
        (Ok(_), _) => links(["/new"]),
        (Err(_), _) => links(["/403", "/404", "/410", "/500"]),
    });
    let folder = Folder::new();
    folder.run(&format!("crawl {} -o out --set fetch.retries=0", site.url("/"))).exits(0);
    // The 403 is checked against a page that worked.
    site.got("/ / /403 /404 /410 /500");
    folder.run("crawl -o out --retry-status 403,404").exits(0);
    site.got("/403 /404 /new");
    folder.run("crawl -o out").exits(0);
    site.got("");
    assert_eq!(records(&folder.path("out")).len(), 6);
    assert_eq!(folder.stats("out")["statuses"].to_string(), r#"{"200":4,"410":1,"500":1}"#);
    folder.run("crawl -o out --retry-status 40").exits(2).logs("100");
}

#[test]
fn a_long_base_is_not_copied_for_every_link() {
    let long = |length| "x".repeat(length);
    for (base, link) in [
        (format!("http://{}.test/", long(30_000)), "/"),
        (format!("http://{}.test/", long(8000)), "/"),
        (format!("http://away.test/{}/", long(8000)), ""),
        (format!("http://away.test/{}", long(8000)), "?"),
    ] {
        let many: String = (0..30_000).map(|number| format!("<a href={link}{number}>")).collect();
        let site = Mock::new(move |path, request| match path {
            "/" => html(format!("<base href={base}>{many}<a href=//{}/ok>", request.host())),
            _ => html(""),
        });
        let test_crawl = TestCrawl::new(|_| {});
        assert!(test_crawl.run([site.url("/")]).page("/").truncated);
        site.got("/ /ok");
        let files = files_below(&test_crawl.options.directory);
        let bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
        assert!(bytes < 8 << 20, "{bytes}");
    }
}
