//! `--main` on three manuals that the model was not trained on.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use scraper::{ElementRef, Html, Selector};
use url::Url;

use crate::cli_support::Folder;
use crate::inspect_support::json_lines;

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The letters of all of some Markdown, of its headings, and of its code.
fn rendered(markdown: &str) -> [String; 3] {
    let ([mut all, mut headings, mut code], mut inside) = (<[String; 3]>::default(), Vec::new());
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(tag) => inside.push(tag),
            Event::End(TagEnd::Heading(_)) => (_, _) = (inside.pop(), headings.push('\n')),
            Event::End(_) => _ = inside.pop(),
            _ if inside.iter().any(|tag| matches!(tag, Tag::Image { .. })) => {}
            Event::Text(ref text) | Event::Code(ref text) => {
                let text = letters(text);
                all += &text;
                if inside.iter().any(|tag| matches!(tag, Tag::Heading { .. } | Tag::TableCell)) {
                    headings += &text;
                }
                if matches!(event, Event::Code(_))
                    || matches!(inside.last(), Some(Tag::CodeBlock(_)))
                {
                    code += &text;
                }
            }
            _ => {}
        }
    }
    [all, headings, code]
}

/// `body` selects a page's body, and `menus` its menus there. `phrases` are found only in menus.
/// `known` is the number of faults that docs/extraction.md admits.
fn check(dir: &str, body: &str, menus: &str, phrases: &[&str], known: usize) {
    let [body, menus, wanted, blocks] =
        [body, menus, "h1, h2, h3, h4, h5, h6, pre, td, th", "td, li"]
            .map(|css| Selector::parse(css).unwrap());
    let ran = Folder::new().run(&format!("extract {dir} --main --content markdown")).exits(0);
    let (mut faults, mut count) = (Vec::new(), 0);
    for page in json_lines(&ran.stdout) {
        let (path, markdown) = (
            Url::parse(page["url"].as_str().unwrap()).unwrap().to_file_path().unwrap(),
            page["content"].as_str().unwrap(),
        );
        let document =
            Html::parse_document(&String::from_utf8_lossy(&std::fs::read(&path).unwrap()));
        let [all, headings, code] = rendered(markdown);
        let is_menu = |it: &ElementRef| {
            menus.matches(it)
                || it.ancestors().filter_map(ElementRef::wrap).any(|it| menus.matches(&it))
        };
        for element in document.select(&body).flat_map(|body| body.select(&wanted)) {
            // A cell that holds lists or tables lays the page out.
            if is_menu(&element) || element.select(&blocks).any(|it| it != element) {
                continue;
            }
            let text = letters(&element.text().collect::<String>());
            let place = match element.value().name() {
                "td" | "th" => &all,
                "pre" => &code,
                _ => &headings,
            };
            count += 1;
            if !place.contains(&text) {
                faults.push(format!("{}: {} {text:.60}", path.display(), element.value().name()));
            }
        }
        let found = phrases.iter().filter(|phrase| markdown.contains(**phrase));
        faults.extend(found.map(|phrase| format!("{}: the menu's {phrase}", path.display())));
    }
    assert!(
        faults.len() <= known && count > 5000,
        "{} of {count}:\n{}",
        faults.len(),
        faults.join("\n")
    );
}

#[test]
#[ignore = "needs python3.11-doc"]
fn main_keeps_the_body_of_pythons_manual() {
    let phrases = ["Previous topic", "[Report a Bug]", "[Show Source]", "Please donate", "[¶]"];
    check("/usr/share/doc/python3.11/html", "[role=main]", "nav", &phrases, 1);
}

#[test]
#[ignore = "needs postgresql-doc-15"]
fn main_keeps_the_body_of_postgresqls_manual() {
    check(
        "/usr/share/doc/postgresql-doc-15/html",
        "body",
        ".navheader, .navfooter",
        &["[Prev]", "[Next]", "[Home]"],
        0,
    );
}

#[test]
#[ignore = "needs sqlite3-doc"]
fn main_keeps_the_body_of_sqlites_manual() {
    let phrases = ["Choose any three.", "Search Changelog", "[Purchase]"];
    check("/usr/share/doc/sqlite3", "body", ".nosearch, .rightsidebar, script", &phrases, 14);
}
