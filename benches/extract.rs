//! The time that each kind of extraction takes on one core, parsing included.
//!
//! ```text
//! cargo bench --bench extract -- DIR...    for the HTML files in each directory
//! ```
//!
//! `benches/peers/extractors.py` times trafilatura and Resiliparse in the same way.

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::time::Instant;

use bloomcrawl::parse::{Content, ExtractOptions, Extractor};
use url::Url;

const PASSES: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    let base = Url::parse("https://example.com/a/page.html")?;
    for dir in std::env::args().skip(1).filter(|arg| arg != "--bench") {
        let mut pages = Vec::new();
        for entry in fs::read_dir(&dir)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "html") {
                pages.push(String::from_utf8_lossy(&fs::read(path)?).into_owned());
            }
        }
        println!("{dir}: {} pages, in milliseconds a page", pages.len());
        for (name, content, main, metadata) in [
            ("text", Content::Text, false, false),
            ("markdown", Content::Markdown, false, false),
            ("main text", Content::Text, true, false),
            ("main markdown", Content::Markdown, true, false),
            ("metadata", Content::None, false, true),
        ] {
            let extractor =
                Extractor::new(&ExtractOptions { content, main, metadata, ..Default::default() })?;
            let pass = |_| {
                let started = Instant::now();
                for page in &pages {
                    black_box(extractor.extract(page.as_bytes(), encoding_rs::UTF_8, Some(&base)));
                }
                started.elapsed()
            };
            let best = (0..PASSES).map(pass).min().unwrap_or_default();
            println!("  {name:14}{:.3}", best.as_secs_f64() * 1e3 / pages.len() as f64);
        }
    }
    Ok(())
}
