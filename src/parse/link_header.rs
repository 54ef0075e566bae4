//! The `Link` header (RFC 8288).

/// The unresolved targets of the links in `header` that lead to the next page.
pub fn next_links(header: &str) -> impl Iterator<Item = &str> {
    let mut rest = header;
    let links = std::iter::from_fn(move || {
        let (target, after) = rest.split_once('<')?.1.split_once('>')?;
        let parameters = unquoted_split(after, ',').next()?;
        rest = &after[parameters.len()..];
        Some((target, parameters))
    });
    links.filter(|(_, parameters)| is_next(parameters)).map(|(target, _)| target.trim())
}

/// Only the first `rel` counts.
fn is_next(parameters: &str) -> bool {
    let mut pairs = unquoted_split(parameters, ';').filter_map(|it| it.split_once('='));
    let rel = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"));
    rel.is_some_and(|(_, kinds)| {
        kinds.split([' ', '\t', '"', '\'']).any(|it| it.eq_ignore_ascii_case("next"))
    })
}

fn unquoted_split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.split(move |c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = is_quoted && c == '\\' && !is_escaped;
        c == separator && !is_quoted
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_next_page_is_taken() {
        for (header, wanted) in [
            (r#"<a?x=1,2;3>; rel="next", <b>; rel="last""#, &["a?x=1,2;3"][..]),
            ("<a>;rel=prev,<b>;REL = Next", &["b"]),
            (r#"<a>; title="x, <y>; rel=next \" ,"; rel="prefetch next""#, &["a"]),
            (r#"<a>; rel=up; rel=next, <b>; rel="next-archive", <c>, <d"#, &[]),
        ] {
            assert_eq!(next_links(header).collect::<Vec<_>>(), wanted, "{header}");
        }
    }
}
