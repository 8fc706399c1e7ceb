//! A symmetric matrix, of which one triangle is kept.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::kernel::{GROUP, Group, Lines, load};
use super::product::{Combine, View, gemm, in_bands};
use super::simd_level;
use super::vector::{add_scaled, scale_of};
use crate::numeric::vector::rescale;

/// The least number of entries that is worth a thread in a product with a vector.
const STRIPE: usize = 24 << 10;

/// The height of the steps in which an update follows the diagonal.
const STEP: usize = 4 * GROUP;

/// Lines whose products are added at once.
pub(super) const DEPTH: usize = 256;

/// A small matrix is summed in parts on several threads, which hold at most so many entries in all.
const MOST_PARTS: usize = 16;
const PARTS_ENTRIES: usize = 1 << 20;

/// The upper triangle, row by row, with whole `GROUP x GROUP` blocks on the diagonal. It is padded
/// with zeros to whole groups, so that no product has a ragged edge. What lies below is scratch.
pub(crate) struct Symmetric {
    pub(super) storage: Vec<f64>,
    /// Where the entries start in `storage`, which is on a cache line.
    pub(super) start: usize,
    pub(super) size: usize,
    /// The size with its padding.
    pub(super) stride: usize,
}

impl Symmetric {
    pub fn zero(size: usize) -> Self {
        // An odd number of groups keeps neighbouring rows out of each other's cache sets.
        let stride = (size.div_ceil(GROUP) | 1) * GROUP;
        let (mut storage, start) = super::aligned_zeros::<f64>(stride * stride);
        // A fresh page that is read before it is written faults twice, and interrupts every thread.
        let rows = storage[start..].par_chunks_mut(stride).enumerate().with_min_len(64);
        rows.for_each(|(index, row)| row[index..].fill(std::hint::black_box(0.0)));
        Self { storage, start, size, stride }
    }

    /// The matrix whose rows `fill(index, row)` writes, in parallel.
    pub fn from_rows(size: usize, fill: impl Fn(usize, &mut [f64]) + Sync) -> Self {
        let mut matrix = Self::zero(size);
        let stride = matrix.stride;
        in_bands(&mut matrix.storage[matrix.start..][..size * stride], stride, |rows, band| {
            rows.zip(band.chunks_mut(stride))
                .for_each(|(index, row)| fill(index, &mut row[..size]));
        });
        matrix
    }

    /// The sum of `count` lines' products with themselves. `read(lines, panel)` writes a few of them.
    pub fn of_lines(
        size: usize,
        count: usize,
        read: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Self {
        let parts = (PARTS_ENTRIES / (size * size)).clamp(1, MOST_PARTS);
        let share = count.div_ceil(parts).next_multiple_of(DEPTH);
        Self::in_parts(size, count, share, |sum, lines, panel| {
            panel.resize(lines.len() * size, 0.0);
            read(lines, panel);
            sum.add_squares(panel, true);
        })
    }

    /// The sum that `add(sum, lines, spare)` builds from `count` lines, a few at a time. Each `share`
    /// of them is summed apart, in parallel, so rounding does not depend on the number of threads.
    pub(super) fn in_parts(
        size: usize,
        count: usize,
        share: usize,
        add: impl Fn(&mut Self, Range<usize>, &mut Vec<f64>) + Sync,
    ) -> Self {
        let part = |part: usize| {
            let (mut sum, mut spare) = (Self::zero(size), Vec::new());
            let end = count.min((part + 1) * share);
            for first in (part * share..end).step_by(DEPTH) {
                add(&mut sum, first..end.min(first + DEPTH), &mut spare);
            }
            sum
        };
        let parts: Vec<Self> = (0..count.div_ceil(share)).into_par_iter().map(part).collect();
        let join = |mut total: Self, mut part: Self| {
            (0..size).for_each(|at| add_scaled(total.row(at), 1.0, part.row(at)));
            total
        };
        parts.into_iter().reduce(join).unwrap_or_else(|| Self::zero(size))
    }

    pub fn diagonal(&self) -> impl Iterator<Item = f64> {
        self.storage[self.start..].iter().step_by(self.stride + 1).take(self.size).copied()
    }

    pub(super) fn row(&mut self, index: usize) -> &mut [f64] {
        &mut self.storage[self.start + index * self.stride..][..self.stride]
    }

    /// A row, from its diagonal on.
    pub fn upper(&self, index: usize) -> &[f64] {
        &self.storage[self.start + index * self.stride..][index..self.size]
    }

    /// Adds the product of each of some `lines` with itself, or else takes it away.
    pub fn add_squares(&mut self, lines: &[f64], is_added: bool) {
        let lines = View::new(lines, lines.len() / self.size, self.size, self.size).transposed();
        self.update(if is_added { Combine::Add } else { Combine::Subtract }, 0, lines, lines);
    }

    /// Divides a positive semi-definite matrix by its scale, which it returns.
    pub(super) fn normalise(&mut self) -> f64 {
        let scale = scale_of(self.diagonal());
        for index in 0..self.size {
            rescale(&mut self.row(index)[index / GROUP * GROUP..], scale.recip());
        }
        scale
    }

    /// Combines the symmetric product `left * right^T` with the rows and columns from `first`,
    /// which starts a group.
    pub(super) fn update(&mut self, combine: Combine, first: usize, left: View, right: View) {
        let (size, stride) = (self.size - first, self.stride);
        let entries = &mut self.storage[self.start..][first * stride..self.size * stride];
        in_bands(entries, stride, |rows, band| {
            let mut tile = |top: usize, bottom: usize, from: usize, to: usize| {
                let out = &mut band[(top - rows.start) * stride + first + from..];
                gemm(
                    combine,
                    left.rows(top..bottom),
                    right.rows(from..to).transposed(),
                    out,
                    stride,
                );
            };
            for top in rows.clone().step_by(STEP) {
                tile(top, rows.end.min(top + STEP), top, rows.end);
            }
            tile(rows.start, rows.end, rows.end, size);
        });
    }

    /// Writes the product of the rows and columns from `first`, which starts a group, with `input`.
    /// Both vectors run from there to the end of the padding. Each entry is read once, in
    /// up to `stripes` parallel parts.
    pub(super) fn multiply(&self, stripes: usize, first: usize, input: &[f64], out: &mut [f64]) {
        let stripes = (input.len().pow(2) / (2 * STRIPE)).clamp(1, stripes);
        self.multiply_stripes(stripes, [first, self.stride], input, out);
    }

    /// The share of the product that comes from the rows between `top` and `bottom`.
    fn multiply_stripes(
        &self,
        stripes: usize,
        [top, bottom]: [usize; 2],
        input: &[f64],
        out: &mut [f64],
    ) {
        if stripes == 1 {
            let lines = Lines { entries: &self.storage[self.start..], length: self.stride };
            out.fill(0.0);
            return dispatch!(simd_level(), simd => for first in (top..bottom).step_by(GROUP) {
                let (group, skipped) = (Group::new(lines, first), first - top);
                multiply_group(simd, group, first, &input[skipped..], &mut out[skipped..]);
            });
        }
        // The stripes have equal areas.
        let (above, below) = (stripes / 2, stripes - stripes / 2);
        let area = |row: usize| (self.stride - row).pow(2);
        let length = ((area(top) * below + area(bottom) * above) / stripes).isqrt();
        let middle = (self.stride - length) / GROUP * GROUP;
        let ((), lower) = rayon::join(
            || self.multiply_stripes(above, [top, middle], input, out),
            || {
                let mut lower = vec![0.0; self.stride - middle];
                self.multiply_stripes(below, [middle, bottom], &input[middle - top..], &mut lower);
                lower
            },
        );
        add_scaled(&mut out[middle - top..], 1.0, &lower);
    }
}

/// Adds the share of the rows from `first`, and of the columns that mirror them.
#[inline(always)]
fn multiply_group<S: Simd>(
    simd: S,
    group: Group<'_, f64, GROUP>,
    first: usize,
    input: &[f64],
    out: &mut [f64],
) {
    let width = S::f64s::LEN;
    let weights: [f64; GROUP] = std::array::from_fn(|line| input[line]);
    let mut sums = [S::f64s::splat(simd, 0.0); GROUP];
    let mut at = 0;
    for (input, out) in input.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        let (input, entries) = (load(simd, input, 0), group.load(simd, first + at));
        let mut total = load(simd, out, 0);
        for line in 0..GROUP {
            sums[line] = entries[line].mul_add(input, sums[line]);
            total = entries[line].mul_add(weights[line], total);
        }
        // The block on the diagonal holds its own mirror image.
        if at >= GROUP {
            total.store_slice(out);
        }
        at += width;
    }
    for line in 0..GROUP {
        out[line] += sums[line].reduce_sum();
    }
}
