//! Ridge regression's exact leave-one-out losses, at every strength from one factorisation.

use super::choice::least;
use super::curve::Curve;
use crate::linear::{RidgeFit, Ridges, System};
use crate::numeric::vector::{add_scaled, mean, product, sum_over};
use crate::operator::{Dense, Operator, Order, Shape, Side, products};
use crate::solver::convex::Design;
use crate::solver::{Objective, Start};

/// A path has ended once a step adds fewer degrees of freedom than this.
const SATURATED: f64 = 0.01;

/// The fit at the best strength.
pub(super) struct BestRidge {
    /// The minimiser, for a solver to certify.
    pub start: Start,
    /// How far a unit score would move each row, once it is left out.
    pub variances: Vec<f64>,
}

/// Follows a `curve` down the `strengths`. It gives nothing unless the objective is ridge
/// regression, at strengths that one factorisation resolves.
pub(super) fn follow(
    objective: &Objective<'_>,
    strengths: &[f64],
    curve: &mut Curve<'_>,
) -> Option<BestRidge> {
    let (costs, y) = (&objective.costs, objective.costs.observations());
    let design = Design::new(objective.matrix, objective.has_intercept);
    let ridges = objective.regulariser.at(1.0, design.shape().columns).ridges()?;
    let variances = Vec::from_iter(ridges.iter().map(|ridge| ridge.recip()));
    let precisions = costs.all_weights();
    let roots = Vec::from_iter(precisions.iter().map(|weight| weight.sqrt()));
    // The intercept would lose digits of the residuals.
    let centre = if design.has_intercept() { mean(y) } else { 0.0 };
    let targets = Vec::from_iter(y.iter().map(|y| y - centre));
    let path = Ridges::new(&design, [&precisions, &variances], &targets)?;

    let (mut best, mut freedom, mut may_end) = (None, f64::INFINITY, false);
    for (at, &strength) in strengths.iter().enumerate() {
        let Some(fit) = path.at(strength) else {
            may_end.then_some(())?;
            break;
        };
        let RidgeFit { residuals, slacks } = &fit;
        let left_out =
            |row: usize| y[row] - residuals[row] / slacks[row] / roots[row].max(f64::MIN_POSITIVE);
        curve.record(strength, &Vec::from_iter((0..y.len()).map(left_out)));
        may_end =
            curve.points_to_go() == 0 && (may_end || curve.is_over(&product(residuals, &roots)));
        let before = std::mem::replace(&mut freedom, sum_over(y.len(), |row| slacks[row]));
        if least(&curve.points) == Some(at) {
            best = Some((strength, fit));
        }
        // Strengths are cheap here, and signal may lie in the last direction to be freed.
        let fewest = y.len().saturating_sub(variances.len()) as f64;
        if may_end && before - freedom < SATURATED && freedom < fewest + 0.5 {
            break;
        }
    }
    drop(path);
    let (strength, RidgeFit { residuals, slacks }) = best?;

    // The ridge balances the scores' pulls, and the free columns fit what that leaves.
    let scores = product(&residuals, &roots);
    let mut unknowns = products(&design, Side::Columns, &scores);
    let gain = |ridge: f64| if ridge > 0.0 { (strength * ridge).recip() } else { 0.0 };
    unknowns.iter_mut().zip(&ridges).for_each(|(pull, &ridge)| *pull *= gain(ridge));
    let free = Vec::from_iter((0..ridges.len()).filter(|&at| ridges[at] == 0.0));
    if !free.is_empty() {
        let (mut entries, mut rest) = (vec![0.0; free.len() * y.len()], targets);
        design.copy_lines(Side::Columns, &free, &mut entries);
        add_scaled(&mut rest, -1.0, &products(&design, Side::Rows, &unknowns));
        let columns =
            Dense::unmeasured(entries, Shape::new(y.len(), free.len()), Order::ColumnMajor);
        let found =
            System::new(&columns, &precisions, &vec![f64::INFINITY; free.len()]).ok()?.fit(&rest);
        free.iter().zip(found).for_each(|(&at, value)| unknowns[at] = value);
    }
    let intercept = design.intercept(&unknowns) + centre;
    unknowns.truncate(objective.matrix.shape().columns);
    let variance = |row: usize| (slacks[row].recip() - 1.0).max(0.0) / precisions[row].max(1e-200);
    let variances = (0..y.len()).map(variance).collect();
    Some(BestRidge { start: Start::at_minimum(unknowns, intercept, scores), variances })
}
