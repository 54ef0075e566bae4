//! Secrets, proxies and the address guard.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use bloomcrawl::crawl::{HostOptions, Options, Seed, Status};
use bloomcrawl::fetch::Secret;
use bloomcrawl::link::StayIn;

use crate::cli_support::Folder;
use crate::files::text_below;
use crate::mock::{Listener, Mock, html, links, read_head, redirect, reply};
use crate::mock_crawl::{TestCrawl, allow_loopback, crawl};

const PASSWORD: &str = "hunter2";
/// `ann:hunter2`
const BASIC: &str = "YW5uOmh1bnRlcjI=";

fn is_secret(text: &str) -> bool {
    text.contains(PASSWORD) || text.contains(BASIC)
}

#[test]
fn secrets_reach_their_host_and_no_other_host_file_or_log() {
    let other = Mock::page("");
    let away = other.url("/");
    let site = Mock::new(move |path, _| match path {
        "/robots.txt" => redirect(format!("{away}robots.txt")),
        "/moved" => redirect(format!("{away}redirected")),
        "/broken" => crate::mock::hang_up(),
        _ => links(["/moved", "/broken", &format!("{away}linked")]),
    });
    let (folder, host) = (Folder::new(), site.address());
    folder.write(
        "crawl.toml",
        format!(
            "seeds = ['http://ann:{PASSWORD}@{host}/']\n\
             fetch = {{ allow_networks = ['127.0.0.1'], retries = 0 }}\n\
             hosts.'{host}'.headers = {{ X-Token = '{PASSWORD}', Cookie = 'id={PASSWORD}' }}"
        ),
    );
    let ran = folder.run("crawl -o out --warc --save-links --stay-in any").exits(0);
    for request in site.requests() {
        assert_eq!(request.header("authorization"), Some(&*format!("Basic {BASIC}")));
        assert_eq!(request.header("x-token"), Some(PASSWORD));
    }
    assert!(!other.requests().iter().any(|request| is_secret(&request.head)));
    other.got("/redirected /linked");
    let stored = text_below(&folder.path("out"));
    assert!(stored.contains("GET /moved") && !is_secret(&(stored + &ran.stderr + &ran.stdout)));
}

#[test]
fn secrets_never_step_down_to_http() {
    let site = Mock::new(|path, request| match path {
        "/" => redirect(format!("http://{}/plain", request.host())),
        _ => html(""),
    });
    let seed = format!("https://ann:{PASSWORD}@a.test:{}/", site.address().port());
    crawl(seed.parse().unwrap(), |options| {
        let headers = vec![("x-token".to_owned(), Secret::new(PASSWORD))];
        options.hosts.insert("a.test".into(), HostOptions { headers, ..HostOptions::default() });
    });
    for request in site.requests() {
        let sent = [PASSWORD, BASIC].map(|secret| request.head.contains(secret));
        assert_eq!(sent, [request.https; 2], "{request:?}");
    }
    site.got("/ /plain");
}

#[test]
fn a_secret_flag_is_not_silently_replaced_by_the_one_it_overrode() {
    let (folder, site) = (Folder::new(), Mock::new(|_, _| links(["more/"])));
    let key = format!("hosts.\"{}\".headers.x-token", site.address());
    folder.write("crawl.toml", format!("{key} = 'from-the-file'"));
    folder.run(&format!("crawl {} -o out --max-pages 1 --set {key}=flag", site.url("/"))).exits(0);
    folder.run("crawl -o out --max-pages 2").exits(2).logs(&key);
    folder.run(&format!("crawl -o out --max-pages 2 --set {key}=flag")).exits(0);
    assert!(site.requests().iter().all(|request| request.header("x-token") == Some("flag")));
    site.got("/ /more/");
}

/// A proxy that leads only to `site`. It reports what `greet` learns of each connection.
fn tunnel(
    site: SocketAddr,
    greet: fn(&mut TcpStream) -> io::Result<String>,
) -> (Listener, Receiver<String>) {
    let (report, greetings) = channel();
    let listener = Listener::new(move |mut client| {
        _ = report.send(greet(&mut client)?);
        let mut server = TcpStream::connect(site)?;
        let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from_server, &mut to_client));
        io::copy(&mut client, &mut server).and(server.shutdown(Shutdown::Both))
    });
    (listener, greetings)
}

fn greet_connect(client: &mut TcpStream) -> io::Result<String> {
    let head = read_head(&mut BufReader::new(&*client));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").map(|()| head)
}

/// RFC 1928, with the login of RFC 1929 and a host given by name.
fn greet_socks(client: &mut TcpStream) -> io::Result<String> {
    let field = |skipped: usize| {
        let mut head = vec![0; skipped + 1];
        (&*client).read_exact(&mut head)?;
        io::read_to_string((&*client).take(head[skipped].into()))
    };
    field(1)?;
    (&*client).write_all(&[5, 2])?;
    let (user, password) = (field(1)?, field(0)?);
    (&*client).write_all(&[1, 0])?;
    let host = field(4)?;
    client.read_exact(&mut [0; 2])?;
    client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])?;
    Ok(format!("{user}:{password} {host}"))
}

fn through(scheme: &str, proxy: SocketAddr) -> TestCrawl {
    TestCrawl::new(|options| {
        options.fetch.proxy = Some(Secret::new(format!("{scheme}://ann:{PASSWORD}@{proxy}")));
        (options.politeness.delay, options.output.warc) = (Some(Default::default()), true);
    })
}

#[test]
fn a_tunnel_gets_the_name_and_its_password_and_the_site_no_password() {
    let socks = ["socks5h", "socks5"].map(|scheme| [(scheme, "https"), (scheme, "http")]);
    for (scheme, seed_scheme) in socks.into_iter().flatten().chain([("http", "https")]) {
        let site = Mock::page("<a href=/a>");
        let greet = if scheme == "http" { greet_connect } else { greet_socks };
        let (proxy, greetings) = tunnel(site.address(), greet);
        let test_crawl = through(scheme, proxy.address);
        test_crawl
            .run([format!("{seed_scheme}://a.test:{}/", site.address().port()).parse().unwrap()]);
        let greeting = greetings.try_recv().unwrap();
        assert!(is_secret(&greeting) && greeting.contains(" a.test"), "{greeting}");
        assert!(!site.requests().iter().any(|request| is_secret(&request.head)));
        assert!(!is_secret(&text_below(&test_crawl.options.directory)));
        site.got("/ /a");
    }
}

#[test]
fn an_http_proxy_is_asked_for_whole_urls_but_not_for_private_addresses() {
    let private = Mock::page("");
    let link = private.url("/private").to_string();
    let proxy = Mock::new(move |_, request| match request.header("proxy-authorization") {
        Some(login) if is_secret(login) => links(["/a", &link]),
        _ => reply(407, ""),
    });
    let seed = private.named("a.test", "/");
    let mut test_crawl = through("http", proxy.address());
    test_crawl.options.scope.stay_in = StayIn::Any;
    let with_login = test_crawl.options.fetch.proxy.replace(Secret::new(proxy.url("/")));
    let stats = test_crawl.run([seed.clone()]).stats;
    assert_eq!((stats.status, stats.urls.queued), (Status::Incomplete, 1));
    assert!(stats.down_hosts[0].message.contains("proxy"), "{:?}", stats.down_hosts);

    test_crawl.options.fetch.proxy = with_login;
    assert_eq!(test_crawl.run([]).skipped("private_address"), 1);
    proxy.got(&format!("{seed} {seed}a"));
    assert!(private.connections() == 0 && !is_secret(&text_below(&test_crawl.options.directory)));
}

fn roam(options: &mut Options) {
    (options.scope.stay_in, options.scope.assets) = (StayIn::Any, Some(true));
    options.scope.sitemaps = true;
}

#[test]
fn no_spelling_or_path_leads_to_a_private_address_until_it_is_allowed() {
    let hosts = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 [::ffff:127.0.0.1] localhost private.test";
    for (host, private) in hosts.split(' ').map(|host| (host, Mock::page(""))) {
        let at = format!("http://{host}:{}", private.address().port());
        let site = Mock::new(move |path, _| match path {
            "/robots.txt" => reply(200, format!("Sitemap: {at}/map")),
            "/moved" => redirect(format!("{at}/redirect")),
            _ => html(format!("<a href=/moved><a href={at}/link><img src={at}/asset>"))
                .header("Refresh", format!("0; url={at}/refresh")),
        });
        let mut test_crawl = TestCrawl::new(roam);
        assert_eq!(test_crawl.run([site.url("/")]).skipped("private_address"), 5, "{host}");
        assert_eq!(private.connections(), 0, "{host}");

        allow_loopback(&mut test_crawl.options);
        assert_eq!(test_crawl.run([]).skipped("private_address"), 0, "{host}");
        // A machine without IPv6 cannot connect to the mapped spelling.
        assert!(host.starts_with('[') || private.count("/redirect") == 1, "{host}");
    }
}

#[test]
fn robots_txt_cannot_redirect_to_a_private_address() {
    let private = Mock::page("");
    let target = private.named("private.test", "/robots.txt").to_string();
    let site = Mock::new(move |_, _| redirect(&target));
    let stats = crawl(site.url("/"), roam).stats;
    assert!(stats.down_hosts[0].message.contains("private address"), "{:?}", stats.down_hosts);
    assert_eq!(private.connections(), 0);
}

#[test]
fn a_name_in_a_seed_list_does_not_open_a_private_address() {
    let (private, test_crawl) = (Mock::page(""), TestCrawl::new(|_| {}));
    let seed = Seed { url: private.named("private.test", "/"), trusted: false };
    let stats = test_crawl.open().unwrap().run(Box::new([Ok(seed)].into_iter())).unwrap().stats;
    assert_eq!((stats.reasons["private_address"], private.connections()), (1, 0));
}
