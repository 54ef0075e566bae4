//! Markdown as a CommonMark library reads it, against the text.

use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::*;
use crate::parse::seeded::{config, soup};

#[derive(Default)]
pub struct Rendered {
    pub text: String,
    /// The rows below each table's headings.
    pub rows: Vec<Vec<String>>,
    pub html: Vec<String>,
}

pub fn render(markdown: &str) -> Rendered {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut rendered, mut images, mut cell_start, mut row) =
        (Rendered::default(), 0, 0, Vec::new());
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Start(Tag::Image { .. }) => images += 1,
            Event::End(TagEnd::Image) => images -= 1,
            _ if images > 0 => {}
            Event::Text(text) | Event::Code(text) => rendered.text += &text,
            Event::Html(html) | Event::InlineHtml(html) => {
                rendered.text += if &*html == "<br>" { " " } else { "" };
                rendered.html.push(html.to_string());
            }
            Event::Start(Tag::TableCell) => cell_start = rendered.text.len(),
            Event::End(TagEnd::TableCell) => {
                row.push(rendered.text[cell_start..].to_owned());
                rendered.text.push(' ');
            }
            Event::End(TagEnd::TableHead) => row.clear(),
            Event::End(TagEnd::TableRow) => rendered.rows.push(std::mem::take(&mut row)),
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. })
            | Event::End(
                TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link,
            ) => {}
            _ => rendered.text.push('\n'),
        }
    }
    rendered
}

impl Rendered {
    /// A tag other than those that the writer uses.
    pub fn foreign_html(&self) -> Option<&String> {
        self.html
            .iter()
            .find(|tag| !["br", "del", "b", "i"].contains(&tag.trim_matches(['<', '/', '>'])))
    }
}

const INLINE: &str = "<b>|</b>|<i>|</i>|<code>|</code>|<a href=u>|</a>|<img src=i alt=]>|a|b|1|é| | |\n|.|:|(|)|\
    *|_|`|[|]|!|\\|&lt;|>|&amp;|amp;|#|-|+|=|&#124;|&nbsp;|<br>|&lt;u>|“";
const BLOCKS: &str = "<p>|<div>|</div>|<ul>|</ul>|<ol start=3>|<ol>|</ol>|<li>|<li>|<blockquote>|</blockquote>|<h2>|</h2>|\
    <pre>|</pre>|<hr>|<br>|a|b|1.|-|#|```|\n|    |<b>|<a href=u>|<code>|</code>|<table><tr><td>c<td>d<tr><td>e<td>f</table>";

proptest! {
    #![proptest_config(config(8000))]

    #[test]
    fn markdown_reads_as_the_text(html in prop_oneof![soup(INLINE, 14), soup(BLOCKS, 14)]) {
        let [text, markdown] = [Content::Text, Content::Markdown].map(|form| {
            Extractor::new(&asking(form)).unwrap().extract(html.as_bytes(), UTF_8, Some(&base())).content.unwrap()
        });
        let rendered = render(&markdown);
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        prop_assert_eq!(words(&rendered.text), words(&text), "{:?}", markdown);
        prop_assert_eq!(rendered.foreign_html(), None);
    }
}

#[test]
fn a_number_after_a_separator_between_items_stays_a_marker() {
    let rendered = render(&markdown("<ol><li>a</li><span>/</span><li>b</li></ol>"));
    assert_eq!(rendered.text.split_whitespace().collect::<Vec<_>>(), ["a", "/", "b"]);
}
