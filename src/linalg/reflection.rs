//! Householder reflections, one at a time.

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
        let factor = (head - image).recip();
        tail.iter_mut().for_each(|entry| *entry *= factor);
        Self { weight: (image - head) / image, image }
    }

    pub fn apply(self, vector: &[f64], target: &mut [f64]) {
        add_scaled(target, -self.weight * dot(vector, target), vector);
    }
}

/// A dot product in the best instruction set.
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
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
pub(super) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    let line = Lines { entries: source, length: source.len() };
    kernel::accumulate(Level::new(), line, &[factor], target, &[]);
}

/// Divides the entries by a power of two, which it returns, to bring the largest near 1.
pub(super) fn normalise(entries: &mut [f64]) -> f64 {
    let largest = entries.iter().fold(f64::MIN_POSITIVE, |largest, entry| largest.max(entry.abs()));
    let scale = libm::scalbn(1.0, libm::ilogb(largest));
    let factor = scale.recip();
    entries.iter_mut().for_each(|entry| *entry *= factor);
    scale
}
