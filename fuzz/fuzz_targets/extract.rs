//! Any page gives every kind of extraction without a panic. The first byte chooses the settings.
#![no_main]

use std::sync::LazyLock;

use bloomcrawl::extract::{Content, Document, ExtractOptions, Extractor, Field, Item};
use bloomcrawl::parse::{is_selector, next_links};

static EXTRACTORS: LazyLock<Vec<Extractor>> = LazyLock::new(|| {
    let field = |selector: &str| Field { name: selector.into(), selector: selector.into(), all: true };
    let fields = ["a@href", "img@srcset", "~ p", "td:contains(a) + td", "*"].map(field).to_vec();
    let item = Item { name: "row".into(), each: "li, tr".into(), fields };
    let options = |bits: usize| ExtractOptions {
        content: [Content::Text, Content::Markdown, Content::Markdown, Content::Html][bits & 3],
        main: bits & 4 != 0,
        metadata: bits & 8 != 0,
        items: Vec::from_iter((bits & 8 != 0).then(|| item.clone())),
        ..Default::default()
    };
    (0..16).map(|bits| Extractor::new(&options(bits)).unwrap()).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [settings, body @ ..] = input else { return };
    let (extractor, url) = (&EXTRACTORS[usize::from(settings & 15)], "https://a.test/b/c".parse().ok());
    let url = url.as_ref().filter(|_| settings & 16 == 0);
    let page = Document { body, url, content_type: None }.extract(extractor);
    assert!(page.content.unwrap().len() as u64 <= extractor.memory_for(body.len() as u64));
    let text = String::from_utf8_lossy(body);
    is_selector(&text);
    assert!(next_links(&text).all(|target| text.contains(target)));
});
