//! The tree and the selectors against html5ever's tree.

use proptest::prelude::*;
use scraper::Html;

use super::*;
use crate::parse::extract::tree::{Node, parse};
use crate::parse::seeded::{FOREIGN, TEXT_ELEMENTS, TOKENS, config, soup};

/// Each element with its depth and attributes, and each word with its depth.
pub fn outlines(html: &str) -> [String; 2] {
    fn add(outline: &mut String, depth: usize, name: &str, attrs: Vec<(String, &str)>, text: &str) {
        if !name.is_empty() {
            let first_wins: std::collections::BTreeMap<_, _> = attrs.into_iter().rev().collect();
            *outline += &format!("\n{depth} {} {first_wins:?} ", name.to_ascii_lowercase());
        }
        outline.extend(
            text.chars()
                .filter(|c| !c.is_ascii_whitespace())
                .flat_map(|c| [c, char::from(b'0' + (depth % 10) as u8)]),
        );
    }
    let (mut own, mut theirs) = (String::new(), String::new());
    let tree = parse(html.as_bytes(), UTF_8, use_in::QUERY, &Budget::new(usize::MAX)).unwrap();
    let in_template = |node: &Node| node.ancestors().any(|it| it.name() == "template");
    for node in tree.nodes(0..tree.len()).filter(|node| !in_template(node)) {
        let name = if node.is_element() { node.name() } else { "" };
        let attrs = node
            .attrs()
            .filter(|it| !it.0.contains(':') && it.0 != "xmlns")
            .map(|(name, value)| (name.into(), value));
        add(&mut own, node.ancestors().count(), name, attrs.collect(), node.text());
    }
    let mut options = html5ever::ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let parser =
        html5ever::parse_document(scraper::HtmlTreeSink::new(Html::new_document()), options);
    let document = html5ever::tendril::TendrilSink::one(parser, html);
    for node in document
        .root_element()
        .descendants()
        .filter(|it| !it.ancestors().any(|it| it.value().is_fragment()))
    {
        let depth = node.ancestors().count() - 1;
        match node.value() {
            scraper::Node::Element(element) => {
                let attrs = element.attrs.iter().filter(|it| {
                    it.0.ns.is_empty() && !it.0.local.contains(':') && &*it.0.local != "xmlns"
                });
                let attrs =
                    attrs.map(|(name, value)| (str::to_ascii_lowercase(&name.local), &**value));
                add(&mut theirs, depth, element.name(), attrs.collect(), "");
            }
            scraper::Node::Text(text) => add(&mut theirs, depth, "", Vec::new(), text),
            _ => {}
        }
    }
    [own, theirs]
}

const STRUCTURE: &str = "<p>|</p>|<table>|<tr>|<td>|</table>|<b>|</b>|<pre>|\r\n|\r|x|&am|p;|<!---->|\
    <select>|<option>|<template>|</template>|<li>|<i a-name-of-just-thirty-two-bytes-=1 =b=2>|\
    <a-name-of-just-thirty-bytes-aa>|</a-name-of-just-thirty-bytes-aa>|<svg><![CDATA[&lt;]]></svg>";
const OVERLAPS: &str = "<a>|</a>|<b>|</b>|<i>|</i>|<em id=1>|</em>|<nobr>|<div>|</div>|<p>|</p>|x|y|\
    <span>|</span>|<button>|</button>|<h1>|</h2>|<form>|</form>|<li>|</li>|<ul>|</ul>|<dd>|<dt>|<object>|</object>";
const TABLES: &str = "<table>|</table>|<tr>|</tr>|<td>|</td>|<th>|<tbody>|</tbody>|<thead>|<caption>|\
    </caption>|<col>|<colgroup>|<form>|<input type=hidden>|<input>|<b>|</b>|<a>|<div>|</div>|<p>|x|<select>|<hr>";
const HEAD: &str = "<html lang=a>|</head>|<body id=b>|</body>|<meta>|<title>t</title>|x| |\
    <noscript><link></noscript>|<noscript><img></noscript>|<script>s</script>|<p>|</p>|</br>";

proptest! {
    #![proptest_config(config(6000))]

    #[test]
    fn the_tree_is_the_one_that_html5ever_builds(
        html in prop_oneof![
            prop_oneof![soup(TOKENS, 60), soup(TEXT_ELEMENTS, 30), soup(FOREIGN, 12), soup(STRUCTURE, 30)]
                .prop_map(|html| format!("<body>{html}")),
            soup(OVERLAPS, 30),
            soup(TABLES, 30),
            soup(HEAD, 8).prop_map(|html| format!("<!doctype html>{html}")),
        ]
    ) {
        let [own, theirs] = outlines(&format!("{}.", html.replace('\0', "")));
        prop_assert_eq!(own, theirs);
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn selectors_match_what_scraper_matches(html in soup(OVERLAPS, 40)) {
        let (budget, document) = (Budget::new(usize::MAX), Html::parse_document(&html));
        let tree = parse(html.as_bytes(), UTF_8, use_in::QUERY, &budget).unwrap();
        for css in ["p, b > *", "div a:first-child", "li + li, b ~ p", ":nth-last-of-type(2n)", ":has(> i):not([id='1'])", ":empty", ":root"] {
            let own = Selector::parse(css).unwrap().all(tree.root(), &budget).unwrap();
            prop_assert_eq!(own.len(), document.root_element().descendent_elements().filter(|it| scraper::Selector::parse(css).unwrap().matches(it)).count(), "{}", css);
        }
    }

    #[test]
    fn a_url_is_the_one_that_the_parser_gives(reference in soup("a|/|../|.|?|#|&|=|'|%| |é|`|^|\\|https://b.test|:", 6)) {
        let base = Base { url: base().join("?q#f").unwrap(), encoding: UTF_8 };
        if let Some(url) = base.join(&reference) {
            prop_assert_eq!(Urls::new(Some(&base)).absolute(&reference), url.as_str());
        }
    }
}
