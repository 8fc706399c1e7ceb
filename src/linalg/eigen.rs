//! The eigenvalues and eigenvectors of a positive semi-definite matrix, by implicit QR sweeps.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::bidiagonal::{Rotation, last_block};
use super::kernel::load;
use super::simd_level;
use super::symmetric::Symmetric;
use super::tridiagonal::Tridiagonal;

/// A panel is this many SIMD vectors wide, which hides the latency from one rotation to the next.
const VECTORS: usize = 4;

/// Rotations that are recorded before they are applied. More would not stay in cache.
const BATCH: usize = 1 << 16;

/// Rotations of neighbouring rows, downwards from the given one.
type Sweep = (usize, Vec<Rotation>);

/// `G = V diag(values) V^T`, with the same rounding on any number of threads.
pub(crate) struct Eigen {
    /// Largest first. Each is good to about 1e-15 of the largest, so the least may be negative.
    pub values: Vec<f64>,
    /// The row of `panels` that belongs to each value.
    order: Vec<usize>,
    panels: Panels,
}

impl Eigen {
    pub fn new(matrix: Symmetric) -> Self {
        let reduced = Tridiagonal::repeatable(matrix);
        let (mut diagonal, mut beside, scale) = reduced.bands();
        let mut panels = Panels::new(&reduced.rotation(), diagonal.len());
        drop(reduced);
        let mut noise = f64::EPSILON / 8.0;
        let (mut batch, mut sweeps) = (Vec::new(), 0_usize);
        loop {
            // The next batch is found while the last is applied.
            let find = || {
                let (mut next, mut recorded) = (Vec::new(), 0);
                while recorded < BATCH
                    && let Some(Range { start, end }) = last_block(&diagonal, &beside, noise)
                {
                    // A value takes about two sweeps. Should they ever stall, this ends the loop.
                    sweeps += 1;
                    if sweeps.is_multiple_of(16 * diagonal.len()) {
                        noise *= 2.0;
                    }
                    next.push((start, sweep(&mut diagonal[start..=end], &mut beside[start..end])));
                    recorded += end - start;
                }
                next
            };
            batch = rayon::join(find, || panels.rotate(&batch)).0;
            if batch.is_empty() {
                break;
            }
        }
        let mut order: Vec<usize> = (0..diagonal.len()).collect();
        order.sort_by(|&left, &right| diagonal[right].total_cmp(&diagonal[left]));
        Self { values: order.iter().map(|&at| diagonal[at] * scale).collect(), order, panels }
    }

    /// The first `count` columns of `V`, row by row.
    pub fn vectors(&self, count: usize) -> Vec<f64> {
        let Panels { storage, start, size, width } = &self.panels;
        let mut vectors = vec![0.0; size * count];
        vectors.par_chunks_mut(count.max(1)).enumerate().with_min_len(64).for_each(|(at, out)| {
            let column = &storage[start + at / width * size * width + at % width..];
            out.iter_mut().zip(&self.order).for_each(|(out, row)| *out = column[row * width]);
        });
        vectors
    }
}

/// One step with Wilkinson's shift, which chases a bulge down the matrix.
fn sweep(diagonal: &mut [f64], beside: &mut [f64]) -> Vec<Rotation> {
    let end = beside.len();
    let (half_gap, corner) = ((diagonal[end - 1] - diagonal[end]) / 2.0, beside[end - 1]);
    let shift =
        diagonal[end] - corner * corner / (half_gap + half_gap.hypot(corner).copysign(half_gap));
    let (mut kept, mut bulge) = (diagonal[0] - shift, beside[0]);
    let mut rotations = Vec::with_capacity(end);
    for at in 0..end {
        let (rotation, length) = Rotation::onto_axis(kept, bulge);
        if at > 0 {
            beside[at - 1] = length;
        }
        let left = rotation.apply(diagonal[at], beside[at]);
        let right = rotation.apply(beside[at], diagonal[at + 1]);
        (diagonal[at], kept) = rotation.apply(left.0, right.0);
        (beside[at], diagonal[at + 1]) = (kept, rotation.apply(left.1, right.1).1);
        if let Some(next) = beside.get_mut(at + 1) {
            (bulge, *next) = rotation.apply(0.0, *next);
        }
        rotations.push(rotation);
    }
    rotations
}

/// A square matrix as narrow strips of columns, each contiguous, so that it stays in cache while
/// many sweeps pass over it.
struct Panels {
    storage: Vec<f64>,
    start: usize,
    size: usize,
    width: usize,
}

impl Panels {
    fn new(entries: &[f64], size: usize) -> Self {
        let width = dispatch!(simd_level(), simd => panel_width(simd));
        let (mut storage, start) = super::aligned_zeros(size * size.next_multiple_of(width));
        storage[start..].par_chunks_mut(size * width).enumerate().for_each(|(index, panel)| {
            let columns = index * width..size.min((index + 1) * width);
            for (out, row) in panel.chunks_mut(width).zip(entries.chunks(size)) {
                out[..columns.len()].copy_from_slice(&row[columns.clone()]);
            }
        });
        Self { storage, start, size, width }
    }

    fn rotate(&mut self, sweeps: &[Sweep]) {
        let panels = self.storage[self.start..].par_chunks_mut(self.size * self.width);
        panels.for_each(|panel| {
            dispatch!(simd_level(), simd => for (first, rotations) in sweeps {
                rotate(simd, &mut panel[first * self.width..], rotations);
            });
        });
    }
}

#[inline(always)]
fn panel_width<S: Simd>(_: S) -> usize {
    VECTORS * S::f64s::LEN
}

/// Applies one sweep. The row that two rotations share stays in registers.
#[inline(always)]
fn rotate<S: Simd>(simd: S, rows: &mut [f64], rotations: &[Rotation]) {
    let lanes = S::f64s::LEN;
    let mut rows = rows.chunks_exact_mut(panel_width(simd));
    let Some(mut upper) = rows.next() else { return };
    let mut carried = [S::f64s::splat(simd, 0.0); VECTORS];
    for (at, carried) in carried.iter_mut().enumerate() {
        *carried = load(simd, upper, at * lanes);
    }
    for (&Rotation { cosine, sine }, lower) in rotations.iter().zip(rows) {
        for (at, carried) in carried.iter_mut().enumerate() {
            let below = load(simd, lower, at * lanes);
            carried.mul_add(cosine, below * sine).store_slice(&mut upper[at * lanes..][..lanes]);
            *carried = carried.mul_add(-sine, below * cosine);
        }
        upper = lower;
    }
    for (at, carried) in carried.iter().enumerate() {
        carried.store_slice(&mut upper[at * lanes..][..lanes]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::testing::{assert_close, gaussian};
    use crate::numeric::vector::dot;

    fn check(size: usize, entry: impl Fn(usize, usize) -> f64 + Sync) {
        let eigen = Eigen::new(Symmetric::from_rows(size, |row, out| {
            out.iter_mut().enumerate().for_each(|(column, out)| *out = entry(row, column));
        }));
        assert!(eigen.values.is_sorted_by(|left, right| left >= right));
        let vectors = eigen.vectors(size);
        let row = |at: usize| &vectors[at * size..][..size];
        let table = |entry: &dyn Fn(usize, usize) -> f64| -> Vec<f64> {
            (0..size * size).map(|at| entry(at / size, at % size)).collect()
        };
        let rebuilt = |i, j| (0..size).map(|k| row(i)[k] * eigen.values[k] * row(j)[k]).sum();
        // The bound on rounding for so many reflections of this length.
        let bound = (size * size + 50) as f64 * f64::EPSILON;
        assert_close(&table(&rebuilt), &table(&entry), bound);
        let identity = table(&|i, j| f64::from(i == j));
        assert_close(&table(&|i, j| dot(row(i), row(j))), &identity, bound);
    }

    #[test]
    fn clustered_graded_and_deficient_matrices_are_rebuilt_from_orthonormal_vectors() {
        for size in [1_usize, 2, 3, 17, 32, 33, 70, 301] {
            for (rank, ridge) in [(2 * size, 0.0), (size.div_ceil(3), 0.0), (2, 1.0), (2, 1e13)] {
                let lines = gaussian(size * rank, 1);
                let line = |at: usize| &lines[at * rank..][..rank];
                let entry = |i, j| dot(line(i), line(j)) + ridge * f64::from(i == j);
                check(size, entry);
                check(size, |i, j| 1e100 * entry(i, j) * 0.5_f64.powi((i + j) as i32));
                check(size, |i, j| entry(i, j) * 0.5_f64.powi((2 * size - i - j) as i32));
            }
            check(size, |_, _| 0.0);
            check(size, |_, _| 1.0);
            // Wilkinson's matrix has pairs of values that agree to rounding.
            check(size, |i, j| match i.abs_diff(j) {
                0 => 2.0 + i.abs_diff(size / 2) as f64,
                gap => f64::from(gap == 1),
            });
        }
    }
}
