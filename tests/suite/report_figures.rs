//! The report's figures that are worked out, against what they should be.

use bloomcrawl::bloom::Shape;

use crate::cli_support::{Folder, small_web};
use crate::inspect_support::json_lines;

/// The number in the first `<b>` after `label`.
fn figure(report: &str, label: &str) -> f64 {
    let rest = report.split_once(label).expect(label).1.split_once("<b>").unwrap().1;
    rest.split(['%', ' ']).next().unwrap().replace(',', "").parse().unwrap()
}

#[test]
fn the_mean_response_time_counts_parts_of_a_millisecond() {
    let (folder, web) = (Folder::new(), small_web(200));
    folder.run(&format!("crawl {} -o c", web.seed())).exits(0);
    let records = json_lines(&std::fs::read_to_string(folder.path("c/pages.jsonl")).unwrap());
    let micros = records.iter().map(|record| {
        let micros = record["elapsed_us"].as_u64().expect("elapsed_us");
        assert_eq!(record["elapsed_ms"].as_u64(), Some(micros / 1000));
        micros as f64
    });
    let mean = micros.sum::<f64>() / 1000.0 / records.len() as f64;
    let shown = figure(&folder.run("report c -o -").exits(0).stdout, "Slowest hosts");
    assert!((shown / mean - 1.0).abs() < 0.01, "{shown} ms for {mean} ms");
}

#[test]
fn the_predicted_rate_is_the_mean_over_every_url_added() {
    // A filter that just fills, and one that is rebuilt three times and resumed.
    for (expected, limits) in [(20_000, &[1][..]), (2_500, &[1, 2])] {
        let (folder, web) = (Folder::new(), small_web(1));
        let seeds: String = (0..20_000).map(|n| format!("{}?{n}\n", web.seed())).collect();
        for (run, limit) in (1..).zip(limits) {
            let lines = seeds.split_inclusive('\n').take(20_000 * run / limits.len());
            folder.write("seeds.txt", lines.collect::<String>());
            let flags = format!(
                "--set visited.expected_urls={expected} --set visited.false_positive_rate=0.01"
            );
            folder.run(&format!("crawl seeds.txt -o c --max-pages {limit} {flags}")).exits(0);
        }
        let rate = |added: u64| {
            let capacity = expected * added.div_ceil(expected).next_power_of_two();
            Shape::for_rate(capacity, 0.01).rate(added)
        };
        let mean = (50..20_000).step_by(100).map(rate).sum::<f64>() / 200.0;
        let shown = figure(&folder.run("report c -o -").exits(0).stdout, "</i>Predicted") / 100.0;
        // The filter is rebuilt between batches, so a little late.
        assert!((0.97..1.3).contains(&(shown / mean)), "{shown} for {mean}");
    }
}
