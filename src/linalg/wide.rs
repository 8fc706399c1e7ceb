//! A stored matrix, turned so that it has no more rows than columns.

use std::ops::Range;

use rayon::prelude::*;

use super::product::{Combine, View, gemm};
use super::symmetric::{DEPTH, Symmetric};
use super::{Element, Stored, with_entries};

/// Up to this many rows are too few to share among threads, so the columns are shared instead, in
/// at most so many parts.
const FEW_ROWS: usize = 96;
const PARTS: usize = 64;

/// The wide matrix `W`.
#[derive(Clone, Copy)]
pub(crate) struct Wide<'a> {
    pub entries: Stored<'a>,
    pub rows: usize,
    pub columns: usize,
    pub is_row_major: bool,
}

impl<'a> Wide<'a> {
    pub fn copy_row(self, row: usize, out: &mut [f64]) {
        let (start, step) =
            if self.is_row_major { (row * self.columns, 1) } else { (row, self.rows) };
        with_entries!(self.entries, |entries| widen(&entries[start..], step, out));
    }

    /// `W W^T`.
    pub fn gram(self) -> Symmetric {
        let parts = if self.rows <= FEW_ROWS { PARTS } else { 1 };
        let share = self.columns.div_ceil(parts).next_multiple_of(4 * DEPTH);
        Symmetric::in_parts(self.rows, self.columns, share, |gram, columns, spare| {
            let panel = self.panel(columns, spare);
            gram.update(Combine::Add, 0, panel, panel);
        })
    }

    /// `W^T vectors`. Both that and `vectors` are row-major.
    pub fn project(self, vectors: &[f64]) -> Vec<f64> {
        let count = vectors.len() / self.rows;
        let vectors = View::new(vectors, self.rows, count, count);
        let mut out = vec![0.0; self.columns * count];
        let bands = out.par_chunks_mut(DEPTH * count.max(1)).enumerate();
        bands.for_each_init(Vec::new, |spare, (index, band)| {
            let panel = self.panel(index * DEPTH..index * DEPTH + band.len() / count, spare);
            gemm(Combine::Replace, panel.transposed(), vectors, band, count);
        });
        out
    }

    /// Some columns, which are widened into `spare` if they are not stored as `f64`.
    fn panel<'b>(self, columns: Range<usize>, spare: &'b mut Vec<f64>) -> View<'b>
    where
        'a: 'b,
    {
        let (start, count, length, stride) = if self.is_row_major {
            (columns.start, self.rows, columns.len(), self.columns)
        } else {
            (columns.start * self.rows, columns.len(), self.rows, self.rows)
        };
        let lines = match self.entries {
            Stored::Double(entries) => View::new(&entries[start..], count, length, stride),
            narrow => with_entries!(narrow, |entries| {
                spare.resize(count * length, 0.0);
                let lines = spare.par_chunks_mut(length).zip(entries[start..].par_chunks(stride));
                lines.with_min_len(DEPTH).for_each(|(out, line)| widen(line, 1, out));
                View::new(spare, count, length, length)
            }),
        };
        if self.is_row_major { lines } else { lines.transposed() }
    }
}

fn widen<T: Element>(entries: &[T], step: usize, out: &mut [f64]) {
    out.iter_mut().zip(entries.iter().step_by(step)).for_each(|(out, &entry)| *out = entry.into());
}
