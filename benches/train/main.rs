//! Trains the model behind `--main`, and scores it on sites that it was not trained on.
//!
//! ```text
//! cargo bench --bench train -- validate SET...   five-fold cross-validation by site
//! cargo bench --bench train -- write SET...      trains on all, and replaces the built-in model
//! ```
//!
//! docs/extraction.md says where the sets come from.

mod corpus;
mod fit;
mod gradient;
mod labels;
mod manuals;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::Path;

use bloomcrawl::parse::main_part::{Model, Sample};
use corpus::{Score, Truth};

const FOLDS: u64 = 5;
const MODEL_FILE: &str = "src/parse/extract/main_part/model.bin";

pub struct Page {
    set: String,
    site: String,
    truth: Truth,
    sample: Sample,
    labels: Vec<labels::Label>,
}

impl Page {
    fn fold(&self) -> u64 {
        self.site.bytes().fold(0, |hash, byte| fit::scramble(hash ^ u64::from(byte))) % FOLDS
    }
}

fn load(set: &Path) -> Result<Vec<Page>, Box<dyn Error>> {
    let name = set.file_name().unwrap_or_default().to_string_lossy();
    let page = |truth: Truth, (html, encoding): (Vec<u8>, _)| {
        let sample =
            Sample::new(&html, encoding).map_err(|limit| format!("{}: {limit}", truth.id))?;
        let labels = labels::of(&truth, &sample.texts(), &sample.link_shares());
        Ok(Page { set: name.to_string(), site: truth.site(), truth, sample, labels })
    };
    if set.join("usr").is_dir() {
        return manuals::read(set)?
            .into_iter()
            .map(|(truth, html)| page(truth, (html, encoding_rs::UTF_8)))
            .collect();
    }
    corpus::read(set)?
        .into_iter()
        .map(|truth| truth.html(set).map_err(Box::from).and_then(|html| page(truth, html)))
        .collect()
}

/// Each page's text also goes to `held-out.jsonl` in the temporary directory, for other scorers.
fn validate(pages: &[Page]) -> Result<(), Box<dyn Error>> {
    let mut scores: BTreeMap<String, Score> = BTreeMap::new();
    let mut lines = String::new();
    for fold in 0..FOLDS {
        let (held_out, rest): (Vec<&Page>, Vec<&Page>) =
            pages.iter().partition(|it| it.fold() == fold);
        let model = Model::from_bytes(&fit::to_bytes(&fit::fit(&rest)));
        for Page { set, truth, sample, .. } in held_out {
            let text = sample.main_text(&model)?;
            for name in [Some(set.clone()), truth.kind.as_ref().map(|it| format!("{set}: {it}"))]
                .into_iter()
                .flatten()
            {
                scores.entry(name).or_default().add(truth, &text);
            }
            lines += &format!("{}\n", serde_json::json!({"id": truth.id, "content": text}));
        }
    }
    scores.iter().for_each(|(name, score)| println!("{name:26}{score}"));
    Ok(fs::write(std::env::temp_dir().join("held-out.jsonl"), lines)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let Some((command, sets)) = args.split_first().filter(|(_, sets)| !sets.is_empty()) else {
        eprintln!("usage: cargo bench --bench train -- validate|write SET...");
        return Ok(());
    };
    let mut pages = Vec::new();
    for set in sets {
        pages.extend(load(Path::new(set))?);
    }
    match command.as_str() {
        "validate" => validate(&pages),
        "write" => {
            let bytes = fit::to_bytes(&fit::fit(&Vec::from_iter(&pages)));
            println!("{MODEL_FILE}: {} bytes, from {} pages", bytes.len(), pages.len());
            Ok(fs::write(MODEL_FILE, bytes)?)
        }
        other => Err(format!("{other} is neither validate nor write").into()),
    }
}
