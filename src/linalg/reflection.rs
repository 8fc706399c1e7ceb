//! Householder reflections, one at a time.

use std::ops::Range;

use super::vector::{add_scaled, dot};
use crate::numeric::vector::rescale;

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
