//! Estimates with no bias from the penalty, and their standard errors.

mod correction;
mod neighbours;
mod noise;
mod refit;

use super::live_rows;
use crate::Result;
use crate::loss::Loss;
use crate::numeric::normal;
use crate::operator::{Operator, can_copy_columns};
use crate::penalty::Penalty;
use crate::solver::{Objective, Solution, plan};
use noise::LEAST_FREEDOM;

/// An estimate of one coefficient whose error is Gaussian, with mean zero.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Debiased {
    /// The estimate.
    pub estimate: f64,
    /// Its standard error. The 95% interval reaches 1.96 of these on each side.
    pub standard_error: f64,
}

impl Debiased {
    /// The chance of an estimate this far from zero, were the coefficient zero.
    pub fn p_value(&self) -> f64 {
        2.0 * normal::tail((self.estimate / self.standard_error).abs())
    }
}

/// Removes the penalty's bias from a converged `solution`. A coefficient that the data cannot tell
/// from the others has no entry. For labels, the estimates are those of a logistic model.
///
/// With two rows for each column it refits with no penalty, which suits any matrix. With fewer it
/// corrects the solution (Bellec and Zhang, 2022), which needs each column to depend on few others.
///
/// # Errors
///
/// [`Error::Unsupported`](crate::Error::Unsupported) says why no interval can be trusted.
pub fn debias(
    objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
    solution: &Solution,
) -> Result<Vec<Option<Debiased>>> {
    correct_or_refit(&objective.as_dyn(), solution)
}

fn correct_or_refit(
    objective: &Objective<'_>,
    solution: &Solution,
) -> Result<Vec<Option<Debiased>>> {
    let (live, columns) = (live_rows(objective).len(), objective.matrix.shape().columns);
    let corrected = || correction::corrected(objective, solution);
    let refitted = || refit::refitted(objective, solution);
    if !can_factorise(objective.matrix)
        || live < columns + LEAST_FREEDOM as usize + 2
        || !solution.converged()
    {
        corrected()
    } else if live >= 2 * columns {
        refitted().or_else(|reason| corrected().map_err(|_| reason))
    } else {
        corrected().or_else(|_| refitted())
    }
}

fn can_factorise(matrix: &dyn Operator) -> bool {
    let columns = matrix.shape().columns;
    columns <= plan::GRAM_COLUMNS && can_copy_columns::<f64>(matrix, columns)
}
