//! Cluster crawls as their users see them.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::cluster_rig::Rig;
use super::cluster_scenarios::{
    FaultScenario, await_requests, check_export, finish, from_one_seed, undisturbed,
};
use super::files::{files_below, text_below};
use super::mock::{Mock, free_ports, links, redirect, reply, wait_until};

fn web(hosts: u64, pages: u64) -> PracticeWeb {
    let shape = PracticeOptions { hosts, pages, page_bytes: 0, links: 20, ..Default::default() };
    PracticeWeb::start(shape).unwrap()
}

#[test]
#[ignore = "needs nats-server"]
fn three_nodes_fetch_each_page_once_in_small_messages() {
    let (web, mut rig) = (web(40, 2000), Rig::without_servers());
    rig.restart_server("", "max_payload: 8192");
    rig.configure(&from_one_seed(&web), "partitions = 6");
    rig.node("node0").exits(2).logs("raise the server's max_payload");
    rig.configure(&(from_one_seed(&web) + "scope.max_url_length = 500"), "partitions = 6");
    undisturbed(&rig, &web, 3);
    check_export(&rig, &web, 2000);

    rig.run("stats node0").exits(2).logs("give -c FILE");
    rig.node("late").exits(0).logs("Nothing was fetched");
    assert_eq!(web.tally().page_requests, 2000);
    rig.run("cluster delete").exits(0);
    assert_eq!(rig.servers[0].figures("jsz").unwrap()["streams"], 0);
    rig.run("stats -c crawl.toml").exits(1).logs("holds no crawl named \"test\"");
    rig.node("node0").exits(2).logs("choose another directory");
}

#[test]
#[ignore = "needs nats-server"]
fn no_page_is_lost_and_no_host_hurried_whatever_fails() {
    let (delay, lease) = (Duration::from_millis(100), Duration::from_secs(4));
    let outcome = FaultScenario { hosts: 24, pages: 3600, partitions: 6, delay, lease }.run();
    assert!(outcome.pages_fetched_again < 1800 && outcome.least_gap >= delay);
    println!("on waking: {:?}", outcome.least_gap_on_waking);
}

#[test]
#[ignore = "needs nats-server"]
fn links_redirects_and_referrers_cross_partitions() {
    let site = Mock::new(|path, request| {
        let at = |host: &str, path: &str| format!("http://{host}:{}/{path}", request.port());
        match path {
            "/" => links([at("localhost", "moved")]),
            "/moved" => redirect(at("127.0.0.1", "b")),
            "/b" => links([at("localhost", "gone")]),
            _ => reply(404, ""),
        }
    });
    let (address, port) = (site.address(), site.address().port());
    let (rig, other) = (Rig::with_one_server(), format!("http://localhost:{port}"));
    let settings = format!("seeds = [\"{address}\", \"{other}/seed\"]\noutput.save_links = true");
    rig.configure(&settings, "partitions = 8");
    [rig.node("one"), rig.node("two")].iter_mut().for_each(|node| _ = node.exits(0));
    let with_pages = |node| {
        let partitions = fs::read_dir(rig.path(node).join("partitions")).into_iter().flatten();
        let pages = partitions.map(|it| it.unwrap().path().join("pages.jsonl"));
        pages.filter(|path| path.metadata().is_ok_and(|it| it.len() > 0))
    };
    assert!(with_pages("one").chain(with_pages("two")).count() >= 2);

    let why = rig.run(&format!("why -c crawl.toml {other}/gone --json")).exits(0).stdout;
    let path = [
        format!("http://{address}/"),
        format!("{other}/moved"),
        format!("http://{address}/b"),
        format!("{other}/gone"),
    ];
    assert_eq!(serde_json::from_str::<Value>(&why).unwrap()["path"], json!(path));
    rig.run("broken -c crawl.toml --check").exits(4).prints(&path[3]).prints(&path[2]);
    rig.run("report -c crawl.toml").exits(0);
    assert!(rig.path("report.html").exists());
}

#[test]
#[ignore = "needs nats-server"]
fn stopped_nodes_hand_over_and_keep_their_archives() {
    let (web, rig) = (web(8, 1200), Rig::with_one_server());
    let output = "output = { warc = true, compress = true, rotate_size = 3000 }";
    let settings = format!("{}politeness.delay = \"40ms\"\n{output}", from_one_seed(&web));
    // A lease that nobody could wait out.
    rig.configure(&settings, "partitions = 4\nlease = \"1h\"");
    let mut first = [rig.node("a")];
    await_requests(&web, 100, &mut first);
    rig.run("cluster delete").exits(1).logs("has running nodes");
    rig.node("c --stay-in domain").exits(2).logs("scope.stay_in is domain here and any in");
    rig.node("c --delay 1ms").exits(2).logs("politeness.delay is 1ms here and 40ms in");
    rig.node(&format!("c {}", web.url(1))).exits(2).logs("seeds is 1 with the digest");
    first[0].signal(Signal::TERM);
    first[0].exits(143);
    let stats = rig.stats();
    assert_eq!(stats["status"], "interrupted");
    assert_eq!(stats["urls"]["fetched"], web.tally().once);

    // A damaged copy is replaced from the stream, and the archive beside it is kept.
    (0..4).for_each(|it| {
        _ = fs::remove_file(rig.path(&format!("a/partitions/00{it}/state/journal")))
    });
    let mut nodes = vec![rig.node("b --delay 30ms")];
    await_requests(&web, web.tally().page_requests + 50, &mut nodes);
    nodes.push(rig.node("a --delay 30ms"));
    finish(&mut nodes, &web);
    check_export(&rig, &web, 1200);
    assert_eq!(web.tally().once, 1200);
    nodes[1].exits(0).logs("copying it anew");
    let mut archived = HashSet::new();
    let files = ["a", "b"].into_iter().flat_map(|node| files_below(&rig.path(node)));
    for text in files.filter(|it| it.extension() == Some("gz".as_ref())).map(|it| text_below(&it)) {
        archived.extend(
            text.lines().filter(|it| it.starts_with("WARC-Target-URI:")).map(str::to_owned),
        );
    }
    assert_eq!(archived.len(), 1200);
}

#[test]
#[ignore = "needs nats-server"]
fn the_limit_on_a_hosts_pages_outlasts_its_owner() {
    let (web, rig) = (web(4, 2000), Rig::with_one_server());
    let limits = "politeness.delay = \"50ms\"\nscope.max_pages_per_host = 100";
    rig.configure(&(from_one_seed(&web) + limits), "partitions = 4");
    let mut first = [rig.node("first")];
    await_requests(&web, 60, &mut first);
    first[0].signal(Signal::INT);
    first[0].exits(130);
    rig.node("second").exits(0);
    assert_eq!(rig.stats()["urls"]["fetched"], 400);
}

#[test]
#[ignore = "needs nats-server"]
fn a_full_or_absent_server_loses_nothing() {
    let (web, mut rig) = (web(8, 2000), Rig::without_servers());
    rig.restart_server("max_file_store: 30000", "");
    let settings = from_one_seed(&web) + "politeness.delay = \"20ms\"";
    rig.configure(&settings, "partitions = 4\nlease = \"3s\"");
    rig.node("node").exits(1).logs("is full");

    rig.restart_server("", "");
    let mut nodes = [rig.node("node")];
    await_requests(&web, web.tally().page_requests + 200, &mut nodes);
    rig.servers[0].process.kill();
    wait_until(|| nodes[0].log().contains("waiting for JetStream"));
    // That warning comes later than the end of the lease.
    let requests = web.tally().page_requests;
    rig.node("other").exits(1).logs("cannot connect to NATS at nats://127.0.0.1:");
    std::thread::sleep(Duration::from_millis(500));
    assert_eq!(web.tally().page_requests, requests);
    rig.restart_server("", "");
    finish(&mut nodes, &web);
    check_export(&rig, &web, 2000);
}

#[test]
#[ignore = "needs nats-server"]
fn a_host_that_was_down_is_tried_by_the_next_run() {
    let (up, rig, [port]) = (web(1, 5), Rig::with_one_server(), free_ports());
    let seeds = format!("seeds = [\"{}\", \"127.0.0.1:{port}\"]\nfetch.retries = 0", up.seed());
    rig.configure(&seeds, "partitions = 2");
    rig.node("node").exits(3);
    assert_eq!(rig.stats()["status"], "incomplete");
    let back =
        PracticeWeb::start(PracticeOptions { pages: 5, port, ..Default::default() }).unwrap();
    rig.run("crawl -o node").exits(0);
    assert_eq!((up.tally().once, back.tally().once), (5, 5));
}

#[test]
#[ignore = "needs nats-server"]
fn a_login_and_certificates_are_used_and_the_password_is_kept_nowhere() {
    let (web, mut rig) = (web(2, 20), Rig::without_servers());
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (cert, key) = (rig.path("cert.pem"), rig.path("key.pem"));
    fs::write(&cert, pair.cert.pem()).unwrap();
    fs::write(&key, pair.signing_key.serialize_pem()).unwrap();
    let tls = format!(
        "tls {{ cert_file: {cert:?}, key_file: {key:?}, ca_file: {cert:?}, verify: true }}"
    );
    rig.restart_server("", &format!("{tls}\nauthorization {{ user: me, password: \"hun@ter2\" }}"));
    let own = "cert_file = \"cert.pem\"\nkey_file = \"key.pem\"";
    let all = format!("{own}\nca_file = \"cert.pem\"");
    for (password, files, code, says) in [
        ("hun%40ter2", own, 1, "certificate"),
        ("hun%40ter2", "ca_file = \"cert.pem\"", 1, "cannot connect"),
        ("later2", &all, 1, "check the login"),
        ("hun%40ter2", &all, 0, "Finished"),
    ] {
        let url = format!("url = \"tls://me:{password}@127.0.0.1:{}\"", rig.servers[0].port);
        rig.configure(&from_one_seed(&web), &format!("partitions = 2\n{url}\n{files}"));
        let log = rig.node("node").exits(code).logs(says).stderr;
        assert!(!log.contains("ter2"), "{log}");
    }
    assert!(!fs::read_to_string(rig.path("node/state/invocation.json")).unwrap().contains("ter2"));
    check_export(&rig, &web, 20);
}

#[test]
fn what_cannot_hold_across_a_cluster_is_refused_by_name() {
    let (rig, [port]) = (Rig::without_servers(), free_ports());
    rig.configure(
        &format!("seeds = [\"127.0.0.1:{port}\"]"),
        &format!("url = \"127.0.0.1:{port}\""),
    );
    for (flags, name) in [
        ("--max-pages 9", "scope.max_pages"),
        ("--max-depth 2", "scope.max_depth"),
        ("--set scope.max_time=1h", "scope.max_time"),
        ("--set politeness.max_rate=5", "politeness.max_rate"),
        ("--set politeness.max_bandwidth=1MB", "politeness.max_bandwidth"),
        ("--check-external --assets", "scope.check_external"),
        ("--retry-failed", "--retry-failed"),
        ("--again", "--again"),
        ("--memory-limit 64MiB", "memory_limit"),
        ("--set cluster.name=a.b", "cluster.name"),
        ("--set cluster.url=", "cluster.url"),
    ] {
        rig.node(&format!("node {flags}")).exits(2).logs(name);
        assert!(!rig.path("node").exists());
    }
}
