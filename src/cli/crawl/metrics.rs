//! Prometheus metrics over HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::cli::exit::Failure;
use crate::crawl::Handle;

/// Scrapes are answered one at a time, so a silent client must not hold up the next.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_REQUEST_BYTES: u64 = 16 << 10;
const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Label = [(&'static str, String); 1];

/// A port alone means 127.0.0.1.
pub(super) fn bind(address: &str) -> Result<TcpListener, Failure> {
    match address.trim_start_matches(':').parse() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    }
    .map_err(|error| Failure::Usage(format!("--metrics: cannot listen on {address}: {error}")))
}

/// Answers on a thread of its own until the process ends.
pub(super) fn serve(listener: TcpListener, handle: Handle) -> io::Result<()> {
    tracing::info!("Metrics  http://{}/metrics", listener.local_addr()?);
    std::thread::Builder::new().name("metrics".into()).spawn(move || {
        for stream in listener.incoming() {
            match stream {
                // A scrape that fails is the client's to repeat.
                Ok(stream) => drop(answer(&stream, &handle)),
                Err(_) => std::thread::sleep(PATIENCE),
            }
        }
    })?;
    Ok(())
}

fn answer(mut stream: &TcpStream, handle: &Handle) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    // Every path gives the metrics, so the request is only read to its end.
    for line in BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let mut body = String::new();
    prometheus_client::encoding::text::encode(&mut body, &snapshot(handle))
        .map_err(io::Error::other)?;
    let head = format!("HTTP/1.1 200 OK\r\nContent-Type: {CONTENT_TYPE}\r\nConnection: close");
    stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
}

fn snapshot(handle: &Handle) -> Registry {
    let (progress, stats) = (handle.progress(), handle.stats());
    let (urls, visited) = (progress.urls, &stats.visited);
    let mut registry = Registry::with_prefix("bloomcrawl");

    let states = [
        ("queued", urls.queued),
        ("fetched", urls.fetched),
        ("failed", urls.failed),
        ("skipped", urls.skipped),
    ];
    registry.register("urls", "URLs by state", gauges("state", states));
    registry.register("skipped_urls", "Skipped URLs by reason", gauges("reason", stats.reasons));
    registry.register("responses", "Records by HTTP status", counters("status", stats.statuses));
    registry.register("errors", "Records by error code", counters("code", stats.errors));
    for (name, help, total) in [
        ("pages", "Records written by this run", progress.pages),
        ("body_bytes", "Body bytes read by this run", progress.bytes),
        ("visited_lookups", "Lookups in the visited set", visited.lookups),
        ("visited_duplicates", "Lookups of a URL already seen", visited.duplicates),
        ("visited_spills", "Spills of the visited set to disk", visited.spills),
        (
            "bloom_false_positives",
            "New URLs that the shards rescued",
            visited.bloom.false_positives,
        ),
    ] {
        registry.register(name, help, ConstCounter::new(total));
    }
    for (name, help, value) in [
        ("requests_in_flight", "Requests in flight", progress.in_flight as f64),
        ("hosts_down", "Hosts given up on in this run", stats.hosts_down as f64),
        ("visited_memory_bytes", "Memory of the visited set", visited.memory_bytes as f64),
        ("visited_disk_bytes", "Disk of the visited set", visited.disk_bytes as f64),
        ("bloom_fill_ratio", "The share of the filter's bits that are set", visited.bloom.fill),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    if let Some(bytes) = crate::memory::resident() {
        registry.register(
            "resident_memory_bytes",
            "Resident memory",
            ConstGauge::new(bytes as f64),
        );
    }
    registry
}

fn gauges(
    label: &'static str,
    values: impl IntoIterator<Item = (impl ToString, u64)>,
) -> Family<Label, Gauge> {
    let family = Family::<Label, Gauge>::default();
    for (key, value) in values {
        family.get_or_create(&[(label, key.to_string())]).set(value as i64);
    }
    family
}

fn counters(
    label: &'static str,
    values: impl IntoIterator<Item = (impl ToString, u64)>,
) -> Family<Label, Counter> {
    let family = Family::<Label, Counter>::default();
    for (key, value) in values {
        family.get_or_create(&[(label, key.to_string())]).inc_by(value);
    }
    family
}
