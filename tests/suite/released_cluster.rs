//! A cluster crawl that version 0.1 began. Its node was killed with its leases held and with links
//! in the inboxes.

use std::collections::BTreeSet;

use serde_json::json;

use crate::cluster_rig::Rig;
use crate::files::Snapshot;
use crate::inspect_support::{json_lines, referrers, text};
use crate::mock::{Mock, links, reply};

/// Plays four hosts. Each has a ring of ten pages, which link to the next host and to a 404.
fn proxy() -> Mock {
    Mock::new(|url, _| {
        let (host, page) = url.strip_prefix("http://h").unwrap().split_once(".test/").unwrap();
        let (Ok(host), Ok(page)) = (host.parse::<u32>(), page.parse::<u32>()) else {
            return reply(404, "");
        };
        let across = format!("//h{}.test/{page}", (host + 1) % 4);
        links([format!("/{}", (page + 1) % 10), across, "/gone".into()])
    })
}

fn exported(rig: &Rig) -> Vec<String> {
    let rows = json_lines(&rig.run("export -c crawl.toml --format jsonl").exits(0).stdout);
    rows.iter().map(|row| text(&row["url"])).collect()
}

fn is_inspected_and_resumed(keeps_its_directory: bool) {
    let (mut rig, proxy) = (Rig::without_servers(), proxy());
    Snapshot::fixture("cluster-v1/store").restore(&rig.path("nats0"));
    if keeps_its_directory {
        Snapshot::fixture("cluster-v1/node").restore(&rig.path("node"));
    }
    rig.restart_server("", "");
    let settings = "seeds = ['http://h0.test/0']\nscope.stay_in = 'any'\noutput.save_links = true\n\
         politeness.delay = '300ms'";
    rig.configure(settings, "partitions = 3\nlease = '3s'");
    let stored =
        || rig.servers[0].figures("jsz").map(|it| [it["messages"].clone(), it["bytes"].clone()]);
    let before = stored().unwrap();

    let urls = json!({"seen": 22, "queued": 4, "fetched": 18, "failed": 0, "skipped": 0});
    assert_eq!(rig.stats()["urls"], urls);
    let committed = exported(&rig);
    assert_eq!(committed.len(), 18);
    let why = rig.run("why -c crawl.toml http://h2.test/0 --json").exits(0).stdout;
    let path = ["http://h0.test/0", "http://h1.test/0", "http://h2.test/0"];
    assert_eq!(json_lines(&why)[0]["path"], json!(path));
    let broken = || referrers(&rig.run("broken -c crawl.toml --json").exits(0).stdout);
    assert_eq!(broken()["http://h3.test/gone"], ["http://h3.test/0", "http://h3.test/1"]);
    rig.run("report -c crawl.toml -o -").exits(0).prints("h0.test");
    assert_eq!(stored().unwrap(), before);

    // The node's directory remembers flags with the addresses of servers that are gone.
    let (nats, port) = (rig.servers[0].port, proxy.address().port());
    let flags = format!(
        "--set cluster.url=nats://127.0.0.1:{nats} --set fetch.proxy=http://127.0.0.1:{port}"
    );
    let log = rig.node(&format!("node {flags}")).exits(0).stderr;
    assert!(!log.contains("damaged") && !log.contains("anew"), "{log}");
    let pages = || (0..10).map(|page| page.to_string()).chain(["gone".into()]);
    let all = (0..4).flat_map(|host| pages().map(move |it| format!("http://h{host}.test/{it}")));
    let (all, mut records) = (BTreeSet::from_iter(all), exported(&rig));
    records.sort();
    assert!(records.iter().eq(&all), "{records:?}");
    let rest = all.iter().filter(|url| !committed.contains(url)).map(String::as_str);
    proxy.got(&rest.collect::<Vec<_>>().join(" "));
    assert_eq!(broken().values().map(Vec::len).collect::<Vec<_>>(), [10; 4]);
    assert_eq!(rig.stats()["status"], "finished");
}

#[test]
#[ignore = "needs nats-server"]
fn a_released_cluster_crawl_is_resumed_from_its_streams() {
    is_inspected_and_resumed(false);
}

#[test]
#[ignore = "needs nats-server"]
fn a_released_cluster_crawl_is_resumed_in_its_nodes_directory() {
    is_inspected_and_resumed(true);
}
