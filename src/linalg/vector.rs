//! Work on long vectors, for the factorisations.
//!
//! [`dot`] and [`add_scaled`] pick their instruction set at run time, so their rounding depends on
//! the processor. Their namesakes in [`numeric::vector`](crate::numeric::vector) are inlined, which
//! suits short vectors, and round alike everywhere.

use super::kernel::{self, Lines};
use super::simd_level;
use crate::numeric::vector::rescale;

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
