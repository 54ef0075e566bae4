//! One large page over HTTP/2 from a distant server.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::contender::{Contender, Cost, line_up, records, runs, work_dir};
use crate::median::median;
use crate::relay;
use crate::site::{NGINX, Nginx, write_inputs};

pub const SCENARIO: &str = "distance";

const PAGE_BYTES: usize = 16 << 20;
const ROUND_TRIP: Duration = Duration::from_millis(100);

/// Returns whether everyone got the whole page over HTTP/2, or `None` if `name` is another scenario.
pub fn run(name: &str) -> Option<bool> {
    if name != SCENARIO {
        return None;
    }
    let work = work_dir();
    let nginx = serve(work.path());
    let mut contenders = vec![
        Contender::bloomcrawl("--delay 0s --set fetch.ca_file=../ca.pem"),
        Contender::curl("--http2 --cacert ../ca.pem"),
    ];
    line_up(&mut contenders);
    let mut results: Vec<Vec<(Cost, bool)>> = contenders.iter().map(|_| Vec::new()).collect();
    for _ in runs() {
        for (contender, results) in contenders.iter().zip(&mut results) {
            results.push(measure(contender, &nginx, &work.path().join("run")));
        }
    }
    println!("\n{name:<11} wall s   cpu s  peak MiB    MB/s  wall ratio");
    let mut first = None;
    for (Contender { name, .. }, runs) in contenders.iter().zip(&results) {
        let median = |figure: fn(&Cost) -> f64| median(runs.iter().map(|(cost, _)| figure(cost)));
        let (wall, cpu, peak) = (median(|c| c.wall), median(|c| c.cpu), median(|c| c.peak_mib));
        let (rate, ratio) = (PAGE_BYTES as f64 / 1e6 / wall, wall / *first.get_or_insert(wall));
        let remark = if runs.iter().all(|run| run.1) { "" } else { "  not whole over HTTP/2" };
        println!("{name:<11}{wall:>7.3}{cpu:>8.2}{peak:>10.0}{rate:>8.1}{ratio:>12.3}{remark}");
    }
    Some(results.iter().flatten().all(|&(_, is_whole)| is_whole))
}

fn serve(dir: &Path) -> Nginx {
    let root = dir.join("site");
    fs::create_dir(&root).unwrap();
    let mut page = String::from("<!DOCTYPE html>\n<title>A long page</title>\n");
    while page.len() < PAGE_BYTES {
        page += "<p>A line of a <em>long</em> page, which has text and markup but no links.</p>\n";
    }
    fs::write(root.join("page.html"), &page[..PAGE_BYTES]).unwrap();

    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(dir.join("key.pem"), identity.signing_key.serialize_pem()).unwrap();
    let url = format!("https://{}/page.html", relay::start(NGINX, ROUND_TRIP));
    write_inputs(&[url.parse().unwrap()], Some(identity.cert.pem()), dir);
    let listen =
        "ssl http2; ssl_protocols TLSv1.3; ssl_certificate ca.pem; ssl_certificate_key key.pem";
    Nginx::start(&root, dir, listen, "$status $server_protocol $body_bytes_sent")
}

/// The cost, and whether nginx sent the whole page once and the contender took it all.
fn measure(contender: &Contender, nginx: &Nginx, dir: &Path) -> (Cost, bool) {
    let cost = contender.measure(dir);
    let log = nginx.take_log();
    let sent = log.lines().filter_map(|line| line.strip_prefix("200 "));
    let was_sent = sent.eq([format!("HTTP/2.0 {PAGE_BYTES}")]);
    let was_read = records(dir)
        .is_none_or(|pages| pages.iter().map(|page| page.bytes).eq([Some(PAGE_BYTES as u64)]));
    fs::remove_dir_all(dir).unwrap();
    (cost, was_sent && was_read && cost.status.success())
}
