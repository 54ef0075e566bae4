//! A web of hosts that are costly in memory, and a crawl of it whose peak the kernel measures.
//!
//! It listens on every address, so it runs only in a private network namespace.

use std::collections::HashSet;
use std::io::{self, BufReader, Write};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use bloomcrawl::output::Page;

use crate::cli_support::Folder;
use crate::mock::read_head;
use crate::mock_crawl::{files_below, gzip, is_in_private, read_all, shell, text_below};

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
    fn answer(&self, path: &str, out: &mut TcpStream) -> io::Result<()> {
        fn rules(count: usize, width: usize) -> String {
            let rules: String = (0..count).map(|n| format!("Disallow:/x{n:0width$x}\n")).collect();
            format!("User-agent: *\n{rules}")
        }
        static LONG_RULES: LazyLock<String> = LazyLock::new(|| rules(500, 1000));
        static SHORT_RULES: LazyLock<String> = LazyLock::new(|| rules(32_000, 1));
        let (start, body) = match (path, self.robots) {
            ("/robots.txt", Robots::Missing) => ("404 X".to_owned(), &b""[..]),
            ("/robots.txt", Robots::LongRules) => ("200 X".to_owned(), LONG_RULES.as_bytes()),
            ("/robots.txt", Robots::ShortRules) => ("200 X".to_owned(), SHORT_RULES.as_bytes()),
            ("/robots.txt", Robots::RedirectToLongUrl) => {
                (format!("301 X\r\nLocation: /r{}", "r".repeat(60_000)), &b""[..])
            }
            _ if path.starts_with("/r") => ("200 X".to_owned(), &b"User-agent: *\nAllow: /"[..]),
            _ => {
                let (coding, body) = self.body.encoded();
                (format!("200 X\r\nContent-Type: text/html\r\nContent-Encoding: {coding}"), body)
            }
        };
        let filler = format!("X-Filler: {}\r\n", "f".repeat(3988)).repeat(self.large_headers);
        let filler = filler + &"X-S: s\r\n".repeat(self.small_headers);
        let head = format!("HTTP/1.1 {start}\r\n{filler}Content-Length: {}\r\n\r\n", body.len());
        for part in [head.as_bytes(), body] {
            let (most, last) = part.split_at(part.len().saturating_sub(2));
            out.write_all(most)?;
            if self.is_slow {
                thread::sleep(Duration::from_millis(50));
            }
            out.write_all(last)?;
        }
        Ok(())
    }
}

/// Returns the port. The server lasts as long as the test's process.
fn serve(hosts: Arc<[Host]>) -> u16 {
    let listener = TcpListener::bind("0.0.0.0:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let converse = |stream: TcpStream, hosts: &[Host]| {
        let IpAddr::V4(address) = stream.local_addr()?.ip() else { unreachable!() };
        let host = hosts[(address.to_bits() - FIRST_HOST) as usize];
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(stream);
        while let Some(path) = read_head(&mut stream).split(' ').nth(1) {
            host.answer(path, stream.get_mut())?;
        }
        io::Result::Ok(())
    };
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let hosts = Arc::clone(&hosts);
            thread::spawn(move || converse(stream, &hosts));
        }
    });
    port
}

/// Runs the test `name` again in a network of its own. Only that run gets `true`.
pub fn is_in_own_network(name: &str) -> bool {
    let is_inside = is_in_private("net", name);
    if is_inside {
        shell("ip link set lo up");
    }
    is_inside
}

/// Runs the binary, which must succeed, and returns its peak resident memory in KiB.
pub fn peak_of(folder: &Folder, line: &str) -> u64 {
    // A direct child's figure would start from this process's own.
    let ran = Command::new("time")
        .args(["-f", "%M", "-o", "peak", env!("CARGO_BIN_EXE_bloomcrawl")])
        .args(line.split_whitespace())
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert!(ran.status.success(), "{line}: {}", String::from_utf8_lossy(&ran.stderr));
    std::fs::read_to_string(folder.path("peak")).unwrap().trim().parse().unwrap()
}

/// Crawls `hosts`, and checks that every page was read and that the peak was within the limit.
pub fn crawl_within(limit_mib: u64, flags: &str, hosts: &[Host]) {
    let (port, folder) = (serve(hosts.into()), Folder::new());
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
