//! Back-propagation through the steps of `Model::run`, in the reverse of their order.

use bloomcrawl::parse::main_part::model::{INHERITED, Lanes, State, Vector, WIDTH, at, retained};
use bloomcrawl::parse::main_part::{Input, Model};
use fearless_simd::{Level, Simd, dispatch};

/// The loss's slopes at one part's values, which have the same names in `State`.
#[derive(Clone, Copy, Default)]
pub struct Slopes {
    pub score: f32,
    pub first_score: f32,
    own: Vector,
    ancestors: Vector,
    placed: Vector,
    mean: Vector,
    context: Vector,
    /// At what a group hands down in step 2, and in step 4.
    for_placing: Vector,
    for_correcting: Vector,
}

/// Adds one page to `gradient`, which is laid out as the weights. `slopes` has those at the scores.
pub fn add(
    model: &Model,
    input: &Input,
    states: &[State],
    slopes: &mut [Slopes],
    gradient: &mut [Vector],
) {
    dispatch!(Level::new(), simd => {
        let mut pass = Pass { simd, model, input, states, gradient };
        pass.correction(slopes);
        pass.means(slopes);
        pass.placing(slopes);
    });
}

struct Pass<'a, S> {
    simd: S,
    model: &'a Model,
    input: &'a Input,
    states: &'a [State],
    gradient: &'a mut [Vector],
}

impl<S: Simd> Pass<'_, S> {
    /// Adds to the gradient of the matrix at `start`.
    #[inline(always)]
    fn learn(&mut self, start: usize, input: &[f32], slope: Lanes<S>) {
        for (row, &value) in self.gradient[start..].iter_mut().zip(input) {
            row.add_scaled(slope, value);
        }
    }

    /// As `learn`, and adds the slope at the input to `back`. An input of zero comes from a
    /// rectifier that passes no slope on.
    #[inline(always)]
    fn back(&mut self, start: usize, input: &Vector, slope: Lanes<S>, back: &mut Vector) {
        let mut lanes = input.load(self.simd).positive();
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            self.gradient[start + lane].add_scaled(slope, input[lane]);
            back[lane] += self.model.weights[start + lane].load(self.simd).dot(slope);
            lanes &= lanes - 1;
        }
    }

    #[inline(always)]
    fn parent(&self, index: usize) -> Option<usize> {
        Some(self.input.parents[index]).filter(|&parent| parent != index)
    }

    /// Takes the slope at a fading mean back past a block.
    #[inline(always)]
    fn through_fading(&self, slope: &mut Vector, block: &State, at_block: &mut Vector) {
        let (kept, lanes) = (retained(block.weight), slope.load(self.simd));
        at_block.add_scaled(lanes, 1.0 - kept);
        *slope = lanes.times(kept).plus(Lanes::splat(self.simd, 1e-18)).store();
    }

    #[inline(always)]
    fn correction(&mut self, slopes: &mut [Slopes]) {
        let (simd, mut from_page, mut after) = (self.simd, Vector::default(), Vector::default());
        for (index, state) in self.states.iter().enumerate() {
            let (mut own, summary) = (slopes[index], state.summary.load(simd));
            if self.input.chars[index] > 0.0 {
                own.first_score += own.score;
                self.through_fading(&mut after, state, &mut own.placed);
                self.learn(at::CORRECTION, &[own.score], summary);
                let slope =
                    self.model.weights[at::CORRECTION].load(simd).times(own.score).gated(summary);
                if own.score != 0.0 {
                    self.learn(at::BLOCK_TREND, &state.trends, slope);
                    self.back(at::BLOCK, &state.placed, slope, &mut own.placed);
                    self.back(at::BEFORE, &state.mean, slope, &mut own.mean);
                    self.back(at::AFTER, &state.context, slope, &mut after);
                }
                self.parent(index)
                    .map_or(&mut from_page, |it| &mut slopes[it].for_correcting)
                    .add_scaled(slope, 1.0);
            } else {
                let handed_down = own.for_correcting.load(simd);
                from_page.add_scaled(handed_down, 1.0);
                self.back(at::CONTEXT, &state.context, handed_down, &mut own.context);
                if let Some(parent) = self.parent(index) {
                    slopes[parent].context.add_scaled(own.context.load(simd), INHERITED);
                }
                let slope = own.context.load(simd).gated(summary);
                self.learn(at::GROUP_TREND, &state.trends, slope);
                self.back(at::GROUP, &state.placed, slope, &mut own.placed);
                self.back(at::GROUP_MEAN, &state.mean, slope, &mut own.mean);
            }
            slopes[index] = own;
        }
        let page = slopes.len() - 1;
        self.back(at::PAGE, &self.states[page].mean, from_page.load(simd), &mut slopes[page].mean);
    }

    #[inline(always)]
    fn means(&mut self, slopes: &mut [Slopes]) {
        let mut before = Vector::default();
        for (index, state) in self.states.iter().enumerate().rev() {
            let Some(parent) = self.parent(index) else { continue };
            let (from_parent, share) =
                (slopes[parent].mean.load(self.simd), state.weight / self.states[parent].weight);
            let own = &mut slopes[index];
            if self.input.chars[index] > 0.0 {
                own.placed.add_scaled(from_parent, share);
                self.through_fading(&mut before, state, &mut own.placed);
                before.add_scaled(own.mean.load(self.simd), 1.0);
            } else {
                own.mean.add_scaled(from_parent, share);
            }
        }
    }

    #[inline(always)]
    fn placing(&mut self, slopes: &mut [Slopes]) {
        let simd = self.simd;
        for (index, state) in self.states.iter().enumerate() {
            let (mut own, parent, placed) =
                (slopes[index], self.parent(index), state.placed.load(simd));
            if self.input.chars[index] > 0.0 {
                self.learn(at::FIRST_SCORE, &[own.first_score], placed);
                own.placed
                    .add_scaled(self.model.weights[at::FIRST_SCORE].load(simd), own.first_score);
            } else {
                let handed_down = own.for_placing.load(simd);
                self.back(at::PARENT, &state.own, handed_down, &mut own.own);
                self.back(at::ANCESTORS, &state.ancestors, handed_down, &mut own.ancestors);
                for lane in 0..WIDTH {
                    match parent.filter(|_| state.ancestors[lane] > state.own[lane]) {
                        Some(parent) => slopes[parent].ancestors[lane] += own.ancestors[lane],
                        None => own.own[lane] += own.ancestors[lane],
                    }
                }
            }
            let slope = own.placed.load(simd).gated(placed);
            self.learn(at::PLACED_BIAS, &[1.0], slope);
            if let Some(parent) = parent {
                slopes[parent].for_placing.add_scaled(slope, 1.0);
            }
            self.back(at::OWN, &state.own, slope, &mut own.own);
            let slope = own.own.load(simd).gated(state.own.load(simd));
            self.learn(at::FEATURE, &self.input.features[index], slope);
            slopes[index].own = slope.store();
        }
        for &(part, word) in &self.input.words {
            if let Some(&row) = self.model.vocabulary.get(&word) {
                let part = part as usize;
                self.learn(
                    row as usize,
                    &[self.states[part].word_scale],
                    slopes[part].own.load(simd),
                );
            }
        }
    }
}
