//! Pages of manuals from Debian's packages, whose main parts are known by selectors.
//!
//! The sets of web pages have few long documents. The manuals of Python, PostgreSQL and SQLite are
//! left out, so that they can test the model.

use std::error::Error;
use std::fs;
use std::path::Path;

use bloomcrawl::parse::{ExtractOptions, Extractor};
use encoding_rs::UTF_8;

use crate::corpus::Truth;

const PAGES_EACH: usize = 20;
const MAX_BYTES: u64 = 300_000;
const DOCBOOK_MENUS: &str = ".navheader, .navfooter";

/// A directory below `usr/share`, a selector for the main part, and one for menus within that.
const MANUALS: [(&str, &str, &str); 14] = [
    ("debian-reference", "body", DOCBOOK_MENUS),
    ("developers-reference", ".body", ".headerlink"),
    ("doc/apache2-doc/manual/en/mod", "#page-content", "#quickview, .toplang, .top"),
    ("doc/exim4-doc-html/spec_html", "#inner", ".previous_page, .next_page, .toc_page"),
    ("doc/git-doc", "#header, #content", "#footer"),
    ("doc/gnuplot/htmldocs", "body", ".navigation"),
    ("doc/installation-guide-amd64/el", "body", DOCBOOK_MENUS),
    ("doc/nodejs/api", "#apicontent", ".mark, button"),
    ("doc/ntpsec-doc/html", "#header, #content", "#footer"),
    ("doc/postfix/html", "body", "nav"),
    ("doc/python-flask-doc/html", ".body", ".headerlink"),
    ("doc/valgrind/html", "body", "table.nav"),
    ("doc/zsh-common/html", "body", "table.header, body > p, body > font"),
    ("gtk-doc/html/glib", "body", ".navigation, .footer"),
];

type WithHtml = (Truth, Vec<u8>);

/// An even sample of each manual's pages. The packages are unpacked in `root`.
pub fn read(root: &Path) -> Result<Vec<WithHtml>, Box<dyn Error>> {
    let mut pages = Vec::new();
    for (dir, select, drop) in MANUALS {
        let options = ExtractOptions {
            select: Some(select.into()),
            drop: vec![drop.into()],
            ..Default::default()
        };
        let (extractor, path) = (Extractor::new(&options)?, root.join("usr/share").join(dir));
        let entries =
            fs::read_dir(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files
            .retain(|file| file.is_file() && file.metadata().is_ok_and(|it| it.len() <= MAX_BYTES));
        files.sort();
        for file in files.iter().step_by(files.len().div_ceil(PAGES_EACH).max(1)) {
            let html = fs::read(file)?;
            let extracted = extractor.extract(&html, UTF_8, None);
            let site = dir.trim_start_matches("doc/").replace('/', "-");
            let (id, url) = (file.display().to_string(), format!("http://{site}/"));
            let truth =
                Truth { id, url, kind: None, text: extracted.content, with: None, without: None };
            pages.extend((!extracted.is_unselected).then_some((truth, html)));
        }
    }
    Ok(pages)
}
