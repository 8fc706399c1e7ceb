//! Error bars, the test error and the predictor of a fit.

use super::checks::{self, Withheld};
use super::standardised::Standardised;
use super::target::are_labels;
use super::{
    Covariance, Fit, LearnedChannel, Predictor, TestError, Uncertainty, calibration, cost,
    left_out, uncertainty, uneven_noise,
};
use crate::Result;
use crate::error::same_length;
use crate::numeric::vector::{dot, mean, product, scaled};
use crate::operator::{Operator, Side, products};
use crate::solver::profile::Profile;
use crate::solver::propagation::{Changes, Regression, Table, linearise};
use crate::solver::{Beliefs, Method, Solution, Solver, Start};

/// Refinement takes as many iterations as this cost allows, within these bounds.
const BUDGET: f64 = 1e11;
const FEWEST_REFINEMENTS: f64 = 15.0;
const MOST_REFINEMENTS: f64 = 300.0;

/// Refinement aims at the first residual, and is trusted within the second. In standard errors,
/// they are at most a hundred times these.
const AIM: f64 = 5e-4;
const TRUSTED: f64 = 1e-2;

/// The most columns for which a predictor has their whole covariance.
const FULL_COVARIANCE: usize = 300;

/// What can be said of the errors of a [`Fit`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assessment {
    /// The error bars, or why there are none.
    pub uncertainty: Result<Uncertainty, Withheld>,
    /// What the other rows say of each row's projection, with the learned parameters held fixed.
    /// There is none if the solver stopped short, or the matrix is too large and not independent.
    pub leave_one_out: Option<Beliefs>,
    /// The error of those beliefs.
    pub test_error: Option<TestError>,
    /// The fit's predictor, with the best variances to be had.
    pub predictor: Predictor,
}

/// An assessment, in the solver's units and without its test error.
pub(super) struct Findings {
    pub uncertainty: Result<Uncertainty, Withheld>,
    rows: Option<Beliefs>,
    predictor: Predictor,
}

impl Fit<'_> {
    /// Assesses the fit, given the data that it was made from.
    pub fn assess(&self, matrix: &dyn Operator, observations: &[f64]) -> Result<Assessment> {
        let Findings { uncertainty, rows, mut predictor } = self.examine(matrix, observations)?;
        let (offset, scale) = (self.scaling.offset, self.scaling.scale);
        let mut leave_one_out = rows.map(|rows| Beliefs {
            mean: rows.mean.iter().map(|mean| offset + scale * mean).collect(),
            variance: scaled(&rows.variance, scale * scale),
        });
        let learned = self.channel.map(|learned| learned.channel()).transpose()?;
        let channel = learned.as_deref().unwrap_or(self.parts.model().channel);
        if let (Some(beliefs), Some(channel)) = (&mut leave_one_out, &learned)
            && are_labels(observations)
        {
            let factor = calibration::variance_factor(beliefs, observations, &**channel)?;
            beliefs.variance = scaled(&beliefs.variance, factor);
            calibration::rescale(&mut predictor, factor);
        }
        let test_error = (leave_one_out.as_ref())
            .map(|beliefs| TestError::of(beliefs, observations, channel))
            .transpose()?;
        Ok(Assessment { uncertainty, leave_one_out, test_error, predictor })
    }

    pub(super) fn examine(&self, raw: &dyn Operator, observations: &[f64]) -> Result<Findings> {
        let (shape, solution) = (raw.shape(), &self.solution);
        same_length("columns in the matrix", shape.columns, self.units.columns, "coefficients")?;
        for (what, found) in
            [("rows in the matrix", shape.rows), ("observations", observations.len())]
        {
            same_length(what, found, solution.scores.len(), "rows in the solution")?;
        }
        if !self.converged() {
            return Ok(self.withheld(Withheld::NotConverged));
        }
        let is_given = self.parts.is_exact();
        let standardised = (!is_given)
            .then(|| Standardised::new(raw, self.intercept.is_some(), self.prior.is_some()));
        let matrix = standardised.as_ref().map_or(raw, |own| own);
        let (found, expected) = (matrix.shape().columns, solution.estimate.len());
        same_length("unknowns for this matrix", found, expected, "in the fit")?;
        let (observations, model) = (self.scaling.apply(observations), self.parts.model());
        let profile = if is_given { Profile::of(raw)? } else { self.units.profile() };

        let cost = cost::of_factorisation(shape);
        let is_refined = solution.method == Method::Propagation;
        let can_refine = is_refined || cost::can_copy(raw) && cost <= cost::AFFORDABLE;
        let is_due = can_refine && (is_refined || cost <= cost::CHEAP);
        let can_share =
            (is_given || !is_due) && checks::can_share_variances(solution, matrix, model, &profile);
        let predicted_mse = if is_given && can_share {
            uncertainty::predicted_mse(model, shape, &profile)
        } else {
            Err(uncertainty::no_theory(is_given))
        };

        let mut findings = if can_share && (!is_due || checks::is_exact_recovery(solution)) {
            self.as_solved(predicted_mse)
        } else if can_refine {
            rayon::scope(|_| self.refined(matrix, &observations, predicted_mse))?
        } else {
            self.withheld(Withheld::TooLarge)
        };
        if let Some(reason) = checks::misfit(solution, &observations, model) {
            findings.uncertainty = Err(reason);
        }
        Ok(findings)
    }

    fn withheld(&self, reason: Withheld) -> Findings {
        Findings { uncertainty: Err(reason), rows: None, predictor: self.predictor() }
    }

    /// Takes the solver's variances at their word.
    fn as_solved(&self, predicted_mse: Result<f64>) -> Findings {
        let origin = self.units.origin();
        let at_origin = dot(&product(&origin, &origin), &self.solution.variances);
        Findings {
            uncertainty: self.uncertainty(&self.solution, at_origin, predicted_mse),
            rows: Some(self.solution.projections.clone()),
            predictor: self.predictor(),
        }
    }

    /// Gives each coefficient and each row a variance of its own.
    fn refined(
        &self,
        matrix: &dyn Operator,
        y: &[f64],
        predicted_mse: Result<f64>,
    ) -> Result<Findings> {
        let table = Table::new(matrix)?;
        let mut problem = self.parts.fixed(table.matrix(), y)?;
        problem.table = Some(&table);
        // The rows are left out of the estimate that was reported, before it is refined.
        let rows = left_out::beliefs(
            &self.solution,
            &linearise(&problem, &table, &self.solution, Changes::Large),
        )?;
        if !rows.mean.iter().chain(&rows.variance).all(|value| value.is_finite()) {
            return Ok(self.withheld(Withheld::Unsettled));
        }
        let propagated;
        let mut posterior = &self.solution;
        if self.method != Method::Propagation {
            let is_gaussian = self.parts.model().channel.gaussian_noise().is_some();
            let limit = (BUDGET / cost::of_iteration(matrix.shape(), is_gaussian))
                .clamp(FEWEST_REFINEMENTS, MOST_REFINEMENTS);
            let solver = Solver::new().method(Method::Propagation).tolerance(AIM);
            let solver = solver.max_iterations(limit as usize);
            propagated = solver.starting_from(Start::resuming(posterior)).solve(&problem)?;
            posterior = &propagated;
            if posterior.residual > TRUSTED {
                let predictor =
                    self.diagonal_predictor(&self.solution.variances, mean(&rows.variance));
                return Ok(Findings {
                    uncertainty: Err(Withheld::Unsettled),
                    rows: Some(rows),
                    predictor,
                });
            }
        }
        let regression = linearise(&problem, &table, posterior, Changes::Small);
        let origin = self.units.origin();
        let at_origin = dot(&origin, &regression.covariance_times(&origin));
        let predictor = if self.units.columns <= FULL_COVARIANCE {
            self.full_predictor(table.matrix(), &regression)
        } else {
            self.diagonal_predictor(&posterior.variances, mean(&rows.variance))
        };
        let widened;
        if let Some(LearnedChannel::Gaussian { .. }) = self.channel
            && self.units.columns <= FULL_COVARIANCE
        {
            let count = self.units.kept.len();
            let factors = uneven_noise::factors(matrix, y, &rows, &regression, count);
            widened = self.with_noisier_evidence(posterior, &factors);
            posterior = &widened;
        }
        let uncertainty = self.uncertainty(posterior, at_origin, predicted_mse);
        Ok(Findings { uncertainty, rows: Some(rows), predictor })
    }

    /// The `posterior`, had the variance of each coefficient's evidence been so many times larger.
    fn with_noisier_evidence(&self, posterior: &Solution, factors: &[f64]) -> Solution {
        let mut widened = posterior.clone();
        let Solution { estimate, variances, evidence, .. } = &mut widened;
        for (at, factor) in factors.iter().enumerate().filter(|(_, factor)| **factor > 1.0) {
            evidence.variance[at] *= factor;
            let found =
                self.parts.model().prior.posterior(evidence.mean[at], evidence.variance[at]);
            (estimate[at], variances[at]) = (found.mean, found.variance);
        }
        widened
    }

    fn full_predictor(&self, matrix: &dyn Operator, regression: &Regression<'_>) -> Predictor {
        let (units, square) = (&self.units, self.scaling.scale.powi(2));
        let mut entries = vec![0.0; units.columns * units.columns];
        for (at, (&column, gain)) in units.kept.iter().zip(&units.gains).enumerate() {
            let mut direction = vec![0.0; units.squares.len()];
            direction[at] = gain * square;
            let row = units.coefficients(&regression.covariance_times(&direction));
            entries[column * units.columns..][..units.columns].copy_from_slice(&row);
        }
        let mut predictor = Predictor { covariance: Covariance::Full(entries), ..self.predictor() };
        if let Some(variance) = self.parts.intercept {
            // The projection on the rows' weighted mean is independent of the coefficients.
            let weights = regression.row_precisions();
            let total = weights.iter().sum::<f64>() + (variance * units.level.powi(2)).recip();
            let sums = products(matrix, Side::Columns, weights);
            for ((&column, gain), sum) in units.kept.iter().zip(&units.gains).zip(sums) {
                predictor.centre[column] += sum / total / gain;
            }
            predictor.central_variance = square / total;
        }
        predictor
    }
}
