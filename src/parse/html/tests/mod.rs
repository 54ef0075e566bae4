mod oracle;

use encoding_rs::{ISO_2022_JP, SHIFT_JIS, UTF_8, UTF_16BE, WINDOWS_1251, WINDOWS_1252};

use super::*;

type Scan = (Vec<(LinkKind, String)>, HtmlInfo);

fn scan_in(size: usize, html: &[u8], charset: Option<&str>, assets: bool) -> Scan {
    let mut links = Vec::new();
    let mut sink = |kind, link: &str| links.push((kind, link.to_owned()));
    let mut scanner = HtmlScanner::new(charset, assets);
    html.chunks(size).for_each(|chunk| scanner.push(chunk, &mut sink));
    let info = scanner.finish(&mut sink);
    (links, info)
}

fn scan(html: impl AsRef<[u8]>, charset: Option<&str>, assets: bool) -> Scan {
    let whole = scan_in(usize::MAX, html.as_ref(), charset, assets);
    for size in [1, 61, 1500] {
        assert_eq!(scan_in(size, html.as_ref(), charset, assets), whole, "chunks of {size}");
    }
    whole
}

fn of_kind(kind: LinkKind, scan: &Scan) -> Vec<&str> {
    scan.0.iter().filter(|link| link.0 == kind).map(|link| &*link.1).collect()
}

#[track_caller]
fn assert_pages(html: &str, expected: &[&str]) {
    for assets in [false, true] {
        assert_eq!(of_kind(LinkKind::Page, &scan(html, None, assets)), expected);
    }
}

#[test]
fn links_are_found_however_they_are_written() {
    assert_pages("<a href=\" /a\nb \"><A HREF='/x'><a href=/y href=/no>", &[" /a\nb ", "/x", "/y"]);
    assert_pages("<a href=\"/p?a=1&amp;b=2&copy=3&#47;&lt\">", &["/p?a=1&b=2&copy=3/<"]);
    assert_pages("<meta content=\"0; URL=n\" http-equiv=refresh>", &["n"]);
    assert_pages(
        "<area href=1><iframe src=2><a href=no></iframe><frame src=3><noscript><a href=4></noscript>\
         <link rel=next href=5><noframes><a href=6></noframes><link rel='alternate stylesheet' href=no>\
         <link rel=preconnect href=no><a href=cut",
        &["1", "2", "3", "4", "5", "6"],
    );
}

#[test]
fn script_text_holds_no_links() {
    assert_pages("<script>if(i<n){s='<a href=\"/no\">'}</script><a href=/yes>", &["/yes"]);
    assert_pages("<script><!--<script></script><a href=no>--></script><a href=yes>", &["yes"]);
}

#[test]
fn self_closed_scripts_end_only_in_xhtml_and_svg() {
    assert_pages("<script src=s /><a href=no></script><a href=yes>", &["yes"]);
    assert_pages("<?xml version='1.0'?><title/><script src=s /><a href=yes>", &["yes"]);
    assert_pages("<html xmlns='http://www.w3.org/1999/xhtml'><script/><a href=yes>", &["yes"]);
    assert_pages("<svg><style/><title/><a xlink:href=1 /><![CDATA[><a href=no>]]></svg>", &["1"]);
    assert_pages("<div><svg><g></div><script><a href=no></script>", &[]);
}

#[test]
fn long_values_cost_only_themselves() {
    let (long, too_long) = ("x".repeat(70_000), "x".repeat(140_000));
    let html = format!("<a href={long}><a href='{too_long}'><a title='{too_long}' href=/ok>");
    assert_pages(&html, &[&long, "/ok"]);
    assert_eq!(scan(format!("<title>{long}"), None, false).1.title.unwrap().len(), 1024);
}

#[test]
fn assets_are_reported_only_when_asked_for() {
    let html = "<link rel='shortcut icon' href=1><script src=2></script><img src='' \
        srcset='/w_1,h_2.png 1x, /b.png 2x,c, d (x,y) 3x'><video src=3 poster=4><track src=5></video>\
        <object data=6></object><svg><use href=7 /><style>a{fill:url(8)}</style></svg>\
        <input type=IMAGE src=9><input src=no><td background=10><p style='x:url(&quot;11&quot;)'>\
        <style>@import '12&amp;'; /* url(no) */</style>";
    assert_eq!(scan(html, None, false).0, []);
    assert_eq!(
        of_kind(LinkKind::Asset, &scan(html, None, true)).join(" "),
        "1 2 /w_1,h_2.png /b.png c d 3 4 5 6 7 8 9 10 11 12&amp;"
    );
}

#[test]
fn a_page_describes_itself() {
    let html = "<html lang=de><svg><title>icon</title></svg><title> A\n &amp; <b> </title><title>2</title>\
        <base target=x><base href=/docs/><base href=no><link rel=canonical href=c?a&amp;b>\
        <meta name=ROBOTS content=nofollow><meta name=otherbot content=noindex>";
    let expected = HtmlInfo {
        title: Some("A & <b>".into()),
        lang: Some("de".into()),
        canonical: Some("c?a&b".into()),
        base: Some("/docs/".into()),
        nofollow: true,
        noindex: false,
        encoding: WINDOWS_1252,
    };
    assert_eq!(scan(html, None, false).1, expected);
    assert!(scan("<meta content=none name=bloomcrawl>", None, false).1.noindex);
}

#[test]
fn the_encoding_comes_from_the_mark_then_the_header_then_meta_then_the_bytes() {
    let page = |word: &str, meta: &str| format!("<title>{word}</title><a href='{word}'>{meta}");
    let check = |html: &[u8], header, word: &str, encoding| {
        let (links, info) = scan(html, header, false);
        assert_eq!(links, [(LinkKind::Page, word.to_owned())]);
        assert_eq!((info.title.as_deref(), info.encoding), (Some(word), encoding));
    };
    let meta = "<meta charset=shift_jis>";
    let marked = format!("\u{feff}{}", page("日本", meta));
    check(marked.as_bytes(), Some("windows-1251"), "日本", UTF_8);
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    check(&utf16, None, "日本", UTF_16BE);
    check(&utf16[2..], Some("utf-16be"), "日本", UTF_16BE);
    check(&WINDOWS_1251.encode(&page("мир", meta)).0, Some("cp1251"), "мир", WINDOWS_1251);
    check(&SHIFT_JIS.encode(&page("日本", meta)).0, Some("bogus"), "日本", SHIFT_JIS);
    let padding = " ".repeat(2000);
    check(&SHIFT_JIS.encode(&page("日本", &(padding.clone() + meta))).0, None, "日本", SHIFT_JIS);
    let escaped = page("七次", "<meta charset=iso-2022-jp>");
    check(&ISO_2022_JP.encode(&escaped).0, None, "七次", ISO_2022_JP);
    check((padding + &page("日本", "")).as_bytes(), None, "日本", UTF_8);
    check(&WINDOWS_1252.encode(&page("é", "")).0, None, "é", WINDOWS_1252);
}

#[test]
fn links_past_the_waiting_limit_are_read_like_those_that_waited() {
    let paths: Vec<String> = (0..5000).map(|number| format!("/новости/{number}")).collect();
    let html: String = paths.iter().map(|path| format!("<a href={path}>")).collect();
    let scanned = scan(WINDOWS_1251.encode(&html).0, None, false);
    let mut found = of_kind(LinkKind::Page, &scanned);
    found.sort_by_key(|path| (path.len(), *path));
    assert!(found == paths && scanned.1.encoding == WINDOWS_1251);
}
