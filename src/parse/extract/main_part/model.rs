//! A small neural network that scores each block of a page. `benches/train` makes its weights.
//!
//! 1. Each part's features and words become a vector, `own`.
//! 2. With its group's and its ancestors', that becomes `placed`, which gives a first score.
//! 3. Each group gets a `summary` of its blocks and of how much of the likely text it holds.
//! 4. A block's score is corrected from its groups' summaries and the blocks on either side.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd, dispatch};
use foldhash::HashMap;

use super::features::{FEATURES, Input, log};
pub use super::vector::{Lanes, Vector, WIDTH};

/// The number of values that describe the first scores around a part.
pub const TRENDS: usize = 8;
/// How much of a group's summary reaches the groups in it.
pub const INHERITED: f32 = 0.5;

/// Where each matrix begins among the weights. It has a row for each of its inputs.
pub mod at {
    use super::{FEATURES, TRENDS, WIDTH};

    pub const FEATURE: usize = 0;
    pub const OWN: usize = FEATURE + FEATURES;
    pub const PARENT: usize = OWN + WIDTH;
    pub const ANCESTORS: usize = PARENT + WIDTH;
    pub const GROUP: usize = ANCESTORS + WIDTH;
    pub const GROUP_MEAN: usize = GROUP + WIDTH;
    pub const GROUP_TREND: usize = GROUP_MEAN + WIDTH;
    pub const BLOCK: usize = GROUP_TREND + TRENDS;
    pub const BEFORE: usize = BLOCK + WIDTH;
    pub const AFTER: usize = BEFORE + WIDTH;
    pub const CONTEXT: usize = AFTER + WIDTH;
    pub const PAGE: usize = CONTEXT + WIDTH;
    pub const BLOCK_TREND: usize = PAGE + WIDTH;
    pub const PLACED_BIAS: usize = BLOCK_TREND + TRENDS;
    pub const FIRST_SCORE: usize = PLACED_BIAS + 1;
    pub const CORRECTION: usize = FIRST_SCORE + 1;
    /// A row for each word of the vocabulary.
    pub const WORDS: usize = CORRECTION + 1;
}

#[derive(Clone)]
pub struct Model {
    pub weights: Vec<Vector>,
    /// By its hash, each word's row.
    pub vocabulary: HashMap<u32, u32>,
}

/// All that is computed for one part. Training needs every step.
#[derive(Clone, Copy, Default)]
pub struct State {
    pub own: Vector,
    /// The greatest values of `own` among it and its ancestors. Only a group has them.
    pub ancestors: Vector,
    pub placed: Vector,
    /// For a group, the mean of its blocks' `placed`; for a block, a fading mean of those before.
    pub mean: Vector,
    /// For a group, its summary with its ancestors'; for a block, a fading mean of those after.
    pub context: Vector,
    /// A group's summary, or what corrects a block's score.
    pub summary: Vector,
    /// What a group last gave its children.
    handed_down: Vector,
    pub trends: [f32; TRENDS],
    /// What the sum of its words is multiplied by.
    pub word_scale: f32,
    /// A block's weight in means, or the sum of a group's blocks'.
    pub weight: f32,
    chars: f32,
    likely_chars: f32,
    /// Log-odds that a block belongs to the main part.
    pub first_score: f32,
    pub score: f32,
}

/// Close to the logistic function, by arithmetic that is the same everywhere.
#[inline(always)]
pub fn likelihood(score: f32) -> f32 {
    let odds_against = (0..6).fold(1.0 - score.clamp(-16.0, 16.0) / 64.0, |power, _| power * power);
    1.0 / (1.0 + odds_against)
}

/// How much of a fading mean is left after a block of this weight.
#[inline(always)]
pub fn retained(weight: f32) -> f32 {
    12.0 / (12.0 + weight)
}

impl Model {
    pub fn built_in() -> &'static Self {
        static MODEL: LazyLock<Model> =
            LazyLock::new(|| Model::from_bytes(include_bytes!("model.bin")));
        &MODEL
    }

    /// Each row is a word's hash or zero, a scale, and its values as multiples of that.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut model = Self { weights: Vec::new(), vocabulary: HashMap::default() };
        for (row, index) in bytes.as_chunks::<{ 8 + WIDTH }>().0.iter().zip(0..) {
            let head = row.as_chunks::<4>().0;
            let scale = f32::from_le_bytes(head[1]);
            model.weights.push(Vector(std::array::from_fn(|at| {
                f32::from(row[8 + at].cast_signed()) * scale
            })));
            if index as usize >= at::WORDS {
                model.vocabulary.insert(u32::from_le_bytes(head[0]), index);
            }
        }
        model
    }

    pub fn run(&self, input: &Input) -> Vec<State> {
        let mut states = vec![State::default(); input.parents.len()];
        if !states.is_empty() {
            dispatch!(Level::new(), simd => {
                self.place(simd, input, &mut states);
                fill_means(simd, input, &mut states);
                fill_trends(input, &mut states);
                self.correct(simd, input, &mut states);
            });
        }
        states
    }

    /// Steps 1 and 2.
    #[inline(always)]
    fn place(&self, simd: impl Simd, input: &Input, states: &mut [State]) {
        let weights = &self.weights[..];
        for (part, word) in &input.words {
            if let Some(&row) = self.vocabulary.get(word) {
                let state = &mut states[*part as usize];
                state.own.add_scaled(weights[row as usize].load(simd), 1.0);
                state.word_scale += 1.0;
            }
        }
        let bias = &weights[at::PLACED_BIAS];
        for index in (0..states.len()).rev() {
            let (state, parent) = with_parent(states, input, index);
            state.word_scale = 2.0 / (4.0 + state.word_scale).sqrt();
            let words = state.own.load(simd).times(state.word_scale);
            let own =
                words.plus_product(&weights[at::FEATURE..], &input.features[index]).rectified();
            state.own = own.store();
            let from_above = parent.as_ref().map_or(bias, |it| &it.handed_down).load(simd);
            let placed = from_above.plus_product(&weights[at::OWN..], &state.own).rectified();
            state.placed = placed.store();
            if input.chars[index] > 0.0 {
                state.first_score = placed.dot(weights[at::FIRST_SCORE].load(simd));
                continue;
            }
            state.ancestors =
                own.max(parent.map_or(&state.own, |it| &it.ancestors).load(simd)).store();
            state.handed_down = (bias.load(simd))
                .plus_product(&weights[at::PARENT..], &state.own)
                .plus_product(&weights[at::ANCESTORS..], &state.ancestors)
                .store();
        }
    }

    /// Steps 3 and 4.
    #[inline(always)]
    fn correct(&self, simd: impl Simd, input: &Input, states: &mut [State]) {
        let (weights, zero) = (&self.weights[..], Lanes::splat(simd, 0.0));
        let from_page =
            zero.plus_product(&weights[at::PAGE..], &states[states.len() - 1].mean).store();
        let mut after = zero;
        for index in (0..states.len()).rev() {
            let (state, parent) = with_parent(states, input, index);
            if input.chars[index] == 0.0 {
                state.summary = (zero.plus_product(&weights[at::GROUP_TREND..], &state.trends))
                    .plus_product(&weights[at::GROUP..], &state.placed)
                    .plus_product(&weights[at::GROUP_MEAN..], &state.mean)
                    .rectified()
                    .store();
                state.context = state.summary;
                if let Some(parent) = parent {
                    state.context.add_scaled(parent.context.load(simd), INHERITED);
                }
                state.handed_down = from_page
                    .load(simd)
                    .plus_product(&weights[at::CONTEXT..], &state.context)
                    .store();
                continue;
            }
            state.context = after.store();
            after = faded(simd, after, state);
            let summary = (parent.map_or(&from_page, |it| &it.handed_down).load(simd))
                .plus_product(&weights[at::BLOCK_TREND..], &state.trends)
                .plus_product(&weights[at::BLOCK..], &state.placed)
                .plus_product(&weights[at::BEFORE..], &state.mean)
                .plus_product(&weights[at::AFTER..], &state.context)
                .rectified();
            state.summary = summary.store();
            state.score = state.first_score + summary.dot(weights[at::CORRECTION].load(simd));
        }
    }
}

#[inline(always)]
fn with_parent<'a>(
    states: &'a mut [State],
    input: &Input,
    index: usize,
) -> (&'a mut State, Option<&'a mut State>) {
    let (earlier, later) = states.split_at_mut(index + 1);
    (&mut earlier[index], later.get_mut(input.parents[index].wrapping_sub(index + 1)))
}

#[inline(always)]
fn faded<S: Simd>(simd: S, mean: Lanes<S>, block: &State) -> Lanes<S> {
    let kept = retained(block.weight);
    // The last term keeps the values from becoming subnormal, which is slow.
    mean.times(kept).plus(block.placed.load(simd).times(1.0 - kept)).plus(Lanes::splat(simd, 1e-12))
}

#[inline(always)]
fn fill_means(simd: impl Simd, input: &Input, states: &mut [State]) {
    let mut before = Lanes::splat(simd, 0.0);
    for (index, &chars) in input.chars.iter().enumerate() {
        let (state, parent) = with_parent(states, input, index);
        if chars > 0.0 {
            (state.chars, state.weight, state.mean) = (chars, chars.sqrt(), before.store());
            state.likely_chars = chars * likelihood(state.first_score);
            before = faded(simd, before, state);
        } else {
            state.mean = state.mean.load(simd).times(1.0 / state.weight).store();
        }
        if let Some(parent) = parent {
            let mean = if chars > 0.0 { &state.placed } else { &state.mean };
            parent.mean.add_scaled(mean.load(simd), state.weight);
            parent.weight += state.weight;
            parent.chars += state.chars;
            parent.likely_chars += state.likely_chars;
        }
    }
}

fn fill_trends(input: &Input, states: &mut [State]) {
    let all = states[states.len() - 1].likely_chars + 1.0;
    let (mut so_far, mut previous) = (0.0, None);
    for index in 0..states.len() {
        let sizes = |state: &State| (state.likely_chars, state.chars);
        let ((likely, chars), (in_parent, parent_chars)) =
            (sizes(&states[index]), sizes(&states[input.parents[index]]));
        let mut neighbours = [likely / (in_parent + 1.0), in_parent / parent_chars];
        if input.chars[index] > 0.0 {
            so_far += likely;
            neighbours = [0.0; 2];
            if let Some(previous) = previous.replace(index) {
                neighbours[0] = likelihood(states[previous].first_score);
                states[previous].trends[TRENDS - 1] = likely / chars;
            }
        }
        let (earlier, later) = ((so_far - likely) / all, 1.0 - so_far / all);
        states[index].trends = [
            1.0,
            likely / all,
            in_parent / all,
            earlier,
            later,
            log(all).min(1.8) - 1.5,
            neighbours[0],
            neighbours[1],
        ];
        if input.chars[index] == 0.0 {
            states[index].trends[2] = likely / chars;
        }
    }
}
