//! The test loss along a regularisation path, and the strength at which it is least.

mod choice;
mod curve;
mod ridge;
mod search;

use std::ops::ControlFlow;

use self::choice::{Choice, least};
use self::curve::Curve;
use self::search::Search;
use super::LeaveOneOut;
use crate::error::same_length;
use crate::loss::Loss;
use crate::operator::Operator;
use crate::penalty::Penalty;
use crate::solver::{Objective, Solution, Solver, Stop, plan};
use crate::{Error, Result};

/// A search has this many points in the default range of strengths. It goes on below that range for
/// as long as the loss calls for, down to the least strength.
const POINTS_IN_RANGE: usize = 31;
const LEAST_STRENGTH: f64 = 1e-60;
const MOST_POINTS: i32 = 200;

/// The outcome of a search for the best strength.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The strength with the least test loss.
    pub strength: f64,
    /// The solution there.
    pub solution: Solution,
    /// The predictions for rows that were left out of the fit, and out of the choice of strength
    /// too. So their loss allows for that choice, where the least of those tried is too low. There
    /// are none if the solver stopped short.
    pub leave_one_out: Option<LeaveOneOut>,
    /// Every strength that was tried, from the largest.
    pub tried: Vec<TuningPoint>,
    /// The place of the best objective, among those given to [`tune_among`].
    pub objective: usize,
}

/// One strength of a search.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TuningPoint {
    /// What multiplied the penalty.
    pub strength: f64,
    /// The mean loss on rows that were left out.
    pub loss: f64,
    /// Its standard error, from the spread of the rows' losses.
    pub standard_error: f64,
}

/// Follows the regularisation path until the test loss has passed its least, calling `observer`
/// for each strength. That loss is from [approximate leave-one-out](LeaveOneOut) if that holds all
/// the way, and otherwise from cross-validation.
///
/// Unless the columns share a unit, make the objective [`standardised`](Objective::standardised).
#[doc(alias = "cv.glmnet", alias = "cross-validation")]
pub fn tune(
    solver: &Solver,
    objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
    observer: impl FnMut(&TuningPoint) + Send,
) -> Result<Tuned> {
    tune_among(solver, &[objective.as_dyn()], observer)
}

/// [`tune`] for the best of several penalties, on the same rows and loss.
///
/// ```
/// use onsager::fit::tune_among;
/// use onsager::solver::{Objective, Solver};
/// use onsager::{Model, channel, ensemble::Iid, experiment::Instance, operator::Shape, prior};
/// use onsager::{loss::Square, penalty::ElasticNet};
///
/// let teacher = Model::new(prior::GaussBernoulli::new(0.05)?, channel::Gaussian::new(0.001)?);
/// let data = Instance::draw(teacher, &Iid::Gaussian, Shape::new(100, 200), 0)?;
/// let penalties = [ElasticNet::ridge(1.0)?, ElasticNet::lasso(1.0)?];
/// let objective = |penalty| <Objective>::new(&*data.matrix, &data.observations, &Square, penalty);
/// let objectives = [objective(&penalties[0])?, objective(&penalties[1])?];
///
/// // The signal is sparse.
/// assert_eq!(tune_among(&Solver::new(), &objectives, |_| ())?.objective, 1);
/// # Ok::<(), onsager::Error>(())
/// ```
pub fn tune_among(
    solver: &Solver,
    objectives: &[Objective<'_>],
    mut observer: impl FnMut(&TuningPoint) + Send,
) -> Result<Tuned> {
    choose(solver, objectives, &mut observer)
}

/// The test loss at each of some falling `strengths`, found as [`tune`] finds it. The list ends
/// early at a strength where the solver runs out of iterations.
pub fn validate(
    solver: &Solver,
    objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
    strengths: &[f64],
) -> Result<Vec<TuningPoint>> {
    let objective = &objective.as_dyn();
    let search =
        Search::run(solver, objective, strengths, Curve::new(objective, None, 1), &mut |_| ())?;
    Ok(search.curve.points)
}

fn choose(
    solver: &Solver,
    objectives: &[Objective<'_>],
    observer: &mut (dyn FnMut(&TuningPoint) + Send),
) -> Result<Tuned> {
    let first =
        objectives.first().ok_or(Error::Unsupported { reason: "there is no objective to tune" })?;
    let mut solver = solver.clone();
    solver.is_relative = true;
    let (mut choice, mut searches) = (Some(Choice::new(first)), Vec::new());
    for objective in objectives {
        same_length(
            "observations",
            objective.costs.count(),
            first.costs.count(),
            "in the first objective",
        )?;
        let is_sparse = objective.regulariser.at(1.0, objective.matrix.shape().columns).is_sparse();
        let is_exact = objective.costs.is_square() && plan::can_reduce(objective.matrix);
        let stride = plan::grid_stride(objective.matrix, is_sparse || is_exact);
        let (curve, strengths) = (Curve::new(objective, choice, stride), grid(objective, stride)?);
        let mut search = Search::run(&solver, objective, &strengths, curve, observer)?;
        choice = search.curve.choice.take();
        searches.push((search, strengths));
    }
    let loss = |at: usize| {
        let points = &searches[at].0.curve.points;
        least(points).map_or(f64::INFINITY, |best| points[best].loss)
    };
    let place =
        (0..searches.len()).min_by(|&one, &other| loss(one).total_cmp(&loss(other))).unwrap_or(0);
    let ((search, strengths), objective) = (searches.swap_remove(place), &objectives[place]);

    let (tried, best) = (search.curve.points, search.best);
    let (strength, mut solution) = match (best.solution, least(&tried)) {
        (Some(solution), Some(at)) => (tried[at].strength, solution),
        _ => solve_best(&solver, objective, &tried, strengths[0])?,
    };
    // A search that the solver cut short must not pass for one that found the least.
    if search.was_cut_short && least(&tried).is_none_or(|at| at + 1 == tried.len()) {
        solution.stop = Stop::IterationLimit;
    }
    let objective = objective.clone().with_strength(strength)?;
    let leave_one_out = match (choice, least(&tried)) {
        _ if !solution.converged() => None,
        (Some(Choice { projections, .. }), Some(at)) if tried[at].strength == strength => {
            LeaveOneOut::with_projections(
                &objective,
                &solution,
                projections,
                best.variances,
                best.folds,
            )
            .ok()
        }
        // The path on all the rows did not reach the strength that the folds chose.
        _ => LeaveOneOut::of(&objective, &solution).ok(),
    };
    Ok(Tuned { leave_one_out, strength, solution, tried, objective: place })
}

/// The strengths that a search may try.
fn grid(objective: &Objective<'_>, stride: usize) -> Result<Vec<f64>> {
    let range = objective.strengths(POINTS_IN_RANGE)?;
    let falling = (0..MOST_POINTS).step_by(stride);
    let strengths = falling.map(|at| range[0] * (range[1] / range[0]).powi(at));
    let reason = "the columns are too small for any strength to be tried";
    Some(Vec::from_iter(strengths.take_while(|&strength| strength > LEAST_STRENGTH)))
        .filter(|strengths| !strengths.is_empty())
        .ok_or(Error::Unsupported { reason })
}

/// Follows the path on all the rows, to the best of the strengths `tried` that it can reach. Under
/// a penalty that is not convex, the answer depends on the way there.
fn solve_best(
    solver: &Solver,
    objective: &Objective<'_>,
    tried: &[TuningPoint],
    first: f64,
) -> Result<(f64, Solution)> {
    let way = least(tried).map(|best| tried[..=best].iter().map(|point| point.strength).collect());
    let (strengths, mut best, mut at): (Vec<f64>, _, _) = (way.unwrap_or(vec![first]), None, 0);
    solver.follow(objective, &strengths, &mut |found| {
        let is_sound = found.is_convex() || found.stop == Stop::Converged;
        if at == 0 || is_sound && least(&tried[..=at]) == Some(at) {
            best = Some((found.strength(), found.solution()));
        }
        at += 1;
        if is_sound { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(best.expect("the first strength is always visited"))
}
