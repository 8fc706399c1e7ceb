//! What a solver returns, and what it can start from.

use super::{Method, Stop};
use crate::beliefs::Beliefs;
use crate::channel::Channel;
use crate::error::{each_element, each_non_negative, same_length};
use crate::numeric::vector::{mean, product, squared_norm};
use crate::operator::{Operator, Shape, Side, products};
use crate::{Moments, Result};

/// A solver's answer: its last iterate if it converged, and otherwise its best. All of it is finite.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// The estimate of `x`.
    pub estimate: Vec<f64>,
    /// The intercept, which is zero unless an [`Objective`](super::Objective) has one.
    pub intercept: f64,
    /// The value of the objective, if one was minimised. A loss that is a constraint is met only to
    /// within the residual.
    pub objective: Option<f64>,
    /// A bound on how far that value is above the minimum: the duality gap, divided by how far the
    /// loss at `x = 0`, with its best intercept, is above its least possible value. There is none
    /// if that is zero or infinite, or if the penalty has no usable conjugate.
    pub gap: Option<f64>,
    /// Whether the loss and the penalty are convex. If either says that it is not, or a probe finds
    /// so, the estimate is a stationary point with no gap, and may not be the minimum.
    pub is_convex: bool,
    /// The input denoiser's variance for each coefficient. Under the true model, on a matrix with
    /// independent entries, it is the posterior variance.
    pub variances: Vec<f64>,
    /// What the data alone say of each coefficient: the input denoiser's message.
    pub evidence: Beliefs,
    /// What the other rows say of each projection: the output denoiser's message.
    pub projections: Beliefs,
    /// The output denoiser's score for each row, which is the dual variable.
    pub scores: Vec<f64>,
    /// The method that found this iterate.
    pub method: Method,
    /// Why the solver stopped.
    pub stop: Stop,
    /// The iterations run.
    pub iterations: usize,
    /// The [residual](super::Progress::residual) of this iterate, or 1 if there was no usable one.
    /// For an objective, it is the relative distance from the optimality conditions.
    pub residual: f64,
    /// The damping factor at the end.
    pub damping: f64,
    /// How often the solver went back to its best iterate.
    pub restarts: usize,
    /// See [`Start::offset_precisions`].
    pub(super) offset_precisions: Vec<f64>,
    /// See [`Measures::noise`](super::driver::Measures::noise).
    pub(super) noise: f64,
}

impl Solution {
    /// An iterate, before the driver has said how the run went.
    pub(super) fn unreviewed(estimate: Vec<f64>, variances: Vec<f64>, scores: Vec<f64>) -> Self {
        Self {
            estimate,
            intercept: 0.0,
            objective: None,
            gap: None,
            is_convex: true,
            variances,
            evidence: Beliefs::default(),
            projections: Beliefs::default(),
            scores,
            method: Method::Gamp,
            stop: Stop::Interrupted,
            iterations: 0,
            residual: 1.0,
            damping: 1.0,
            restarts: 0,
            offset_precisions: Vec::new(),
            noise: f64::INFINITY,
        }
    }

    /// Whether the solver reached its tolerance.
    pub fn converged(&self) -> bool {
        self.stop == Stop::Converged
    }

    /// The mean and variance of the observation that each of some new `rows` would give.
    pub fn predict(&self, rows: &dyn Operator, channel: &dyn Channel) -> Result<Vec<Moments>> {
        self.project(rows)?.predict(channel)
    }

    /// The belief about the projection of `x` on each of some new `rows`.
    pub fn project(&self, rows: &dyn Operator) -> Result<Beliefs> {
        let shape = rows.shape();
        same_length("columns in the new rows", shape.columns, self.estimate.len(), "coefficients")?;
        let deviations: Vec<f64> = self.variances.iter().map(|variance| variance.sqrt()).collect();
        let mut variance = match rows.margins(Some([&vec![1.0; shape.rows], &deviations])) {
            Some([of_rows, _]) => of_rows.squares,
            None => (0..shape.rows).map(|row| squared_row_norm(rows, row, &deviations)).collect(),
        };
        variance.iter_mut().for_each(|variance| *variance = variance.max(1e-200));
        Ok(Beliefs { mean: self.project_means(rows), variance })
    }

    pub(crate) fn project_means(&self, rows: &dyn Operator) -> Vec<f64> {
        products(rows, Side::Rows, &self.estimate).iter().map(|z| z + self.intercept).collect()
    }
}

fn squared_row_norm(operator: &dyn Operator, row: usize, scales: &[f64]) -> f64 {
    let mut selector = vec![0.0; operator.shape().rows];
    selector[row] = 1.0;
    squared_norm(&product(&products(operator, Side::Columns, &selector), scales))
}

/// Where a solver starts: a guess, or a [`Solution`] of a similar problem.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub(super) estimate: Vec<f64>,
    pub(super) intercept: f64,
    pub(super) variances: Vec<f64>,
    /// Empty if there are none yet.
    pub(super) scores: Vec<f64>,
    /// How well the rows pin down the projection of `x` on each of the matrix's mean directions.
    pub(super) offset_precisions: Vec<f64>,
    /// The mean variances of the messages to the two denoisers, if the start is a solution.
    pub(super) message_variances: Option<[f64; 2]>,
    /// The messages themselves, for expectation propagation.
    pub(super) messages: Option<[Beliefs; 2]>,
}

impl Start {
    /// A guess at `x`, whose error has about this `variance` in each coefficient.
    pub fn guess(estimate: Vec<f64>, variance: f64) -> Self {
        Self {
            variances: vec![variance; estimate.len()],
            estimate,
            intercept: 0.0,
            scores: Vec::new(),
            offset_precisions: Vec::new(),
            message_variances: None,
            messages: None,
        }
    }

    /// A minimiser that was found by other means, with its rows' `scores`.
    pub(crate) fn at_minimum(estimate: Vec<f64>, intercept: f64, scores: Vec<f64>) -> Self {
        Self { intercept, scores, ..Self::guess(estimate, 1.0) }
    }

    /// A start that keeps every message of a `solution`.
    pub(crate) fn resuming(solution: &Solution) -> Self {
        let messages = [solution.projections.clone(), solution.evidence.clone()];
        Self { messages: Some(messages), ..solution.into() }
    }

    pub(super) fn check(&self, shape: Shape) -> Result<()> {
        same_length(
            "coefficients in the start",
            self.estimate.len(),
            shape.columns,
            "columns in the matrix",
        )?;
        each_element("starting coefficient", &self.estimate, |_| Ok(()))?;
        each_non_negative("starting variance", &self.variances)
    }
}

impl From<&Solution> for Start {
    fn from(solution: &Solution) -> Self {
        Self {
            estimate: solution.estimate.clone(),
            intercept: solution.intercept,
            variances: solution.variances.clone(),
            scores: solution.scores.clone(),
            offset_precisions: solution.offset_precisions.clone(),
            message_variances: Some(
                [&solution.projections, &solution.evidence].map(|beliefs| mean(&beliefs.variance)),
            ),
            messages: None,
        }
    }
}
