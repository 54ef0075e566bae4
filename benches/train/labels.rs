//! Finds which of a page's blocks its known main text is made of.

use std::collections::HashMap;

use crate::corpus::{Truth, flat, words};

/// How many words in a row show that a block's text is in the main text.
const RUN: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Label {
    /// The share of the block that is main text.
    pub share: f32,
    /// How much it matters. Zero for a group, and for a block of which nothing is known.
    pub weight: f32,
    pub words: f32,
}

/// `texts` and `link_shares` have an entry for each part.
pub fn of(truth: &Truth, texts: &[String], link_shares: &[f32]) -> Vec<Label> {
    match &truth.text {
        Some(main) => from_text(&words(main), texts, link_shares),
        None => from_phrases(truth, texts),
    }
}

fn from_phrases(truth: &Truth, texts: &[String]) -> Vec<Label> {
    let texts: Vec<String> = texts.iter().map(|text| flat(text)).collect();
    let mut labels = vec![Label::default(); texts.len()];
    for (phrases, share) in [(&truth.without, 0.0), (&truth.with, 1.0)] {
        for phrase in phrases.iter().flatten().map(|phrase| flat(phrase)) {
            let mut holders: Vec<usize> =
                (0..texts.len()).filter(|&at| texts[at].contains(&phrase)).collect();
            // A wanted phrase can also stand in a teaser.
            if share == 1.0 {
                holders = Vec::from_iter(holders.into_iter().max_by_key(|&at| texts[at].len()));
            }
            for &at in &holders {
                labels[at] = Label { share, weight: 1.0 / 6.0 / holders.len() as f32, words: 0.0 };
            }
        }
    }
    labels
}

/// Each word of the main text is given to one block. Long blocks go first, then the short ones
/// that are nearest to them, so that a heading is not taken for its copy in a menu.
fn from_text(main: &[String], texts: &[String], link_shares: &[f32]) -> Vec<Label> {
    let blocks: Vec<Vec<String>> = texts.iter().map(|text| words(text)).collect();
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    main.iter().enumerate().for_each(|(at, word)| places.entry(word).or_default().push(at));
    let mut is_taken = vec![false; main.len()];
    let mut share_of = |block: &[String]| {
        let (mut at, mut found) = (0, 0);
        while at < block.len() {
            let run = |&start: &usize| {
                let pairs = main[start..].iter().zip(&block[at..]).zip(&is_taken[start..]);
                (pairs.take_while(|((a, b), is_taken)| a == b && !**is_taken).count(), start)
            };
            let best = places.get(&*block[at]).into_iter().flatten().map(run).max();
            match best.filter(|&(len, _)| len >= RUN.min(block.len())) {
                Some((len, start)) => {
                    is_taken[start..start + len].fill(true);
                    (at, found) = (at + len, found + len);
                }
                None => at += 1,
            }
        }
        found as f32 / block.len() as f32
    };

    let mut shares = vec![0.0; blocks.len()];
    let indices = (0..blocks.len()).filter(|&at| !blocks[at].is_empty());
    let (mut long, mut short): (Vec<usize>, Vec<usize>) =
        indices.partition(|&at| blocks[at].len() >= 12 && link_shares[at] < 0.7);
    long.sort_by_key(|&at| std::cmp::Reverse(blocks[at].len()));
    long.iter().for_each(|&at| shares[at] = share_of(&blocks[at]));
    long.retain(|&at| shares[at] > 0.5);
    short.sort_by_cached_key(|&at| {
        let distance = long.iter().map(|other| other.abs_diff(at)).min().unwrap_or(0);
        let is_link = link_shares[at] > 0.7;
        (blocks[at].len() < RUN, is_link && distance > 2, distance)
    });
    short.iter().for_each(|&at| shares[at] = share_of(&blocks[at]));

    let size = |at: usize| {
        if texts[at].is_empty() { 0.0 } else { (blocks[at].len() as f32 + 1.0).powf(0.7) }
    };
    let total: f32 = (0..blocks.len()).map(|at| size(at) * (0.25 + 0.75 * shares[at])).sum();
    // A page whose main text is mostly not in its HTML says little about the rest.
    let found: f32 =
        shares.iter().zip(&blocks).map(|(share, block)| share * block.len() as f32).sum();
    let trust = (found / main.len().max(1) as f32).powi(2);
    let label = |at: usize| Label {
        share: shares[at],
        weight: trust * size(at) / total,
        words: blocks[at].len() as f32,
    };
    (0..blocks.len()).map(label).collect()
}
