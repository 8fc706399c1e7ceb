//! Estimates with no bias from the penalty, and their standard errors.

use super::LeaveOneOut;

use super::curvature::{Curvature, LARGEST_SYSTEM};
use super::neighbours::{Remainder, remainders};
use crate::inflation::inflation;
use crate::linalg::gram::Gram;
use crate::linalg::product::multiply;
use crate::numeric::normal;
use crate::numeric::vector::{dot, mean, squared_norm, sum_over};
use crate::operator::{Operator, Shape, Side, can_copy_columns, products};
use crate::solver::convex::{Design, looks_independent};
use crate::solver::{Objective, Solution, Solver, Stop};
use crate::{Error, Result};

/// The fewest degrees of freedom with which the noise can be measured.
const LEAST_FREEDOM: f64 = 8.0;

/// A coefficient that rests on fewer rows than this takes the variance of even noise, if that is larger.
const FEW_ROWS: f64 = 20.0;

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
/// [`Error::Unsupported`] says why no interval can be trusted.
pub fn debias(objective: &Objective<'_>, solution: &Solution) -> Result<Vec<Option<Debiased>>> {
    let Shape { rows, columns } = objective.matrix.shape();
    let live = (0..rows).filter(|&row| objective.costs.weight(row) > 0.0).count();
    let corrected = || corrected(objective, solution);
    let refitted = || refitted(objective, solution);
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
    columns <= LARGEST_SYSTEM && can_copy_columns::<f64>(matrix, columns)
}

/// What the rows say of the noise in any estimate.
struct Noise {
    found: LeaveOneOut,

    /// The variance of the error, for a column whose entries have unit variance.
    variance: f64,
    /// What widens a Gaussian interval to Student's.
    widening: f64,
}

impl Noise {
    fn of(objective: &Objective<'_>, solution: &Solution) -> Result<Self> {
        let found = LeaveOneOut::of(objective, solution)?;
        let LeaveOneOut { response, freedom, .. } = found;
        if freedom.is_nan() || freedom < LEAST_FREEDOM {
            return Err(Error::Unsupported {
                reason: "too few rows are left free to measure the noise",
            });
        }
        let least = objective.least_mean_loss();
        if found.loss - least <= 1e-12 * least.abs()
            || solution.scores.iter().all(|&score| score == 0.0)
        {
            return Err(Error::Unsupported {
                reason: "the rows are fitted exactly, so they show no noise",
            });
        }
        let variance = squared_norm(&solution.scores) / (response * response);
        Ok(Self { found, variance, widening: 1.0 + 1.25 / freedom + 1.5 / (freedom * freedom) })
    }

    /// Rescales a classifier's estimates. `pull` is the scores' squared product with the whitened columns.
    fn finish(
        &self,
        objective: &Objective<'_>,
        solution: &Solution,
        pull: f64,
        mut found: Vec<Option<Debiased>>,
    ) -> Result<Vec<Option<Debiased>>> {
        let mut factor = 1.0;
        if objective.costs.is_for_labels() {
            // The variance of the projections on the debiased estimate, less that of its errors.
            let cavity = &self.found.projections.mean;
            let rows = self.found.left_out(objective);
            let own = rows.spread(objective.has_intercept);
            let cross = dot(&solution.scores, &solution.project_means(objective.matrix))
                / self.found.response;
            let signal = own + 2.0 * cross + pull / self.found.response.powi(2)
                - found.iter().flatten().count() as f64 * self.variance;
            let (costs, steps) = (&objective.costs, &self.found.projections.variance);
            let score = |row: usize, label| {
                -costs.proximal_for(row, label, cavity[row], steps[row].max(1e-30)).envelope.slope
            };
            let (found, is_shown) = inflation(&rows, score, signal)?;
            let reason = "the labels are too nearly noiseless to set the scale of the coefficients";
            factor = is_shown.then_some(found).ok_or(Error::Unsupported { reason })?;
        }
        for found in found.iter_mut().flatten() {
            (found.estimate, found.standard_error) =
                (found.estimate / factor, found.standard_error * self.widening / factor);
        }
        let is_sound =
            |found: &Debiased| found.estimate.is_finite() && found.standard_error.is_normal();
        let found: Vec<_> = found.into_iter().map(|found| found.filter(is_sound)).collect();
        let reason = "no column stands apart from the others";
        if found.iter().any(Option::is_some) {
            Ok(found)
        } else {
            Err(Error::Unsupported { reason })
        }
    }
}

/// The unpenalised estimate, with the sandwich of its leverage-corrected scores.
fn refitted(objective: &Objective<'_>, start: &Solution) -> Result<Vec<Option<Debiased>>> {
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
    let (count, cavity) = (curvature.loose_count(), &noise.found.projections.variance);
    let square = |row: usize| {
        solution.scores[row].powi(2) * (1.0 + curvature.rows[row] * cavity[row]).min(1e6)
    };
    let mut squares: Vec<f64> = (0..rows).map(square).collect();
    if let Some(corners) = &noise.found.corners {
        let gain = rows as f64 / (rows - columns) as f64;
        squares = solution.scores.iter().map(|score| gain * score * score).collect();
        // The rows beside the corners stand for the curvature of them all, evenly if they are few.
        let own = (1.0 - 2.0 * count as f64 / corners.rows.len() as f64).max(0.0);
        let total = gain * noise.found.response;
        curvature.rows.fill((1.0 - own) * total / rows as f64);
        corners
            .rows
            .iter()
            .for_each(|&(row, bend)| curvature.rows[row] += own * total * bend / corners.curvature);
    }
    let (entries, factor) = curvature.factorise();
    let (inverse, dispersion) = (factor.inverse(), mean(&squares) / mean(&curvature.rows));
    // What each row's score does to each coefficient.
    let mut influences = vec![0.0; entries.len()];
    multiply(count, count, rows, &inverse, &entries, &mut influences);

    let coefficient = |(at, influence): (usize, &[f64])| {
        let sum =
            |term: &dyn Fn(usize) -> f64| sum_over(rows, |row| influence[row].powi(2) * term(row));
        let (sandwich, even) = (sum(&|row| squares[row]), dispersion * inverse[at * (count + 1)]);
        // A sandwich that rests on a few rows may be far too thin.
        let share = |row: usize| (influence[row] * curvature.rows[row]).powi(2);
        let bearing = sum(&|row| curvature.rows[row]).powi(2) / sum(&share);
        let doubt = 1.0 / (1.0 + (bearing / FEW_ROWS).powi(2));
        let variance = sandwich + doubt * (even - sandwich).max(0.0);
        let is_identified = inverse[at * (count + 1)] * curvature.least_curvature(at) < 1e-3;
        is_identified
            .then(|| Debiased { estimate: solution.estimate[at], standard_error: variance.sqrt() })
    };
    noise.finish(
        &objective,
        &solution,
        0.0,
        influences.chunks(rows).enumerate().take(columns).map(coefficient).collect(),
    )
}

/// Moves each coefficient by the scores' pull on what is its own in its column.
fn corrected(objective: &Objective<'_>, solution: &Solution) -> Result<Vec<Option<Debiased>>> {
    let noise = Noise::of(objective, solution)?;
    let (matrix, Shape { rows, columns }) = (objective.matrix, objective.matrix.shape());
    let design = Design::new(matrix, objective.has_intercept);
    let pulls = &products(&design, Side::Columns, &solution.scores)[..columns];
    let fits = can_factorise(matrix) && Shape::new(2 * columns, columns).fitting::<f64>().is_ok();
    let remainders = if fits {
        let (mut entries, mut gram) = (vec![0.0; rows * columns], Gram::default());
        design.copy_lines(Side::Columns, &(0..columns).collect::<Vec<_>>(), &mut entries);
        gram.extend_weighted(&entries, &vec![1.0; rows]);
        remainders(&gram, pulls, rows)
    } else if looks_independent(&design, 0.1) {
        let whole = |(&pull, norm): (&f64, &f64)| {
            Some(Remainder { pull, variance: norm * norm / rows as f64 })
        };
        pulls.iter().zip(&design.norms).map(whole).collect()
    } else {
        return Err(Error::Unsupported {
            reason: "the columns are correlated, and more than 8000 or too large to copy",
        });
    };
    let is_live = |at: usize| design.is_live(at);
    if 2 * remainders.iter().flatten().count() < (0..columns).filter(|&at| is_live(at)).count() {
        return Err(Error::Unsupported {
            reason: "most columns depend on too many others, for so few rows",
        });
    }

    let mut whitened_pull = 0.0;
    let coefficient = |(at, remainder): (usize, Option<Remainder>)| {
        let Remainder { pull, variance } = remainder.filter(|_| is_live(at))?;
        whitened_pull += pulls[at] * pull / variance;
        let estimate = solution.estimate[at] + pull / (variance * noise.found.response);
        Some(Debiased { estimate, standard_error: (noise.variance / variance).sqrt() })
    };
    let found = remainders.into_iter().enumerate().map(coefficient).collect();
    noise.finish(objective, solution, whitened_pull, found)
}
