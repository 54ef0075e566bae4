//! A sitemap gives the same result in chunks as whole. The first byte is the size of a chunk.
#![no_main]

use bloomcrawl::parse::SitemapReader;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [size, body @ ..] = input else { return };
    // The first 1024 bytes are read at once, so only what follows them meets the chunks' edges.
    let body = [&[b' '; 1024][..if size & 1 == 0 { 1024 } else { 0 }], body].concat();
    let read = |size| {
        let mut links = Vec::new();
        let mut sink = |kind, link: &str| links.push((kind, link.to_owned()));
        let mut reader = SitemapReader::new();
        body.chunks(size).for_each(|chunk| reader.push(chunk, &mut sink));
        (reader.finish(&mut sink), links)
    };
    assert_eq!(read(usize::from(*size) / 2 + 1), read(usize::MAX));
});
