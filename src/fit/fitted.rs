//! What the estimator returns.

use super::parts::Parts;
use super::standardised::{Standardised, Units};
use super::target::Scaling;
use super::wild::Doubts;
use super::{Covariance, Estimator, LearnedChannel, LearnedPrior, Predictor, WildCell};
use crate::DynModel;
use crate::debug::debug_fields;
use crate::numeric::vector::{dot, mean, product, scaled};
use crate::operator::Operator;
use crate::solver::{Method, Solution, Stop};

/// A Bayesian estimate, in the units of the user's columns and observations. All of it is finite.
#[derive(Clone)]
pub struct Fit<'a> {
    /// The posterior mean of each coefficient. Under a learned prior, a constant column gets zero.
    pub coefficients: Vec<f64>,
    /// The posterior mean of the intercept, if there is one.
    pub intercept: Option<f64>,
    /// The method that found the estimate.
    pub method: Method,
    /// Why it stopped.
    pub stop: Stop,
    /// The iterations of every stage together. They do not count those of fits to other rows.
    pub iterations: usize,
    /// The [residual](crate::solver::Progress::residual) of the estimate.
    pub residual: f64,
    /// The prior, unless it was given.
    pub prior: Option<LearnedPrior>,
    /// The channel, unless it was given.
    pub channel: Option<LearnedChannel>,
    /// The rows that were left out as wild, in order and counted from zero. The fit is exactly that of
    /// the other rows.
    pub wild_rows: Vec<usize>,
    /// The wild cells that matter, a column's together. Unless their rows were left out, the error
    /// bars allow for their being errors.
    pub wild_cells: Vec<WildCell>,
    pub(super) doubts: Doubts,
    /// The estimator that refits part of the table.
    pub(super) estimator: Estimator<'a>,
    pub(super) parts: Parts<'a>,
    pub(super) units: Units,
    pub(super) scaling: Scaling,
    /// The estimate in the solver's units.
    pub(super) solution: Solution,
}

impl<'a> Fit<'a> {
    pub(super) fn new(
        estimator: Estimator<'a>,
        parts: Parts<'a>,
        units: Units,
        scaling: Scaling,
        solution: Solution,
    ) -> Self {
        let (prior, channel) = parts.learned(scaling.scale);
        let unknowns = scaled(&solution.estimate, scaling.scale);
        let Solution { method, stop, iterations, residual, .. } = solution;
        Self {
            coefficients: units.coefficients(&unknowns),
            intercept: (units.has_intercept())
                .then(|| scaling.offset + dot(&units.origin(), &unknowns)),
            method,
            stop,
            iterations,
            residual,
            prior,
            channel,
            wild_rows: Vec::new(),
            wild_cells: Vec::new(),
            doubts: Doubts::default(),
            estimator,
            parts,
            units,
            scaling,
            solution,
        }
    }

    /// The fit of a model that was given in full.
    pub(super) fn exact(model: DynModel<'a>, matrix: &dyn Operator, solution: Solution) -> Self {
        let units = Standardised::new(matrix, false, false).units;
        let estimator = Estimator::new().with_prior(model.prior).with_channel(model.channel);
        Self::new(estimator, Parts::exactly(model), units, Scaling::NONE, solution)
    }

    /// Whether the solver reached its tolerance.
    pub fn converged(&self) -> bool {
        self.stop == Stop::Converged
    }

    /// Whether the channel is Gaussian noise that was learned.
    pub(super) fn is_regression(&self) -> bool {
        matches!(self.channel, Some(LearnedChannel::Gaussian { .. }))
    }

    /// A predictor from the solver's own variances. That of an [`Assessment`](super::Assessment) has
    /// the same means, and better variances on correlated columns.
    pub fn predictor(&self) -> Predictor {
        self.diagonal_predictor(&self.solution.variances, mean(&self.solution.projections.variance))
    }

    /// The solver's own variance for each coefficient.
    pub(super) fn variances(&self) -> Vec<f64> {
        self.in_users_units(&self.solution.variances, 1.0)
    }

    /// The coefficients' variances, from `gain` times those of the unknowns.
    fn in_users_units(&self, variances: &[f64], gain: f64) -> Vec<f64> {
        let gain = gain * self.scaling.scale.powi(2);
        self.units.coefficients(&scaled(&product(variances, &self.units.gains), gain))
    }

    /// A predictor that takes the unknowns to be independent, with these `variances` rescaled so
    /// that the projection on a typical row has the variance `typical`.
    pub(super) fn diagonal_predictor(&self, variances: &[f64], typical: f64) -> Predictor {
        let (units, square) = (&self.units, self.scaling.scale.powi(2));
        let count = units.kept.len();
        let central = dot(&variances[count..], &units.squares[count..]).min(typical);
        let gain = (typical - central) / dot(&variances[..count], &units.squares);
        let gain = if gain.is_finite() { gain } else { 1.0 };

        Predictor {
            centre: (0..units.columns).map(|column| units.mean(column)).collect(),
            central_variance: central * square,
            covariance: Covariance::Diagonal(self.in_users_units(variances, gain)),
            ..Predictor::certain(self.coefficients.clone(), self.intercept.unwrap_or(0.0))
        }
    }
}

debug_fields!(Fit<'_> { coefficients, intercept, method, stop, prior, channel, wild_rows });
