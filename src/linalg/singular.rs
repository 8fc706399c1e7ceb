//! A singular value decomposition whose vectors are never multiplied out.

use rayon::prelude::*;

use super::bidiagonal::{self, Sweeps};
use super::lq;
use super::product::in_bands;
use super::reflection::{Reflection, Sequence};
use super::vector::{add_scaled, normalise};

/// The greatest ratio of singular values that is ever put down to rounding.
const NOISE_CEILING: f64 = 2e-13;

/// `W = U S V^T`, for a matrix with no more rows than columns.
pub(crate) struct Singular {
    /// `U` and `V`.
    bases: [Basis; 2],
    /// The diagonal of `S`, with any signs, in any order, and zero below the numerical rank.
    values: Vec<f64>,
}

/// The steps that take a vector to its coordinates along singular vectors.
struct Basis {
    sequences: Vec<Sequence>,
    sweeps: Sweeps,
}

impl Singular {
    /// Decomposes the matrix whose rows `fill(index, row)` writes, in parallel. Singular values
    /// below the `resolution` of its entries, relative to the greatest, count as zero.
    pub fn new(
        rows: usize,
        columns: usize,
        resolution: f64,
        fill: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Self {
        let mut entries = vec![0.0; rows * columns];
        entries.par_chunks_mut(columns).enumerate().for_each(|(index, row)| fill(index, row));
        let scale = normalise(&mut entries);

        let reflections = lq::factorise(&mut entries, columns, 0);
        let mut triangle = vec![0.0; rows * rows];
        for (index, row) in triangle.chunks_mut(rows).enumerate() {
            row[..index].copy_from_slice(&entries[index * columns..][..index]);
            row[index] = reflections[index].image;
        }
        let narrowing =
            Sequence { reflections, storage: entries, start: 0, stride: columns, span: 0..columns };

        let [left, right] = bidiagonalise(triangle, rows);
        let mut values = right.images();
        // That matrix is lower bidiagonal, so the sides change places.
        let [right_sweeps, left_sweeps] = bidiagonal::diagonalise(&mut values, &mut left.images());
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let noise =
            largest * (f64::EPSILON * (columns + 8) as f64).min(NOISE_CEILING).max(resolution);
        for value in &mut values {
            *value = if value.abs() > noise { *value * scale } else { 0.0 };
        }
        let bases = [
            Basis { sequences: vec![left], sweeps: left_sweeps },
            Basis { sequences: vec![narrowing, right], sweeps: right_sweeps },
        ];
        Self { bases, values }
    }

    /// Writes `(A^T A + ridge I)^-1 A^T residual`. `A` is `W` or `W^T`, whichever fits the lengths,
    /// and `W` if both do.
    pub fn solve(&self, residual: &[f64], ridge: f64, out: &mut [f64]) {
        let side = usize::from(residual.len() > out.len());
        let (from, to) = (&self.bases[side], &self.bases[1 - side]);
        let mut coordinates = residual.to_vec();
        from.sequences.iter().for_each(|sequence| sequence.apply(&mut coordinates));
        from.sweeps.apply(&mut coordinates);
        out.fill(0.0);
        for ((out, coordinate), &value) in out.iter_mut().zip(coordinates).zip(&self.values) {
            if value != 0.0 {
                *out = coordinate / (value + ridge / value);
            }
        }
        to.sweeps.undo(out);
        to.sequences.iter().rev().for_each(|sequence| sequence.undo(out));
    }

    /// The squared singular values, in any order.
    pub fn eigenvalues(&self) -> Vec<f64> {
        self.values.iter().map(|value| value * value).collect()
    }

    /// The sum of `s^2 / (s^2 + ridge)` over the singular values that are not zero.
    pub fn leverage(&self, ridge: f64) -> f64 {
        let values = self.values.iter().filter(|&&value| value != 0.0);
        values.map(|value| value / (value + ridge / value)).sum()
    }
}

/// The reflections of columns and of rows that make a square matrix lower bidiagonal. The images
/// of the former lie below the diagonal, and those of the latter on it.
fn bidiagonalise(mut entries: Vec<f64>, size: usize) -> [Sequence; 2] {
    let mut columns = vec![0.0; size * size];
    let (mut of_columns, mut of_rows) = (Vec::with_capacity(size), Vec::with_capacity(size));
    for index in 0..size {
        let (row, below) = entries[index * size..].split_at_mut(size);
        let (vector, next) = (&mut row[index..], index + 1);
        let reflection = Reflection::onto_axis(vector);
        of_rows.push(reflection);
        if next == size {
            break;
        }
        in_bands(below, size, |_, band| {
            band.chunks_mut(size).for_each(|row| reflection.apply(vector, &mut row[index..]));
        });

        let column = &mut columns[index * size..][next..size];
        column.iter_mut().zip(below.chunks(size)).for_each(|(entry, row)| *entry = row[index]);
        let reflection = Reflection::onto_axis(column);
        of_columns.push(reflection);
        let mut overlaps = vec![0.0; size - next];
        for (row, &entry) in below.chunks(size).zip(&*column) {
            add_scaled(&mut overlaps, -reflection.weight * entry, &row[next..]);
        }
        in_bands(below, size, |rows, band| {
            for (row, &entry) in band.chunks_mut(size).zip(&column[rows]) {
                add_scaled(&mut row[next..], entry, &overlaps);
            }
        });
    }
    [(of_columns, columns, 1), (of_rows, entries, 0)].map(|(reflections, storage, start)| {
        Sequence { reflections, storage, start, stride: size, span: start..size }
    })
}
