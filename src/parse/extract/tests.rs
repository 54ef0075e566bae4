use encoding_rs::{UTF_8, WINDOWS_1251};
use proptest::prelude::*;
use scraper::{Html, Node};
use serde_json::json;

use super::*;
use crate::parse::seeded::{FOREIGN, TEXT_ELEMENTS, TOKENS, config, soup};

fn field(name: &str, selector: &str, all: bool) -> Field {
    Field { name: name.into(), selector: selector.into(), all }
}

/// Runs on a stack of the size that worker threads have.
fn extract(content: Content, fields: &[Field], html: &str) -> Result<Extracted, ExtractError> {
    let extractor = Extractor::new(content, fields).unwrap();
    let base = Url::parse("https://example.com/docs/page").unwrap();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(2 << 20);
        let run = || extractor.extract(html.as_bytes(), UTF_8, &base);
        thread.spawn_scoped(scope, run).unwrap().join().unwrap()
    })
}

fn content(content: Content, html: &str) -> Result<String, ExtractError> {
    extract(content, &[], html).map(|extracted| extracted.content.unwrap())
}

const PAGE: &str = "<title>T</title><style>p{}</style><h1>A <b>big</b>\r\n deal</h1>\
    <p>One &lt;i&gt; <a href=../x>link</a><br>two<script>no()</script><p hidden>no</p>\
    <div>a</div><div><a href='javascript:no()'>b</a></div><ul><li>1<li><img src=i.png alt=pic>2</ul>\
    <pre>\n x\n  <span>y</span></pre><table><tr><th>k<th>v<tr><td>1<td>2</table>";

#[test]
fn text_is_what_a_reader_sees() {
    assert_eq!(
        content(Content::Text, PAGE).unwrap(),
        "A big deal\n\nOne <i> link\ntwo\n\na\nb\n\n1\n2\n\n x\n  y\n\nk\tv\n1\t2"
    );
}

#[test]
fn markdown_has_absolute_links_and_no_live_markup() {
    assert_eq!(
        content(Content::Markdown, PAGE).unwrap(),
        "# A **big** deal\n\nOne \\<i> [link](https://example.com/x)  \ntwo\n\na\n\nb\n\n\
         - 1\n- ![pic](https://example.com/docs/i.png)2\n\n```\n x\n  y\n```\n\n\
         | k | v |\n| - | - |\n| 1 | 2 |"
    );
}

#[test]
fn a_self_closed_script_hides_nothing_in_xhtml() {
    for start in ["<?xml version='1.0'?>", "<html xmlns='http://www.w3.org/1999/xhtml'>"] {
        assert_eq!(content(Content::Text, &format!("{start}<script/><p>&lt;")).unwrap(), "<");
    }
}

#[test]
fn a_large_table_of_small_numbers_is_within_the_limits() {
    let html = format!("<table>{}", "<tr>\n<td>1</td>\n<td>2</td>\n</tr>\n".repeat(20_000));
    for kind in [Content::Text, Content::Markdown] {
        assert_eq!(content(kind, &html).unwrap().matches('2').count(), 20_000);
    }
}

#[test]
fn html_is_decoded_and_otherwise_untouched() {
    let extractor = Extractor::new(Content::Html, &[]).unwrap();
    let html = "<div>".repeat(5000) + "мир";
    let base = Url::parse("https://example.com/").unwrap();
    let extracted = extractor.extract(&WINDOWS_1251.encode(&html).0, WINDOWS_1251, &base);
    assert_eq!(extracted, Ok(Extracted { content: Some(html), fields: None }));
}

#[test]
fn fields_take_text_or_attributes() {
    let html = "<span class=price> 5 <b>€</b></span><span class=price>6</span><img><img SRC=a><img src=b>\
        <a href='mailto:x@y'>mail</a><script type=application/ld+json>{\"a\":  \"&amp;\"}</script>";
    let fields = [
        field("price", "span.price", false),
        field("images", "img@src", true),
        field("image", "img @SRC", false),
        field("mail", "a[href$='x@y']", false),
        field("data", "script", false),
        field("missing", "h1", false),
        field("none", "h1", true),
    ];
    assert_eq!(
        Value::from(extract(Content::None, &fields, html).unwrap().fields),
        json!({"price": "5 €", "images": ["a", "b"], "image": "a", "mail": "mail",
               "data": "{\"a\":  \"&amp;\"}", "none": []})
    );
}

#[test]
fn a_bad_selector_is_named() {
    for selector in ["p >", "", "@src", "a@", "p::text", "//div"] {
        let error =
            Extractor::new(Content::None, &[field("price", selector, false)]).err().unwrap();
        assert!(error.to_string().starts_with(&format!("the field `price` has `{selector}`")));
    }
}

#[test]
fn deep_nesting_is_refused_and_unclosed_tags_are_not() {
    for kind in [Content::Text, Content::Markdown] {
        for tag in ["<div>", "<b>", "<table><td>", "<svg>", "<ul><li>", "<form><div></form>"] {
            let html = tag.repeat(10_000_000 / tag.len());
            assert_eq!(content(kind, &html), Err(ExtractError::TooDeep), "{tag}");
        }
        for (start, item) in [
            ("", "<p>some words"),
            ("<ul>", "<li>some words"),
            ("<table>", "<tr><td>some words<td>and some more"),
        ] {
            let html = format!("{start}{}", item.repeat(20_000));
            assert_eq!(content(kind, &html).unwrap().matches("some words").count(), 20_000);
        }
        assert_eq!(content(kind, &("<div>".repeat(510) + "x")).unwrap(), "x");
        assert_eq!(content(kind, &("<div>".repeat(511) + "x")), Err(ExtractError::TooDeep));
    }
    for (tags, most) in [("<blockquote>", 128), ("<ol><li>", 64), ("<table><th>", 32)] {
        assert!(content(Content::Markdown, &(tags.repeat(most) + "x")).unwrap().contains('x'));
        assert_eq!(content(Content::Markdown, &tags.repeat(most + 1)), Err(ExtractError::TooDeep));
    }
}

#[test]
fn pages_that_multiply_are_refused() {
    let numbered = |make: fn(usize) -> String, count| (0..count).map(make).collect::<String>();
    let reopened =
        format!("<p>{}{}", numbered(|n| format!("<b id={n}>"), 200), "<p>x".repeat(9000));
    let attributes = format!("<p {}>", numbered(|n| format!("a{n} "), 100_000));
    let merged = numbered(|n| format!("<body a{n}>"), 100_000);
    for html in [reopened, attributes, merged] {
        assert_eq!(content(Content::Text, &html), Err(ExtractError::TooLarge));
    }
    let ragged = format!("<table>{}{}", "<th>".repeat(1000), "<tr>".repeat(1000));
    let indented = format!("{}<pre>{}", "<blockquote>".repeat(100), "x\n".repeat(50_000));
    for html in [ragged, indented] {
        assert_eq!(content(Content::Markdown, &html), Err(ExtractError::TooLarge));
    }
    let nested = "<div>".repeat(400) + &"x".repeat(50_000);
    let every_div = [field("all", "div", true)];
    assert_eq!(extract(Content::None, &every_div, &nested), Err(ExtractError::TooLarge));
}

/// The elements and text of a tree, without the white space at its end.
fn outline(html: &Html) -> String {
    let mut outline = String::new();
    for node in html.root_element().descendants() {
        match node.value() {
            Node::Element(element) => {
                let depth = node.ancestors().count();
                outline += &format!(
                    "<{depth} {:?} {:?}>",
                    element.name,
                    element.attrs().collect::<Vec<_>>()
                );
            }
            Node::Text(text) => outline += text,
            _ => {}
        }
    }
    outline.trim_ascii_end().to_owned()
}

const STRUCTURE: &str = "<p>|</p>|<table>|<tr>|<td>|</table>|<b>|</b>|<pre>|\r\n|\r|x|&am|p;|<!---->|\
    <select>|<option>|<template>|</template>|<li>|<i a-name-of-just-thirty-two-bytes-=1 =b=2>|\
    <a-name-of-just-thirty-bytes-aa>|</a-name-of-just-thirty-bytes-aa>|<svg><![CDATA[&lt;]]></svg>";

proptest! {
    #![proptest_config(config(3000))]

    #[test]
    fn the_tree_is_the_one_that_scraper_builds(
        html in prop_oneof![soup(TOKENS, 60), soup(TEXT_ELEMENTS, 30), soup(FOREIGN, 12), soup(STRUCTURE, 30)]
    ) {
        let html = format!("<body>{}.", html.replace('\0', ""));
        let tree = tree::parse(&html, Budget(usize::MAX)).unwrap();
        prop_assert_eq!(outline(&tree), outline(&Html::parse_document(&html)));
    }
}
