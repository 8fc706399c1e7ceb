//! The strength with the least leave-one-out loss.

use std::ops::ControlFlow;

use super::LeaveOneOut;
use crate::numeric::vector::squared_norm;
use crate::operator::{Side, products};
use crate::solver::convex::Design;
use crate::solver::{Objective, Solution, Solver};
use crate::{Error, Result};

/// The search goes through three times the default range of strengths, at most.
const POINTS_IN_RANGE: usize = 31;
const POINTS: i32 = 91;

/// With so many rows for each column the loss has a broad floor, and it skips points.
const TALL: usize = 1000;
const TALL_STRIDE: usize = 3;

/// It ends once the loss is this far above its least for a few points, or has long been flat.
const RISE: f64 = 0.03;
const RISING_POINTS: usize = 4;
const FLAT_POINTS: usize = 10;

/// A bound on how often noise alone keeps it going.
const FALSE_ALARMS: f64 = 0.1;

/// The outcome of a search for the best strength.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The strength with the least leave-one-out loss.
    pub strength: f64,
    /// The solution there.
    pub solution: Solution,
    /// Its leave-one-out predictions, unless the solver stopped short even at the first strength.
    pub leave_one_out: Option<LeaveOneOut>,
    /// Every strength that was tried, from the largest.
    pub tried: Vec<TuningPoint>,
}

/// One strength of a search.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TuningPoint {
    /// What multiplied the penalty.
    pub strength: f64,
    /// The leave-one-out loss.
    pub loss: f64,
}

/// Follows the regularisation path until the leave-one-out loss has passed its least, calling
/// `observer` at each strength. It needs no refits and no folds.
pub fn tune(
    solver: &Solver,
    objective: &Objective<'_>,
    mut observer: impl FnMut(&TuningPoint) + Send,
) -> Result<Tuned> {
    let range = objective.strengths(POINTS_IN_RANGE)?;
    let shape = objective.matrix.shape();
    let stride = if shape.rows / TALL >= shape.columns { TALL_STRIDE } else { 1 };
    let falling = (0..POINTS).step_by(stride).map(|at| range[0] * (range[1] / range[0]).powi(at));
    let strengths: Vec<f64> = falling.take_while(|&strength| strength > 1e-60).collect();
    let (mut best, mut tried) = (None::<(f64, Solution, LeaveOneOut)>, Vec::new());
    let most_parameters = shape.rows.min(shape.columns) as f64;
    let floor = objective.least_mean_loss();
    let design = Design::new(objective.matrix, objective.has_intercept);
    let (mut failure, mut rising, mut flat) = (None, 0, 0);
    solver.follow_path(objective, &strengths, |strength, solution| {
        let found = objective
            .clone()
            .with_strength(strength)
            .and_then(|at| LeaveOneOut::of(&at, &solution));
        let found = match found {
            Ok(found) => found,
            Err(reason) => {
                failure =
                    Some(if solution.converged() { Err(reason) } else { Ok((strength, solution)) });
                return ControlFlow::Break(());
            }
        };
        let (point, least) = (
            TuningPoint { strength, loss: found.loss },
            best.as_ref().map_or(f64::INFINITY, |best| best.2.loss),
        );
        observer(&point);
        tried.push(point);

        let unit = least.min(point.loss) - floor;
        rising = if point.loss > least + RISE * unit { rising + stride } else { 0 };
        // Until the fit has nearly all its parameters, columns in small units may be waiting.
        let is_saturated = found.parameters >= 0.9 * most_parameters;
        flat = if point.loss < least - 1e-3 * unit || !is_saturated { 0 } else { flat + stride };
        let is_over = (rising >= RISING_POINTS || flat >= FLAT_POINTS)
            && !leaves_signal(&design, &solution.scores);
        if point.loss < least {
            best = Some((strength, solution, found));
        }
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let (strength, solution, leave_one_out) = match best {
        Some((strength, solution, found)) => (strength, solution, Some(found)),
        None => {
            let reason = "the columns are too small for any strength to be tried";
            let (strength, solution) = failure.unwrap_or(Err(Error::Unsupported { reason }))?;
            (strength, solution, None)
        }
    };
    Ok(Tuned { strength, solution, leave_one_out, tried })
}

/// Whether some column follows the `scores` more closely than chance allows. The penalty is then
/// still holding back a column in small units, whatever those in large ones have done to the loss.
fn leaves_signal(design: &Design<'_>, scores: &[f64]) -> bool {
    let pulls = products(design, Side::Columns, scores);
    let noise = squared_norm(scores) / scores.len() as f64;
    let chance = 2.0 * (pulls.len() as f64 / FALSE_ALARMS).ln() * noise;
    pulls.iter().zip(&design.norms).any(|(pull, norm)| (pull / norm).powi(2) > chance)
}
