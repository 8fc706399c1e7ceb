//! Debiasing by a fit with no penalty, where the rows are plenty.

use super::Debiased;
use super::noise::Noise;
use crate::fit::penalised::curvature::Curvature;
use crate::linear::influences;
use crate::numeric::vector::{mean, sum_over};
use crate::operator::Shape;
use crate::solver::{Objective, Solution, Solver, Stop};
use crate::{Error, Result};

/// A coefficient that rests on fewer rows than this takes the variance of even noise, if that is larger.
const FEW_ROWS: f64 = 20.0;

/// The unpenalised estimate, with the sandwich of its leverage-corrected scores.
pub(super) fn refitted(
    objective: &Objective<'_>,
    start: &Solution,
) -> Result<Vec<Option<Debiased>>> {
    let Shape { rows, columns } = objective.matrix.shape();
    let objective = objective.clone().with_penalty_weights(&vec![0.0; columns])?;
    let solution = Solver::new().with_start(start).minimise(&objective)?;
    let is_separated =
        objective.costs.is_for_labels() && solution.objective.is_some_and(|least| least < 1e-4);
    if solution.stop == Stop::NoMinimiser || is_separated {
        return Err(Error::Unsupported {
            reason: "the data are separable, so they bound no coefficient from above",
        });
    }
    let noise = Noise::of(&objective, &solution)?;
    let mut curvature = Curvature::of(&objective, &solution)?;
    let count = curvature.loose_count();
    // Each squared score is raised by as much as the fit to its own row has shrunk it.
    let squares: Vec<f64> = match &noise.corners {
        Some(corners) => {
            let gain = curvature.live.len() as f64 / (curvature.live.len() - columns) as f64;
            corners.smooth(&mut curvature, gain * noise.response);
            solution.scores.iter().map(|score| gain * score * score).collect()
        }
        None => {
            let cavity = &noise.left_out.projections.variance;
            let gain = |row: usize| (1.0 + curvature.rows[row] * cavity[row]).min(1e6);
            (0..rows).map(|row| solution.scores[row].powi(2) * gain(row)).collect()
        }
    };
    let least = Vec::from_iter((0..count).map(|at| curvature.least_curvature(at)));
    let [variances, influences] = influences(&curvature.entries()?, &curvature.rows, &least);
    let dispersion = mean(&squares) / mean(&curvature.rows);

    let coefficient = |(at, influence): (usize, &[f64])| {
        let sum =
            |term: &dyn Fn(usize) -> f64| sum_over(rows, |row| influence[row].powi(2) * term(row));
        let (sandwich, even) = (sum(&|row| squares[row]), dispersion * variances[at]);
        // A sandwich that rests on a few rows may be far too thin.
        let share = |row: usize| (influence[row] * curvature.rows[row]).powi(2);
        let bearing = sum(&|row| curvature.rows[row]).powi(2) / sum(&share);
        let doubt = 1.0 / (1.0 + (bearing / FEW_ROWS).powi(2));
        let variance = sandwich + doubt * (even - sandwich).max(0.0);
        let is_identified = variances[at] * least[at] < 1e-3;
        is_identified
            .then(|| Debiased { estimate: solution.estimate[at], standard_error: variance.sqrt() })
    };
    noise.finish(influences.chunks(rows).enumerate().take(columns).map(coefficient).collect(), 0.0)
}
