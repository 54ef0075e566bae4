//! The link scanner beside `lol_html`, extraction beside `scraper`, and every reader on hostile
//! input of growing size. `cargo bench --bench scanner -- [links] [extract] [hostile] [memory]`.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use bloomcrawl::parse::{
    Content, CssScanner, ExtractOptions, Extractor, Field, HtmlScanner, Item, Robots, SitemapReader,
};
use lol_html::{HtmlRewriter, Settings, element};
use url::Url;

const CHUNK: usize = 64 * 1024;
/// A larger site is sampled evenly, down to about this many pages.
const MAX_PAGES: usize = 3000;

fn main() {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let [mode, output, unit] = &arguments[..]
        && mode == "peak"
    {
        return print_peak(output, unit);
    }
    let parts: [(&str, fn()); 4] =
        [("links", links), ("extract", extract), ("hostile", hostile), ("memory", memory)];
    for (name, run) in parts {
        if arguments.is_empty() || arguments.iter().any(|word| word == name) {
            run();
        }
    }
}

fn sites() -> impl Iterator<Item = (&'static str, Vec<Vec<u8>>)> {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let rust = Path::new(str::from_utf8(&sysroot).unwrap().trim()).join("share/doc/rust/html");
    let sites = [
        ("rust", rust),
        ("python", "/usr/share/doc/python3.11/html".into()),
        ("postgresql", "/usr/share/doc/postgresql-doc-15/html".into()),
    ];
    sites.into_iter().map(|(name, root): (_, PathBuf)| {
        let found = Command::new("find").arg(&root).args(["-name", "*.html"]).output().unwrap();
        let mut paths: Vec<_> = str::from_utf8(&found.stdout).unwrap().lines().collect();
        assert!(!paths.is_empty(), "no pages under {}", root.display());
        paths.sort_unstable();
        let sample = paths.iter().step_by(paths.len().div_ceil(MAX_PAGES));
        (name, sample.map(|path| std::fs::read(path).unwrap()).collect())
    })
}

/// The least of `runs` times, in seconds, which is the one that other work disturbed least.
fn best_of<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    (0..runs).map(time).fold(f64::INFINITY, f64::min)
}

/// MB a second, from each page's best time in five passes over the site. A page is copied just
/// before it is timed, so it is in the cache, as one just received is.
fn speed<T>(pages: &[Vec<u8>], work: impl Fn(&[u8]) -> T) -> f64 {
    let mut times = vec![f64::INFINITY; pages.len()];
    for _ in 0..5 {
        for (page, time) in pages.iter().cloned().zip(&mut times) {
            *time = time.min(best_of(1, || work(&page)));
        }
    }
    let seconds: f64 = times.iter().sum();
    pages.iter().map(Vec::len).sum::<usize>() as f64 / seconds / 1e6
}

fn scan(page: &[u8], assets: bool) -> usize {
    let mut links = 0;
    let mut sink = |_, link: &str| links += usize::from(!black_box(link).is_empty());
    let mut scanner = HtmlScanner::new(None, assets);
    page.chunks(CHUNK).for_each(|chunk| scanner.push(chunk, &mut sink));
    black_box(scanner.finish(&mut sink));
    links
}

/// Does less than the scanner: anchors only, with no entities, title or charset.
fn scan_with_lol_html(page: &[u8]) -> usize {
    let mut links = 0;
    let anchors = element!("a[href]", |anchor| {
        links += usize::from(anchor.get_attribute("href").is_some_and(|link| !link.is_empty()));
        Ok(())
    });
    let settings = Settings::new().append_element_content_handler(anchors);
    let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
    page.chunks(CHUNK).for_each(|chunk| rewriter.write(chunk).unwrap());
    rewriter.end().unwrap();
    links
}

fn links() {
    for (name, pages) in sites() {
        let (ours, theirs) =
            (speed(&pages, |page| scan(page, false)), speed(&pages, scan_with_lol_html));
        println!(
            "{name}: {} pages; scanner {ours:.0} MB/s, {} links; lol_html {theirs:.0} MB/s, {} links; \
             ratio {:.1}; with assets {:.0} MB/s",
            pages.len(),
            pages.iter().map(|page| scan(page, false)).sum::<usize>(),
            pages.iter().map(|page| scan_with_lol_html(page)).sum::<usize>(),
            ours / theirs,
            speed(&pages, |page| scan(page, true)),
        );
    }
}

const OUTPUTS: [&str; 5] = ["fields", "items", "text", "main", "markdown"];

/// A function that extracts `output` and tells whether it could, and its memory for `PEAK_BYTES`.
fn extractor(output: &str) -> (impl Fn(&[u8]) -> bool + use<>, u64) {
    let field =
        |selector: &str, all| Field { name: selector.into(), selector: selector.into(), all };
    let mut options = ExtractOptions { main: output == "main", ..ExtractOptions::default() };
    match output {
        "fields" => {
            options.fields = vec![field("h1", false), field("a@href", true), field("p.c", true)]
        }
        "items" => {
            options.items = vec![Item {
                name: "a".into(),
                each: "p, a, li, tr".into(),
                fields: vec![field(":scope", false)],
            }]
        }
        "text" | "main" => options.content = Content::Text,
        _ => options.content = Content::Markdown,
    }
    let extractor = Extractor::new(&options).unwrap();
    let bound = extractor.memory_for(PEAK_BYTES as u64);
    let base = Url::parse("https://docs.example.com/manual/").unwrap();
    (
        move |page: &[u8]| extractor.extract(page, encoding_rs::UTF_8, Some(&base)).limit.is_none(),
        bound,
    )
}

fn extract() {
    for (name, pages) in sites() {
        let parse = |page: &[u8]| scraper::Html::parse_document(&String::from_utf8_lossy(page));
        print!("{name}: scraper's parse alone {:.0} MB/s", speed(&pages, parse));
        for output in OUTPUTS {
            let (extract, _) = extractor(output);
            let refused = pages.iter().filter(|page| !extract(page)).count();
            print!("; {output} {:.0} MB/s, {refused} refused", speed(&pages, &extract));
        }
        println!();
    }
}

/// Prints nanoseconds a byte at each size; they stay level if time is linear.
fn growth<T>(reader: &str, sizes: [usize; 3], start: &str, unit: &str, work: impl Fn(&[u8]) -> T) {
    let costs = sizes.map(|size| {
        let input = format!("{start}{}", unit.repeat(size / unit.len()));
        best_of(3, || work(input.as_bytes())) * 1e9 / size as f64
    });
    let shown: String = format!("{start:.24}{unit}").escape_debug().collect();
    println!("{reader:8} {shown:44.44} {costs:7.1?} ns a byte at {sizes:?} bytes");
}

fn hostile() {
    let sizes = [100_000, 1_000_000, 10_000_000];
    for (start, unit) in [
        ("", "<div>"),
        ("", "<"),
        ("", "=\">"),
        ("<a ", "b=c "),
        ("<a href='", "&amp"),
        ("<!--", "-"),
        ("<script><!--", "<script>"),
        ("<svg>", "<g></x>"),
        ("<style>", "url(a)"),
    ] {
        growth("scanner", sizes, start, unit, |html| scan(html, true) + scan(html, false));
    }
    growth("css", sizes, "", "image-set(", |css| CssScanner::new().push(css, &mut |_, _| {}));
    for (start, unit) in [("<urlset>", "<url>"), ("<urlset><url><loc><![CDATA[", "]&"), ("a", "<")]
    {
        growth("sitemap", sizes, start, unit, |xml| SitemapReader::new().push(xml, &mut |_, _| {}));
    }
    for output in ["text", "markdown"] {
        let (extract, _) = extractor(output);
        for (start, unit) in [
            ("", "<div>"),
            ("<a ", "b=c "),
            (&*"<span>".repeat(500), "</x>"),
            ("", "*`[_ "),
            ("<ol>", "<li><b>some</b> words in a list"),
        ] {
            growth(output, [40_000, 400_000, 4_000_000], start, unit, &extract);
        }
    }
    let path = format!("/b{}", "a".repeat(2000));
    let sizes = [5_000, 50_000, 500_000];
    growth("robots", sizes, "User-agent: *\nDisallow: /", "*a", |body| {
        Robots::parse(body, "bot").disallowed_by(&path).is_some()
    });
    for (kind, pattern) in [("literal", "/b"), ("wildcard", "/*a*a*a*a*")] {
        let costs = [100, 1000, 10_000].map(|rules| {
            let lines: String = (0..rules).map(|n| format!("Disallow: {pattern}{n}\n")).collect();
            let robots = Robots::parse(format!("User-agent: *\n{lines}").as_bytes(), "bot");
            best_of(5, || robots.disallowed_by(&path).is_some()) * 1e6
        });
        println!("robots   a 2 KB path against 100, 1,000 and 10,000 {kind} rules: {costs:.1?} µs");
    }
}

const PEAK_BYTES: usize = 2_000_000;

/// Each case runs in a process of its own, whose peak is then that of the case.
fn memory() {
    let dense = [
        "<p class=c>x",
        "<p class=a>",
        "<p class=c>some words",
        "<br>xx",
        "<br>xx\u{1}",
        "<p>12345678",
        "<b>1</b><i>2</i> 3456789",
        "<a href=x>some words</a>",
        "<li><i>some</i> words",
        "<tr><td>1234<td>5678",
        "\u{1}",
        "* _",
    ];
    for output in OUTPUTS {
        for unit in dense {
            let this = std::env::current_exe().unwrap();
            assert!(Command::new(this).args(["peak", output, unit]).status().unwrap().success());
        }
    }
}

/// Linux only. U+0001 stands for a byte that is not UTF-8, which decoding triples.
fn print_peak(output: &str, unit: &str) {
    let peak = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    };
    let (extract, bound) = extractor(output);
    let bytes = unit.bytes().map(|byte| if byte == 1 { 0xff } else { byte }).cycle();
    let page: Vec<u8> = b"<table>"
        .iter()
        .copied()
        .filter(|_| unit.starts_with("<tr>"))
        .chain(bytes)
        .take(PEAK_BYTES)
        .collect();
    let before = peak();
    let outcome = if extract(&page) { "done" } else { "refused" };
    let used = peak() - before;
    println!(
        "{output:8} {:28} {outcome:8} {:3}% of memory_for",
        format!("{unit:?}"),
        used * 100 / bound
    );
    assert!(used <= bound);
}
