//! A web of hosts that are costly in memory, and a crawl of it whose peak the kernel measures.
//!
//! It listens on every address, so it runs only in a private network namespace.

use std::collections::HashSet;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::LazyLock;
use std::time::Duration;

use bloomcrawl::output::Page;

use crate::cli_support::{BINARY, Folder, Ran};
use crate::files::{files_below, gzip, read_all, text_below};
use crate::mock::{Mock, Reply, html, redirect, reply};

const FIRST_HOST: u32 = Ipv4Addr::new(127, 1, 0, 0).to_bits();
/// Long enough to fill the largest window.
const LONG_PAGE: usize = 17 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub enum Robots {
    #[default]
    Missing,
    LongRules,
    ShortRules,
    RedirectToLongUrl,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Body {
    #[default]
    Small,
    /// 200 kB of small tags.
    Dense,
    /// 200 kB of links.
    Links,
    Gzip,
    /// With a 16 MiB window.
    Brotli,
    /// With an 8 MiB window.
    Zstd,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Host {
    pub pages: usize,
    pub robots: Robots,
    pub body: Body,
    /// Headers of 4 kB in each answer.
    pub large_headers: usize,
    /// Headers of 8 bytes in each answer.
    pub small_headers: usize,
    /// Pauses before the last bytes of the head and of the body, when the most is held.
    pub is_slow: bool,
}

impl Body {
    /// The `Content-Encoding`, and the bytes to send.
    fn encoded(self) -> (&'static str, &'static [u8]) {
        fn page(unit: &str, bytes: usize) -> Vec<u8> {
            format!("<title>t</title>{}", unit.repeat(bytes / unit.len())).into()
        }
        static DENSE: LazyLock<Vec<u8>> = LazyLock::new(|| page("<p><b>a</b><i>b</i>", 200_000));
        static LINKS: LazyLock<Vec<u8>> = LazyLock::new(|| page("<a href=/0>a</a>", 200_000));
        static GZIP: LazyLock<Vec<u8>> = LazyLock::new(|| gzip(page("word ", 2 << 20)));
        static BROTLI: LazyLock<Vec<u8>> = LazyLock::new(|| {
            read_all(brotli::CompressorReader::new(&page("word ", LONG_PAGE)[..], 4096, 2, 24))
        });
        static ZSTD: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
            encoder.window_log(23).unwrap();
            encoder.write_all(&page("word ", LONG_PAGE / 2)).unwrap();
            encoder.finish().unwrap()
        });
        match self {
            Self::Small => ("identity", b"<title>t</title><p>A small page."),
            Self::Dense => ("identity", &DENSE),
            Self::Links => ("identity", &LINKS),
            Self::Gzip => ("gzip", &GZIP),
            Self::Brotli => ("br", &BROTLI),
            Self::Zstd => ("zstd", &ZSTD),
        }
    }
}

impl Host {
    fn answer(&self, path: &str) -> Reply {
        fn rules(count: usize, width: usize) -> String {
            let rules: String = (0..count).map(|n| format!("Disallow:/x{n:0width$x}\n")).collect();
            format!("User-agent: *\n{rules}")
        }
        static LONG_RULES: LazyLock<String> = LazyLock::new(|| rules(500, 1000));
        static SHORT_RULES: LazyLock<String> = LazyLock::new(|| rules(32_000, 1));
        let plain = match (path, self.robots) {
            ("/robots.txt", Robots::Missing) => reply(404, ""),
            ("/robots.txt", Robots::LongRules) => reply(200, &*LONG_RULES),
            ("/robots.txt", Robots::ShortRules) => reply(200, &*SHORT_RULES),
            ("/robots.txt", Robots::RedirectToLongUrl) => {
                redirect(format!("/r{}", "r".repeat(60_000)))
            }
            _ if path.starts_with("/r") => reply(200, "User-agent: *\nAllow: /"),
            _ => {
                let (coding, body) = self.body.encoded();
                html(body).header("Content-Encoding", coding)
            }
        };
        let filler = "f".repeat(3988);
        let padded = (0..self.large_headers).fold(plain, |it, _| it.header("X-Filler", &filler));
        let padded = (0..self.small_headers).fold(padded, |it, _| it.header("X-S", "s"));
        if self.is_slow { padded.pausing(Duration::from_millis(50)) } else { padded }
    }
}

fn serve(hosts: Vec<Host>) -> Mock {
    Mock::on(Ipv4Addr::UNSPECIFIED, move |path, request| {
        let address: SocketAddrV4 = request.host().parse().unwrap();
        hosts[(address.ip().to_bits() - FIRST_HOST) as usize].answer(path)
    })
}

/// Runs the binary, which must succeed, and returns its peak resident memory in KiB.
pub fn peak_of(folder: &Folder, line: &str) -> u64 {
    // A direct child's figure would start from this process's own.
    let mut time = folder.program("time");
    time.args(["-f", "%M", "-o", "peak", BINARY]).args(line.split_whitespace());
    Ran::from(time.spawn().unwrap()).exits(0);
    std::fs::read_to_string(folder.path("peak")).unwrap().trim().parse().unwrap()
}

/// Crawls `hosts`, and checks that every page was read and that the peak was within the limit.
pub fn crawl_within(limit_mib: u64, flags: &str, hosts: &[Host]) {
    let (server, folder) = (serve(hosts.into()), Folder::new());
    let port = server.address().port();
    let urls = hosts.iter().zip(FIRST_HOST..).flat_map(|(host, address)| {
        let address = Ipv4Addr::from_bits(address);
        (0..host.pages).map(move |page| format!("http://{address}:{port}/{page}"))
    });
    let urls: Vec<String> = urls.collect();
    folder.write("seeds.txt", urls.join("\n"));
    let line = format!("crawl seeds.txt -o out --quiet --memory-limit {limit_mib}MiB {flags}");
    let peak = peak_of(&folder, &line);
    println!("{} MiB: {line}", peak >> 10);

    let is_records = |path: &std::path::PathBuf| path.to_str().unwrap().contains("/out/pages");
    let files = files_below(&folder.path("out")).into_iter().filter(is_records);
    let mut missing: HashSet<String> = urls.into_iter().collect();
    for line in files.map(|file| text_below(&file)).collect::<String>().lines() {
        let page: Page = serde_json::from_str(line).unwrap();
        let outcome = (page.status, page.title.as_deref(), page.truncated);
        assert_eq!(outcome, (Some(200), Some("t"), false), "{}: {:?}", page.url, page.error);
        assert!(missing.remove(&page.url), "{} is extra", page.url);
    }
    assert!(missing.is_empty(), "{} pages are missing", missing.len());
    assert!(peak < limit_mib << 10, "a peak of {} MiB: {line}", peak >> 10);
}
