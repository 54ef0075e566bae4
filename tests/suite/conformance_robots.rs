//! Public test files for robots.txt.

use bloomcrawl::parse::Robots;
use regex::bytes::Regex;
use url::{Position, Url};

use crate::conformance::{path, read};

/// The value of a run of textproto string literals.
fn unquote(literals: &[u8]) -> Vec<u8> {
    let piece = Regex::new(r#"(?s-u)\\x(..)|\\(.)|"\s*"|^"|"\s*$|(.)"#).unwrap();
    let byte = |found: regex::bytes::Captures| match (found.get(1), found.get(2), found.get(3)) {
        (Some(hex), ..) => u8::from_str_radix(str::from_utf8(hex.as_bytes()).unwrap(), 16).ok(),
        (_, Some(escape), _) if escape.as_bytes() == b"n" => Some(b'\n'),
        (_, Some(escape), _) if escape.as_bytes() == b"r" => Some(b'\r'),
        (_, escape, plain) => escape.or(plain).map(|byte| byte.as_bytes()[0]),
    };
    piece.captures_iter(literals).filter_map(byte).collect()
}

/// RFC 9309, 2.2.2: paths are compared percent-encoded, with unreserved characters decoded. These
/// cases expect the comparison of other spellings to fail.
const AGAINST_THE_RFC: [&str; 3] =
    ["http://foo.bar/foo/bar/ツ", "http://foo.bar/foo/bar/ツ", "http://foo.bar/foo/bar/baz"];

#[test]
#[ignore = "needs the public test files in CONFORMANCE_DIR"]
fn google_specification_cases() {
    let field = Regex::new(r#"(?s-u)(\w+):\s*((?:"(?:[^"\\]|\\.)*"\s*)+|\w+)|\}"#).unwrap();
    let (mut cases, mut wrong) = (0, Vec::new());
    for entry in path("robotstxt-spec-test/correctness").read_dir().unwrap() {
        let file = std::fs::read(entry.unwrap().path()).unwrap();
        let (mut body, mut url, mut agent, mut allowed) =
            (Vec::new(), Vec::new(), Vec::new(), None);
        for found in field.captures_iter(&file) {
            match found.get(1).map(|name| name.as_bytes()) {
                Some(b"robotstxt") => body = unquote(&found[2]),
                Some(b"testurl") => url = unquote(&found[2]),
                Some(b"useragent") => agent = unquote(&found[2]),
                Some(b"expected_outcome") => allowed = Some(&found[2] == b"ALLOWED"),
                Some(b"test_type") if &found[2] == b"GOOGLE_SPECIFIC" => allowed = None,
                Some(_) => {}
                None => {
                    let Some(allowed) = allowed.take() else { continue };
                    let url = str::from_utf8(&url).unwrap();
                    let robots = Robots::parse(&body, str::from_utf8(&agent).unwrap());
                    let target = &Url::parse(url).unwrap()[Position::BeforePath..];
                    cases += 1;
                    if robots.disallowed_by(target).is_none() != allowed {
                        wrong.push(url.to_owned());
                    }
                }
            }
        }
    }
    assert_eq!(wrong, AGAINST_THE_RFC);
    assert_eq!(cases, 124);
}

fn crawler_commons(file: &str, agent: &str) -> Robots {
    Robots::parse(&read(&format!("crawler-commons/robots/{file}.txt")), agent)
}

/// A file, an agent, and paths that are allowed (`+`) or barred (`-`).
const VERDICTS: &str = "\
    crawl-delay-group-merging mybot -/private/ +/login/
    crawl-delay-group-merging yourbot -/private/ -/login/
    directive-typos-robots bot1 -/dissalow/ +/other
    directive-typos-robots bot2 -/useragent/
    directive-typos-robots bot4 -/useragent-no-colon/
    extended-standard-robots bot3 +/
    extension-robots mybot -/private/ +/secret/ +/admin/
    extensions-group-merging mybot -/private/ -/login/ +/
    extensions-group-merging other +/llms.txt -/
    format-errors-robots bot1 -/whitespace-before-colon/ -/no-colon/ +/no-colon-useragent/
    format-errors-robots bot3 +/whitespace-before-colon -/
    malformed-path any -/wiki/Wikipedia_talk%3Mediation_Committee/ +/wiki/
    many-user-agents wget -/
    many-user-agents mybot +/ -/forum/
    merge-rules wget +/foo/bar -/tmp/bar
    merge-rules other -/foo/bar +/ckh/bar
    precedence-of-rules testy -/foo +/foo/bar -/foo/baz
    precedence-of-rules wget -/ +/foo +/index.html
    rfc9309-example-longest-match-robots foobot +/example/page/ -/example/page/disallowed.gif
    rfc9309-example-rule-group-merging examplebot -/foo -/bar -/baz
    rfc9309-example-rule-group-merging other -/foo +/baz
    rfc9309-example-simple-robots other -/a.gif +/a.gifs -/example/ +/publications/a.gif
    rfc9309-example-simple-robots foobot -/ +/example/page.html +/example/allowed.gif
    rfc9309-example-simple-robots bazbot -/example/page.html +/example/
    rfc9309-example-simple-robots quxbot +/example/ +/a.gif
    robots-with-utf16be-bom any -/profile +/
    robots-with-utf16le-bom any -/profile +/
    robots-with-utf8-bom any -/profile -/a/output/print +/
    twitter.com-robots any -/a?b -/a/with_friends +/a
    wildcards any -/a/gcrnsts -/gp/registry/wishlist/1/reserve +/wishlist/universal/1
    www.flot.com-robots any -/img/a +/";

#[test]
#[ignore = "needs the public test files in CONFORMANCE_DIR"]
fn crawler_commons_files() {
    for line in VERDICTS.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        let robots = crawler_commons(words[0], words[1]);
        for (sign, target) in words[2..].iter().map(|verdict| verdict.split_at(1)) {
            assert_eq!(robots.disallowed_by(target).is_some(), sign == "-", "{target} in {line}");
        }
    }
    for (file, agent, seconds) in [
        ("astore.amazon.com-robots", "any", Some(5)),
        ("crawl-delay-group-merging", "mybot", Some(10)),
        ("crawl-delay-group-merging", "yourbot", None),
        ("crawl-delay-group-merging", "other", Some(30)),
        ("dos-line-endings", "any", Some(1)),
        ("twitter.com-robots", "googlebot", None),
        ("twitter.com-robots", "msnbot", Some(10)),
    ] {
        let delay = crawler_commons(file, agent).crawl_delay();
        assert_eq!(delay.map(|delay| delay.as_secs()), seconds, "{file} for {agent}");
    }
    for (file, sitemaps) in [
        ("relative-sitemap-robots", "/sitemap.xml"),
        ("sitemap-robots-dedup", "http://example.org/sitemap.xml"),
        (
            "sitemap-robots",
            "http://domain.com/sitemap.xml http://domain.com/dir/MixedCased-sitemap.xml",
        ),
    ] {
        assert_eq!(crawler_commons(file, "any").take_sitemaps().join(" "), sitemaps);
    }
}
