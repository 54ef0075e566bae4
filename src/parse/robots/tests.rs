use proptest::prelude::*;

use super::*;
use crate::parse::seeded::{config, soup};

fn barred(rules: &str, path: &str) -> bool {
    Robots::parse(format!("User-agent: *\n{rules}").as_bytes(), "bot").disallowed_by(path).is_some()
}

#[test]
fn groups_for_one_agent_are_merged() {
    let body = "\u{feff}User-agent: FooBot/1.0\r\nCrawl-delay: 2.5\rUser-agent: other\nDisallow: /*k=\n\
        Sitemap: /s.xml # all\nUser-agent: *\nDisallow: /\nCrawl-delay: 9\nsitemap: /s.xml\n\
        user-agent: FOOBOT\ndisallow: /b\nUser-agent: FooBot-News\nDisallow: /c";
    let mut robots = Robots::parse(body.as_bytes(), "foobot");
    assert_eq!(robots.disallowed_by("/p?k=1"), Some(Rule { line: 4, pattern: "/*k=" }));
    assert_eq!(robots.disallowed_by("/b/"), Some(Rule { line: 11, pattern: "/b" }));
    assert_eq!(robots.disallowed_by("/c"), None);
    assert_eq!(robots.crawl_delay(), Some(Duration::from_millis(2500)));
    assert_eq!(robots.take_sitemaps(), ["/s.xml"]);
    assert_eq!(robots.heap_bytes(), "/*k=/b".len() + 2 * 24);
    let parked = serde_json::to_vec(&robots).unwrap();
    assert_eq!(serde_json::from_slice::<Robots>(&parked).unwrap(), robots);
}

#[test]
fn spellings_of_one_path_match() {
    for (pattern, path) in [
        ("/ツ", "/%e3%83%84"),
        ("/%62az", "/b%61z"),
        ("/a%2Ab", "/a*b"),
        ("/a-%24", "/a-$"),
        ("/a$b", "/a$b"),
        ("/a b", "/a%20b"),
        ("/p?u=https://a", "/p?u=https%3A%2F%2Fa"),
    ] {
        assert!(barred(&format!("Disallow: {pattern}"), path), "{pattern}");
    }
    assert!(!barred("Disallow: /a%2Fb", "/a/b"));
    assert!(!barred("Disallow: /a%2Ab", "/axb"));
    assert!(!barred("Disallow: /", "/robots.txt"));
}

#[test]
fn a_line_that_the_size_limit_cuts_is_left_out() {
    let padding = "#".repeat(MAX_ROBOTS_BYTES - "User-agent: *\nDisallow: /a\n\nDisallow: /".len());
    let rules = format!("Disallow: /a\n{padding}\nDisallow: /long\n");
    assert!(barred(&rules, "/a"));
    assert!(!barred(&rules, "/b"));
}

#[test]
fn nonsense_delays_are_ignored() {
    for delay in ["-1", "NaN", "inf", "soon", ""] {
        let body = format!("User-agent: *\nCrawl-delay: {delay}");
        assert_eq!(Robots::parse(body.as_bytes(), "bot").crawl_delay(), None);
    }
}

#[test]
fn the_token_is_the_product_name() {
    assert_eq!(agent_token("bloomcrawl/0.1.0"), "bloomcrawl");
    assert_eq!(agent_token("Mozilla/5.0 (compatible; FooBot/1.0)"), "FooBot");
    assert_eq!(agent_token("MJ12bot (+https://example.com)"), "MJ12bot");
}

fn model_matches(pattern: &[u8], path: &[u8]) -> bool {
    match pattern {
        [] => true,
        [b'$'] => path.is_empty(),
        [b'*', rest @ ..] => (0..=path.len()).any(|at| model_matches(rest, &path[at..])),
        [first, rest @ ..] => path.first() == Some(first) && model_matches(rest, &path[1..]),
    }
}

proptest! {
    #![proptest_config(config(3000))]

    #[test]
    fn the_index_agrees_with_trying_every_rule(
        rules in prop::collection::vec((any::<bool>(), soup("a|a|b|/|*", 5), soup("$", 2)), 0..14),
        path in soup("a|a|b|/", 7),
    ) {
        let path = format!("/{path}");
        let (mut text, mut best) = (String::new(), (0, true));
        for (allow, body, end) in rules {
            let pattern = format!("/{body}{end}");
            text += &format!("{}: {pattern}\n", if allow { "Allow" } else { "Disallow" });
            if model_matches(pattern.as_bytes(), path.as_bytes()) {
                best = best.max((pattern.len(), allow));
            }
        }
        prop_assert_eq!(barred(&text, &path), !best.1);
    }
}
