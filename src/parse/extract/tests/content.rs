use encoding_rs::WINDOWS_1251;

use super::*;

const PAGE: &str = "<title>T</title><style>p{}</style><h1>A <i>big</i>\r\n deal</h1>\
    <p>One &lt;i&gt; <a href=../x>link</a><br>two<script>no()</script><p hidden>no</p>\
    <div>a</div><div><a href='javascript:no()'>b</a></div><ul><li>1<li><img src=i.png alt=pic>2</ul>\
    <pre>\n x\n  <span>y</span></pre><table><tr><th>k<th>v<tr><td>1<td>2</table>";

#[test]
fn text_is_what_a_reader_sees() {
    assert_eq!(
        text(PAGE),
        "A big deal\n\nOne <i> link\ntwo\n\na\nb\n\n1\n2\n\n x\n  y\n\nk\tv\n1\t2"
    );
}

#[test]
fn markdown_has_absolute_links_and_no_live_markup() {
    assert_eq!(
        markdown(PAGE),
        "# A *big* deal\n\nOne \\<i> [link](https://example.com/x)  \ntwo\n\na\n\nb\n\n\
         - 1\n- ![pic](https://example.com/docs/i.png)2\n\n```\n x\n  y\n```\n\n\
         | k | v |\n| - | - |\n| 1 | 2 |"
    );
}

#[test]
fn each_value_stays_under_its_heading() {
    let spans = "<tr><th rowspan=2>Name<th colspan=2>Size<tr><th>W<th>H\
        <tr><td rowspan=2>a<td>1<td>2<tr><td colspan=2>3<tr><td><td><td>4<tr><td colspan=3>note";
    check(
        |rows| markdown(&format!("<table>{rows}</table>")),
        [
            (
                "<tr><th>Capital<td>Paris<tr><th>Currency<td>Euro",
                "| | |\n| - | - |\n| Capital | Paris |\n| Currency | Euro |",
            ),
            (
                "<tr><th>Plan<th>Price<th>Seats<tr><th>Basic<td>5<td>1",
                "| Plan | Price | Seats |\n| - | - | - |\n| Basic | 5 | 1 |",
            ),
            (
                spans,
                "| Name | Size W | Size H |\n| - | - | - |\n| a | 1 | 2 |\n| a | 3 | 3 |\n| | | 4 |\n| note | | |",
            ),
            (
                "<tr><td>a|b<td><p>c<p>d<tr><td><code>|</code>",
                "| | |\n| - | - |\n| a\\|b | c<br>d |\n| `\\|` | |",
            ),
            (
                "<caption>C</caption><tr><th colspan=9>T<tr><th>a<th>b<tr><td>1<td>2",
                "C\n\nT\n\n| a | b |\n| - | - |\n| 1 | 2 |",
            ),
            (
                "<tfoot><tr><td>3<td>4<tbody><tr><td><b>a</b><td><b>b</b><tr><td>1<td>2",
                "| **a** | **b** |\n| - | - |\n| 1 | 2 |\n| 3 | 4 |",
            ),
            ("<tr><td><ul><li>menu</ul><td><h1>Title</h1><p>Text", "- menu\n\n# Title\n\nText"),
        ],
    );
    assert_eq!(
        text(&format!("<table>{spans}")),
        "Name\tSize\tSize\nName\tW\tH\na\t1\t2\na\t3\t3\n\t\t4\nnote"
    );
}

#[test]
fn raised_lowered_and_struck_text_keeps_its_meaning() {
    let cases = [
        ("2<sup>64</sup>", "2^64"),
        ("$19<sup>99</sup>", "$19^99"),
        ("2<sup>n+1</sup> 10<sup>-3</sup> <sup>14</sup>C", "2^(n+1) 10^-3 ^(14)C"),
        ("1<sup>st</sup> Acme<sup>®</sup> H<sub>2</sub>O", "1st Acme® H2O"),
        ("101<sub>2</sub> x<sub>i</sub>", "101_2 x_i"),
        ("<del>30</del> 20", "~~30~~ 20"),
        (
            "<s> 3<strike>0</strike> </s><span style='text-decoration: line-through'>25</span>",
            "~~30~~ ~~25~~",
        ),
        ("<ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>", "漢(kan)"),
    ];
    check(text, cases);
    check(|html| markdown(html).replace('\\', ""), cases);
    assert_eq!(markdown("<del>30€</del>20€"), "<del>30€</del>20€");
}

#[test]
fn what_is_said_twice_is_written_once() {
    let cases = [
        (
            "<span class=katex><span><math><semantics><mi>x</mi><annotation encoding=application/x-tex>x^2</annotation></semantics></math></span><span aria-hidden=true>x2</span></span>",
            "$x^2$",
        ),
        (
            "<span><math alttext='{\\displaystyle a_1}'><mi>a</mi></math></span><img aria-hidden=true src=a.svg alt=a_1>",
            "$a_1$",
        ),
        (
            "<span class=MathJax_Preview>y</span><span class=MathJax>y</span><script type='math/tex; mode=display'>y</script>",
            "$$y$$",
        ),
        (
            "<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>",
            "$\\frac{1}{x^{2}}$",
        ),
        ("<span class=math>\\(a*b\\)</span>", "$a*b$"),
        (
            "<span>$19.99</span><span aria-hidden=true>$19<sup>99</sup></span> <i aria-hidden=true></i><span aria-hidden=true>new</span>",
            "$19.99 new",
        ),
        ("<svg><title>icon</title><desc>drawn</desc></svg>Go", "Go"),
    ];
    check(text, cases);
    check(markdown, cases);
}

#[test]
fn links_and_images_are_clean() {
    check(
        |html| markdown(html).replace("https://example.com", ""),
        [
            ("<a href=/p>\n<div><h3>Name</h3>\n<p>5 €</div></a>", "### [Name](/p)\n\n5 €"),
            (
                "<a href=/p><div><img src=/i></div><div>Name</div></a>",
                "[![](/i)](/p)\n\n[Name](/p)",
            ),
            (
                "Hi!<a href='/a(b) c?d=&amp;copy;'> x </a><a href=/e></a>",
                "Hi! [x](/a\\(b\\)%20c?d=&amp;copy;)",
            ),
            ("Hi!<a href=#f>x</a>", "Hi\\![x](/docs/page#f)"),
            ("<img src=data:, data-src=/real alt='a [b]'>", "![a \\[b\\]](/real)"),
            ("<img src=/blank.gif srcset='/s 1x, /l,1 2x'>", "![](/l,1)"),
            ("<picture><source srcset=/a><img></picture>", "![](/a)"),
            ("<img data-lazy-src=/a><noscript><img src=/a></noscript>", "![](/a)"),
            ("<img src=data:,><noscript><img src=/a></noscript>", "![](/a)"),
        ],
    );
    let extractor = Extractor::new(&asking(Content::Markdown)).unwrap();
    let html = b"<a href=../a>a</a> <a href=' java\nscript:x'>b</a>";
    assert_eq!(extractor.extract(html, UTF_8, None).content.unwrap(), "[a](../a) b");
}

#[test]
fn code_keeps_its_lines_and_language() {
    let highlighted = [
        "<div class='highlight-python notranslate'><div class=highlight><pre><span></span><span class=linenos>1</span>if a:\n<span class=linenos>2</span>\n<span class=linenos>3</span>  b</pre></div></div>",
        "<div class='language-python highlight'><table class=highlighttable><tr><td class=linenos><div class=linenodiv><pre>1\n2\n3</pre></div><td class=code><div><pre><code>if a:\n\n  b\n</code></pre></div></table></div>",
        "<table><tr><td><pre><code><span>1\n</span><span>2\n</span></code></pre><td><pre><code data-lang=python><span class=line>if a:\n</span><span class=line>\n</span><span class=line>  b\n</span></code></pre></table>",
        "<pre class=language-python><button>Copy</button><code><span class=token-line>if a:<br></span><span class=token-line><br></span><span class=token-line>  b<br></span></code></pre>",
        "<pre data-language=python><code><span class=line>if a:</span>\n<span class=line></span>\n<span class=line>  b</span></code></pre>",
        "<pre class='sourceCode python'><div class=ec-line><div>if a:</div></div><div class=ec-line><div>\n</div></div><div class=ec-line><div>  b</div></div></pre>",
        "<table class='syntaxhighlighter python'><tr><td class=gutter><div>1</div><td><div class=line>if a:</div><div class=line></div><div class=line>&nbsp;&nbsp;b</div></table>",
    ];
    check(markdown, highlighted.map(|html| (html, "```python\nif a:\n\n  b\n```")));
    check(text, highlighted.map(|html| (html, "if a:\n\n  b")));
    check(
        markdown,
        [
            (
                "<ol start=9><li><pre>```\n\n*</pre><li>a<ul><li>b</ul></ol>",
                "9. ````\n   ```\n\n   *\n   ````\n10. a\n    - b",
            ),
            ("<code>a`</code><kbd>b </kbd>c", "``a`b`` c"),
        ],
    );
}

#[test]
fn what_a_script_or_a_click_would_show_is_shown() {
    check(
        text,
        [
            (
                "<main><template id=B:0></template></main>end<div hidden id=S:0>a<template id=P:1></template>c</div><div hidden id=S:1>b</div>",
                "a\nb\nc\nend",
            ),
            ("<div role=tabpanel hidden>a</div><div role=dialog hidden>no</div>", "a"),
            ("<p><template shadowrootmode=open>a</template><template>no</template>", "a"),
        ],
    );
}

#[test]
fn a_self_closed_script_hides_nothing_in_xhtml() {
    for start in ["<?xml version='1.0'?>", "<html xmlns='http://www.w3.org/1999/xhtml'>"] {
        assert_eq!(text(&format!("{start}<script/><p>&lt;")), "<");
    }
}

#[test]
fn html_is_decoded_and_otherwise_untouched() {
    let extractor = Extractor::new(&asking(Content::Html)).unwrap();
    let html = "<div>".repeat(5000) + "мир";
    let extracted = extractor.extract(&WINDOWS_1251.encode(&html).0, WINDOWS_1251, None);
    assert_eq!(extracted, Extracted { content: Some(html), ..Extracted::default() });
}

#[test]
fn select_and_drop_narrow_every_form() {
    let html = "<nav>menu</nav><main><p title='\"'>a &lt; <b class=ad>ad</b><br></main><main hidden>b</main>";
    let options = |form| ExtractOptions {
        select: Some("main".into()),
        drop: vec![".ad".into()],
        ..asking(form)
    };
    assert_eq!(content(&options(Content::None), html), "a <\n\nb");
    assert_eq!(
        content(&options(Content::Html), html),
        "<main><p title=\"&quot;\">a &lt; <br></p></main><main hidden=\"\">b</main>"
    );
    let unselected = extract(&options(Content::Text), "<p>all <i class=ad>ad</i>");
    assert_eq!((unselected.content.as_deref(), unselected.is_unselected), (Some("all"), true));
}
