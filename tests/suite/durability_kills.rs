//! Kills the binary at seeded random moments. `KILLS=200` makes it a long run on a crawl whose
//! visited set spills and merges; `BLOOMCRAWL` names another binary to run.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use bloomcrawl::crawl::{Status, read_stats};
use bloomcrawl::output::Page;
use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
use twox_hash::XxHash3_64;

use crate::cli_support::{BINARY, Folder, kill};
use crate::files::text_below;
use crate::mock::{Mock, links, reply, silence, wait_until};

const IN_FLIGHT: u64 = 8;
const EXTRACTION: &str = "--main --content markdown --metadata --set items.a={each='a',to='@href'}";
const OUTPUTS: [&str; 4] = [EXTRACTION, "--save-links", "--set output.compress=true", "--warc"];

/// What happens to a crawl's files around each run.
pub trait Machine {
    fn prepare(&self, _command: &mut Command) {}
    fn restart(&self) {}
}

impl Machine for () {}

/// A practice web, and a site with many links out of the scope and with pages that always fail.
pub struct CrashTest {
    pub folder: Folder,
    pub web: PracticeWeb,
    _hub: Mock,
    pages: u64,
}

impl CrashTest {
    pub fn new(is_long: bool) -> Self {
        let (pages, away, seeds) = if is_long { (3000, 4000, 20_000) } else { (400, 20, 1000) };
        let latency = Duration::from_millis(if is_long { 5 } else { 20 });
        let shape =
            PracticeOptions { pages, latency, page_bytes: 0, links: 8, ..Default::default() };
        let web = PracticeWeb::start(shape).unwrap();
        // It never answers 200, which leaves that count to the practice web.
        let hub = Mock::new(move |path, _| {
            let page = path[1..].parse::<u32>().unwrap_or(0);
            std::thread::sleep(latency * 4);
            let away = (0..away).map(|link| format!("<a href=//away.test/{page}/{link}>"));
            let body = format!("<a href=/{}><a href=/{page}?x>", (page + 1) % 80);
            match path.contains('?') {
                true => reply(if path.ends_with("0?x") { 500 } else { 404 }, ""),
                false => reply(203, body + &away.collect::<String>()),
            }
            .header("Content-Type", "text/html")
        });
        let (folder, excluded) = (Folder::new(), hub.url("/excluded/"));
        let list: String = (0..seeds).map(|seed| format!("{excluded}{seed}\n")).collect();
        folder.write("seeds.txt", format!("{}\n{list}{}", hub.url("/0"), web.seed()));
        // Extraction and a huge filter leave the visited set's tables the least room.
        folder.write(
            "crawl.toml",
            format!(
                "seeds = ['seeds.txt']\ndirectory = 'disk/out'\nmemory_limit = '64 MiB'\n\
                 scope.exclude = ['excluded']\npoliteness.host_concurrency = {IN_FLIGHT}\n\
                 fetch.retries = 0\noutput.rotate_size = 20_000\n{}",
                if is_long {
                    "extract.t = 'title'\nvisited.expected_urls = 1_000_000_000"
                } else {
                    ""
                }
            ),
        );
        Self { folder, web, _hub: hub, pages }
    }

    pub fn start_anew(&self) {
        _ = std::fs::remove_dir_all(self.folder.path("disk"));
        std::fs::create_dir(self.folder.path("disk")).unwrap();
        self.web.reset();
    }

    /// Also returns how long before the end the web had seen each count of requests.
    pub fn run(
        &self,
        machine: &impl Machine,
        flags: &str,
        kill_after: Duration,
    ) -> (ExitStatus, Vec<(Duration, u64)>) {
        let binary = std::env::var_os("BLOOMCRAWL");
        let mut command = self.folder.program(binary.unwrap_or(BINARY.into()));
        command.args(["crawl", "--quiet"]).args(flags.split_whitespace()).stderr(Stdio::inherit());
        machine.prepare(&mut command);
        let (mut child, start, mut counts) = (command.spawn().unwrap(), Instant::now(), Vec::new());
        while child.try_wait().unwrap().is_none() && start.elapsed() < kill_after {
            counts.push((start.elapsed(), self.web.tally().page_requests));
            std::thread::sleep(Duration::from_millis(5).min(kill_after));
        }
        let end = start.elapsed();
        let status = kill(&mut child);
        machine.restart();
        (status, counts.into_iter().map(|(at, count)| (end - at, count)).collect())
    }

    fn saved_pages(&self) -> u64 {
        let stats = read_stats(&self.folder.path("disk/out")).ok();
        stats.and_then(|stats| stats.statuses.get(&200).copied()).unwrap_or(0)
    }

    /// Runs the crawl to its end. Returns its records' URLs, and how many URLs it saw.
    fn finish(&self, machine: &impl Machine, flags: &str) -> (Vec<String>, u64) {
        assert!(self.run(machine, flags, Duration::MAX).0.success());
        let out = self.folder.path("disk/out");
        let text =
            text_below(&out.join(if flags.contains("compress") { "pages" } else { "pages.jsonl" }));
        let url = |line| serde_json::from_str::<Page>(line).unwrap().url;
        let mut urls: Vec<String> = text.lines().map(url).collect();
        urls.sort();
        if flags.contains("warc") {
            self.check_archive(&out.join("warc"));
        }
        let stats = read_stats(&out).unwrap();
        assert_eq!((stats.status, stats.urls.failed), (Status::Finished, 8));
        if flags.contains("items") {
            assert_eq!(stats.extraction.pages, text.matches("\"items\":{").count() as u64);
            assert_eq!(stats.extraction.pages, stats.statuses[&200] + stats.statuses[&203]);
        }
        assert_eq!(stats.statuses.values().sum::<u64>(), urls.len() as u64);
        assert_eq!((self.web.tally().never, stats.visited.count), (0, stats.urls.seen));
        (urls, stats.urls.seen)
    }

    fn check_archive(&self, dir: &Path) {
        let (text, seed) = (text_below(dir), self.web.seed());
        let mut targets: Vec<&str> =
            text.lines().filter_map(|line| line.strip_prefix("WARC-Target-URI: ")).collect();
        targets.retain(|url| url.starts_with(seed.as_str()));
        targets.sort_unstable();
        let records = targets.chunk_by(|one, other| one == other).map(<[_]>::len);
        assert_eq!(records.collect::<Vec<_>>(), vec![2; self.pages as usize]);
    }

    /// Kills crawl after crawl, and checks that each ends as an undisturbed one does. Returns the
    /// most work that a kill undid.
    pub fn kill(&self, machine: &impl Machine, kills: usize) -> Duration {
        self.start_anew();
        let undisturbed = self.finish(&(), "");
        assert_eq!(self.web.tally().once, self.pages);
        let spills = read_stats(&self.folder.path("disk/out")).unwrap().visited.spills;
        let mut draws = (0_u64..).map(|number| XxHash3_64::oneshot(&number.to_le_bytes()));
        let (mut costs, mut outputs) = (Vec::new(), OUTPUTS.iter().cycle());
        while costs.len() < kills {
            self.start_anew();
            let output = outputs.next().unwrap();
            for draw in draws
                .by_ref()
                .take((kills - costs.len()).min(kills.div_ceil(OUTPUTS.len())).min(12))
            {
                // Short lives are the likelier, to hit seed loading, resuming and rewriting.
                let life = Duration::from_secs_f64(1.6 * ((draw >> 48) as f64 / 65536.0).powi(2));
                let retry = if draw % 2 == 0 { "--retry-failed" } else { "" };
                let repeats = self.web.tally().page_requests - self.saved_pages();
                let (status, counts) = self.run(machine, &format!("{output} {retry}"), life);
                if status.success() {
                    break;
                }
                assert_eq!(status.signal(), Some(9), "{status}");
                let kept = self.saved_pages() + repeats;
                let undone = counts.iter().find(|&&(_, count)| count > kept + IN_FLIGHT);
                let pages = self.web.tally().page_requests - kept;
                costs.push((undone.map_or(Duration::ZERO, |&(ago, _)| ago), pages));
            }
            assert!(self.finish(machine, output) == undisturbed, "with {output}");
        }
        costs.sort();
        let pages = costs.iter().map(|&(_, pages)| pages);
        println!(
            "{kills} kills, {} URLs, {spills} spills a crawl. Work undone beyond what was in flight: \
             median {:.2?}, most {:.2?}. Pages fetched again: mean {}, most {}",
            undisturbed.1,
            costs[kills / 2].0,
            costs[kills - 1].0,
            pages.clone().sum::<u64>() / kills as u64,
            pages.max().unwrap(),
        );
        costs[kills - 1].0
    }
}

/// The kills asked for, and a crawl to match.
pub fn crash_test() -> (CrashTest, usize) {
    let kills = std::env::var("KILLS").ok().map(|kills| kills.parse().unwrap());
    (CrashTest::new(kills.is_some()), kills.unwrap_or(12))
}

#[test]
fn kills_at_random_moments_lose_and_repeat_no_record() {
    let (test, kills) = crash_test();
    test.kill(&(), kills);
}

#[test]
#[ignore = "measures time, so it runs alone"]
fn a_kill_undoes_less_than_a_second_by_the_clock() {
    let (test, kills) = crash_test();
    let most_undone = test.kill(&(), kills);
    assert!(most_undone < Duration::from_secs(1), "{most_undone:?}");
}

/// Counts in requests, so that load cannot fail it: pages come one at a time and each takes 50 ms,
/// so a second holds at most 20, and load only makes them fewer.
#[test]
fn a_kill_repeats_fewer_requests_than_fit_in_a_second() {
    const IN_A_SECOND: u64 = 20;
    const KILLED_AT: u64 = 70;
    let (folder, most_unsaved) = (Folder::new(), Arc::new(AtomicU64::new(0)));
    let (out, noted) = (folder.path("out"), Arc::clone(&most_unsaved));
    let site = Mock::new(move |path, request| {
        let Ok(number) = path[1..].parse::<u64>() else { return reply(404, "") };
        // What a kill at this moment would repeat, this request included.
        noted.fetch_max(number - read_stats(&out).unwrap().urls.fetched, SeqCst);
        std::thread::sleep(Duration::from_millis(1000 / IN_A_SECOND));
        match (number, request.earlier) {
            (KILLED_AT, 0) => silence(),
            _ => links([format!("/{}", KILLED_AT.min(number + 1))]),
        }
    });
    let mut child = folder.spawn(&format!("crawl {} -o out", site.url("/1")));
    wait_until(|| site.count(&format!("/{KILLED_AT}")) > 0);
    kill(&mut child);
    folder.run("crawl -o out").exits(0);
    let requests: usize = (1..=KILLED_AT).map(|number| site.count(&format!("/{number}"))).sum();
    let (repeated, most_unsaved) = (requests as u64 - KILLED_AT, most_unsaved.load(SeqCst));
    println!("{repeated} requests repeated; {most_unsaved} at the worst moment");
    assert!((1..=most_unsaved).contains(&repeated) && most_unsaved < IN_A_SECOND);
}
