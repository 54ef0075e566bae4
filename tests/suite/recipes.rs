//! The manual's commands that read records with another tool, run as they are printed.

use std::process::Command;

use crate::cli_support::Folder;
use crate::files::files_below;
use crate::mock::{Mock, html, links};

const MANUAL: &str = include_str!("../../docs/recipes.md");
/// More than DuckDB samples to learn a file's keys.
const PAGES_WITHOUT_FIELDS: usize = 26_000;

/// The code blocks of one language.
fn blocks<'a>(text: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    text.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

/// The manual's commands that name a file of records.
fn readers(text: &str) -> Vec<String> {
    let commands = blocks(text, "sh\n")
        .chain(blocks(text, "console\n"))
        .flat_map(|block| block.replace("\\\n", "").lines().map(String::from).collect::<Vec<_>>());
    commands.filter(|command| command.contains(".jsonl")).collect()
}

#[test]
fn every_command_that_reads_records_is_among_the_recipes() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    for path in files_below(&root.join("docs")).into_iter().chain([root.join("README.md")]) {
        let text = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
        assert_eq!(readers(&text).is_empty(), text != MANUAL, "{}", path.display());
    }
}

#[test]
#[ignore = "needs duckdb"]
fn the_recipes_find_a_field_that_first_comes_late() {
    let site = Mock::new(|path, _| match path.strip_prefix("/catalogue/") {
        Some("") => links(0..PAGES_WITHOUT_FIELDS),
        Some("lamp") => html("<h1>Lamp</h1><span class=price>12.50</span>"),
        Some(number) if number.parse() == Ok(PAGES_WITHOUT_FIELDS - 1) => links(["lamp"]),
        _ => html("<h1>Sold out</h1>"),
    });
    let section = MANUAL.split("\n## ").find(|text| text.starts_with("Collect data")).unwrap();
    assert_eq!(readers(section), readers(MANUAL), "a recipe that this test does not run");
    let folder = Folder::new();
    let config = blocks(section, "toml\n").next().unwrap();
    folder.write("crawl.toml", config.replace("https://shop.example.com/", site.url("/").as_str()));
    let crawl = section.lines().find_map(|line| line.strip_prefix("bloomcrawl ")).unwrap();
    folder.run(crawl).exits(0);
    let records = std::fs::read_to_string(folder.path("shop/pages.jsonl")).unwrap();
    assert!(records.lines().position(|line| line.contains("price")).unwrap() > 25_000);

    for command in readers(section) {
        let ran = Command::new("sh")
            .args(["-c", &command])
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        assert!(ran.status.success(), "{command}: {}", String::from_utf8_lossy(&ran.stderr));
        let table = String::from_utf8(ran.stdout).unwrap();
        let rows: Vec<&str> = table.lines().filter(|row| row.contains("/catalogue/")).collect();
        assert!(
            matches!(rows[..], [row] if row.contains("Lamp") && row.contains("12.50")),
            "{table}"
        );
    }
}
