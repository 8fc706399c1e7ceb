//! What the other rows say of each row's projection.

use crate::Result;
use crate::linear::Table;
use crate::numeric::mix;
use crate::numeric::roots::find_root;
use crate::numeric::vector::{product, sum_over};
use crate::solver::propagation::{Changes, linearise};
use crate::solver::{Beliefs, Problem, Solution};

/// The most by which the variances are widened.
const WIDEST: f64 = 4.0;

/// A coefficient that rests on this many rows takes half of its slope.
const FEW_ROWS: f64 = 3.0;

/// The beliefs for a `solution`, from the regression that linearises it.
///
/// A coefficient that may or may not be zero follows the data more closely than any Gaussian prior
/// would let it, so the regression's leverages are too small. They are raised until they add up to
/// the solver's own degrees of freedom, which are the slopes of its input denoiser. A coefficient
/// that rests on a few rows moves too far for its slope to hold, and keeps the regression's.
pub(super) fn beliefs(
    solution: &Solution,
    problem: &Problem<'_>,
    table: &Table,
) -> Result<Beliefs> {
    let regression = linearise(problem, table, solution, Changes::Large);
    let [mut rows, _] = regression.cavities(true);
    let bearing = regression.bearing_rows();
    let slope = |at: usize| {
        let noise = solution.evidence.variance[at];
        let secant = (1.0 + noise / regression.column_variances()[at]).recip();
        let tangent = solution.variances[at] / noise;
        mix(secant, tangent, (1.0 + (FEW_ROWS / bearing[at]).powi(2)).recip())
    };
    let freedom = sum_over(solution.variances.len(), slope);
    let odds = product(&rows.variance, regression.row_precisions());
    let excess = |factor: f64| {
        sum_over(odds.len(), |at| factor * odds[at] / (1.0 + factor * odds[at])) - freedom
    };
    let [least, most] = [1.0, WIDEST].map(|factor| (factor, excess(factor)));
    let factor = if least.1 < 0.0 && most.1 > 0.0 {
        find_root(least, most, 1e-9, |factor| Ok(excess(factor)))?
    } else if most.1 <= 0.0 {
        WIDEST
    } else {
        1.0
    };
    for ((mean, variance), score) in
        rows.mean.iter_mut().zip(&mut rows.variance).zip(&solution.scores)
    {
        *mean -= (factor - 1.0) * *variance * score;
        *variance *= factor;
    }
    Ok(rows)
}
