//! The tridiagonal form of a positive semi-definite matrix, and shifted solves with it.

use super::bisection;
use super::kernel::{self, GROUP, Lines};
use super::lq::{self, Chain};
use super::product::{Combine, View};
use super::reflection::{Reflection, Sequence};
use super::simd_level;
use super::symmetric::Symmetric;
use super::vector::{add_scaled, dot};
use crate::numeric::vector::rescale;

/// Reflections that reach the rest of the matrix together.
const PANEL: usize = 4 * GROUP;

/// The parts of a product with a vector, where their number may not follow the threads.
const REPEATABLE_STRIPES: usize = 8;

/// `G = Q T Q^T`, where `Q` is a sequence of reflections and `T` is tridiagonal.
pub(crate) struct Tridiagonal {
    basis: Sequence,
    /// The diagonal of `T / scale`. The entries beside it are the reflections' images.
    diagonal: Vec<f64>,
    scale: f64,
}

/// A tridiagonal matrix as `L D L^T`, where `L` has ones on its diagonal.
pub(crate) struct Shifted {
    /// The entry before the diagonal in each row of `L`, which is zero for the first.
    pub ratios: Vec<f64>,
    /// The diagonal of `D`.
    pub pivots: Vec<f64>,
}

impl Tridiagonal {
    /// Reduces the matrix in place, by the blocked method of Dongarra, Hammarling and Sorensen.
    pub fn new(matrix: Symmetric) -> Self {
        Self::reduce(matrix, rayon::current_num_threads())
    }

    /// The same, with rounding that does not depend on the number of threads.
    pub(super) fn repeatable(matrix: Symmetric) -> Self {
        Self::reduce(matrix, REPEATABLE_STRIPES)
    }

    fn reduce(mut matrix: Symmetric, stripes: usize) -> Self {
        let (scale, size) = (matrix.normalise(), matrix.size);
        let mut reflections = Vec::with_capacity(size);
        for first in (0..size).step_by(PANEL) {
            let mut pending = Pending::new(first, matrix.stride);
            for index in first..size.min(first + PANEL) {
                pending.update_row(index, matrix.row(index));
                if index + 1 < size {
                    reflections.push(pending.eliminate(index, &mut matrix, stripes));
                }
            }
            if first + PANEL < size {
                pending.update_rest(&mut matrix);
            }
        }
        let diagonal = matrix.diagonal().collect();
        let Symmetric { storage, start, stride, .. } = matrix;
        let basis = Sequence { reflections, storage, start: start + 1, stride, span: 1..size };
        Self { basis, diagonal, scale }
    }

    /// The eigenvalues in ascending order, with those that are lost in rounding set to zero.
    pub fn eigenvalues(&self) -> Vec<f64> {
        let mut values = bisection::eigenvalues(&self.diagonal, &self.basis.images());
        let noise = 4.0 * f64::EPSILON * values[values.len() - 1];
        for value in &mut values {
            *value = if *value > noise { *value * self.scale } else { 0.0 };
        }
        values
    }

    /// The diagonal of `T / scale`, the entries beside it, and `scale`.
    pub(super) fn bands(&self) -> (Vec<f64>, Vec<f64>, f64) {
        (self.diagonal.clone(), self.basis.images(), self.scale)
    }

    /// `Q^T`, row by row.
    pub fn rotation(&self) -> Vec<f64> {
        let (size, Sequence { reflections, storage, start, stride, .. }) =
            (self.diagonal.len(), &self.basis);
        let mut rotation = vec![0.0; size * size];
        rotation.iter_mut().step_by(size + 1).for_each(|entry| *entry = 1.0);
        // From the last panel back, each chain meets only the rows and columns after its first.
        for (index, reflections) in reflections.chunks(lq::PANEL).enumerate().rev() {
            let first = index * lq::PANEL;
            let row = |at: usize| &storage[start - 1 + at * stride..][..size];
            let panel: Vec<f64> =
                (first..first + reflections.len()).flat_map(row).copied().collect();
            Chain::new(&panel, size, first + 1, reflections)
                .inverse()
                .apply(&mut rotation[(first + 1) * size..]);
        }
        rotation
    }

    /// The factors of `T + shift I`, which must be positive definite and so needs no pivoting.
    pub fn shifted(&self, shift: f64) -> Shifted {
        let (mut ratios, mut pivots) = (vec![0.0], vec![self.diagonal[0] * self.scale + shift]);
        for (index, reflection) in self.basis.reflections.iter().enumerate() {
            let beside = reflection.image * self.scale;
            ratios.push(beside / pivots[index]);
            pivots.push(self.diagonal[index + 1] * self.scale + shift - ratios[index + 1] * beside);
        }
        Shifted { ratios, pivots }
    }

    /// Multiplies `vector` by `(G + shift I)^-1`, which must be positive definite.
    pub fn solve(&self, shift: f64, vector: &mut [f64]) {
        self.basis.apply(vector);
        let Shifted { ratios, pivots } = self.shifted(shift);
        for index in 1..vector.len() {
            vector[index] -= ratios[index] * vector[index - 1];
        }
        vector.iter_mut().zip(pivots).for_each(|(entry, pivot)| *entry /= pivot);
        for index in (1..vector.len()).rev() {
            vector[index - 1] -= ratios[index] * vector[index];
        }
        self.basis.undo(vector);
    }
}

/// A panel's reflections, each of which has yet to add `v w^T + w v^T` to the matrix.
struct Pending {
    /// `v` and `w` for each reflection in turn, from column `first` on.
    pairs: Vec<f64>,
    first: usize,
    length: usize,
}

impl Pending {
    fn new(first: usize, stride: usize) -> Self {
        let length = stride - first;
        Self { pairs: Vec::with_capacity(2 * PANEL * length), first, length }
    }

    fn lines(&self) -> Lines<'_, f64> {
        Lines { entries: &self.pairs, length: self.length }
    }

    fn count(&self) -> usize {
        self.pairs.len() / self.length
    }

    /// Adds each line to `out`, weighted by `overlap` of its partner.
    fn add_to(&self, out: &mut [f64], overlap: impl Fn(usize) -> f64) {
        let weights: Vec<f64> = (0..self.count()).map(|line| overlap(line ^ 1)).collect();
        kernel::accumulate(simd_level(), self.lines(), &weights, out, &[]);
    }

    fn update_row(&self, index: usize, row: &mut [f64]) {
        self.add_to(&mut row[self.first..], |line| {
            self.pairs[line * self.length + index - self.first]
        });
    }

    /// Takes on the reflection that clears an updated row beyond the entry beside its diagonal.
    fn eliminate(&mut self, index: usize, matrix: &mut Symmetric, stripes: usize) -> Reflection {
        let (size, done) = (matrix.size, index + 1 - self.first);
        let tail = &mut matrix.row(index)[index + 1..size];
        let reflection = Reflection::onto_axis(tail);
        let [mut vector, mut partner] = [(); 2].map(|()| vec![0.0; self.length]);
        vector[done..][..tail.len()].copy_from_slice(tail);

        // With `p = weight G v`, the partner is `w = weight (p . v) v / 2 - p`.
        let skipped = done / GROUP * GROUP;
        matrix.multiply(stripes, self.first + skipped, &vector[skipped..], &mut partner[skipped..]);
        let mut overlaps = vec![0.0; self.count()];
        kernel::multiply(simd_level(), self.lines(), &vector, &mut overlaps);
        self.add_to(&mut partner, |line| overlaps[line]);
        partner[..done].fill(0.0);
        rescale(&mut partner, -reflection.weight);
        let along = -0.5 * reflection.weight * dot(&partner, &vector);
        add_scaled(&mut partner, along, &vector);

        self.pairs.extend(vector);
        self.pairs.extend(partner);
        reflection
    }

    /// Updates the rows below a full panel.
    fn update_rest(&self, matrix: &mut Symmetric) {
        let partners = (0..self.count()).map(|line| self.lines().range(line ^ 1, 1).entries);
        let swapped = partners.collect::<Vec<_>>().concat();
        let [left, right] = [&self.pairs, &swapped].map(|lines| {
            View::new(lines, self.count(), self.length, self.length)
                .columns(PANEL..self.length)
                .transposed()
        });
        matrix.update(Combine::Add, self.first + PANEL, left, right);
    }
}
