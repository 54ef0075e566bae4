//! Instructions that come in a header or in the `meta` tag that stands for it.

/// What a page asks of crawlers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Directives {
    pub nofollow: bool,
    pub noindex: bool,
}

/// Reads one `X-Robots-Tag` value. After `name:`, directives apply only to the crawler named.
pub fn robots_directives(x_robots_tag: &str, agent_token: &str) -> Directives {
    const TAKE_A_VALUE: [&str; 4] =
        ["unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"];
    let mut directives = Directives::default();
    let mut applies = true;
    for mut item in x_robots_tag.split([',', ';']) {
        if let Some((name, rest)) = item.split_once(':') {
            let name = name.trim();
            let is = |other: &str| name.eq_ignore_ascii_case(other);
            // A space shows the rest of a date, as in `unavailable_after: Fri, 1 Jan 2027 10:00`.
            if TAKE_A_VALUE.into_iter().any(is) || name.contains(' ') {
                continue;
            }
            applies = is(agent_token) || is("*") || is("robots");
            item = rest;
        }
        let has = |name| item.split_ascii_whitespace().any(|word| word.eq_ignore_ascii_case(name));
        if applies && !item.contains(':') {
            directives.nofollow |= has("nofollow") || has("none");
            directives.noindex |= has("noindex") || has("none");
        }
    }
    directives
}

/// The unresolved URL in a `Refresh` header such as `0; url=/next`, read as browsers read it.
pub fn refresh_target(header_value: &str) -> Option<&str> {
    let value = header_value.trim_ascii();
    let rest = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let separated = rest.starts_with(|c: char| c == ';' || c == ',' || c.is_ascii_whitespace());
    if rest.len() == value.len() || !separated {
        return None;
    }
    let rest = rest.trim_ascii_start();
    let rest = rest.strip_prefix([';', ',']).unwrap_or(rest).trim_ascii_start();
    let url = rest
        .split_at_checked(3)
        .filter(|(word, _)| word.eq_ignore_ascii_case("url"))
        .and_then(|(_, rest)| rest.trim_ascii_start().strip_prefix('='))
        .map_or(rest, str::trim_ascii_start);
    let url = match url.chars().next()? {
        quote @ ('"' | '\'') => url[1..].split(quote).next()?,
        _ => url,
    };
    (!url.is_empty()).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refresh_targets_are_read_as_browsers_read_them() {
        for value in ["0; URL=n", "0;url = 'n' x", " 1.5 , n ", "3 \"n", "0 url=n"] {
            assert_eq!(refresh_target(value), Some("n"), "{value}");
        }
        assert_eq!(refresh_target("0; urls.html"), Some("urls.html"));
        for value in ["", "30", "5;", "0; url=", "url=n", "5x; url=n", "0;url=''"] {
            assert_eq!(refresh_target(value), None, "{value}");
        }
    }

    #[test]
    fn directives_apply_to_all_or_to_the_crawler_named() {
        for (value, nofollow, noindex) in [
            ("NoFollow", true, false),
            ("none", true, true),
            ("noindex nofollow", true, true),
            ("index, follow, max-image-preview:none", false, false),
            ("otherbot: noindex, nofollow", false, false),
            ("otherbot: nofollow, FooBot: noindex", false, true),
            ("foobot: max-image-preview: none", false, false),
            ("unavailable_after: Fri, 1 Jan 2027 10:00:00 GMT, nofollow", true, false),
        ] {
            assert_eq!(
                robots_directives(value, "foobot"),
                Directives { nofollow, noindex },
                "{value}"
            );
        }
    }
}
