//! Proxies that the environment names.

use std::process::{Command, Stdio};

use crate::cli_support::{Folder, Ran};
use crate::files::text_below;
use crate::mock::{Mock, links};

/// Runs a crawl into `out` with no environment but `variables`.
fn crawl_with(variables: &[(&str, &str)], folder: &Folder, line: &str) -> Ran {
    let mut command =
        folder.command(&format!("crawl -o out --delay 0 --set fetch.retries=0 {line}"));
    command.env_clear().envs(variables.iter().copied()).spawn().unwrap().into()
}

/// Any name is looked up only by the proxy, so no test here reaches a name server.
#[test]
fn a_proxy_in_the_environment_is_used_and_named_without_its_password() {
    for variable in ["http_proxy", "all_proxy", "ALL_PROXY"] {
        let (folder, proxy) = (Folder::new(), Mock::new(|_, _| links(["/a"])));
        let value = format!("ann:hunter2@{}", proxy.address());
        let ran = crawl_with(&[(variable, &value)], &folder, "http://a.test/").exits(0);
        let ran = ran.logs(&format!("http://{} ", proxy.address())).logs(variable);
        assert!(proxy.requests().iter().all(|it| it.header("proxy-authorization").is_some()));
        proxy.got("http://a.test/ http://a.test/a");
        assert!(!(text_below(&folder.path("out")) + &ran.stderr).contains("hunter2"));
    }
}

#[test]
fn loopback_stays_direct() {
    let (site, proxy) = (Mock::page(""), Mock::page(""));
    for host in ["127.0.0.1", "localhost"] {
        let seed = site.named(host, "/");
        crawl_with(&[("all_proxy", proxy.url("/").as_str())], &Folder::new(), seed.as_str())
            .exits(0);
        site.got("/");
    }
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn an_unusable_proxy_variable_is_refused_unless_it_is_turned_off() {
    let site = Mock::page("");
    for value in ["ftp://ann:hunter2@127.0.0.1", "http://ann:hunter2@127.0.0.1:port", "http://"] {
        let run = |line: &str| crawl_with(&[("HTTPS_PROXY", value)], &Folder::new(), line);
        let ran = run(site.url("/").as_str()).exits(2).logs("HTTPS_PROXY").logs("proxy_from_env");
        assert!(!ran.stderr.contains("hunter2"));
        site.got("");
        run(&format!("{} --set fetch.proxy_from_env=false", site.url("/"))).exits(0);
        site.got("/");
    }
}

#[test]
fn a_resume_that_has_lost_its_proxy_is_refused() {
    let (folder, proxy) = (Folder::new(), Mock::page(""));
    let (address, site) = (proxy.address().to_string(), Mock::new(|_, _| links(["more/"])));
    let set = ("http_proxy", &*address);
    crawl_with(&[set], &folder, &format!("{} --max-pages 1", site.url("/"))).exits(0);
    for variables in [&[][..], &[("https_proxy", &*address)], &[set, ("no_proxy", "*")]] {
        crawl_with(variables, &folder, "--max-pages 2").exits(2).logs("http_proxy");
    }
    site.got("/");
    crawl_with(&[set], &folder, "--max-pages 2").exits(0);
    crawl_with(&[], &folder, "--max-pages 3 --set fetch.proxy_from_env=false").exits(0);
    site.got("/more/ /more/more/");
}

/// `a.test` is at 127.0.0.1 for the crawler, whose guard must keep direct requests from it.
#[test]
fn each_scheme_of_a_host_takes_its_own_route() {
    use std::net::Ipv4Addr;
    use std::sync::{Arc, Mutex};

    use bloomcrawl::crawl::Seed;

    use crate::mock_crawl::{TestCrawl, allow_loopback};

    // The environment is the process's, so the test runs again in a process of its own.
    if std::env::var_os("IS_RERUN").is_none() {
        let proxy = Mock::new(|url, request| match url.rsplit('/').next() {
            Some("mixed") => links([format!("https://{}/direct", request.host()), "/after".into()]),
            Some("after") => links(["/last"]),
            _ => links([""; 0]),
        });
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg("each_scheme_of_a_host_takes_its_own_route").env_clear();
        command.env("IS_RERUN", "1").env("http_proxy", proxy.url("/").as_str());
        Ran::from(command.stdout(Stdio::piped()).spawn().unwrap()).exits(0).prints(" 1 passed");
        let pages = proxy.requests().into_iter().filter(|it| !it.path.ends_with("/robots.txt"));
        return assert_eq!(pages.count(), 4);
    }
    let site = Mock::page("");
    let mut test_crawl =
        TestCrawl::new(|options| options.politeness.delay = Some(Default::default()));
    test_crawl.options.fetch.proxy_from_env =
        bloomcrawl::fetch::FetchOptions::default().proxy_from_env;
    let run = |test_crawl: &TestCrawl, path: &str| {
        let (mut crawl, lookups) = (test_crawl.open().unwrap(), Arc::new(Mutex::new(0)));
        let counter = Arc::clone(&lookups);
        crawl.resolve_with(Arc::new(move |_| {
            *counter.lock().unwrap() += 1;
            Ok(vec![Ipv4Addr::LOCALHOST.into()])
        }));
        let url = site.named("a.test", path);
        let seeds = [Ok(Seed { url, trusted: false })];
        let urls = crawl.run(Box::new(seeds.into_iter())).unwrap().stats.urls;
        (urls.fetched, urls.skipped, *lookups.lock().unwrap())
    };
    assert_eq!(run(&test_crawl, "/plain"), (1, 0, 0));
    assert_eq!(run(&test_crawl, "/mixed"), (4, 1, 1));
    assert_eq!(site.connections(), 0);
    allow_loopback(&mut test_crawl.options);
    assert_eq!(run(&test_crawl, "/mixed"), (5, 0, 1));
    site.got("/direct");
}
