//! Work on long vectors, for the factorisations.
//!
//! [`dot`] and [`add_scaled`] pick their instruction set at run time, so their rounding depends on
//! the processor. Their namesakes in [`numeric::vector`](crate::numeric::vector) are inlined, which
//! suits short vectors, and round alike everywhere.

use fearless_simd::dispatch;

use super::kernel::{self, Lines};
use super::simd_level;
use crate::numeric::vector::{rescale, sum_over};

/// The dot product, over the length of `left`.
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    let mut product = [0.0];
    kernel::multiply(
        simd_level(),
        Lines { entries: left, length: left.len() },
        right,
        &mut product,
    );
    product[0]
}

/// `target += factor * source`.
pub(crate) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    let line = Lines { entries: source, length: source.len() };
    kernel::accumulate(simd_level(), line, &[factor], target, &[]);
}

/// The sums of the squared `values` under two sets of `weights`.
pub(crate) fn weighted_squares(values: &[f64], weights: [&[f64]; 2]) -> [f64; 2] {
    let [first, second] = weights.map(|weights| &weights[..values.len()]);
    dispatch!(simd_level(), _simd => [
        sum_over(values.len(), |at| first[at] * values[at] * values[at]),
        sum_over(values.len(), |at| second[at] * values[at] * values[at]),
    ])
}

/// Products on the calling thread, with as many lines as there are results or weights.
impl Lines<'_, f64> {
    pub fn multiply(self, input: &[f64], products: &mut [f64]) {
        kernel::multiply(simd_level(), self, input, products);
    }

    pub fn times(self, input: &[f64], count: usize) -> Vec<f64> {
        self.times_part(0, &input[..self.length], count)
    }

    /// The products with the part of each line that begins at `start`.
    pub fn times_part(self, start: usize, input: &[f64], count: usize) -> Vec<f64> {
        let mut products = vec![0.0; count];
        kernel::multiply_part(simd_level(), self, start, input, &mut products);
        products
    }

    pub fn add_to(self, weights: &[f64], output: &mut [f64]) {
        kernel::accumulate(simd_level(), self, weights, output, &[]);
    }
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
