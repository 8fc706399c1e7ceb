//! VAMP's linear step: ridge regression on the matrix, for a ridge that changes at each iteration.

mod factorisation;
mod iterative;
mod orthogonal;

pub use factorisation::Factorisation;
pub use iterative::ConjugateGradients;
pub use orthogonal::Orthogonal;

use super::form::is_worth_factorising;
use crate::operator::{Operator, Shape};
use crate::{Error, Result};

/// Ridge regression on one matrix `A`.
pub trait LinearStep: Send + Sync {
    /// The size of the matrix.
    fn shape(&self) -> Shape;

    /// Writes `(A^T A + ridge I)^-1 A^T residual`, where a ridge of zero gives the least-squares
    /// solution of least norm.
    ///
    /// `out` holds zeros or an earlier answer, from which an iterative method can start. Such a
    /// method returns its relative error if it fell short, and every other returns zero.
    fn solve(&self, residual: &[f64], ridge: f64, out: &mut [f64]) -> f64;

    /// The sum of `eigenvalue / (eigenvalue + ridge)` over the eigenvalues of `A^T A`.
    fn leverage(&self, ridge: f64) -> f64;
}

impl LinearStep for Factorisation<'_> {
    fn shape(&self) -> Shape {
        Factorisation::shape(self)
    }

    fn solve(&self, residual: &[f64], ridge: f64, out: &mut [f64]) -> f64 {
        Factorisation::solve(self, residual, ridge, out);
        0.0
    }

    fn leverage(&self, ridge: f64) -> f64 {
        Factorisation::leverage(self, ridge)
    }
}

/// The quickest form of the step for this matrix.
pub(crate) fn choose(matrix: &dyn Operator) -> Result<Box<dyn LinearStep + '_>> {
    if let Some(orthogonal) = Orthogonal::new(matrix) {
        return Ok(Box::new(orthogonal));
    }
    if is_worth_factorising(matrix) {
        match Factorisation::new(matrix) {
            Err(Error::TooLarge { .. }) => {}
            factorisation => return Ok(Box::new(factorisation?)),
        }
    }
    Ok(Box::new(ConjugateGradients::new(matrix)))
}
