//! One spin's regression, by the certified solver.

use super::{Ending, Learner, Regression};
use crate::Result;
use crate::ising::series::Series;
use crate::numeric::roots::find_root;
use crate::numeric::vector::sum_over;
use crate::operator::{Dense, Order, Shape};
use crate::penalty::ElasticNet;
use crate::solver::{Method, Objective, Solution, Solver, Start, Stop};

/// A mean cost below this is taken to fall for ever.
const LEAST_COST: f64 = 1e-9;

/// A field at which a cost decays at its final rate.
const FAR_FIELD: f64 = 30.0;

/// A spin, with the others as its columns.
struct Neighbourhood<'a> {
    learner: &'a Learner<'a>,
    series: &'a Series<'a>,
    spin: usize,
    others: Vec<usize>,
    /// What each one's column is multiplied by.
    scales: Vec<f32>,
    matrix: Dense<'static, f32>,
    observations: Vec<f64>,
}

impl<'a> Neighbourhood<'a> {
    fn new(
        learner: &'a Learner<'a>,
        series: &'a Series<'a>,
        spin: usize,
        scale: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let others: Vec<usize> =
            (0..series.size).filter(|&other| other != spin && !series.is_constant(other)).collect();
        let scales: Vec<f32> = others.iter().map(|&other| scale(other) as f32).collect();
        // With no others, a column of zeros stands in.
        let shape = Shape::new(series.rows, others.len().max(1));
        let mut entries = Vec::with_capacity(shape.fitting::<f32>()?);
        for (&other, scale) in others.iter().zip(&scales) {
            entries.extend(series.line(other).iter().map(|&value| scale * f32::from(value)));
        }
        entries.resize(shape.rows * shape.columns, 0.0);
        let matrix = Dense::new(entries, shape, Order::ColumnMajor)?;
        Ok(Self {
            learner,
            series,
            spin,
            others,
            scales,
            matrix,
            observations: series.values(spin),
        })
    }

    /// Minimises the summed cost plus a penalty, from the couplings in `start`.
    fn solve(
        &self,
        penalty: ElasticNet,
        start: &[f64],
        tolerance: f64,
    ) -> Result<(Regression, Solution)> {
        let mut objective =
            Objective::new(&self.matrix, &self.observations, self.learner.cost, &penalty)?;
        if self.learner.has_fields {
            objective = objective.with_intercept();
        }
        if let Some(counts) = self.series.counts {
            objective = objective.with_sample_weights(counts)?;
        }
        // An unfinished estimate may be far out along a direction that separates the samples.
        let mut guess: Vec<f64> = self.others.iter().map(|&other| start[other]).collect();
        let is_usable =
            !guess.is_empty() && guess.iter().map(|weight| weight.abs()).sum::<f64>() < 20.0;
        guess = if is_usable { guess } else { vec![0.0; self.others.len().max(1)] };
        let method = if penalty == ElasticNet::NONE { Method::Newton } else { Method::Automatic };
        let solver = Solver::new()
            .with_method(method)
            .with_tolerance(tolerance)
            .with_start(Start::guess(guess, 0.0));
        let solution = solver.minimise(&objective)?;

        let mut weights = vec![0.0; self.series.size];
        for ((&other, &scale), weight) in
            self.others.iter().zip(&self.scales).zip(&solution.estimate)
        {
            weights[other] = f64::from(scale) * weight;
        }
        weights[self.spin] = solution.intercept;
        let ending = match solution.stop {
            Stop::Converged => Ending::Converged,
            Stop::NoMinimiser => Ending::Separable,
            _ => Ending::Unfinished,
        };
        Ok((Regression { weights, ending }, solution))
    }

    fn local_fields(&self, solution: &Solution) -> Vec<f64> {
        solution.project_means(&self.matrix)
    }

    /// The learner's penalty beside the summed cost, times `scale`.
    fn penalty(&self, scale: f64) -> Result<ElasticNet> {
        let [l1, l2] =
            self.learner.strengths().map(|strength| scale * self.series.total * strength);
        ElasticNet::new(l1, l2)
    }

    fn mean_cost(&self, fields: &[f64]) -> f64 {
        let cost = |row: usize| self.learner.cost.value(self.observations[row], fields[row]);
        sum_over(fields.len(), |row| self.series.count(row) * cost(row)) / self.series.total
    }

    /// Whether the logarithm of the cost falls faster along a solution than an l1 penalty rises.
    fn falls_for_ever(&self, solution: &Solution, fields: &[f64]) -> bool {
        let ([l1, l2], cost) = (self.learner.strengths(), self.learner.cost);
        let rise = l1 * solution.estimate.iter().map(|weight| weight.abs()).sum::<f64>();
        let seen = (0..fields.len()).filter(|&row| self.series.count(row) > 0.0);
        let margin = seen.map(|row| self.observations[row] * fields[row]).fold(f64::MAX, f64::min);
        let decay = -cost.derivatives(1.0, FAR_FIELD).slope / cost.value(1.0, FAR_FIELD);
        l2 == 0.0 && margin > 0.0 && decay * margin > rise
    }
}

/// The regression under Gaussian priors of these `precisions`.
pub(super) fn under_priors(
    learner: &Learner<'_>,
    series: &Series<'_>,
    spin: usize,
    precisions: &[f64],
) -> Result<Regression> {
    let problem =
        Neighbourhood::new(learner, series, spin, |other| precisions[other].sqrt().recip())?;
    Ok(problem.solve(ElasticNet::ridge(1.0)?, &vec![0.0; series.size], learner.tolerance)?.0)
}

pub(super) fn regress(
    learner: &Learner<'_>,
    series: &Series<'_>,
    spin: usize,
    start: &[f64],
) -> Result<Regression> {
    let problem = Neighbourhood::new(learner, series, spin, |_| 1.0)?;
    // The gap goes as the square of the error.
    let tolerance = if learner.is_penalised() {
        learner.tolerance.powi(2).max(1e-13)
    } else {
        0.01 * learner.tolerance
    };
    if learner.is_logarithmic && learner.is_penalised() {
        minimise_logarithm(&problem, start, tolerance)
    } else {
        Ok(problem.solve(problem.penalty(1.0)?, start, tolerance)?.0)
    }
}

/// The logarithm's minimum is the cost's own, with the penalty scaled by the mean cost there.
fn minimise_logarithm(
    problem: &Neighbourhood<'_>,
    start: &[f64],
    tolerance: f64,
) -> Result<Regression> {
    let Neighbourhood { learner, series, .. } = problem;
    let [_, l2] = learner.strengths();
    let mut found = Regression { weights: start.to_vec(), ending: Ending::Unfinished };
    let mut excess = |ln_scale: f64| {
        let solution;
        (found, solution) =
            problem.solve(problem.penalty(ln_scale.exp())?, &found.weights, tolerance)?;
        let fields = problem.local_fields(&solution);
        if problem.falls_for_ever(&solution, &fields) {
            found.ending = Ending::Separable;
        }
        // A zero ends the search.
        let is_solved = found.ending == Ending::Converged;
        Ok(if is_solved { problem.mean_cost(&fields).ln() - ln_scale } else { 0.0 })
    };
    let first = problem.mean_cost(&vec![0.0; series.rows]).ln();
    let (mut far, mut reach) = ((first, excess(first)?), 1.0);
    let mut near = far;
    while far.1 < 0.0 {
        if far.0 <= LEAST_COST.ln() {
            // Under an l2 penalty there is a minimum, though it is out of reach.
            let ending = if l2 > 0.0 { Ending::Unfinished } else { Ending::Separable };
            return Ok(Regression { ending, ..found });
        }
        let next = (far.0 + reach * far.1).max(far.0 - 3.0).max(LEAST_COST.ln());
        (near, far, reach) = (far, (next, excess(next)?), 3.0 * reach);
    }
    if far.1 > 0.0 && near.1 < 0.0 {
        find_root(near, far, 0.1 * learner.tolerance, &mut excess)?;
    }
    Ok(found)
}
