//! The model's arithmetic. It has no fused steps, so every processor gets the same results.

use std::ops::{Deref, DerefMut};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

pub const WIDTH: usize = 32;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Vector(pub [f32; WIDTH]);

impl Deref for Vector {
    type Target = [f32; WIDTH];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Vector {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// A vector in registers.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(f32x16<S>, f32x16<S>);

impl Vector {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Lanes<S> {
        let (low, high) = self.split_at(WIDTH / 2);
        Lanes(f32x16::from_slice(simd, low), f32x16::from_slice(simd, high))
    }

    #[inline(always)]
    pub fn add_scaled<S: Simd>(&mut self, other: Lanes<S>, factor: f32) {
        *self = self.load(other.0.simd).plus(other.times(factor)).store();
    }
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(f32x16::splat(simd, value), f32x16::splat(simd, value))
    }

    #[inline(always)]
    pub fn store(self) -> Vector {
        let mut vector = Vector::default();
        let (low, high) = vector.split_at_mut(WIDTH / 2);
        self.0.store_slice(low);
        self.1.store_slice(high);
        vector
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    #[inline(always)]
    pub fn times(self, factor: f32) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    /// With zero in place of each negative value.
    #[inline(always)]
    pub fn rectified(self) -> Self {
        self.max(Self::splat(self.0.simd, 0.0))
    }

    /// With zero wherever `gate` is not positive.
    #[inline(always)]
    pub fn gated(self, gate: Self) -> Self {
        let zero = f32x16::splat(self.0.simd, 0.0);
        Self(gate.0.simd_gt(zero).select(self.0, zero), gate.1.simd_gt(zero).select(self.1, zero))
    }

    /// A bit for each positive value.
    #[inline(always)]
    pub fn positive(self) -> u32 {
        (self.0.simd_gt(0.0).to_bitmask() | self.1.simd_gt(0.0).to_bitmask() << (WIDTH / 2)) as u32
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> f32 {
        (self.0 * other.0 + self.1 * other.1).reduce_sum()
    }

    /// Adds the product of `input` and the matrix that `rows` begins with.
    #[inline(always)]
    pub fn plus_product<const N: usize>(self, rows: &[Vector], input: &[f32; N]) -> Self {
        const { assert!(N.is_multiple_of(2)) };
        let simd = self.0.simd;
        // Two sums, so that an addition need not wait for the one before.
        let (mut even, mut odd) = (self, Self::splat(simd, 0.0));
        for (rows, values) in rows[..N].as_chunks::<2>().0.iter().zip(input.as_chunks::<2>().0) {
            even = even.plus(rows[0].load(simd).times(values[0]));
            odd = odd.plus(rows[1].load(simd).times(values[1]));
        }
        even.plus(odd)
    }
}
