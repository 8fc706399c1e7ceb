//! The LQ factorisation, by blocks of Householder reflections.

use super::product::{Combine, View, gemm, in_bands};
use super::reflection::Reflection;
use super::vector::dot;

/// Rows whose reflections are applied together.
pub(super) const PANEL: usize = 64;

/// The same, within a panel.
const STRIP: usize = 8;

/// Factorises some rows of length `columns`, the first of which has its diagonal at `first`.
///
/// Each row is left with its part of `L` before the diagonal, and its reflection's vector from
/// there on. The diagonal of `L` is the reflections' images.
pub(super) fn factorise(entries: &mut [f64], columns: usize, first: usize) -> Vec<Reflection> {
    let rows = entries.len() / columns;
    let height = [PANEL, STRIP].into_iter().find(|&height| height < rows).unwrap_or(1);
    let mut reflections = Vec::with_capacity(rows);
    for start in (0..rows).step_by(height) {
        let (panel, below) =
            entries[start * columns..].split_at_mut(height.min(rows - start) * columns);
        let diagonal = first + start;
        if height == 1 {
            let reflection = Reflection::onto_axis(&mut panel[diagonal..]);
            for row in below.chunks_mut(columns) {
                reflection.apply(&panel[diagonal..], &mut row[diagonal..]);
            }
            reflections.push(reflection);
        } else {
            reflections.extend(factorise(panel, columns, diagonal));
            if !below.is_empty() {
                Chain::new(panel, columns, diagonal, &reflections[start..]).apply(below);
            }
        }
    }
    reflections
}

/// The product of a panel's reflections, as `I - V^T T V` (Schreiber and Van Loan's compact form).
pub(super) struct Chain {
    /// `V`, without the zero columns before `first`.
    vectors: Vec<f64>,
    /// `T`.
    triangle: Vec<f64>,
    count: usize,
    first: usize,
    columns: usize,
}

impl Chain {
    pub fn new(panel: &[f64], columns: usize, first: usize, reflections: &[Reflection]) -> Self {
        let (count, length) = (reflections.len(), columns - first);
        let mut vectors = Vec::with_capacity(count * length);
        for (index, row) in panel.chunks(columns).enumerate() {
            vectors.resize(index * length + index, 0.0);
            vectors.extend_from_slice(&row[first + index..]);
        }
        let [mut overlaps, mut triangle] = [(); 2].map(|()| vec![0.0; count * count]);
        let view = View::new(&vectors, count, length, length);
        gemm(Combine::Replace, view, view.transposed(), &mut overlaps, count);
        for (index, row) in triangle.chunks_mut(count).enumerate() {
            row[index] = reflections[index].weight;
            for later in index + 1..count {
                row[later] = -reflections[later].weight * dot(row, &overlaps[later * count..]);
            }
        }
        Self { vectors, triangle, count, first, columns }
    }

    /// The same reflections in the opposite order.
    pub fn inverse(self) -> Self {
        let count = self.count;
        let transposed =
            (0..count * count).map(|at| self.triangle[at % count * count + at / count]);
        Self { triangle: transposed.collect(), ..self }
    }

    /// Reflects each of the rows.
    pub fn apply(&self, entries: &mut [f64]) {
        let Self { count, first, columns, .. } = *self;
        let length = columns - first;
        let vectors = View::new(&self.vectors, count, length, length);
        let triangle = View::new(&self.triangle, count, count, count);
        in_bands(entries, columns, |rows, band| {
            let (rows, band) = (rows.len(), &mut band[first..]);
            let [mut overlaps, mut weights] = [(); 2].map(|()| vec![0.0; rows * count]);
            let lines = View::new(band, rows, length, columns);
            gemm(Combine::Replace, lines, vectors.transposed(), &mut overlaps, count);
            let overlaps = View::new(&overlaps, rows, count, count);
            gemm(Combine::Replace, overlaps, triangle, &mut weights, count);
            let weights = View::new(&weights, rows, count, count);
            gemm(Combine::Subtract, weights, vectors, band, columns);
        });
    }
}
