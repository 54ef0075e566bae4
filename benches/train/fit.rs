//! Fits a model to labelled pages, with AdamW.

use std::collections::{BTreeMap, HashSet};

use bloomcrawl::parse::main_part::model::{State, Vector, WIDTH, at};
use bloomcrawl::parse::main_part::{Input, Model};

use crate::Page;
use crate::gradient::{self, Slopes};
use crate::labels::Label;

/// A word must come on this many sites to be learned.
const MIN_SITES: usize = 25;
const EPOCHS: usize = 24;
const BATCH_PAGES: usize = 8;
const RATE: f32 = 0.005;
/// Weight decay of the matrices, and of the words' rows.
const DECAY: f32 = 0.08;
const WORD_DECAY: f32 = 1.0;
const EPSILON: f32 = 1e-3;

/// The chances that a page is shown without one use of a word, without all uses of a word, without
/// nearly all its words, and without a row of the matrices.
const USE_DROPOUT: f32 = 0.2;
const WORD_DROPOUT: f32 = 0.3;
const WORDLESS: f32 = 0.08;
const ROW_DROPOUT: f32 = 0.12;
const FEATURE_NOISE: f32 = 0.1;

/// Weights in the loss, beside that of the final scores' cross-entropy.
const FIRST_SCORE_WEIGHT: f32 = 0.3;
const F1_WEIGHT: f32 = 3.0;

/// SplitMix64, so that every run gives the same model.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        scramble(self.0)
    }

    /// From -1 to 1.
    fn signed(&mut self) -> f32 {
        2.0 * fraction(self.next()) - 1.0
    }
}

pub fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

fn fraction(bits: u64) -> f32 {
    (bits >> 40) as f32 / (1 << 24) as f32
}

/// Its vocabulary has only words that many sites use.
fn untrained(pages: &[&Page], random: &mut Random) -> Model {
    let mut sites: BTreeMap<u32, HashSet<&str>> = BTreeMap::new();
    for page in pages {
        for (_, word) in &page.sample.input.words {
            sites.entry(*word).or_default().insert(&page.site);
        }
    }
    sites.retain(|_, sites| sites.len() >= MIN_SITES);
    let mut weights: Vec<Vector> =
        (0..at::WORDS).map(|_| Vector([(); WIDTH].map(|()| 0.2 * random.signed()))).collect();
    weights.resize(at::WORDS + sites.len(), Vector::default());
    Model { weights, vocabulary: sites.into_keys().zip(at::WORDS as u32..).collect() }
}

/// A page with some words left out and its features shaken, so that no one clue is relied on.
fn disturbed(input: &Input, random: &mut Random) -> Input {
    let mut into = input.clone();
    let salt = random.next();
    let word_dropout = if fraction(random.next()) < WORDLESS { 0.9 } else { WORD_DROPOUT };
    into.words.retain(|&(_, word)| {
        fraction(scramble(salt ^ u64::from(word))) >= word_dropout
            && fraction(random.next()) >= USE_DROPOUT
    });
    let noise: Vec<f32> = (0..512).map(|_| FEATURE_NOISE * random.signed()).collect();
    for features in &mut into.features {
        let start = random.next() as usize % 256;
        features[2..].iter_mut().zip(&noise[start..]).for_each(|(value, noise)| *value += noise);
    }
    into
}

fn logistic(score: f32) -> f32 {
    1.0 / (1.0 + (-score.clamp(-20.0, 20.0)).exp())
}

/// The loss is the blocks' weighted cross-entropy, less the expected F1 of the page's words.
fn slopes(states: &[State], labels: &[Label]) -> Vec<Slopes> {
    let chances: Vec<f32> = states.iter().map(|state| logistic(state.score)).collect();
    let (mut both, mut sizes, mut trust) = (0.0, 1.0, 0.0);
    for (label, chance) in labels.iter().zip(&chances) {
        both += label.words * label.share * chance;
        sizes += label.words * (label.share + chance);
        trust += label.weight * (0.25 + 0.75 * label.share);
    }
    let slope = |((state, label), &chance): ((&State, &Label), &f32)| {
        let gain = 2.0 * label.words * (label.share - both / sizes) / sizes;
        let mut slopes = Slopes::default();
        slopes.score = label.weight * (chance - label.share)
            - F1_WEIGHT * trust * gain * chance * (1.0 - chance);
        slopes.first_score =
            FIRST_SCORE_WEIGHT * label.weight * (logistic(state.first_score) - label.share);
        slopes
    };
    states.iter().zip(labels).zip(&chances).map(slope).collect()
}

/// Adds one disturbed page to `gradient`.
fn learn(model: &mut Model, page: &Page, gradient: &mut [Vector], random: &mut Random) {
    const ROWS: usize = at::PLACED_BIAS;
    let input = disturbed(&page.sample.input, random);
    // The first two features, the constant and whether a part is a block, are always there.
    let mut factor = |row| match row {
        0 | 1 => 1.0,
        _ if fraction(random.next()) < ROW_DROPOUT => 0.0,
        _ => 1.0 / (1.0 - ROW_DROPOUT),
    };
    let factors: Vec<f32> = (0..ROWS).map(&mut factor).collect();
    let (weights, earlier) = (model.weights[..ROWS].to_vec(), gradient[..ROWS].to_vec());
    for (row, factor) in model.weights.iter_mut().zip(&factors) {
        row.iter_mut().for_each(|weight| *weight *= factor);
    }
    gradient[..ROWS].fill(Vector::default());
    let states = model.run(&input);
    gradient::add(model, &input, &states, &mut slopes(&states, &page.labels), gradient);
    for ((row, earlier), factor) in gradient.iter_mut().zip(earlier).zip(factors) {
        row.iter_mut()
            .zip(earlier.0)
            .for_each(|(slope, earlier)| *slope = *slope * factor + earlier);
    }
    model.weights[..ROWS].copy_from_slice(&weights);
}

pub fn fit(pages: &[&Page]) -> Model {
    let mut random = Random(1);
    let mut model = untrained(pages, &mut random);
    let zeros = vec![Vector::default(); model.weights.len()];
    let (mut gradient, mut momentum, mut variance) = (zeros.clone(), zeros.clone(), zeros);
    let mut order: Vec<&Page> = pages.iter().copied().filter(|it| !it.labels.is_empty()).collect();
    let (mut step, steps) = (0, EPOCHS * order.len().div_ceil(BATCH_PAGES));
    for _ in 0..EPOCHS {
        order.sort_by_cached_key(|_| random.next());
        for batch in order.chunks(BATCH_PAGES) {
            batch.iter().for_each(|page| learn(&mut model, page, &mut gradient, &mut random));
            step += 1;
            let squares = gradient.iter().map(|row| row.iter().map(|it| it * it).sum::<f32>());
            let clip = (BATCH_PAGES as f32 / squares.sum::<f32>().sqrt()).min(1.0);
            let rate =
                RATE * (step as f32 / 100.0).min(1.0) * (1.0 - step as f32 / (steps + 1) as f32);
            let unbias = 1.0 / (1.0 - 0.999f32.powi(step));
            for (row, weights) in model.weights.iter_mut().enumerate() {
                let kept = 1.0 - rate * if row < at::WORDS { DECAY } else { WORD_DECAY };
                let (slopes, momentum, variance) =
                    (std::mem::take(&mut gradient[row]), &mut momentum[row], &mut variance[row]);
                for lane in 0..WIDTH {
                    // The last term keeps the means from becoming subnormal, which is slow.
                    let slope = clip * slopes[lane] + 1e-15;
                    momentum[lane] = 0.9 * momentum[lane] + 0.1 * slope;
                    variance[lane] = 0.999 * variance[lane] + 0.001 * slope * slope;
                    let change = momentum[lane] / ((variance[lane] * unbias).sqrt() + EPSILON);
                    weights[lane] = kept * weights[lane] - rate * change;
                }
            }
        }
    }
    model
}

/// What `Model::from_bytes` reads.
pub fn to_bytes(model: &Model) -> Vec<u8> {
    let words: BTreeMap<u32, u32> =
        model.vocabulary.iter().map(|(&word, &row)| (row, word)).collect();
    let mut bytes = Vec::new();
    for (row, index) in model.weights.iter().zip(0..) {
        let scale = row.iter().fold(1e-6, |most: f32, value| most.max(value.abs())) / 127.0;
        bytes.extend(words.get(&index).unwrap_or(&0).to_le_bytes());
        bytes.extend(scale.to_le_bytes());
        bytes.extend(row.map(|value| ((value / scale).round() as i8).cast_unsigned()));
    }
    bytes
}
