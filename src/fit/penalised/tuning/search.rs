//! The test loss down a path, all measured in one way: in closed form, by Newton's step, or by folds.

use std::ops::ControlFlow;

use super::TuningPoint;
use super::choice::least;
use super::curve::Curve;
use super::ridge;
use crate::Result;
use crate::fit::penalised::LeaveOneOut;
use crate::fit::penalised::folds::Folds;
use crate::solver::{Method, Objective, Solution, Solver, plan};

/// The most strengths that each fold solves at one go.
const BATCH: usize = 10;

/// A loss that has been well above its least for this many points has shown where that is.
const RISEN: usize = 2;

pub(super) struct Search<'a> {
    pub curve: Curve<'a>,
    pub best: Best,
    /// Whether the solver ran out of iterations.
    pub was_cut_short: bool,
}

/// What came to be known of the fit at the best strength.
#[derive(Default)]
pub(super) struct Best {
    pub solution: Option<Solution>,
    /// How far a unit score would move each row, once it is left out.
    pub variances: Option<Vec<f64>>,
    pub folds: Option<usize>,
}

impl<'a> Search<'a> {
    /// Extends an `empty` curve down the `strengths`.
    pub fn run(
        solver: &Solver,
        objective: &'a Objective<'a>,
        strengths: &[f64],
        empty: Curve<'a>,
        observer: &mut (dyn FnMut(&TuningPoint) + Send),
    ) -> Result<Self> {
        for attempt in [in_closed_form, by_steps] {
            let mut curve = empty.clone();
            if let Some(best) = attempt(solver, objective, strengths, &mut curve)? {
                curve.points.iter().for_each(observer);
                return Ok(Self { curve, best, was_cut_short: false });
            }
        }
        let count = plan::folds(objective.matrix.shape());
        let (mut folds, mut curve) = (Folds::new(solver, objective, count)?, empty);
        let mut rest = strengths;
        while !rest.is_empty() && !curve.is_over(folds.scores()) {
            let batch;
            (batch, rest) = rest.split_at(curve.points_to_go().clamp(2, BATCH).min(rest.len()));
            let found = folds.project(batch)?;
            rest = if found.len() < batch.len() { &[] } else { rest };
            for (&strength, projections) in batch.iter().zip(found) {
                curve.record(strength, &projections);
                curve.points.last().into_iter().for_each(&mut *observer);
            }
        }
        Ok(Self {
            curve,
            best: Best { folds: Some(folds.count()), ..Best::default() },
            was_cut_short: folds.was_cut_short(),
        })
    }
}

fn in_closed_form(
    solver: &Solver,
    objective: &Objective<'_>,
    strengths: &[f64],
    curve: &mut Curve<'_>,
) -> Result<Option<Best>> {
    let suits = solver.method == Method::Automatic
        && objective.costs.is_square()
        && plan::can_reduce(objective.matrix);
    let found = suits.then(|| ridge::follow(objective, strengths, curve)).flatten();
    let Some((found, best)) = found.zip(least(&curve.points)) else { return Ok(None) };
    let objective = objective.clone().with_strength(strengths[best])?;
    let solution = solver.clone().with_start(found.start).minimise(&objective)?;
    Ok(Some(Best { solution: Some(solution), variances: Some(found.variances), folds: None }))
}

fn by_steps(
    solver: &Solver,
    objective: &Objective<'_>,
    strengths: &[f64],
    curve: &mut Curve<'_>,
) -> Result<Option<Best>> {
    let (mut best, mut holds) = (Best::default(), true);
    solver.follow(objective, strengths, &mut |found| {
        let (strength, solution) = (found.strength(), found.solution());
        let objective = Objective { strength, ..objective.clone() };
        let Some(left_out) = LeaveOneOut::by_step(&objective, &solution) else {
            holds = curve.choice.is_some() && curve.rising >= RISEN;
            return ControlFlow::Break(());
        };
        curve.record(strength, &left_out.mean);
        let is_over = found.is_unresolved() || curve.is_over(&solution.scores);
        if least(&curve.points) == Some(curve.points.len() - 1) {
            (best.solution, best.variances) = (Some(solution), Some(left_out.variance));
        }
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(holds.then_some(best))
}
