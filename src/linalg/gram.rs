//! The products of some lines with each other.

use rayon::prelude::*;

use super::product::{Combine, View, gemm, in_bands};

/// The lines are read in panels of at least this depth, or of about this many entries.
const DEPTH: usize = 256;
const PANEL_ENTRIES: usize = 1 << 16;

/// A Gram matrix, with both triangles, to which lines can be added.
#[derive(Default)]
pub(crate) struct Gram {
    entries: Vec<f64>,
    size: usize,
    stride: usize,
}

impl Gram {
    /// The matrix with these entries, which are already known.
    pub fn from_entries(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        Self {
            entries: (0..size * size).map(|at| entry(at / size, at % size)).collect(),
            size,
            stride: size,
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.entries[index * self.stride..][..self.size]
    }

    /// The Gram matrix of some of the lines.
    pub fn restricted(&self, chosen: &[usize]) -> Self {
        let (size, stride) = (chosen.len(), chosen.len().next_multiple_of(8).max(1));
        let mut entries = vec![0.0; size * stride];
        entries.par_chunks_mut(stride).zip(chosen).with_min_len(256).for_each(|(out, &line)| {
            let row = self.row(line);
            out.iter_mut().zip(chosen).for_each(|(out, &other)| *out = row[other]);
        });
        Self { entries, size, stride }
    }

    /// Forgets every line, and keeps the memory.
    pub fn clear(&mut self) {
        self.size = 0;
    }

    /// Grows to `size` lines of this `length`. `read(line, first, out)` writes a line's entries
    /// from position `first`.
    pub fn extend(
        &mut self,
        size: usize,
        length: usize,
        read: impl Fn(usize, usize, &mut [f64]) + Sync,
    ) {
        let old = self.size;
        if size <= old {
            return;
        }
        self.reserve(size);
        let (stride, depth) = (self.stride, DEPTH.max(PANEL_ENTRIES / size).min(length).max(1));
        let new_rows = &mut self.entries[old * stride..size * stride];
        let mut panel = vec![0.0; size * depth];
        for first in (0..length.max(1)).step_by(depth) {
            let width = depth.min(length - first);
            let lines = panel.par_chunks_mut(depth).enumerate().with_min_len(64);
            lines.for_each(|(line, out)| read(line, first, &mut out[..width]));
            let lines = View::new(&panel, size, width, depth);
            let combine = if first == 0 { Combine::Replace } else { Combine::Add };
            in_bands(new_rows, stride, |rows, band| {
                let (top, bottom) = (old + rows.start, old + rows.end);
                let earlier = lines.rows(0..bottom).transposed();
                gemm(combine, lines.rows(top..bottom), earlier, band, stride);
            });
        }
        self.size = size;
        self.mirror(old);
    }

    /// Grows to all the lines in `entries`, each of which has a place for each of the `weights`.
    pub fn extend_weighted(&mut self, entries: &[f64], weights: &[f64]) {
        let (live, length) = (weighted_positions(weights), weights.len());
        let roots: Vec<f64> = live.iter().map(|&(_, root)| root).collect();
        self.extend(entries.len() / length, live.len(), |line, first, out| {
            let line = &entries[line * length..][..length];
            if live.len() == length {
                let pairs = line[first..].iter().zip(&roots[first..]);
                out.iter_mut().zip(pairs).for_each(|(out, (entry, root))| *out = root * entry);
            } else {
                out.iter_mut()
                    .zip(&live[first..])
                    .for_each(|(out, &(at, root))| *out = root * line[at]);
            }
        });
    }

    fn reserve(&mut self, size: usize) {
        if size > self.stride {
            let stride = size.max(2 * self.stride).next_multiple_of(16) + 8;
            let mut entries = vec![0.0; stride * stride];
            for (index, row) in entries.chunks_mut(stride).take(self.size).enumerate() {
                row[..self.size].copy_from_slice(self.row(index));
            }
            (self.entries, self.stride) = (entries, stride);
        }
    }

    /// Copies the lower triangle of the rows from `first` into the upper one.
    fn mirror(&mut self, first: usize) {
        const TILE: usize = 16;
        for top in (first..self.size).step_by(TILE) {
            let bottom = self.size.min(top + TILE);
            for column in 0..bottom {
                for row in top.max(column + 1)..bottom {
                    self.entries[column * self.stride + row] =
                        self.entries[row * self.stride + column];
                }
            }
        }
    }
}

/// The positions that have a weight, with its square root.
pub(crate) fn weighted_positions(weights: &[f64]) -> Vec<(usize, f64)> {
    let live = weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
    live.map(|(at, weight)| (at, weight.sqrt())).collect()
}
