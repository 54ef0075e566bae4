//! Properties over the public sets that docs/extraction.md names, unpacked in `EXTRACTION_DIR`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::rendered::render;
use super::*;

fn set(name: &str) -> PathBuf {
    Path::new(&std::env::var("EXTRACTION_DIR").expect("EXTRACTION_DIR names the sets' folder"))
        .join(name)
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(dir).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Every `step`th page, with its name.
fn pages(step: usize) -> impl Iterator<Item = (String, String)> {
    let paths = ["wcxb-dev/html", "trafilatura/html"].into_iter().flat_map(|dir| files(&set(dir)));
    paths.step_by(step).map(|path| {
        (path.display().to_string(), String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned())
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn letters(text: &str) -> String {
    words(text).collect()
}

#[test]
#[ignore = "needs the saved pages"]
fn markdown_has_every_word_and_table_row_of_the_text() {
    let (mut faults, mut rows) = (Vec::new(), 0);
    for (name, html) in pages(1) {
        let (text, rendered) = (text(&html), render(&markdown(&html)));
        // Headings that span rows stand in each row of the text, and once in Markdown.
        let mut counts: HashMap<&str, usize> = HashMap::new();
        words(&rendered.text).for_each(|word| *counts.entry(word).or_default() += 1);
        let unstruck = text.replace("~~", "");
        let lost = words(&unstruck)
            .find(|word| !counts.contains_key(word) && !rendered.text.contains(word));
        faults.extend(lost.map(|word| format!("{name}: the word {word} is lost")));
        if rendered.rows.is_empty()
            && !text.contains('\t')
            && letters(&text) != letters(&rendered.text)
        {
            faults.push(format!("{name}: the words differ"));
        }
        faults.extend(rendered.foreign_html().map(|tag| format!("{name}: {tag} is live")));

        // Only Markdown numbers the items of a list.
        let letters = |cell: &str| {
            cell.split(' ')
                .filter(|it| it.strip_suffix('.').is_none_or(|it| it.parse::<u8>().is_err()))
                .map(letters)
                .collect()
        };
        let as_line = |cells: Vec<String>| cells.join("\t").trim_end().to_owned();
        let mut lines = text.lines().map(|line| as_line(line.split('\t').map(letters).collect()));
        for row in &rendered.rows {
            let line = as_line(row.iter().map(|cell| letters(cell)).collect());
            rows += 1;
            if !line.is_empty() && !lines.any(|own| own == line) {
                faults.push(format!("{name}: the text has no row {row:?}"));
                break;
            }
        }
    }
    assert!(faults.is_empty() && rows > 5000, "{rows} rows\n{}", faults.join("\n"));
}

#[test]
#[ignore = "needs the saved pages"]
fn saved_pages_have_the_tree_that_html5ever_builds() {
    let mut faults = Vec::new();
    for (name, html) in
        pages(4).filter(|(_, html)| !html.contains("<noframes") && !html.contains("id=\"S:"))
    {
        let [own, theirs] = super::tree::outlines(&html.replace('\0', ""));
        let difference = own.lines().zip(theirs.lines()).find(|(own, theirs)| own != theirs);
        faults
            .extend(difference.map(|(own, theirs)| format!("{name}: {own:.100} | {theirs:.100}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Without what differs by convention: white space, a list of one, and the base of a URL.
fn plain(value: &Value) -> Value {
    match value {
        Value::String(text) => {
            let bases = [
                "https://example.com/docs/page",
                "https://example.com/docs/",
                "https://example.com",
                "http://blog.example.com/progress-report",
                "http://www.example.com/microdata/",
            ];
            let text = bases.iter().fold(text.clone(), |text, base| text.replace(base, ""));
            text.trim_end_matches('/').split_whitespace().collect::<String>().into()
        }
        Value::Array(one) if one.len() == 1 => plain(&one[0]),
        Value::Array(values) => {
            let mut values: Vec<Value> = values.iter().map(plain).collect();
            values.sort_by_key(Value::to_string);
            values.into()
        }
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), plain(value))).collect(),
        other => other.clone(),
    }
}

#[test]
#[ignore = "needs extruct's samples"]
fn metadata_is_what_extruct_finds() {
    let options = ExtractOptions { metadata: true, ..ExtractOptions::default() };
    let (mut compared, mut faults) = (0, Vec::new());
    for path in files(&set("extruct/samples")).iter().flat_map(|dir| files(dir)) {
        // extruct lets `itemref` reach into another item, which the standard does not.
        if path.ends_with("product-ref.json") {
            continue;
        }
        let Ok(html) = fs::read(path.with_extension("html")) else { continue };
        let Ok(wanted) = serde_json::from_slice::<Value>(&fs::read(&path).unwrap()) else {
            continue;
        };
        let got = extract(&options, &String::from_utf8_lossy(&html)).metadata.unwrap();
        let mut pairs = Vec::new();
        let (microdata, opengraph) = match (&wanted, &wanted[0]) {
            _ if path.extension().unwrap() == "jsonld" => {
                pairs.push((
                    got.json_ld.clone().into(),
                    wanted.get("items").unwrap_or(&wanted).clone(),
                ));
                (None, None)
            }
            (Value::Object(all), _) => {
                pairs.extend(all.get("json-ld").map(|it| (got.json_ld.clone().into(), it.clone())));
                (all.get("microdata"), all.get("opengraph").and_then(|it| it.get(0)))
            }
            (_, first) if first.get("namespace").is_some() => (None, Some(first)),
            (_, first)
                if first["properties"].is_object() && !first["type"].to_string().contains("h-") =>
            {
                (Some(&wanted), None)
            }
            _ => (None, None),
        };
        pairs.extend(microdata.map(|it| (got.microdata.clone().into(), it.clone())));
        if let Some(properties) = opengraph.and_then(|it| it["properties"].as_array()) {
            let own = got.opengraph.iter().flat_map(|(name, value)| {
                let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                values.iter().map(move |value| serde_json::json!([name, value]))
            });
            // The expected files leave out a pair that the page repeats.
            let mut seen = std::collections::HashSet::new();
            let own = own.filter(|pair| seen.insert(pair.to_string()));
            // They also disagree on whether `xmlns:fb` declares a prefix. Here it does.
            let is_declared = memchr::memmem::find(&html, b"xmlns:fb=").is_some();
            let own = own
                .filter(|pair| !is_declared || pair[0] != "fb:admins" || properties.contains(pair));
            pairs.push((own.collect(), properties.clone().into()));
        }
        for (got, wanted) in pairs {
            compared += 1;
            if plain(&got) != plain(&wanted) {
                faults.push(format!(
                    "{}\n  got    {}\n  wanted {}",
                    path.display(),
                    plain(&got),
                    plain(&wanted)
                ));
            }
        }
    }
    assert!(faults.is_empty() && compared >= 40, "{compared} compared\n{}", faults.join("\n"));
}
