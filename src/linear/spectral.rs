//! The spectral form: the singular basis of `W^1/2 A D^-1/2`, in which every ridge is diagonal.

use rayon::prelude::*;

use super::Basis;
use super::form::shorter_side;
use super::inverse::{Inverse, Weights, is_live, log_product};
use super::table::scaled_copy;
use crate::linalg::vector::{add_scaled, dot};
use crate::numeric::vector::{product, squared_norm, sum_over};
use crate::operator::{Operator, Order, Side};
use crate::{Error, Result};

/// Eigenvalues below this share of the greatest are rounding error in the Gram matrix.
const RESOLUTION: f64 = 1e-14;

/// The variances must be finite.
pub(super) struct Spectral {
    basis: Basis,
    /// The square roots of the weights.
    roots: Weights,
    /// The dimension of the null space, among the live coefficients.
    nullity: usize,
    ridge: f64,
}

impl Spectral {
    pub fn new(matrix: &dyn Operator, weights: Weights) -> Result<Self> {
        let (shape, side) = (matrix.shape(), shorter_side(matrix.shape()));
        let root = |weight: f64| if is_live(weight) { weight.sqrt() } else { 0.0 };
        let roots = weights.map(|weights| weights.into_iter().map(root).collect());
        let entries = scaled_copy(matrix, side, &roots)?;
        let mean_square = squared_norm(&entries) / entries.len() as f64;
        if !mean_square.is_finite() {
            return Err(Error::MatrixScale { mean_square });
        }
        let basis = Basis::new(&entries, shape, Order::from_major(side), RESOLUTION);
        let live = roots[Side::Columns].iter().filter(|&&root| root > 0.0).count();
        let nullity = live.saturating_sub(basis.eigenvalues.len());
        Ok(Self { basis, roots, nullity, ridge: 1.0 })
    }

    /// A line's coordinates in the basis.
    fn line(&self, side: Side, at: usize) -> &[f64] {
        let Basis { eigenvalues, rows, columns } = &self.basis;
        &[rows, columns][side][at * eigenvalues.len()..][..eigenvalues.len()]
    }

    fn factors(&self, factor: impl Fn(f64) -> f64) -> Vec<f64> {
        self.basis.eigenvalues.iter().map(|&value| factor(value)).collect()
    }

    /// The inverse is `C diag(factors) C^T + rest I`, where `C` is the basis's columns.
    fn inverse(&self) -> (Vec<f64>, f64) {
        let ridge = self.ridge;
        if self.nullity == 0 {
            return (self.factors(|value| value.recip() / (value + ridge)), 0.0);
        }
        (self.factors(|value| -ridge.recip() / (value + ridge)), ridge.recip())
    }

    /// Takes a vector on one side into the basis, and with these `factors` on to the coefficients.
    fn through(&self, side: Side, vector: &[f64], factors: &[f64]) -> Vec<f64> {
        let roots = &self.roots[Side::Columns];
        if factors.is_empty() {
            return vec![0.0; roots.len()];
        }
        let mut coordinates = vec![0.0; factors.len()];
        for (at, (entry, root)) in vector.iter().zip(&self.roots[side]).enumerate() {
            add_scaled(&mut coordinates, entry * root, self.line(side, at));
        }
        let coordinates = product(&coordinates, factors);
        let entry = |(at, root)| root * dot(self.line(Side::Columns, at), &coordinates);
        roots.iter().enumerate().map(entry).collect()
    }

    /// Each line's sum of squared coordinates, with these `factors`.
    fn forms(&self, side: Side, factors: &[f64]) -> Vec<f64> {
        let form = |at| {
            let line = self.line(side, at);
            sum_over(line.len(), |index| line[index] * line[index] * factors[index])
        };
        (0..self.roots[side].len()).into_par_iter().with_min_len(256).map(form).collect()
    }
}

impl Inverse for Spectral {
    fn set_ridge(&mut self, ridge: f64) {
        self.ridge = ridge;
    }

    fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let ((factors, rest), roots) = (self.inverse(), &self.roots[Side::Columns]);
        let mut solution = self.through(Side::Columns, vector, &factors);
        add_scaled(&mut solution, rest, &product(roots, &product(roots, vector)));
        solution
    }

    fn fit(&self, targets: &[f64]) -> Vec<f64> {
        self.through(Side::Rows, targets, &self.factors(|value| (value + self.ridge).recip()))
    }

    fn diagonal(&self) -> Vec<f64> {
        let (factors, rest) = self.inverse();
        let forms = self.forms(Side::Columns, &factors);
        let entry = |(form, root): (&f64, &f64)| root * root * (form + rest).max(RESOLUTION * rest);
        forms.iter().zip(&self.roots[Side::Columns]).map(entry).collect()
    }

    fn leverages(&self) -> Vec<f64> {
        self.forms(Side::Rows, &self.factors(|value| value / (value + self.ridge)))
    }

    fn log_determinant(&self) -> f64 {
        log_product(&self.factors(|value| value + self.ridge))
            + self.nullity as f64 * self.ridge.ln()
            - 2.0 * log_product(&self.roots[Side::Columns])
    }
}
