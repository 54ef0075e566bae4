//! A page gives the same result in chunks as whole. The first two bytes choose the settings.
#![no_main]

use bloomcrawl::parse::{HtmlScanner, LinkKind, sniff};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [size, settings, html @ ..] = input else { return };
    let charset =
        [None, Some("utf-8"), Some("shift_jis"), Some("utf-16le")][usize::from(settings & 3)];
    // The first 1024 bytes are read at once, so only what follows them meets the chunks' edges.
    let page = [&[b' '; 1024][..if settings & 4 == 0 { 1024 } else { 0 }], html].concat();
    let scan = |size, assets| {
        let mut links = Vec::new();
        let mut sink = |kind, link: &str| links.push((kind, link.to_owned()));
        let mut scanner = HtmlScanner::new(charset, assets);
        page.chunks(size).for_each(|chunk| scanner.push(chunk, &mut sink));
        (scanner.finish(&mut sink), links)
    };
    let assets = settings & 8 == 0;
    let whole = scan(usize::MAX, assets);
    assert_eq!(scan(usize::from(*size) + 1, assets), whole);

    // Without assets most tags are passed over unread, which must lose no page.
    let other = scan(usize::MAX, !assets);
    let pages = |links: &[(LinkKind, String)]| {
        let mut pages: Vec<_> =
            links.iter().filter(|link| link.0 == LinkKind::Page).cloned().collect();
        pages.sort();
        pages
    };
    assert_eq!((pages(&other.1), other.0), (pages(&whole.1), whole.0));
    sniff(html);
});
