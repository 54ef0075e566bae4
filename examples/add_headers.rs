//! Sends a token to the seed's origin, and to no other.
//!
//! `TOKEN=... cargo run --example add_headers -- URL DIRECTORY`

use bloomcrawl::{Crawl, Options, Seed};
use url::Url;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let (seed, directory) = args.next().zip(args.next()).ok_or("give a URL and a directory")?;
    let seed = Url::parse(&seed)?;
    let bearer = format!("Bearer {}", std::env::var("TOKEN").map_err(|_| "set TOKEN")?);

    let (mut options, origin) = (Options::new(directory), seed.origin());
    options.hooks.on_request(move |request| {
        if Url::parse(request.url())?.origin() == origin {
            request.set_header("authorization", &bearer)?;
        }
        Ok(())
    });

    let summary = Crawl::open(options)?.run(Seed::trusted([seed]))?;
    println!("Answers by status: {:?}", summary.stats.statuses);
    Ok(())
}
