//! One spin's regression, by the certified solver.

use super::series::Series;
use super::{Ending, Learner, Regression};
use crate::Result;
use crate::operator::{Dense, Order, Shape};
use crate::penalty::ElasticNet;
use crate::solver::{Method, Objective, Solution, Solver, Start, Stop};

/// Rounds in which the penalty is rescaled by the mean cost, for its logarithm.
const RESCALINGS: usize = 500;

/// A spin, with some others as its columns.
pub(super) struct Neighbourhood<'a> {
    learner: &'a Learner<'a>,
    series: &'a Series<'a>,
    spin: usize,
    others: Vec<usize>,
    matrix: Dense<'static, f32>,
    observations: Vec<f64>,
}

impl<'a> Neighbourhood<'a> {
    pub fn new(
        learner: &'a Learner<'a>,
        series: &'a Series<'a>,
        spin: usize,
        others: Vec<usize>,
    ) -> Result<Self> {
        // With no others, a column of zeros stands in.
        let shape = Shape::new(series.rows, others.len().max(1));
        let mut entries = Vec::with_capacity(shape.fitting::<f32>()?);
        entries.extend(
            others.iter().flat_map(|&other| series.line(other)).map(|&value| f32::from(value)),
        );
        entries.resize(shape.rows * shape.columns, 0.0);
        let matrix = Dense::new(entries, shape, Order::ColumnMajor)?;
        Ok(Self { learner, series, spin, others, matrix, observations: series.values(spin) })
    }

    /// Minimises the summed cost plus a penalty, from the couplings in `start`.
    pub fn solve(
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
            .method(method)
            .tolerance(tolerance)
            .starting_from(Start::guess(guess, 0.0));
        let solution = solver.minimise(&objective)?;

        let mut weights = vec![0.0; self.series.size];
        self.others
            .iter()
            .zip(&solution.estimate)
            .for_each(|(&other, &weight)| weights[other] = weight);
        weights[self.spin] = solution.intercept;
        let ending = match solution.stop {
            Stop::Converged => Ending::Converged,
            Stop::NoMinimiser => Ending::Separable,
            _ => Ending::Unfinished,
        };
        Ok((Regression { weights, ending }, solution))
    }

    pub fn local_fields(&self, solution: &Solution) -> Vec<f64> {
        solution.project_means(&self.matrix)
    }
}

pub(super) fn regress(
    learner: &Learner<'_>,
    series: &Series<'_>,
    spin: usize,
    start: &[f64],
) -> Result<Regression> {
    let others =
        (0..series.size).filter(|&other| other != spin && !series.is_constant(other)).collect();
    let (problem, [l1, l2]) =
        (Neighbourhood::new(learner, series, spin, others)?, learner.strengths());
    // The gap goes as the square of the error.
    let tolerance = if learner.is_penalised() {
        learner.tolerance.powi(2).max(1e-13)
    } else {
        0.01 * learner.tolerance
    };
    let (mut scale, mut start) = (series.total, start.to_vec());
    for _ in 0..RESCALINGS {
        let (found, solution) =
            problem.solve(ElasticNet::new(scale * l1, scale * l2)?, &start, tolerance)?;
        if !(learner.is_logarithmic && learner.is_penalised()) || found.ending != Ending::Converged
        {
            return Ok(found);
        }
        let fields = problem.local_fields(&solution);
        let cost = |row: usize| {
            series.count(row) * learner.cost.value(problem.observations[row], fields[row])
        };
        let last = std::mem::replace(&mut scale, (0..series.rows).map(cost).sum());
        if scale < 1e-9 * series.total {
            return Ok(Regression { ending: Ending::Separable, ..found });
        } else if (last - scale).abs() <= 0.1 * learner.tolerance * scale {
            return Ok(found);
        }
        start = found.weights;
    }
    Ok(Regression { weights: start, ending: Ending::Unfinished })
}
