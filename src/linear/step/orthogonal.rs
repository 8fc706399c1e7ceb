use super::LinearStep;
use crate::debug::debug_fields;
use crate::numeric::vector::rescale;
use crate::operator::{Operator, Shape};

/// The linear step in closed form, for a matrix whose singular values are all equal.
pub struct Orthogonal<'a> {
    matrix: &'a dyn Operator,
    eigenvalue: f64,
}

debug_fields!(Orthogonal<'_> { eigenvalue });

impl<'a> Orthogonal<'a> {
    /// `None` unless the matrix has a [common singular value](Operator::common_singular_value).
    pub fn new(matrix: &'a dyn Operator) -> Option<Self> {
        matrix.common_singular_value().map(|value| Self { matrix, eigenvalue: value * value })
    }
}

impl LinearStep for Orthogonal<'_> {
    fn shape(&self) -> Shape {
        self.matrix.shape()
    }

    fn solve(&self, residual: &[f64], ridge: f64, out: &mut [f64]) -> f64 {
        self.matrix.apply_transpose(residual, out);
        let shrink = (self.eigenvalue + ridge).recip();
        rescale(out, shrink);
        0.0
    }

    fn leverage(&self, ridge: f64) -> f64 {
        let Shape { rows, columns } = self.shape();
        rows.min(columns) as f64 * self.eigenvalue / (self.eigenvalue + ridge)
    }
}
