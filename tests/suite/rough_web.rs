//! The rough practice web, checked with clients that are not the crawler's.

use std::collections::HashSet;
use std::io::{ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use bloomcrawl::practice::{
    HostKind, HostReport, Lookups, Network, PracticeOptions, RoughOptions, RoughWeb,
};
use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RecordType};
use url::Url;

use crate::mock::wait_until;

/// How long a test listens for what must never come.
const SILENCE: Duration = Duration::from_millis(100);

fn options(hosts: u64, pages: u64, faults: &[(HostKind, f64)]) -> RoughOptions {
    let web = PracticeOptions { hosts, pages, ..Default::default() };
    RoughOptions { web, faults: faults.to_vec(), ..Default::default() }
}

/// A web of two hosts, and the one of them that is of `kind`.
fn web_with(kind: HostKind) -> (RoughWeb, HostReport) {
    let drip_interval = Duration::from_millis(1);
    let options = RoughOptions { ban_from: 3, drip_interval, ..options(2, 10, &[(kind, 0.5)]) };
    let web = RoughWeb::start(options).unwrap();
    let host = web.hosts().find(|host| host.kind == kind).unwrap();
    (web, host)
}

fn send_query(web: &RoughWeb, name: &str, record_type: RecordType) -> UdpSocket {
    let mut query = Message::query();
    query.add_query(Query::query(Name::from_ascii(name).unwrap(), record_type));
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
    socket.send_to(&query.to_vec().unwrap(), web.name_server()).unwrap();
    socket
}

fn ask(web: &RoughWeb, name: &str, record_type: RecordType) -> Message {
    let mut packet = [0; 512];
    let length = send_query(web, name, record_type).recv(&mut packet).unwrap();
    Message::from_vec(&packet[..length]).unwrap()
}

/// The code, the number of answers, and whether there is an SOA record.
fn outline(reply: Message) -> (ResponseCode, usize, bool) {
    let has_soa = reply.authorities.iter().any(|record| record.record_type() == RecordType::SOA);
    (reply.metadata.response_code, reply.answers.len(), has_soa)
}

fn addresses(web: &RoughWeb, url: &Url, record_type: RecordType) -> Vec<SocketAddr> {
    let answers = ask(web, url.host_str().unwrap(), record_type).answers;
    let ips: Vec<IpAddr> = answers.iter().map(|record| record.data.ip_addr().unwrap()).collect();
    assert!(ips.iter().all(|ip| ip.to_canonical().is_loopback()), "{ips:?}");
    ips.into_iter().map(|ip| (ip, url.port().unwrap()).into()).collect()
}

fn address(web: &RoughWeb, url: &Url) -> SocketAddr {
    addresses(web, url, RecordType::A)[0]
}

fn get(web: &RoughWeb, url: &Url) -> (String, String) {
    let mut direct = url.clone();
    direct.set_ip_host(address(web, url).ip()).unwrap();
    let (head, body) = crate::mock::get(&direct, "").unwrap();
    (head, String::from_utf8(body).unwrap())
}

fn request_root(web: &RoughWeb, host: &HostReport) -> TcpStream {
    let mut stream = TcpStream::connect(address(web, &host.root)).unwrap();
    stream.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    stream
}

#[test]
fn each_host_has_its_own_name_and_address_and_is_counted() {
    let web = RoughWeb::start(options(300, 600, &[])).unwrap();
    let distinct: HashSet<_> = web.seeds().iter().map(|root| address(&web, root)).collect();
    assert_eq!(distinct.len(), 300);

    web.reset();
    let before = Instant::now();
    assert!(get(&web, &web.url(423)).1.contains("<title>Practice page 423</title>"));
    let first = web.first_request(423).unwrap();
    assert!((before..=Instant::now()).contains(&first));
    get(&web, &web.url(423));
    assert_eq!((web.first_request(423), web.first_request(123)), (Some(first), None));
    ask(&web, "SITE123.test.", RecordType::AAAA);
    let host = web.hosts().nth(123).unwrap();
    assert_eq!((&*host.name, host.connections, host.requests), ("site123.test", 2, 2));
    assert_eq!(host.lookups, Lookups { a: 2, aaaa: 1, other: 0 });
}

#[test]
fn the_name_server_answers_as_a_recursive_resolver_and_can_fail_for_a_while() {
    use {RecordType::*, ResponseCode::*};
    let (web, missing) = web_with(HostKind::NoSuchName);
    let live = web.hosts().find(|host| host.kind.is_live()).unwrap();
    let cases = [
        (&*live.name, A, (NoError, 1, false)),
        (&live.name, AAAA, (NoError, 0, true)),
        (&missing.name, A, (NXDomain, 0, true)),
        ("site2.test", A, (NXDomain, 0, true)),
        ("site00.test", A, (NXDomain, 0, true)),
        ("other.test", AAAA, (NXDomain, 0, true)),
        (".", NS, (NoError, 1, false)),
    ];
    for is_failing in [false, true, false] {
        web.fail_lookups(is_failing);
        for (name, record_type, usual) in cases {
            let expected = if is_failing { (ServFail, 0, false) } else { usual };
            assert_eq!(outline(ask(&web, name, record_type)), expected, "{name}");
        }
    }
    assert_eq!((web.lookups("other.test").aaaa, web.lookups("").other), (3, 3));
}

#[test]
fn a_lookup_fails_or_gets_no_answer() {
    let (web, host) = web_with(HostKind::LookupFails);
    assert_eq!(outline(ask(&web, &host.name, RecordType::A)), (ResponseCode::ServFail, 0, false));

    let (web, host) = web_with(HostKind::LookupUnanswered);
    let socket = send_query(&web, &host.name, RecordType::A);
    wait_until(|| web.lookups(&host.name).a == 1);
    socket.set_read_timeout(Some(SILENCE)).unwrap();
    assert_eq!(socket.recv(&mut [0; 512]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_connection_is_refused_dropped_or_met_with_silence() {
    let connect = |address| TcpStream::connect_timeout(&address, SILENCE).map(drop);
    for (kind, error) in [
        (HostKind::Refuses, ErrorKind::ConnectionRefused),
        (HostKind::DropsPackets, ErrorKind::TimedOut),
    ] {
        let (web, host) = web_with(kind);
        assert_eq!(connect(address(&web, &host.root)).unwrap_err().kind(), error);
    }

    let (web, host) = web_with(HostKind::Silent);
    let mut stream = request_root(&web, &host);
    wait_until(|| web.hosts().any(|host| host.connections == 1));
    stream.set_read_timeout(Some(SILENCE)).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);

    let (web, host) = web_with(HostKind::DeadIpv6);
    let dead = HashSet::<_>::from_iter(addresses(&web, &host.root, RecordType::AAAA));
    assert_eq!(dead.len(), 8);
    for address in dead {
        assert_ne!(connect(address).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    }
    assert!(get(&web, &host.root).0.starts_with("HTTP/1.1 200"));
}

#[test]
fn a_dripping_body_goes_on_after_the_page() {
    let (web, host) = web_with(HostKind::Drips);
    assert!(get(&web, &host.root.join("robots.txt").unwrap()).1.starts_with("User-agent"));
    let (mut stream, mut response) = (request_root(&web, &host), String::new());
    while !response.ends_with("</html>\n     ") {
        assert_eq!((&mut stream).take(1).read_to_string(&mut response).unwrap(), 1);
    }
    assert!(!response.contains("Content-Length"));
}

#[test]
fn a_ban_begins_at_the_stated_request_and_a_reset_lifts_it() {
    let (web, host) = web_with(HostKind::Bans);
    let status = || get(&web, &host.root).0[9..12].to_owned();
    assert_eq!([(); 4].map(|()| status()), ["200", "200", "403", "403"]);
    assert_eq!((web.tally().page_requests, web.tally().other), (2, 2));
    web.reset();
    assert_eq!(status(), "200");
}

#[tokio::test]
async fn certificates_hold_the_names_and_a_bad_one_is_refused() {
    let mut options = options(40, 40, &[(HostKind::BadCertificate, 0.1)]);
    options.web.tls = true;
    let web = RoughWeb::start(options).unwrap();
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let authority = reqwest::Certificate::from_pem(web.ca_pem().unwrap().as_bytes()).unwrap();
    let mut client = reqwest::Client::builder().no_proxy().tls_certs_only([authority]);
    for host in web.hosts() {
        client = client.resolve(&host.name, address(&web, &host.root));
    }
    let client = client.build().unwrap();
    for host in web.hosts() {
        match client.get(host.root).send().await {
            Ok(_) => assert_eq!(host.kind, HostKind::Healthy),
            Err(error) => assert!(format!("{error:?}").contains("UnknownIssuer"), "{error:?}"),
        }
    }
    assert_eq!(web.tally().once, 36);
}

#[test]
fn shares_are_exact_and_the_seed_decides_kinds_and_latencies() {
    let hosts = |seed| {
        let faults = [(HostKind::NoSuchName, 0.12), (HostKind::Silent, 0.04)];
        let max_latency = Duration::from_millis(400);
        let options = RoughOptions { seed, max_latency, ..options(1000, 2000, &faults) };
        let web = RoughWeb::start(options).unwrap();
        assert_eq!(web.live_pages().count(), 1680);
        web.hosts().map(|host| (host.kind, host.latency)).unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let (kinds, mut latencies) = hosts(1);
    assert!(hosts(1) == (kinds.clone(), latencies.clone()));
    assert!(hosts(2).0 != kinds && hosts(2).1 != latencies);
    assert_eq!(kinds.iter().filter(|&&kind| kind == HostKind::Silent).count(), 40);
    latencies.sort();
    assert!((80..120).contains(&latencies[500].as_millis()), "{:?}", latencies[500]);
    assert!((380..=400).contains(&latencies[999].as_millis()), "{:?}", latencies[999]);
}

#[test]
fn sizes_have_a_long_tail() {
    let web = RoughWeb::start(RoughOptions { long_tail: true, ..options(1, 500, &[]) }).unwrap();
    let mut sizes = Vec::from_iter((0..500).map(|page| get(&web, &web.url(page)).1.len()));
    sizes.sort();
    assert!((24_000..36_000).contains(&sizes[250]), "{}", sizes[250]);
    assert!(sizes[50] < 15_000 && (200_000..3_000_000).contains(&sizes[499]), "{sizes:?}");
}

#[test]
fn a_large_robots_file_has_distinct_rules_that_bar_no_page() {
    let options = RoughOptions { robots_bytes: 30_000, ..options(2, 600, &[]) };
    let web = RoughWeb::start(options).unwrap();
    let [file, other] = [0, 1].map(|host| get(&web, &web.url(host).join("robots.txt").unwrap()).1);
    assert!(file != other && (29_900..=30_000).contains(&file.len()), "{}", file.len());
    let rules: HashSet<_> = file.lines().filter_map(|it| it.strip_prefix("Disallow: ")).collect();
    assert_eq!(rules.len(), file.lines().count() - 1);
    assert!(rules.iter().any(|rule| rule.contains('*')));
    let patterns = rules
        .iter()
        .map(|rule| format!("^{}", regex::escape(rule).replace(r"\*", ".*").replace(r"\$", "$")));
    let barred = regex::RegexSet::new(patterns).unwrap();
    assert!(barred.is_match("/private/page"));
    assert!((0..600).all(|page| !barred.is_match(web.url(page).path())));
}

#[test]
fn options_that_cannot_work_are_refused() {
    let silent = |share| (HostKind::Silent, share);
    for (options, cause) in [
        (options(2, 1, &[]), "a page for each"),
        (options(2, 2, &[silent(0.6), silent(0.6)]), "shares"),
        (options(2, 2, &[silent(f64::NAN)]), "shares"),
        (options(2, 2, &[(HostKind::BadCertificate, 0.5)]), "`tls`"),
        (RoughOptions { network: Network::Namespace, ..options(2, 2, &[]) }, "`in_namespace`"),
    ] {
        let error = RoughWeb::start(options).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
