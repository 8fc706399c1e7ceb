//! Error bars, the test error and the predictor of a fit.

use super::checks::{self, Withheld};
use super::rival::Rival;
use super::standardised::Standardised;
use super::subset::{all_but, rows_of};
use super::target::are_labels;
use super::{
    Fit, LearnedChannel, Predictor, TestError, Uncertainty, calibration, cost, left_out,
    uncertainty,
};
use crate::Result;
use crate::error::same_length;
use crate::linear::Table;
use crate::numeric::vector::{dot, pick, product, scaled};
use crate::operator::Operator;
use crate::solver::profile::Profile;
use crate::solver::{Beliefs, Method};

/// What can be said of the errors of a [`Fit`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assessment {
    /// The error bars, or why there are none.
    pub uncertainty: Result<Uncertainty, Withheld>,
    /// What the other rows say of each row's projection, with the learned parameters held fixed.
    /// There is none if the solver stopped short, or the matrix is too large and not independent.
    pub leave_one_out: Option<Beliefs>,
    /// The error to expect on new rows like these, wild ones and all. It is that of those beliefs, with
    /// what refitting shows them to hide in a sparse regression on few rows.
    pub test_error: Option<TestError>,
    /// The same for new rows that are not wild, if the fit left any out.
    pub test_error_without_wild_rows: Option<TestError>,
    /// The fit's predictor, with the best variances to be had.
    pub predictor: Predictor,
}

/// An assessment, in the solver's units and without its test error.
pub(super) struct Findings {
    pub uncertainty: Result<Uncertainty, Withheld>,
    pub rows: Option<Beliefs>,
    pub predictor: Predictor,
}

impl Fit<'_> {
    /// Assesses the fit, given the data that it was made from.
    pub fn assess(&self, matrix: &dyn Operator, observations: &[f64]) -> Result<Assessment> {
        if self.wild_rows.is_empty() {
            return self.assess_kept(matrix, observations);
        }
        self.check_table(matrix, observations, self.solution.scores.len() + self.wild_rows.len())?;
        let kept = all_but(&self.wild_rows, observations.len());
        let mut found = self.assess_kept(&*rows_of(matrix, &kept), &pick(observations, &kept))?;
        if let (Some(beliefs), Some(usual)) = (found.leave_one_out.take(), found.test_error) {
            let all = self.for_every_row(beliefs, &found.predictor, matrix)?;
            let [mean, variance] =
                [&all.mean, &all.variance].map(|each| pick(each, &self.wild_rows));
            let wild =
                self.test_error(&Beliefs { mean, variance }, &pick(observations, &self.wild_rows))?;
            found.test_error =
                Some(usual.mix(wild, self.wild_rows.len() as f64 / observations.len() as f64));
            found.test_error_without_wild_rows = Some(usual);
            found.leave_one_out = Some(all);
        }
        Ok(found)
    }

    /// The assessment of a table that has no rows but those that were fitted.
    fn assess_kept(&self, matrix: &dyn Operator, observations: &[f64]) -> Result<Assessment> {
        let Findings { mut uncertainty, rows, mut predictor } =
            self.examine(matrix, observations)?;
        let mut leave_one_out = rows.map(|rows| self.scaling.restore(&rows));
        let mut test_error = None;
        if let Some(beliefs) = &mut leave_one_out {
            if let Some(learned) = self.channel.filter(|_| are_labels(observations)) {
                let factor =
                    calibration::variance_factor(beliefs, observations, &*learned.channel()?)?;
                beliefs.variance = scaled(&beliefs.variance, factor);
                calibration::rescale(&mut predictor, factor);
            }
            let error = test_error.insert(self.test_error(beliefs, observations)?);
            if let Some(LearnedChannel::Gaussian { variance }) = self.channel {
                let factor = self.optimism(matrix, observations);
                error.mse *= factor;
                calibration::rescale(&mut predictor, factor);
                predictor.central_variance += (factor - 1.0) * variance;
                uncertainty.iter_mut().for_each(|found| found.rescale(factor));
            }
        }
        uncertainty.iter_mut().for_each(|found| found.widen(&self.doubts));
        Ok(Assessment {
            uncertainty,
            leave_one_out,
            test_error,
            test_error_without_wild_rows: None,
            predictor,
        })
    }

    fn test_error(&self, beliefs: &Beliefs, observations: &[f64]) -> Result<TestError> {
        let learned = self.channel.map(|learned| learned.channel()).transpose()?;
        TestError::of(
            beliefs,
            observations,
            learned.as_deref().unwrap_or(self.parts.model().channel),
        )
    }

    fn check_table(&self, matrix: &dyn Operator, observations: &[f64], rows: usize) -> Result<()> {
        let shape = matrix.shape();
        same_length("columns in the matrix", shape.columns, self.units.columns, "coefficients")?;
        same_length("rows in the matrix", shape.rows, rows, "rows in the solution")?;
        same_length("observations", observations.len(), rows, "rows in the solution")
    }

    /// The matrix as the solver saw it.
    fn standardised<'m>(&self, raw: &'m dyn Operator) -> Standardised<'m> {
        Standardised::new(raw, self.intercept.is_some(), self.prior.is_some())
    }

    /// What the other rows say of each row, by linearising the fit.
    pub(super) fn left_out(&self, raw: &dyn Operator, observations: &[f64]) -> Result<Beliefs> {
        let table = Table::new(&self.standardised(raw))?;
        let observations = self.scaling.apply(observations);
        let problem = self.parts.fixed(table.matrix(), &observations)?;
        Ok(self.scaling.restore(&left_out::beliefs(&self.solution, &problem, &table)?))
    }

    pub(super) fn examine(&self, raw: &dyn Operator, observations: &[f64]) -> Result<Findings> {
        let (shape, solution) = (raw.shape(), &self.solution);
        self.check_table(raw, observations, solution.scores.len())?;
        if !self.converged() {
            return Ok(self.withheld(Withheld::NotConverged));
        }
        let is_given = self.parts.is_exact();
        let standardised = (!is_given).then(|| self.standardised(raw));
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

    pub(super) fn withheld(&self, reason: Withheld) -> Findings {
        Findings { uncertainty: Err(reason), rows: None, predictor: self.predictor() }
    }

    /// Takes the solver's variances at their word.
    fn as_solved(&self, predicted_mse: Result<f64>) -> Findings {
        let origin = self.units.origin();
        let at_origin = dot(&product(&origin, &origin), &self.solution.variances);
        let rival = Rival::of(self, &self.solution.evidence);
        Findings {
            uncertainty: self.uncertainty(&self.solution, rival, at_origin, predicted_mse),
            rows: Some(self.solution.projections.clone()),
            predictor: self.predictor(),
        }
    }
}
