//! Failures of names, name servers and proxies, each blamed on the right party.
#![cfg(target_os = "linux")]

use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use bloomcrawl::crawl::{Crawl, Limiter, Options, Status};
use bloomcrawl::fetch::{ErrorCode, Secret};
use bloomcrawl::practice::{HostKind, PracticeOptions, RoughOptions, RoughWeb};

use crate::mock::{Listener, Mock, Switch, free_ports, html, links, read_head, reply, wait_until};
use crate::mock_crawl::{TestCrawl, crawl, is_in_own_network, is_in_private, shell};
use crate::support::{records, seeds};

fn rough_web(hosts: u64, faults: &[(HostKind, f64)]) -> RoughWeb {
    let web =
        PracticeOptions { hosts, pages: hosts, page_bytes: 0, links: 0, ..Default::default() };
    RoughWeb::start(RoughOptions { web, faults: faults.into(), ..Default::default() }).unwrap()
}

fn asking(web: &RoughWeb) -> TestCrawl {
    TestCrawl::new(|options| {
        options.fetch.name_servers = vec![web.name_server()];
        options.fetch.allow_networks =
            ["127.0.0.0/8", "::1/128"].map(|it| it.parse().unwrap()).into();
    })
}

#[test]
fn a_name_that_does_not_exist_has_a_record_and_one_that_fails_stays_queued() {
    use HostKind::{DeadIpv6, LookupFails, NoSuchName};
    let web = rough_web(100, &[(NoSuchName, 0.2), (LookupFails, 0.1), (DeadIpv6, 0.1)]);
    let mut test_crawl = asking(&web);
    test_crawl.options.fetch.retries = 1;
    let crawl = Crawl::open(test_crawl.options.clone()).unwrap();
    let stats = crawl.run(seeds(web.seeds())).unwrap().stats;
    assert_eq!((stats.status, stats.hosts_down), (Status::Incomplete, 10));
    assert_eq!((stats.urls.fetched, stats.urls.failed, stats.urls.queued), (70, 20, 10));
    let pages = records(&test_crawl.options.directory);
    for host in web.hosts().filter(|host| host.kind == NoSuchName) {
        let page = pages.iter().find(|page| page.url == host.root.as_str()).unwrap();
        assert_eq!((page.error, host.lookups.aaaa), (Some(ErrorCode::Dns), 0));
    }
    // On a loaded machine a query can be sent again before its answer is read.
    let asked_once = web.hosts().filter(|host| host.kind == NoSuchName && host.lookups.a == 1);
    assert!(asked_once.count() > 0);
}

#[test]
fn a_name_server_that_fails_for_a_while_breaks_no_link() {
    let web = rough_web(40, &[]);
    let (site, mut test_crawl) = (web.seeds(), asking(&web));
    let site = Mock::new(move |_, _| links(site.clone()));
    test_crawl.options.scope.check_external = true;
    web.fail_lookups(true);
    let crawl = Crawl::open(test_crawl.options.clone()).unwrap();
    let pages = crawl.stream(seeds([site.url("/")])).unwrap();
    wait_until(|| pages.handle().progress().limiter == Limiter::NameServerOutage);
    wait_until(|| web.hosts().all(|host| host.lookups.a > 1));
    web.fail_lookups(false);
    let stats = pages.finish_blocking().unwrap().stats;
    assert_eq!((stats.status, stats.statuses), (Status::Finished, [(200, 41)].into()));
}

#[test]
#[ignore = "needs unshare, ip and mount"]
fn the_hosts_file_and_search_domains_are_obeyed() {
    const NAME: &str = "the_hosts_file_and_search_domains_are_obeyed";
    if !is_in_private("mount --net", NAME) {
        return;
    }
    shell("ip link set lo up");
    let (web, site, folder) =
        (rough_web(1, &[]), Mock::page(""), crate::cli_support::Folder::new());
    let (front, back) = (std::net::UdpSocket::bind("127.0.0.1:53").unwrap(), web.name_server());
    std::thread::spawn(move || {
        let (relay, mut packet) = (std::net::UdpSocket::bind("127.0.0.1:0").unwrap(), [0; 1500]);
        while let Ok((length, client)) = front.recv_from(&mut packet) {
            relay.send_to(&packet[..length], back).unwrap();
            let length = relay.recv(&mut packet).unwrap();
            front.send_to(&packet[..length], client).unwrap();
        }
    });
    for (file, text) in [
        ("hosts", "127.0.0.1 own.example\n"),
        ("resolv.conf", "nameserver 127.0.0.1\nsearch none test\n"),
    ] {
        folder.write(file, text);
        shell(&format!("mount --bind {} /etc/{file}", folder.path(file).display()));
    }
    let short = web.url(0).as_str().replace(".test", "");
    folder.run(&format!("crawl {} {short} -o out", site.named("own.example", "/"))).exits(0);
    assert_eq!(folder.stats("out")["statuses"]["200"], 2);
    assert_eq!(web.lookups("own.example").a + web.lookups("own.example").aaaa, 0);
}

fn relay_at(address: SocketAddr, target: SocketAddr) -> Listener {
    Listener::at(address, move |mut client| {
        let mut server = TcpStream::connect(target)?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, &mut client).map(drop)
    })
}

fn through(proxy: SocketAddr) -> impl FnOnce(&mut Options) {
    move |options| {
        options.fetch.proxy = Some(Secret::new(format!("http://{proxy}")));
        (options.politeness.delay, options.scope.assets) = (Some(Duration::ZERO), Some(true));
    }
}

#[test]
fn a_proxy_that_restarts_fails_no_asset() {
    let address = SocketAddr::from(([127, 0, 0, 1], free_ports::<1>()[0]));
    let first = std::sync::Arc::new(std::sync::Mutex::new(None::<Listener>));
    let stopped = std::sync::Arc::clone(&first);
    let proxy = Mock::new(move |url, _| {
        if url == "http://a.test/" {
            drop(stopped.lock().unwrap().take());
            wait_until(|| TcpListener::bind(address).is_ok());
        }
        html((0..30).map(|n| format!("<img src=//cdn{}.test/{n}>", n % 3)).collect::<String>())
    });
    *first.lock().unwrap() = Some(relay_at(address, proxy.address()));
    let test_crawl = TestCrawl::new(through(address));
    let pages =
        test_crawl.open().unwrap().stream(seeds(["http://a.test/".parse().unwrap()])).unwrap();
    wait_until(|| pages.handle().progress().limiter == Limiter::ProxyOutage);
    let _second = relay_at(address, proxy.address());
    let stats = pages.finish_blocking().unwrap().stats;
    assert_eq!((stats.status, stats.statuses), (Status::Finished, [(200, 31)].into()));
}

#[test]
fn a_proxys_own_refusal_is_not_the_sites_answer() {
    for status in [401, 403, 407] {
        let proxy = Mock::new(move |url, _| match url.split('/').nth(2).unwrap_or_default() {
            "a.test" => html("<img src=//filtered.test/a><img src=//members.test/a>"),
            "members.test" => reply(403, "").header("Server", "site"),
            "filtered.test" => reply(status, "").header("Server", "proxy"),
            _ => reply(500, "").header("Server", "proxy"),
        });
        let stats = crawl("http://a.test/".parse().unwrap(), through(proxy.address())).stats;
        assert_eq!((stats.status, stats.urls.queued), (Status::Incomplete, 1));
        assert_eq!(stats.statuses, [(200, 1), (403, 1)].into());
        assert!(stats.down_hosts[0].message.contains(&format!("proxy http://{}", proxy.address())));
    }
}

#[test]
fn a_tunnel_that_the_proxy_refuses_is_no_broken_link_but_one_to_a_dead_host_is() {
    let proxy = Listener::new(|mut client| {
        let head = read_head(&mut BufReader::new(&client));
        let page = "<img src=https://filtered.test/a><img src=https://dead.test/a>";
        let (status, body) = match head.split(' ').nth(1).unwrap_or_default() {
            "filtered.test:443" => (403, ""),
            "dead.test:443" => (503, ""),
            _ => (200, page),
        };
        write!(client, "HTTP/1.0 {status} X\r\nContent-Type: text/html\r\n\r\n{body}")
    });
    let crawled = crawl("http://a.test/".parse().unwrap(), through(proxy.address));
    assert_eq!((crawled.stats.urls.queued, crawled.stats.urls.failed), (1, 1));
    assert_eq!(crawled.page("dead.test/a").error, Some(ErrorCode::Connect));
}

#[test]
#[ignore = "needs unshare and ip"]
fn one_address_that_drops_packets_is_not_a_lost_network() {
    if !is_in_own_network("one_address_that_drops_packets_is_not_a_lost_network") {
        return;
    }
    shell("ip address add 10.9.9.9/32 dev lo");
    let other = Mock::page("");
    let dropping = Switch::default();
    let shared = Mock::on([10, 9, 9, 9].into(), move |path, request| {
        if path == "/5" && request.earlier == 0 {
            dropping.wait();
        } else if path == "/5" {
            // Packets still leave through loopback, but nothing takes them.
            shell(
                "ip address del 10.9.9.9/32 dev lo && ip route add 10.9.9.9/32 dev lo src 127.0.0.1",
            );
            dropping.turn_on();
        }
        links(0..20)
    });
    let test_crawl = TestCrawl::new(|options| {
        (options.fetch.idle_timeout, options.fetch.retries) = (Duration::from_secs(3), 1);
        options.politeness.delay = Some(Duration::ZERO);
    });
    let mut crawl = test_crawl.open().unwrap();
    crawl.resolve_with(std::sync::Arc::new(|_| Ok(vec![[10, 9, 9, 9].into()])));
    let urls = [other.url("/"), shared.named("a.test", "/"), shared.named("b.test", "/")];
    let pages = crawl.stream(seeds(urls)).unwrap();
    let handle = pages.handle();
    wait_until(|| {
        assert_ne!(handle.progress().limiter, Limiter::Outage);
        handle.stats().status == Status::Incomplete
    });
    assert_eq!(pages.finish_blocking().unwrap().stats.hosts_down, 2);
    // The mock connects to itself when it is dropped.
    shell("ip address add 10.9.9.9/32 dev lo");
}
