use std::time::Duration;

use super::*;

fn from_file(text: &str) -> Result<Config, Error> {
    Config::new(&parse_file(text, Path::new("/site/crawl.toml"))?)
}

fn from_flags(flags: &[&str]) -> Config {
    let parse = |flag: &&str| Setting::parse(flag, "--set", Path::new("/here")).unwrap();
    Config::new(&flags.iter().flat_map(parse).collect::<Vec<_>>()).unwrap()
}

#[test]
fn the_template_shows_every_key_and_the_true_defaults() {
    let uncomment = |keep: fn(&str) -> bool| {
        let template = template();
        let lines = template.lines().filter(|line| !line.starts_with("# ") && keep(line));
        let text = lines.map(|line| line.trim_start_matches('#')).collect::<Vec<_>>().join("\n");
        from_file(&text.replace("DOCS_TOKEN", "CARGO_PKG_NAME")).unwrap()
    };
    let (all, manual) = (uncomment(|_| true), include_str!("../../docs/configuration.md"));
    for key in keys::KEYS.iter().map(|key| &key.name) {
        assert!(all.shown.contains_key(*key), "the template lacks {key}");
        let row = format!("| `{}` |", key.rsplit('.').next().unwrap());
        assert!(manual.contains(&row), "the manual lacks {key}");
    }
    assert_eq!(all.options.hosts["docs.example.com"].headers[0].1.expose(), "Bearer bloomcrawl");
    assert_eq!(all.options.output.extract.iter().map(|f| f.all).collect::<Vec<_>>(), [false, true]);

    let defaults = uncomment(|line| !line.contains("# unset") && !line.contains("; unset"));
    assert_eq!(format!("{:?}", defaults.options), format!("{:?}", Options::new("")));
}

#[test]
fn a_mistake_is_refused_with_its_line_and_the_fix() {
    for (text, line, hint) in [
        ("\n[politeness]\ndely = '1s'", 3, "did you mean politeness.delay?"),
        ("[scope]\ndelay = '1s'", 2, "did you mean politeness.delay?"),
        ("max-pages = 5", 1, "did you mean scope.max_pages?"),
        ("[fetch]\nseeds = []", 2, "did you mean seeds?"),
        ("[scpoe]", 1, "did you mean scope?"),
        ("[host.'a.com']\ndelay = '1s'", 2, "did you mean hosts?"),
        ("[hosts.'a.com']\nheader = { A = 'hunter2' }", 2, "did you mean headers?"),
        ("[hosts.'*.a.com']", 1, "no path or wildcard"),
        ("\nseeds =\u{a0}[]", 2, "no-break spaces"),
        ("[extract]\nprice = 'span['", 2, "not a valid CSS selector"),
        ("scope = 1", 1, "expected a table"),
        ("[scope]\nstay_in = 'domian'", 2, "did you mean \"domain\"?"),
        ("[scope]\nexclude = ['*.pdf']", 2, "'*.pdf' is not a regular expression"),
        ("[scope]\nmax_pages = -1", 2, "1 or more"),
        ("[scope]\nmax_pages = 99999999999999999999999", 2, "1 or more"),
        ("[politeness]\ndelay = 2", 2, "with its unit"),
        ("[politeness]\ndelay = '-1s'", 2, "with its unit"),
        ("[politeness]\nrobots = 'no'", 2, "true or false"),
        ("[politeness]\nmax_rate = nan", 2, "expected a number"),
        ("memory_limit = '64 MB'", 1, "at least 64.0 MiB, not 61.0 MiB"),
        ("[visited]\nfalse_positive_rate = 1", 2, "expected a number"),
        ("[extract]\nprice = ['a', 'b']", 2, "for the first match"),
        ("[fetch]\nproxy = 'ftp://ann:hunter2@proxy'", 2, "socks5h://"),
        ("[fetch]\nproxy = http://ann:hunter2@proxy", 2, "not valid TOML"),
        ("seeds = ['ftp://ann:hunter2@a.com']", 1, "only http://"),
        ("hosts.'a.com'.headers.A = \"hunter2\\nB: c\"", 1, "control characters"),
        ("hosts.'a.com'.headers.A = '${BLOOMCRAWL_UNSET}'", 1, "BLOOMCRAWL_UNSET is not set"),
    ] {
        let message = from_file(text).err().expect(text).to_string();
        assert!(message.starts_with(&format!("/site/crawl.toml:{line}: ")), "{message}");
        assert!(message.contains(hint) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn paths_are_relative_to_where_they_were_written() {
    let config = from_file("seeds = ['a.txt']\ndirectory = 'out'\nfetch.ca_file = '/ca'").unwrap();
    assert!(config.seeds == [Source::File("/site/a.txt".into())]);
    assert_eq!(config.directory.unwrap(), Path::new("/site/out"));
    assert_eq!(config.options.fetch.ca_file.unwrap(), Path::new("/ca"));
    assert_eq!(from_flags(&["directory=out"]).directory.unwrap(), Path::new("/here/out"));
}

#[test]
fn flags_take_toml_or_plain_text_and_the_last_wins() {
    let Config { options, .. } = from_flags(&[
        "politeness.delay=1h",
        "politeness={delay='1.5s', robots=false}",
        r"scope.exclude=\.pdf\?a=1$",
        "scope.include=['a', 'b']",
        "scope.max_time=2\u{a0}d",
        "memory_limit=2\u{a0}GiB",
        "scope.max_depth=bad",
        "scope.max_depth=",
        "visited.expected_urls=5e9",
    ]);
    assert_eq!(options.politeness.delay, Some(Duration::from_millis(1500)));
    assert!(!options.politeness.robots && options.scope.include.len() == 2);
    assert_eq!(options.scope.exclude[0].as_str(), r"\.pdf\?a=1$");
    assert_eq!(options.scope.max_time, Some(Duration::from_secs(48 * 3600)));
    assert_eq!((options.memory_limit, options.scope.max_depth), (2 << 30, None));
    assert_eq!(options.visited.expected_urls, 5_000_000_000);
}

#[test]
fn a_host_has_one_spelling_and_its_secrets_are_not_shown() {
    let config = from_flags(&[
        r#"hosts."BÜCHER.example:443".headers.Cookie=old"#,
        "hosts.xn--bcher-kva.example.headers.cookie=a=hunter2",
        "hosts.127.0.0.1:8080.delay=0",
        "fetch.proxy=http://ann:hunter2@proxy",
        "seeds=http://ann:hunter2@a.com",
    ]);
    let hosts = &config.options.hosts;
    assert_eq!(hosts.keys().collect::<Vec<_>>(), ["127.0.0.1:8080", "xn--bcher-kva.example"]);
    let headers = &hosts["xn--bcher-kva.example"].headers;
    assert_eq!((headers.len(), headers[0].1.expose()), (1, "a=hunter2"));
    assert!(!format!("{:?}", config.shown).contains("hunter2"));
}
