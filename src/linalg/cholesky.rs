//! The Cholesky factor of a positive semi-definite matrix.

use super::kernel::GROUP;
use super::product::{Combine, View, gemm, in_bands};
use super::symmetric::Symmetric;
use super::vector::{add_scaled, dot};
use crate::numeric::vector::rescale;

/// Rows that are factorised together, before the rest of the matrix is updated by a product.
const PANEL: usize = 6 * GROUP;

/// A pivot below this share of its diagonal entry is rounding error.
const LEAST_PIVOT: f64 = 1e-15;

/// The upper triangle `U` of `U^T U`. A line that depends on earlier ones is left out of every
/// solution.
pub(crate) struct Cholesky(Symmetric);

impl Cholesky {
    /// Factorises the matrix whose rows `fill(index, row)` writes. Only the upper triangle is read.
    pub fn new(size: usize, fill: impl Fn(usize, &mut [f64]) + Sync) -> Self {
        let mut matrix = Symmetric::from_rows(size, fill);
        let diagonal: Vec<f64> = matrix.diagonal().collect();
        let mut panel: Vec<f64> = Vec::new();
        for first in (0..size).step_by(PANEL) {
            let (height, width) = (PANEL.min(size - first), size - first);
            panel.clear();
            for step in 0..height {
                let row = &mut matrix.row(first + step)[first..size];
                for earlier in panel.chunks(width) {
                    add_scaled(&mut row[step..], -earlier[step], &earlier[step..]);
                }
                let pivot = row[step];
                if pivot > LEAST_PIVOT * diagonal[first + step] {
                    rescale(&mut row[step..], pivot.sqrt().recip());
                } else {
                    row.fill(0.0);
                    row[step] = f64::INFINITY;
                }
                panel.extend_from_slice(row);
            }
            if height < width {
                let rest = View::new(&panel[height..], height, width - height, width).transposed();
                matrix.update(Combine::Subtract, first + height, rest, rest);
            }
        }
        Self(matrix)
    }

    /// Whether no line was left out.
    pub fn is_definite(&self) -> bool {
        self.0.diagonal().all(f64::is_finite)
    }

    /// The log-determinant of the lines that were not left out.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self.0.diagonal().filter(|root| root.is_finite()).map(f64::ln).sum::<f64>()
    }

    /// A row of `U` from its diagonal on.
    pub fn row(&self, index: usize) -> &[f64] {
        self.0.upper(index)
    }

    /// Overwrites each column of the row-major `matrix`, of this `width`, with `U^-T` times it. A
    /// column's squared norm is then its quadratic form under the inverse.
    pub fn whiten(&self, matrix: &mut [f64], width: usize) {
        let Symmetric { storage, start, size, stride } = &self.0;
        for first in (0..*size).step_by(PANEL) {
            let height = PANEL.min(size - first);
            let (panel, rest) = matrix[first * width..].split_at_mut(height * width);
            for step in 0..height {
                let (solved, later) = panel[step * width..].split_at_mut(width);
                let row = self.row(first + step);
                rescale(solved, row[0].recip());
                later
                    .chunks_mut(width)
                    .zip(&row[1..])
                    .for_each(|(line, entry)| add_scaled(line, -entry, solved));
            }
            let right = storage.get(start + first * stride + first + height..).unwrap_or_default();
            let factor = View::new(right, height, size - first - height, *stride).transposed();
            let panel = View::new(panel, height, width, width);
            in_bands(rest, width, |rows, band| {
                gemm(Combine::Subtract, factor.rows(rows), panel, band, width)
            });
        }
    }

    /// `U^-T`, row by row.
    pub fn inverse_root(&self) -> Vec<f64> {
        let size = self.0.size;
        let mut root: Vec<f64> =
            (0..size * size).map(|at| f64::from(at % (size + 1) == 0)).collect();
        self.whiten(&mut root, size);
        root
    }

    /// The inverse of the matrix, row by row.
    pub fn inverse(&self) -> Vec<f64> {
        let (size, root) = (self.0.size, self.inverse_root());
        let (root, mut inverse) = (View::new(&root, size, size, size), vec![0.0; size * size]);
        in_bands(&mut inverse, size, |rows, band| {
            let below = root.rows(rows.start..size);
            gemm(Combine::Replace, below.transposed().rows(rows), below, band, size);
        });
        inverse
    }

    /// Overwrites `vector` with the inverse of the matrix times it.
    pub fn solve(&self, vector: &mut [f64]) {
        for index in 0..vector.len() {
            let (row, (head, tail)) = (self.row(index), vector.split_at_mut(index + 1));
            head[index] /= row[0];
            add_scaled(tail, -head[index], &row[1..]);
        }
        for index in (0..vector.len()).rev() {
            let row = self.row(index);
            vector[index] = (vector[index] - dot(&row[1..], &vector[index + 1..])) / row[0];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::gram::Gram;
    use crate::linalg::testing::{assert_close, gaussian};

    #[test]
    fn solutions_satisfy_their_equations_even_with_a_repeated_line() {
        for size in [1, 2, 7, PANEL, PANEL + 1, 150] {
            let length = 2 * size + 3;
            let mut lines = gaussian(size * length, 0);
            lines.copy_within(..length, size / 2 * length);
            let mut gram = Gram::default();
            for count in [size / 3, size] {
                gram.extend(count, length, |line, first, out| {
                    out.copy_from_slice(&lines[line * length + first..][..out.len()]);
                });
            }
            let line = |index: usize| &lines[index * length..][..length];
            let image = |vector: &[f64]| -> Vec<f64> {
                let term = |row, column| dot(line(row), line(column)) * vector[column];
                (0..size).map(|row| (0..size).map(|column| term(row, column)).sum()).collect()
            };
            let target = image(&gaussian(size, 1));
            let mut solution = target.clone();
            let factor = Cholesky::new(size, |index, row| row.copy_from_slice(gram.row(index)));
            factor.solve(&mut solution);
            let mut white: Vec<f64> =
                target.iter().flat_map(|&entry| [entry, 0.0, entry]).collect();
            factor.whiten(&mut white, 3);
            assert_close(&[dot(&white, &white)], &[2.0 * dot(&target, &solution)], 1e-12);
            assert_close(&image(&solution), &target, 1e-12);
        }
    }
}
