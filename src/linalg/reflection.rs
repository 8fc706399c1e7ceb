//! Householder reflections, one at a time.

use std::ops::Range;

use fearless_simd::Level;

use super::kernel::{self, Lines};

/// In a normalised matrix, a vector with a smaller squared norm is rounding error, on its way to
/// an underflow that would leave its reflection short of orthogonal.
const NEGLIGIBLE: f64 = 1e-200;

/// The map `I - weight v v^T`. Its vector `v` starts with 1, and is stored elsewhere.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reflection {
    pub weight: f64,
    /// The first entry, and the only one that is not zero, of the vector it was made for, once
    /// that is reflected.
    pub image: f64,
}

impl Reflection {
    /// The reflection that takes `vector` to the first axis. It overwrites `vector` with `v`.
    pub fn onto_axis(vector: &mut [f64]) -> Self {
        let head = std::mem::replace(&mut vector[0], 1.0);
        let tail = &mut vector[1..];
        let square = dot(tail, tail);
        if square < NEGLIGIBLE {
            tail.fill(0.0);
            return Self { weight: 0.0, image: head };
        }
        let image = -(head * head + square).sqrt().copysign(head);
        rescale(tail, (head - image).recip());
        Self { weight: (image - head) / image, image }
    }

    pub fn apply(self, vector: &[f64], target: &mut [f64]) {
        add_scaled(target, -self.weight * dot(vector, target), vector);
    }
}

/// A sequence of reflections, whose vectors are the ends of a matrix's rows, each one entry
/// shorter than the last.
pub(super) struct Sequence {
    pub reflections: Vec<Reflection>,
    pub storage: Vec<f64>,
    /// Where the first vector starts in `storage`.
    pub start: usize,
    pub stride: usize,
    /// The coordinates that the first reflection moves.
    pub span: Range<usize>,
}

impl Sequence {
    /// Applies the reflections from first to last.
    pub fn apply(&self, target: &mut [f64]) {
        (0..self.reflections.len()).for_each(|index| self.reflect(index, target));
    }

    pub fn undo(&self, target: &mut [f64]) {
        (0..self.reflections.len()).rev().for_each(|index| self.reflect(index, target));
    }

    pub fn images(&self) -> Vec<f64> {
        self.reflections.iter().map(|reflection| reflection.image).collect()
    }

    fn reflect(&self, index: usize, target: &mut [f64]) {
        let target = &mut target[self.span.start + index..self.span.end];
        let vector = &self.storage[self.start + index * (self.stride + 1)..][..target.len()];
        self.reflections[index].apply(vector, target);
    }
}

/// A dot product in the best instruction set.
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    let mut product = [0.0];
    kernel::multiply(
        Level::new(),
        Lines { entries: left, length: left.len() },
        right,
        &mut product,
    );
    product[0]
}

/// `target += factor * source`, in the best instruction set.
pub(crate) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    let line = Lines { entries: source, length: source.len() };
    kernel::accumulate(Level::new(), line, &[factor], target, &[]);
}

/// A power of two near the largest of the values, by which they can be divided exactly.
pub(super) fn scale_of(values: impl Iterator<Item = f64>) -> f64 {
    let largest = values.fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    libm::scalbn(1.0, libm::ilogb(largest))
}

/// Divides the entries by their scale, which it returns.
pub(super) fn normalise(entries: &mut [f64]) -> f64 {
    let scale = scale_of(entries.iter().copied());
    rescale(entries, scale.recip());
    scale
}

pub(super) fn rescale(entries: &mut [f64], factor: f64) {
    entries.iter_mut().for_each(|entry| *entry *= factor);
}
