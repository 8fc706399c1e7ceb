//! Error bars, the test error and unusual rows, in the user's units.

use super::posterior::Errors;
use super::{Fit, Predictor, TestError, Uncertainty, Withheld, target};
use crate::error::same_length;
use crate::numeric::vector::{pick, product};
use crate::operator::Operator;
use crate::sampler::{REACH, SURE};
use crate::solver::Beliefs;
use crate::{Error, Result};

/// What can be said of the errors of a [`Fit`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assessment {
    /// The error bars, or why there are none.
    pub uncertainty: Result<Uncertainty, Withheld>,
    /// What the other rows say of each row's projection. There is none if the solver stopped short.
    pub leave_one_out: Option<Beliefs>,
    /// The error of those beliefs, which is the error to expect on new rows like these.
    pub test_error: Option<TestError>,
    /// The rows, counted from zero, whose observations the other rows all but rule out. A table that
    /// follows the model has one with a chance of 1%.
    pub outlying_rows: Vec<usize>,
    /// The rows whose leverage is above 0.2, and five times the mean.
    pub high_leverage_rows: Vec<usize>,
    /// The fit's predictor.
    pub predictor: Predictor,
}

impl Fit {
    /// What the fit found of its errors. The data must be those that it was made from.
    pub fn assess(&self, matrix: &dyn Operator, observations: &[f64]) -> Result<Assessment> {
        let shape = matrix.shape();
        same_length("columns in the matrix", shape.columns, self.units.columns, "coefficients")?;
        same_length("rows in the matrix", shape.rows, self.rows, "rows in the fit")?;
        same_length("observations", observations.len(), self.rows, "rows in the fit")?;
        let left_out = self.left_out.as_ref();
        Ok(Assessment {
            uncertainty: self
                .errors
                .as_ref()
                .map(|own| self.uncertainty(own))
                .map_err(|reason| *reason),
            leave_one_out: left_out.map(|own| own.projections.clone()),
            test_error: left_out.map(|own| own.error),
            outlying_rows: left_out.map_or(Vec::new(), |own| own.outlying.clone()),
            high_leverage_rows: left_out.map_or(Vec::new(), |own| own.high_leverage.clone()),
            predictor: self.predictor(),
        })
    }

    fn uncertainty(&self, errors: &Errors) -> Uncertainty {
        let units = &self.units;
        let deviations = |variances: &[f64]| {
            units.coefficients(&variances.iter().map(|own| own.sqrt()).collect::<Vec<_>>())
        };
        let standard_errors = deviations(&errors.squares);
        let mut credible_intervals = vec![[f64::NEG_INFINITY, f64::INFINITY]; units.columns];
        for (at, &column) in units.kept.iter().enumerate() {
            let reaches = errors.reaches.get(at).unwrap_or(&[-REACH, REACH]);
            credible_intervals[column] =
                reaches.map(|reach| self.coefficients[column] + reach * standard_errors[column]);
        }
        let debiased = units.unbounded_if_left_out(&deviations(&errors.evidence.variance));
        let mut inclusions = errors.inclusions.clone();
        inclusions.resize(units.kept.len(), 1.0);

        // A column that is sure to have an effect is a set of its own, whether or not that is large.
        let is_alone: Vec<bool> = errors.inclusions.iter().map(|&own| own >= SURE).collect();
        let mut sets: Vec<Vec<usize>> =
            errors.sets.iter().filter(|set| set.iter().all(|&at| !is_alone[at])).cloned().collect();
        sets.extend((0..units.free).filter(|&at| is_alone[at]).map(|at| vec![at]));
        sets.sort();
        let no_theory = || {
            self.no_theory
                .clone()
                .unwrap_or(Error::NoTheory { reason: "the reason was not saved with the fit" })
        };
        Uncertainty {
            expected_mse: target::mean_square(&standard_errors),
            standard_errors: units.unbounded_if_left_out(&standard_errors),
            intercept_standard_error: self.intercept.map(|_| errors.at_origin.sqrt()),
            inclusion_probabilities: units.scatter(&inclusions),
            credible_intervals,
            credible_sets: self
                .prior
                .map(|_| sets.iter().map(|set| pick(&units.kept, set)).collect()),
            debiased: Beliefs {
                mean: units.coefficients(&errors.evidence.mean),
                variance: product(&debiased, &debiased),
            },
            predicted_mse: self.predicted_mse.ok_or_else(no_theory),
        }
    }
}
