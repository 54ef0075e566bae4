//! The same crawl under tiny robots.txt files and under the largest that must be read.

use std::time::Instant;

use bloomcrawl::practice::RoughOptions;

use crate::contender::{Contender, Cost, line_up, runs, work_dir};
use crate::median::median;
use crate::rough;

pub const SCENARIO: &str = "robots";

const SIZES: [(&str, usize); 2] = [("tiny", 0), ("500 KiB", 500 << 10)];

struct Run {
    cost: Cost,
    /// Seconds until every host had been asked for a page, and so every file had been read.
    all_read: f64,
    /// The pages that were asked for after that, and their rate.
    later_pages: f64,
    rate: f64,
    is_sound: bool,
}

/// Returns whether bloomcrawl fetched every page and file once, or `None` if `name` is another scenario.
pub fn run(name: &str) -> Option<bool> {
    if name != SCENARIO {
        return None;
    }
    let mut contenders = vec![Contender::bloomcrawl("--delay 0s")];
    line_up(&mut contenders);
    let mut results: Vec<Vec<[Run; 2]>> = contenders.iter().map(|_| Vec::new()).collect();
    for _ in runs() {
        for (contender, results) in contenders.iter().zip(&mut results) {
            results.push(SIZES.map(|(_, bytes)| measure(contender, bytes)));
        }
    }
    println!("\n{name:<20} wall s   cpu s  peak MiB  all read s  pages after  pages/s  of tiny");
    let mut is_sound = true;
    for (Contender { name, .. }, runs) in contenders.iter().zip(&results) {
        let tiny_rate = median(runs.iter().map(|[tiny, _]| tiny.rate));
        for (index, (size, _)) in SIZES.iter().enumerate() {
            let median = |figure: fn(&Run) -> f64| median(runs.iter().map(|it| figure(&it[index])));
            let is_whole = runs.iter().all(|pair| pair[index].is_sound);
            println!(
                "{name:<11}{size:<9}{:>7.2}{:>8.2}{:>10.0}{:>12.2}{:>13.0}{:>9.0}{:>9.3}{}",
                median(|run| run.cost.wall),
                median(|run| run.cost.cpu),
                median(|run| run.cost.peak_mib),
                median(|run| run.all_read),
                median(|run| run.later_pages),
                median(|run| run.rate),
                median(|run| run.rate) / tiny_rate,
                if is_whole { "" } else { "  not every page and file once" },
            );
            is_sound &= *name != "bloomcrawl" || is_whole;
        }
    }
    Some(is_sound)
}

fn measure(contender: &Contender, robots_bytes: usize) -> Run {
    let options = RoughOptions { robots_bytes, ..rough::web_of(300, 50) };
    let (hosts, pages) = (options.web.hosts, options.web.pages);
    let work = work_dir();
    let web = rough::start(&options, work.path());
    let limit = rough::limit(300);
    let cost = contender.measure_until(&work.path().join("run"), |elapsed| elapsed >= limit);

    let seconds = |time: Instant| (time - cost.started).as_secs_f64();
    let time_of = |page| web.first_request(page).map_or(f64::INFINITY, seconds);
    let first_on = |host| (host..pages).step_by(hosts as usize).map(time_of).reduce(f64::min);
    let all_read = (0..hosts).filter_map(first_on).fold(0.0, f64::max);
    let later = (0..pages).map(time_of).filter(|&time| time.is_finite() && time > all_read);
    let later_pages = later.clone().count() as f64;
    let rate = later.reduce(f64::max).map_or(0.0, |last| later_pages / (last - all_read));
    let tally = web.tally();
    Run {
        cost,
        all_read,
        later_pages,
        rate,
        is_sound: (tally.once, tally.robots) == (pages, hosts),
    }
}
