mod content;
mod limits;
mod main_part;
mod rendered;
mod saved_pages;
mod tree;
mod values;

use encoding_rs::UTF_8;

use super::*;

fn field(name: &str, selector: &str, all: bool) -> Field {
    Field { name: name.into(), selector: selector.into(), all }
}

fn base() -> Url {
    Url::parse("https://example.com/docs/page").unwrap()
}

/// Runs on a stack of the size that worker threads have.
fn extract(options: &ExtractOptions, html: &str) -> Extracted {
    let extractor = Extractor::new(options).unwrap();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(2 << 20);
        let run = || extractor.extract(html.as_bytes(), UTF_8, Some(&base()));
        thread.spawn_scoped(scope, run).unwrap().join().unwrap()
    })
}

fn asking(content: Content) -> ExtractOptions {
    ExtractOptions { content, ..ExtractOptions::default() }
}

#[track_caller]
fn content(options: &ExtractOptions, html: &str) -> String {
    let extracted = extract(options, html);
    assert_eq!(extracted.limit, None);
    extracted.content.unwrap()
}

fn text(html: &str) -> String {
    content(&asking(Content::Text), html)
}

fn markdown(html: &str) -> String {
    content(&asking(Content::Markdown), html)
}

/// Checks every case before it fails.
#[track_caller]
fn check<'a>(make: impl Fn(&str) -> String, cases: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let results = cases.into_iter().map(|(html, wanted)| (html, wanted, make(html)));
    let wrong = results.filter(|(_, wanted, got)| wanted != got);
    let wrong: String = wrong
        .map(|(html, wanted, got)| format!("\n{html}\n  wanted {wanted:?}\n  got    {got:?}"))
        .collect();
    assert!(wrong.is_empty(), "{wrong}");
}
