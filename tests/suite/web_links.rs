//! Which links a page has, and when two of them are one page.

use crate::mock::{Mock, html, links, reply, typed};
use crate::mock_crawl::crawl;

#[test]
fn links_are_read_as_a_browser_reads_them() {
    let long = format!("<a href='http://[oops'><a href=/{}>", "x".repeat(70_000));
    for (page, paths) in [
        ("<base href='/docs/'><a href=p>", "/docs/p"),
        ("<a href=p><base href='/docs/'>", "/docs/p"),
        ("<meta content='0; URL=n' http-equiv=refresh>", "/n"),
        ("<a href=\" /a\nb \"><A HREF='/x'><a href=/y>", "/ab /x /y"),
        ("<a href='/p?a=1&amp;b=2&copy=3'>", "/p?a=1&b=2&copy=3"),
        ("<script>if(i<n){s='<a href=\"/no\">'}</script><a href=/yes>", "/yes"),
        ("<map><area href=/a></map><iframe src=/b></iframe><frame src=/c>", "/a /b /c"),
        ("<noscript><a href=/a></a></noscript><link rel=next href=/b>", "/a /b"),
        (&format!("{long}<a href=mailto:a@b><a href=javascript:f()><a href=/ok>"), "/ok"),
        ("<a href='/[a]|{b}^?c=`{d}|\\^%'>", "/[a]|%7Bb%7D%5E?c=`{d}|\\^%"),
        ("<img src=/i.png><script src=/s.js></script>", ""),
    ] {
        let site = Mock::page(page);
        assert_eq!(crawl(site.url("/"), |_| {}).stats.urls.failed, 0);
        site.got(&format!("/ {paths}"));
    }
}

#[test]
fn any_number_of_slashes_may_stand_before_a_host() {
    let site = Mock::new(|path, request| {
        let host = request.host();
        match path {
            "/" => links([format!("///{host}/a"), format!(" /\\/\t/{host}/b")]),
            "/a" => html(format!("<base href='///{host}/d/'><a href=e>")),
            "/b" => reply(301, "").header("Location", format!("///{host}/c")),
            _ => html(""),
        }
    });
    crawl(site.url("/"), |_| {});
    site.got("/ /a /b /c /d/e");
}

#[test]
fn a_refresh_header_keeps_its_page_and_queues_its_target() {
    let site = Mock::new(|_, _| html("<title>kept</title>").header("Refresh", "5; url=n"));
    assert_eq!(crawl(site.url("/d/p"), |_| {}).page("/d/p").title.as_deref(), Some("kept"));
    site.got("/d/p /d/n");
}

#[test]
fn a_link_at_the_end_of_a_large_page_is_found() {
    let site = Mock::page(format!("<p>{}", "word ".repeat(200)).repeat(13_000) + "<a href=/end>");
    crawl(site.url("/"), |_| {});
    site.got("/ /end");
}

#[test]
fn the_charset_comes_from_the_bom_then_the_header_then_the_page() {
    let page = |meta: &str, word: &str| {
        format!("<meta charset={meta}><title>{word}</title><a href='/{word}?{word}'>")
    };
    let utf16 = format!("\u{feff}{}", page("koi8-r", "я"));
    let utf16 = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cyrillic = encoding_rs::WINDOWS_1251.encode(&page("utf-8", "я")).0.into_owned();
    let japanese = encoding_rs::SHIFT_JIS.encode(&page("Shift_JIS", "表")).0.into_owned();
    let marked = format!("\u{feff}{}", page("koi8-r", "я")).into_bytes();
    for (content_type, body, title, link) in [
        ("text/html; charset=windows-1251", marked, "я", "/%D1%8F?%D1%8F"),
        ("text/html", utf16, "я", "/%D1%8F?%D1%8F"),
        ("TEXT/HTML;Charset=\"windows-1251\"", cyrillic, "я", "/%D1%8F?%FF"),
        ("text/html", japanese, "表", "/%E8%A1%A8?%95\\"),
    ] {
        let site = Mock::new(move |_, _| typed(content_type, &body));
        assert_eq!(crawl(site.url("/p"), |_| {}).page("/p").title.as_deref(), Some(title));
        site.got(&format!("/p {link}"));
    }
}

#[test]
fn a_page_without_a_content_type_is_read_if_it_looks_like_html() {
    let site = Mock::new(|path, _| match path {
        "/" => links(["/bare", "/binary", "/text"]),
        "/bare" => reply(200, "\n<!DOCTYPE html><a href=/yes>"),
        "/binary" => reply(200, "\0\x01<a href=/no>"),
        _ => typed("text/plain", "<html><a href=/no>"),
    });
    crawl(site.url("/"), |_| {});
    site.got("/ /bare /binary /text /yes");
}

#[test]
fn an_international_host_name_has_one_spelling() {
    let site = Mock::new(|_, request| {
        let names = ["BÜCHER.test", "xn--bcher-kva.test", "b%C3%BCcher。test"];
        let link = |name| format!("<a href=http://{name}:{}/p>", request.port());
        typed("text/html; charset=utf-8", names.map(link).concat())
    });
    crawl(site.named("bücher.test", "/"), |_| {});
    assert!(site.requests().iter().all(|it| it.host().starts_with("xn--bcher-kva.test:")));
    site.got("/ /p");
}

#[test]
fn different_pages_are_requested_as_written() {
    let paths = "/ /Ab /ab /a%2Fb /a/b /d /d/ /?a=1&b=2 /?b=2&a=1 /p?flag /p?flag=";
    let site = Mock::new(move |_, _| links(paths.split(' ')));
    crawl(site.url("/"), |_| {});
    site.got(paths);
}

#[test]
fn spellings_of_one_page_are_fetched_once() {
    let site =
        Mock::new(|_, _| links(["/a%2db", "/z/../a-b#top", "/a-b?utm_source=x", "/a-b?s=1"]));
    crawl(site.url("/"), |_| {});
    site.got("/ /a%2db /a-b?s=1");
    crawl(site.url("/"), |options| options.scope.ignore_params = vec!["s".into()]);
    site.got("/ /a%2db /a-b?utm_source=x");
}
