//! Redirects and cookies.

use bloomcrawl::crawl::Status;
use bloomcrawl::fetch::ErrorCode;

use crate::cli_support::Folder;
use crate::mock::{Mock, html, links, redirect, reply};
use crate::mock_crawl::{allow_loopback, crawl};

#[test]
fn a_target_is_the_base_of_its_links_and_is_fetched_once() {
    let site = Mock::new(|path, _| match path {
        "/" => links(["/old", "/older", "/home"]),
        "/old" | "/older" => redirect("/new/"),
        "/home" => redirect("/"),
        "/new/" => links(["p"]),
        _ => html(""),
    });
    let crawled = crawl(site.url("/"), |_| {});
    site.got("/ /old /older /home /new/ /new/p");
    assert_eq!(crawled.page("/old").redirect_to, Some(site.url("/new/").into()));
    assert_eq!((crawled.page("/new/").depth, crawled.stats.urls.failed), (1, 0));
}

#[test]
fn a_bounce_that_sets_a_cookie_reaches_the_page() {
    for (by_way_of, paths) in [("/g", "/g /g /inner"), ("/set", "/g /set /g /inner")] {
        let site = Mock::new(move |path, request| match (path, request.header("cookie")) {
            ("/g", Some("ok=1")) => html("<title>in</title><a href=/inner>"),
            _ if path == by_way_of => redirect("/g").header("Set-Cookie", "ok=1; Path=/"),
            ("/g", _) => redirect(by_way_of),
            _ => html(""),
        });
        assert_eq!(crawl(site.url("/g"), |_| {}).page(by_way_of).title.as_deref(), Some("in"));
        site.got(paths);
    }
}

#[test]
fn a_cookie_goes_back_to_its_own_site_only() {
    let site = Mock::new(|path, request| match path {
        "/" => links(["a", "b"].map(|name| format!("//{name}.test:{}/{name}", request.port())))
            .header("Set-Cookie", "own=1")
            .header("Set-Cookie", "wide=1; Domain=test"),
        _ => html(""),
    });
    crawl(site.named("a.test", "/"), |options| {
        allow_loopback(options);
        options.scope.check_external = true;
    });
    let requests = site.requests();
    let cookie = |path| requests.iter().find(|it| it.path == path).unwrap().header("cookie");
    assert!(cookie("/a").unwrap().contains("own=1"));
    assert_eq!(cookie("/b"), None);
}

#[test]
fn a_redirect_that_drops_an_ignored_parameter_reaches_the_page() {
    let site = Mock::new(|path, _| match path {
        "/a?utm_source=x" => redirect("/a"),
        _ => html("<title>a</title><a href=/a><a href=/b>"),
    });
    let crawled = crawl(site.url("/a?utm_source=x"), |_| {});
    assert_eq!(crawled.page("/a?utm_source=x").title.as_deref(), Some("a"));
    site.got("/a?utm_source=x /a /b");
}

#[test]
fn a_circle_ends_as_an_error_however_it_is_entered() {
    for entrances in ["/a", "/a /b", "/self"] {
        let site = Mock::new(move |path, _| match path {
            "/a" => redirect("/b"),
            "/b" => redirect("/a"),
            "/self" => redirect(""),
            _ => links(entrances.split(' ')),
        });
        let stats = crawl(site.url("/"), |_| {}).stats;
        assert_eq!((stats.status, stats.errors["redirect_loop"]), (Status::Finished, 1));
        assert!(site.requests().len() < 16);
    }
}

#[test]
fn an_endless_chain_ends_as_an_error() {
    let site = Mock::new(|path, _| match path[1..].parse::<u32>() {
        Ok(number) => redirect(format!("/{}", number + 1)),
        Err(_) => html(""),
    });
    let crawled = crawl(site.url("/0"), |_| {});
    assert_eq!(crawled.page("/20").error, Some(ErrorCode::TooManyRedirects));
    assert_eq!((crawled.pages.len(), crawled.skipped("too_many_redirects")), (21, 1));
}

#[test]
fn a_seed_is_followed_to_https_and_to_www() {
    for origin in ["https://a.test", "http://www.a.test"] {
        let site = Mock::new(move |path, request| match path {
            _ if request.https || request.host().starts_with("www.") => links(["/p"]),
            _ => redirect(format!("{origin}:{}{path}", request.port())),
        });
        let crawled = crawl(site.named("a.test", "/"), allow_loopback);
        assert!(crawled.page("/p").url.starts_with(origin));
        site.got("/ / /p");
    }
}

#[test]
fn a_seed_that_redirects_away_is_named_with_its_target() {
    let other = Mock::page("");
    let target = other.url("/there").to_string();
    let advice = format!("bloomcrawl crawl {target}");
    let site = Mock::new(move |path, _| if path == "/" { redirect(&target) } else { html("") });
    let folder = Folder::new();
    let line = format!("crawl {} -o out --set fetch.allow_networks=['127.0.0.1']", site.url("/"));
    folder.run(&line).exits(0).logs(&advice);
    assert_eq!(folder.stats("out")["reasons"]["seed_redirected_away"], 1);
    assert_eq!(other.connections(), 0);
}

#[test]
fn a_target_is_held_to_the_scope_and_to_its_own_robots_txt() {
    let other = Mock::new(|_, _| reply(200, "User-agent: *\nDisallow: /barred"));
    let target = other.url("/barred").to_string();
    let site =
        Mock::new(move |path, _| if path == "/r" { redirect(&target) } else { links(["/r"]) });
    assert_eq!(crawl(site.url("/"), allow_loopback).skipped("out_of_scope"), 1);
    assert_eq!(other.connections(), 0);
    let crawled = crawl(site.url("/"), |options| {
        allow_loopback(options);
        options.scope.stay_in = bloomcrawl::link::StayIn::Any;
    });
    assert_eq!((crawled.skipped("robots"), other.count("/robots.txt")), (1, 1));
    other.got("");
}

#[test]
fn a_location_is_encoded_once_and_resolved() {
    let site = Mock::new(|path, _| match path {
        "/" => links(["/utf8", "/escaped", "/latin", "/d/relative"]),
        "/utf8" => redirect("/é x?q=é"),
        "/escaped" => redirect("/%C3%BC"),
        "/latin" => redirect(b"/\xe9"),
        "/d/relative" => redirect("../e/f#top"),
        _ => html(""),
    });
    crawl(site.url("/"), |_| {});
    site.got("/ /utf8 /escaped /latin /d/relative /%C3%A9%20x?q=%C3%A9 /%C3%BC /%E9 /e/f");
}

#[test]
fn a_location_that_leads_nowhere_is_recorded_with_its_status() {
    let unusable = ["http://[oops", "http://", "http://a.test:99999/", "http://a b/", "//"];
    let elsewhere = ["mailto:a@b", "app://open", "app:", "tel:+1 2", "about:blank#x", "x://[::1]"];
    let site = Mock::new(move |path, _| match path.split_once('-') {
        Some(("/bad", index)) => redirect(unusable[index.parse::<usize>().unwrap()]),
        Some(("/app", index)) => redirect(elsewhere[index.parse::<usize>().unwrap()]),
        Some(_) => reply(301, ""),
        None => {
            let bad = (0..unusable.len()).map(|index| format!("/bad-{index}"));
            let apps = (0..elsewhere.len()).map(|index| format!("/app-{index}"));
            links(bad.chain(apps).chain(["/no-location".to_owned()]))
        }
    });
    let crawled = crawl(site.url("/"), |_| {});
    assert_eq!(crawled.pages.len(), 13);
    for page in &crawled.pages[1..] {
        assert!(matches!(page.status, Some(301 | 302)), "{page:?}");
        let is_app = page.url.contains("/app-");
        assert_eq!(page.error, (!is_app).then_some(ErrorCode::BadRedirect), "{page:?}");
        assert_eq!(page.redirect_to.is_some(), is_app);
    }
}
