//! A program's own code in a crawl.

use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};

use bloomcrawl::crawl::{Error, Options, Status, read_stats};
use bloomcrawl::hooks::{LinkKind, Verdict};
use bloomcrawl::inspect::StoredCrawl;
use serde_json::json;

use crate::files::text_below;
use crate::mock::{Mock, html, links, redirect, typed};
use crate::mock_crawl::{TestCrawl, crawl};
use crate::support::seeds;

/// Judges each link by how its URL ends.
fn judge_by_ending(options: &mut Options) {
    options.hooks.on_link(|link| {
        Ok(match link.url.rsplit('-').next() {
            Some("skip") => Verdict::Skip,
            Some("first") => Verdict::FollowFirst,
            Some("last") => Verdict::FollowLast,
            _ => Verdict::Follow,
        })
    });
}

#[test]
fn a_link_hook_skips_links_and_redirects_and_why_says_so() {
    let site = Mock::new(|path, _| match path {
        "/" => links(["/a", "/b-skip", "/moved"]),
        "/moved" => redirect("/c-skip"),
        _ => html(""),
    });
    let test = TestCrawl::new(judge_by_ending);
    assert_eq!(test.run([site.url("/")]).skipped("hook"), 2);
    site.got("/ /a /moved");
    let stored = StoredCrawl::open(&test.options.directory).unwrap();
    let answer = stored.why(&[site.url("/c-skip")]).unwrap().remove(0);
    assert_eq!((&*answer.reason, answer.path.len()), ("hook", 3));
}

#[test]
fn a_url_is_fetched_if_any_link_to_it_passes_the_hook() {
    let site = Mock::new(|path, _| match path {
        "/" => links(["/target", "/b"]),
        "/b" => links(["/target"]),
        _ => html(""),
    });
    let crawled = crawl(site.url("/"), |options| {
        options.hooks.on_link(|link| {
            assert_eq!(link.kind, LinkKind::Page);
            let is_refused = link.url.ends_with("/target") && link.source_depth == 0;
            Ok(if is_refused { Verdict::Skip } else { Verdict::Follow })
        });
    });
    let target = crawled.page("/target");
    assert_eq!((target.referrer.as_deref(), target.depth), (Some(site.url("/b").as_str()), 2));
    assert_eq!(crawled.skipped("hook"), 0);
}

#[test]
fn ranks_order_a_hosts_urls_also_after_a_resume() {
    for pages_in_first_run in [None, Some(1)] {
        let site = Mock::new(|path, _| match path {
            "/" => links(["/a-last", "/b", "/c-first", "/d", "/e-first"]),
            _ => html(""),
        });
        let mut test = TestCrawl::new(judge_by_ending);
        for limit in [pages_in_first_run, None] {
            test.options.scope.max_pages = limit;
            test.run([site.url("/")]);
        }
        let paths = site.requests().into_iter().map(|request| request.path);
        let paths: Vec<_> = paths.filter(|path| path != "/robots.txt").collect();
        assert_eq!(paths, ["/", "/c-first", "/e-first", "/b", "/d", "/a-last"]);
    }
}

#[test]
fn a_request_hooks_headers_are_sent_and_never_stored() {
    let site = Mock::page("<a href=/a>");
    let test = TestCrawl::new(|options| {
        options.output.warc = true;
        options.hooks.on_request(|request| {
            let signature = format!("hunter2/{}", request.url().rsplit('/').next().unwrap());
            request.set_header("x-signature", &signature)
        });
    });
    test.run([site.url("/")]);
    assert_eq!(site.requests().len(), 3);
    for request in site.requests() {
        let expected = format!("hunter2{}", request.path);
        assert_eq!(request.header("x-signature"), Some(&*expected));
    }
    let stored = text_below(&test.options.directory);
    assert!(stored.contains("WARC/1") && !stored.contains("hunter2"));
}

#[test]
fn a_response_hook_reads_the_answer_and_adds_fields_and_links() {
    let site = Mock::new(|path, _| match path {
        "/" => html("<a href=/api/1>").header("x-shop", "north"),
        "/api/1" => typed("application/json", r#"{"next": "2"}"#),
        _ => typed("application/json", r#"{"next": "http://elsewhere.test/"}"#),
    });
    let crawled = crawl(site.url("/"), |options| {
        options.hooks.on_response(|response| {
            response.set_field("links", response.links()?);
            if let Some(shop) = response.headers().get("x-shop") {
                response.set_field("shop", shop.to_str()?);
                return Ok(());
            }
            let body: serde_json::Value = serde_json::from_slice(response.body().unwrap())?;
            assert!(
                response.add_link(body["next"].as_str().unwrap())
                    && !response.add_link("mailto:a@b")
            );
            Ok(())
        });
    });
    site.got("/ /api/1 /api/2");
    assert_eq!(
        json!(crawled.pages[0].fields),
        json!({"links": [site.url("/api/1").as_str()], "shop": "north"})
    );
    assert_eq!((crawled.page("/api/2").depth, crawled.skipped("out_of_scope")), (2, 1));
}

#[test]
fn a_hook_that_fails_or_panics_stops_the_crawl_and_loses_no_page() {
    let changes: [fn(&mut Options); 3] = [
        |it| {
            it.hooks.on_link(|link| {
                if link.url.ends_with("/c") { Err("no".into()) } else { Ok(Verdict::Follow) }
            })
        },
        |it| {
            it.hooks.on_request(|request| {
                request.set_header("x", if request.url().ends_with("/b") { "\n" } else { "" })
            })
        },
        |it| {
            it.hooks.on_response(|response| {
                if response.page().depth == 1 { panic!("as planned") } else { Ok(()) }
            })
        },
    ];
    for change in changes {
        let site = Mock::new(|path, _| links([if path == "/" { "/b" } else { "/c" }]));
        let mut test = TestCrawl::new(change);
        assert!(matches!(test.try_run([site.url("/")]), Err(Error::Hook(_))));
        let stats = read_stats(&test.options.directory).unwrap();
        assert_eq!(
            (stats.status, stats.urls.fetched, stats.urls.failed),
            (Status::Interrupted, 1, 0)
        );
        test.options.hooks = Default::default();
        let crawled = test.run([site.url("/")]);
        assert_eq!((crawled.stats.status, crawled.pages.len()), (Status::Finished, 3));
    }
}

#[test]
fn sinks_and_the_stream_all_get_each_page_once_it_is_committed() {
    let site = Mock::new(|path, _| links([path[1..].parse().unwrap_or(0) + 1]));
    let test = TestCrawl::new(|options| options.scope.max_pages = Some(30));
    let (mut crawl, (sender, committed)) = (test.open().unwrap(), channel());
    let (dir, urls) = (test.options.directory.clone(), Arc::new(Mutex::new(Vec::new())));
    crawl.on_page(move |_| sender.send(read_stats(&dir).unwrap().urls.fetched).unwrap());
    let seen = Arc::clone(&urls);
    crawl.on_page(move |page| seen.lock().unwrap().push(page.url));
    let mut stream = crawl.stream(seeds([site.url("/")])).unwrap();
    let streamed: Vec<_> = stream.blocking().map(|page| page.url).collect();
    stream.finish_blocking().unwrap();
    assert_eq!((streamed.len(), &streamed), (30, &*urls.lock().unwrap()));
    let committed: Vec<_> = committed.try_iter().collect();
    assert!(
        committed.len() == 30 && (1..).zip(&committed).all(|(nth, &saved)| saved >= nth),
        "{committed:?}"
    );
}
