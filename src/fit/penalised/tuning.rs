//! The strength with the least leave-one-out loss.

use std::ops::ControlFlow;

use super::LeaveOneOut;
use super::ridge::RidgePath;
use crate::loss::Loss;
use crate::numeric::vector::squared_norm;
use crate::operator::{Operator, Side, products};
use crate::penalty::Penalty;
use crate::solver::convex::Design;
use crate::solver::{Method, Objective, Solution, Solver};
use crate::{Error, Result};

/// The search has this many points in the default range of strengths, and goes on to three times
/// that range at most.
const POINTS_IN_RANGE: usize = 31;
const POINTS: i32 = 91;

/// With so many rows for each column the loss has a broad floor, and it skips points.
const TALL: usize = 1000;
const TALL_STRIDE: usize = 3;

/// It ends once the loss is this far above its least for a few points, or has long been flat.
const RISE: f64 = 0.03;
const RISING_POINTS: usize = 4;
const FLAT_POINTS: usize = 10;

/// With fewer degrees of freedom left than this, a second fall in the loss may be luck.
const LEAST_FREEDOM: f64 = 20.0;

/// A search is as good as finished once only this share of the first loss is left.
const UNEXPLAINED: f64 = 0.01;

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
    objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
    mut observer: impl FnMut(&TuningPoint) + Send,
) -> Result<Tuned> {
    search(solver, &objective.as_dyn(), &mut observer)
}

fn search(
    solver: &Solver,
    objective: &Objective<'_>,
    observer: &mut (dyn FnMut(&TuningPoint) + Send),
) -> Result<Tuned> {
    let shape = objective.matrix.shape();
    let stride = if shape.rows / TALL >= shape.columns { TALL_STRIDE } else { 1 };
    let range = objective.strengths(POINTS_IN_RANGE)?;
    let falling = (0..POINTS).step_by(stride).map(|at| range[0] * (range[1] / range[0]).powi(at));
    let strengths: Vec<f64> = falling.take_while(|&strength| strength > 1e-60).collect();

    let design = Design::new(objective.matrix, objective.has_intercept);
    if let Some(tuned) =
        tune_ridge(solver, objective, &design, &strengths, Trend::new(objective, stride))
    {
        tuned.tried.iter().for_each(observer);
        return Ok(tuned);
    }
    let (mut trend, mut tried) = (Trend::new(objective, stride), Vec::new());
    let reason = "the columns are too small for any strength to be tried";
    let mut best = Err(Error::Unsupported { reason });
    solver.follow_path(objective, &strengths, |strength, solution| {
        let at = objective.clone().with_strength(strength);
        let found = match at.and_then(|at| LeaveOneOut::with_projections(&at, &solution, None)) {
            Ok(found) => found,
            Err(reason) => {
                // A search that the solver cuts short must not pass for one that found the least.
                if tried.is_empty() || !solution.converged() && trend.is_unfinished() {
                    best = if solution.converged() {
                        Err(reason)
                    } else {
                        Ok((strength, solution, None))
                    };
                }
                return ControlFlow::Break(());
            }
        };
        let point = TuningPoint { strength, loss: found.loss };
        observer(&point);
        tried.push(point);

        let is_best = found.loss < trend.least;
        trend.record(found.loss, found.parameters);
        let is_over = trend.is_past_least() && !leaves_signal(&design, &solution.scores);
        if is_best {
            best = Ok((strength, solution, Some(found)));
        }
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let (strength, solution, leave_one_out) = best?;
    Ok(Tuned { strength, solution, leave_one_out, tried })
}

/// The same search in closed form, which solves only at the best strength. There is none unless
/// the objective is ridge regression, at strengths that one factorisation resolves.
fn tune_ridge(
    solver: &Solver,
    objective: &Objective<'_>,
    design: &Design<'_>,
    strengths: &[f64],
    mut trend: Trend,
) -> Option<Tuned> {
    let path =
        (solver.method == Method::Automatic).then(|| RidgePath::new(objective, design))??;
    let (mut tried, mut best, mut may_end) = (Vec::new(), None, false);
    for &strength in strengths {
        let Some(point) = path.at(strength) else {
            if may_end {
                break;
            }
            return None;
        };
        let (loss, parameters) = (point.loss(), point.parameters());
        if may_end && parameters + LEAST_FREEDOM > point.residuals.len() as f64 {
            break;
        }
        tried.push(TuningPoint { strength, loss });
        let is_best = loss < trend.least;
        trend.record(loss, parameters);
        may_end = trend.is_past_least() && (may_end || !leaves_signal(design, &point.residuals));
        if is_best {
            best = Some((strength, point));
        }
        // Strengths are cheap here, and signal may lie in the last direction to be freed.
        if may_end && parameters > path.most_parameters() - 0.1 {
            break;
        }
    }
    drop(path);
    let (strength, point) = best?;
    let left_out = point.left_out(objective.costs.observations());
    let start = point.start(objective, design);
    let objective = objective.clone().with_strength(strength).ok()?;
    let solution = solver.clone().with_start(start).minimise(&objective).ok()?;
    let found = LeaveOneOut::with_projections(&objective, &solution, Some(left_out)).ok()?;
    Some(Tuned { strength, solution, leave_one_out: Some(found), tried })
}

/// How the leave-one-out loss has moved along the path.
struct Trend {
    /// The least loss so far, and the least that any projections could have.
    least: f64,
    floor: f64,
    /// The loss at the first strength, and whether it fell at the latest.
    first: Option<f64>,
    has_fallen: bool,
    most_parameters: f64,
    /// The points that each strength stands for.
    stride: usize,
    /// For how many points the loss has been well above its least, and no lower than it.
    rising: usize,
    flat: usize,
}

impl Trend {
    fn new(objective: &Objective<'_>, stride: usize) -> Self {
        let shape = objective.matrix.shape();
        let (floor, most_parameters) =
            (objective.least_mean_loss(), shape.rows.min(shape.columns) as f64);
        Self {
            least: f64::INFINITY,
            floor,
            first: None,
            has_fallen: false,
            most_parameters,
            stride,
            rising: 0,
            flat: 0,
        }
    }

    fn record(&mut self, loss: f64, parameters: f64) {
        let unit = self.least.min(loss) - self.floor;
        let has_risen = loss > self.least + RISE * unit;
        self.first = self.first.or(Some(loss));
        self.has_fallen = loss < self.least - 1e-3 * unit;
        // Until the fit has nearly all its parameters, columns in small units may be waiting.
        let is_saturated = parameters >= 0.9 * self.most_parameters;
        self.rising = if has_risen { self.rising + self.stride } else { 0 };
        self.flat = if is_saturated && !self.has_fallen { self.flat + self.stride } else { 0 };
        self.least = self.least.min(loss);
    }

    /// Whether the loss is still falling, with much of the way to go.
    fn is_unfinished(&self) -> bool {
        self.has_fallen
            && self.least - self.floor
                > UNEXPLAINED * (self.first.unwrap_or(self.least) - self.floor)
    }

    fn is_past_least(&self) -> bool {
        self.rising >= RISING_POINTS || self.flat >= FLAT_POINTS
    }
}

/// Whether some column follows the `scores` more closely than chance allows. The penalty is then
/// still holding back a column in small units, whatever those in large ones have done to the loss.
fn leaves_signal(design: &Design<'_>, scores: &[f64]) -> bool {
    let pulls = products(design, Side::Columns, scores);
    let noise = squared_norm(scores) / scores.len() as f64;
    let chance = 2.0 * (pulls.len() as f64 / FALSE_ALARMS).ln() * noise;
    pulls.iter().zip(&design.norms).any(|(pull, norm)| (pull / norm).powi(2) > chance)
}
