//! The eigenvalues of a symmetric tridiagonal matrix, by bisection on Sturm counts.
//!
//! It does more arithmetic than QR sweeps do, but every eigenvalue has a lane of its own.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::kernel::load;
use super::simd_level;

/// Vectors that are in flight together, to hide the latency of a division.
const WAYS: usize = 4;

/// The eigenvalues, ascending, of a normalised positive semi-definite matrix.
pub(super) fn eigenvalues(diagonal: &[f64], beside: &[f64]) -> Vec<f64> {
    let size = diagonal.len();
    // With no square quite zero, a zero pivot makes an infinity, and the next row recovers.
    let squares = [0.0].iter().chain(beside).map(|entry| (entry * entry).max(1e-100));
    let rows: Vec<(f64, f64)> = diagonal.iter().copied().zip(squares).collect();
    // No entry of such a matrix exceeds the largest on its diagonal, and a row has three.
    let bound = 3.0 * diagonal.iter().copied().fold(0.0, f64::max);

    // One count at each point of a grid does the work of the first few halvings.
    let points = size.next_power_of_two();
    let mut width = bound / points as f64;
    let counts = count_below(&rows, (1..points).map(|point| point as f64 * width).collect());
    let cell = |index: usize| counts.partition_point(|&count| count <= index as f64);
    let mut values: Vec<f64> = (0..size).map(|index| cell(index) as f64 * width).collect();

    while width > bound * f64::EPSILON / 8.0 {
        width /= 2.0;
        let counts = count_below(&rows, values.iter().map(|value| value + width).collect());
        for (index, (value, count)) in values.iter_mut().zip(counts).enumerate() {
            if count <= index as f64 {
                *value += width;
            }
        }
    }
    values
}

/// Replaces each point by the number of eigenvalues below it.
fn count_below(rows: &[(f64, f64)], mut points: Vec<f64>) -> Vec<f64> {
    const BATCH: usize = 8 * WAYS;
    let count = points.len();
    points.resize(count.next_multiple_of(BATCH), 0.0);
    points
        .par_chunks_mut(BATCH)
        .for_each(|batch| dispatch!(simd_level(), simd => count_batch(simd, rows, batch)));
    points.truncate(count);
    points
}

/// The count is that of the negative pivots of `T - point I` (Sylvester's law of inertia).
#[inline(always)]
fn count_batch<S: Simd>(simd: S, rows: &[(f64, f64)], batch: &mut [f64]) {
    let width = S::f64s::LEN;
    let (zero, one) = (S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 1.0));
    for points in batch.chunks_exact_mut(WAYS * width) {
        let (mut pivots, mut counts) = ([one; WAYS], [zero; WAYS]);
        for &(diagonal, square) in rows {
            let (diagonal, square) = (S::f64s::splat(simd, diagonal), S::f64s::splat(simd, square));
            for way in 0..WAYS {
                pivots[way] = diagonal - load(simd, points, way * width) - square / pivots[way];
                counts[way] += pivots[way].simd_lt(zero).select(one, zero);
            }
        }
        for (count, out) in counts.iter().zip(points.chunks_exact_mut(width)) {
            count.store_slice(out);
        }
    }
}
