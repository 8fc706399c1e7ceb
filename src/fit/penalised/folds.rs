//! Cross-validation, for where no step from a solution stands for leaving a row out.

use std::ops::ControlFlow;

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::live_rows;
use crate::numeric::vector::{mean, pick, rescale};
use crate::operator::{Side, products};
use crate::random::stream;
use crate::solver::{Objective, Solution, Solver, Stop};
use crate::{Error, Result};

/// A fold's fit serves only to predict, for which this tolerance is enough.
const ROUGH: f64 = 1e-4;

pub(super) struct Folds<'a> {
    objective: &'a Objective<'a>,
    solver: Solver,
    folds: Vec<Fold>,
}

struct Fold {
    /// The rows that it leaves out.
    rows: Vec<usize>,
    /// The columns' deviations on the other rows, once they are needed.
    scales: Option<Vec<f64>>,
    /// Where its last solve ended.
    last: Option<Solution>,
    was_cut_short: bool,
}

/// The rows that count, dealt at random into so many parts, in the same way on every run. To
/// balance the labels would tell each fit of those that it leaves out.
pub(super) fn deal(objective: &Objective<'_>, count: usize) -> Vec<Vec<usize>> {
    let mut rows = live_rows(objective);
    rows.shuffle(&mut stream(0, 0));
    let part = |first: usize| rows.iter().copied().skip(first).step_by(count).collect();
    (0..count.min(rows.len())).map(part).collect()
}

impl<'a> Folds<'a> {
    pub fn new(solver: &Solver, objective: &'a Objective<'a>, count: usize) -> Result<Self> {
        let folds: Vec<Fold> = deal(objective, count)
            .into_iter()
            .map(|rows| Fold { rows, scales: None, last: None, was_cut_short: false })
            .collect();
        if folds.len() < 2 {
            return Err(Error::Unsupported { reason: "the rows are too few to leave any out" });
        }
        let mut solver = solver.clone().with_tolerance(solver.tolerance.max(ROUGH));
        solver.is_relative = true;
        Ok(Self { objective, solver, folds })
    }

    pub fn count(&self) -> usize {
        self.folds.len()
    }

    /// Whether the solver has run out of iterations.
    pub fn was_cut_short(&self) -> bool {
        self.folds.iter().any(|fold| fold.was_cut_short)
    }

    /// The scores of one of the fits, at the last strength.
    pub fn scores(&self) -> &[f64] {
        self.folds[0].last.as_ref().map_or(&[], |last| &last.scores)
    }

    /// Goes on to each of these `strengths`, and gives every row's projection there, from the fit
    /// that left it out. It ends early at a strength that the solver cannot reach.
    pub fn project(&mut self, strengths: &[f64]) -> Result<Vec<Vec<f64>>> {
        let Self { objective, solver, folds } = self;
        let follow = |fold: &mut Fold| fold.follow(solver, objective, strengths);
        // The ranks of a distributed matrix must take their products in the same order.
        let found: Result<Vec<_>> = if objective.matrix.split().is_some() {
            folds.iter_mut().map(follow).collect()
        } else {
            folds.par_iter_mut().with_max_len(1).map(follow).collect()
        };
        let found = found?;
        let reached = found.iter().map(Vec::len).min().unwrap_or(0);
        let mut projections = vec![vec![0.0; objective.costs.count()]; reached];
        for (fold, own) in folds.iter().zip(found) {
            for (all, own) in projections.iter_mut().zip(own) {
                fold.rows.iter().zip(own).for_each(|(&row, value)| all[row] = value);
            }
        }
        Ok(projections)
    }
}

impl Fold {
    /// The projections of its own rows at each strength.
    fn follow(
        &mut self,
        solver: &Solver,
        whole: &Objective<'_>,
        strengths: &[f64],
    ) -> Result<Vec<Vec<f64>>> {
        let mut weights = whole.costs.all_weights();
        let total = mean(&weights);
        self.rows.iter().for_each(|&row| weights[row] = 0.0);
        // The rest weigh as much as all did, so that a strength shrinks them as much.
        let gain = total / mean(&weights);
        rescale(&mut weights, gain);
        let (mut rest, mut projections) = (whole.clone().with_sample_weights(weights)?, Vec::new());
        // A row that set a rare column's scale would be shielded from that column's error.
        if whole.regulariser.layout.is_standardised {
            let own = || rest.clone().standardised().regulariser.layout.scales;
            rest.regulariser.layout.scales = self.scales.get_or_insert_with(own).clone();
        }
        let solver = self.last.iter().fold(solver.clone(), Solver::with_start);
        solver.follow(&rest, strengths, &mut |found| {
            let point = found.point();
            self.was_cut_short = point.stop == Stop::IterationLimit;
            // Under a penalty that levels off, separable rows end the path.
            let has_run_off = point.stop == Stop::NoMinimiser && !found.is_convex();
            if self.was_cut_short || has_run_off || found.is_unresolved() && self.last.is_some() {
                return ControlFlow::Break(());
            }
            let own = pick(&products(whole.matrix, Side::Rows, &point.estimate), &self.rows);
            projections.push(own.iter().map(|z| z + point.intercept).collect());
            if projections.len() == strengths.len() {
                self.last = Some(found.solution());
            }
            ControlFlow::Continue(())
        })?;
        Ok(projections)
    }
}
