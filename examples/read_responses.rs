//! Adds each answer's `Server` and number of links to its record, and follows `next` in JSON.
//!
//! `cargo run --example read_responses -- URL DIRECTORY`

use bloomcrawl::{Crawl, Options, Seed};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let (seed, directory) = args.next().zip(args.next()).ok_or("give a URL and a directory")?;

    let mut options = Options::new(directory);
    options.hooks.on_response(|response| {
        let server = response.headers().get("server").and_then(|value| value.to_str().ok());
        response.set_field("server", server);
        response.set_field("links", response.links()?.len());
        let json = response.body().and_then(|body| serde_json::from_slice::<Value>(body).ok());
        if let Some(next) = json.as_ref().and_then(|json| json["next"].as_str()) {
            response.add_link(next);
        }
        Ok(())
    });

    let mut pages = Crawl::open(options)?.stream(Seed::trusted([seed.parse()?]))?;
    pages.blocking().for_each(|page| println!("{} {}", page.url, json!(page.fields)));
    pages.finish_blocking()?;
    Ok(())
}
