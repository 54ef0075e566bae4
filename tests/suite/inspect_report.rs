use std::process::Command;

use scraper::{Html, Selector};

use crate::cli_support::Folder;
use crate::inspect_support::Site;

/// Markup if it is written unescaped, and kept as it is in a URL's query.
const TRAP: &str = "?&lt;img/src=x&gt;&amp;";

fn crawl_and_report() -> (Site, Folder) {
    let (site, folder) = (Site::start(), Folder::new());
    let seed = format!("/{}{TRAP}", "long".repeat(60));
    site.links(&seed, "/a /b /missing http://localhost:9/").links("/a", "/c");
    site.html("/b", "").status("/c", 500);
    folder.run(&format!("crawl {}{seed} -o c --set fetch.retries=0", site.origin)).exits(0);
    assert_eq!(folder.run("report c").exits(0).stdout, "c/report.html\n");
    (site, folder)
}

fn texts(page: &Html, selector: &str) -> Vec<String> {
    let words = |element: scraper::ElementRef<'_>| {
        element.text().flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    };
    page.select(&Selector::parse(selector).unwrap()).map(words).collect()
}

#[test]
fn the_report_holds_the_crawls_figures_and_loads_nothing() {
    let (site, folder) = crawl_and_report();
    let source = std::fs::read_to_string(folder.path("c/report.html")).unwrap();
    let page = Html::parse_document(&source);
    let figures = ["Fetched 4", "Failed 1", "Skipped 1", "Queued 0"];
    assert_eq!(texts(&page, ".figures div")[..4], figures);
    let bars = texts(&page, ".bars li");
    let counts = ["200 OK 3", "404 Not Found 1", "500 Internal Server Error 1"];
    assert_eq!(bars[..3], counts);
    assert_eq!(bars[3], "outside the scope scope.stay_in 1");
    assert!(bars[4].starts_with(&site.origin["http://".len()..]) && bars[4].ends_with(" 5"));
    let columns = texts(&page, "rect title");
    assert_eq!(columns[..3], ["Depth 0: 1", "Depth 1: 3", "Depth 2: 1"]);
    assert_eq!((columns.len(), texts(&page, "polyline").len()), (3 + 16, 7));
    assert!(texts(&page, "header")[0].contains(TRAP));
    assert!(texts(&page, "script, img, link, [src], [href]").is_empty());
    assert!(source.contains("default-src 'none'") && !source.contains("NaN"));
    assert_eq!(folder.run("report c -o -").exits(0).stdout, source);
    folder.run("report c -o no/such.html").exits(1).logs("cannot write no/such.html");
}

#[test]
fn a_crawl_that_fetched_nothing_has_a_report() {
    let (site, folder) = (Site::start(), Folder::new());
    site.status("/robots.txt", 503);
    folder.run(&format!("crawl {} -o c --set fetch.retries=0", site.origin));
    let report = folder.run("report c -o -").exits(0).prints("Nothing has been fetched");
    assert!(!report.prints("<dd>robots.txt: ").stdout.contains("NaN"));
    assert!(site.ask(&folder, "why c @/").contains("host_down: its host is down (robots.txt: "));
}

/// The report runs no script, so this page measures it from outside, in a frame of each width.
const RULER: &str = r#"<iframe src=c/report.html width=340></iframe>
<iframe src=c/report.html width=1280></iframe><script>
onload = () => document.body.innerHTML = [...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, root = page.documentElement;
  const boxes = selector => [...page.querySelectorAll(selector)].map(e => e.getBoundingClientRect());
  const drawn = boxes("svg").filter(box => box.width > 150 && box.height > 100).length;
  const columns = new Set(boxes("section").map(box => box.left)).size;
  const overflow = root.scrollWidth - root.clientWidth;
  const trap = page.body.innerText.includes("&lt;img");
  return `<p>${drawn} plots, ${columns} across, ${overflow} over, text ${trap}</p>`;
}).join("");
</script>"#;

#[test]
#[ignore = "needs chromium"]
fn chromium_lays_the_report_out_for_a_phone_and_a_desktop() {
    let (_site, folder) = crawl_and_report();
    folder.write("ruler.html", RULER);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                 --disable-background-networking --disable-component-update \
                 --allow-file-access-from-files --dump-dom";
    let output = Command::new("chromium")
        .args(flags.split(' '))
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path("profile").display()))
        .arg(folder.path("ruler.html"))
        .output()
        .unwrap();
    let measured = Html::parse_document(&String::from_utf8_lossy(&output.stdout));
    let layouts = ["5 plots, 1 across, 0 over, text true", "5 plots, 2 across, 0 over, text true"];
    assert_eq!(texts(&measured, "p"), layouts, "{}", String::from_utf8_lossy(&output.stderr));
}
