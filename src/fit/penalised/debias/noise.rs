//! The noise in a debiased estimate, and the scale of a classifier's.

use super::Debiased;
use crate::fit::penalised::corners::{Corners, Pinning};
use crate::fit::penalised::curvature::Curvature;
use crate::fit::penalised::leave_one_out::{LeaveOneOut, stepped};
use crate::numeric::vector::{dot, squared_norm};
use crate::solver::{Beliefs, Objective, Solution};
use crate::{Error, Result};

/// The fewest degrees of freedom with which the noise can be measured.
pub(super) const LEAST_FREEDOM: f64 = 8.0;

/// What the rows say of the noise in any estimate.
pub(super) struct Noise<'a> {
    objective: &'a Objective<'a>,
    solution: &'a Solution,
    pub left_out: LeaveOneOut,
    /// How fast the rows' scores fall, in all, as their projections there rise.
    pub response: f64,
    /// The number of rows from which that and the noise are measured, in effect.
    freedom: f64,
    pub corners: Option<Corners>,
    /// The variance of the error, for a column whose entries have unit variance.
    pub variance: f64,
}

impl<'a> Noise<'a> {
    pub fn of(objective: &'a Objective<'a>, solution: &'a Solution) -> Result<Self> {
        let curvature = Curvature::of(objective, solution)?;
        let pinning = Pinning::of(objective, &curvature, solution);
        let left_out = match pinning.variances(&curvature)? {
            Some(variances) => {
                let Beliefs { mean, variance } = stepped(objective, solution, variances);
                LeaveOneOut::with_projections(objective, solution, mean, Some(variance), None)?
            }
            None => LeaveOneOut::by_folds(objective, solution)?,
        };
        let (loss, responses) =
            (left_out.loss, curvature.responses(&left_out.projections.variance));
        let total: f64 = responses.iter().sum();
        let even_rows = total * total / squared_norm(&responses);
        let Pinning { held_count, is_flat, corners } = pinning;
        let (response, freedom) = match &corners {
            Some(corners) if is_flat || held_count == 0.0 => {
                (total.max(corners.curvature), corners.rows.len() as f64)
            }
            // Rows that are tied on corners, or folds, say too little of the curvature.
            None if is_flat => (total, 0.0),
            _ if held_count > 0.0 => (total, even_rows),
            _ => (total, even_rows.min(curvature.live.len() as f64 - left_out.parameters)),
        };
        if freedom.is_nan() || freedom < LEAST_FREEDOM {
            return Err(Error::Unsupported {
                reason: "too few rows are left free to measure the noise",
            });
        }
        let least = objective.least_mean_loss();
        if loss - least <= 1e-12 * least.abs() || solution.scores.iter().all(|&score| score == 0.0)
        {
            return Err(Error::Unsupported {
                reason: "the rows are fitted exactly, so they show no noise",
            });
        }
        let variance = squared_norm(&solution.scores) / (response * response);
        Ok(Self { objective, solution, left_out, response, freedom, corners, variance })
    }

    /// Widens the errors to Student's, rescales a classifier's estimates, and drops any that are not
    /// finite. `pull` is the scores' squared product with the whitened columns.
    pub fn finish(
        &self,
        estimates: Vec<Option<Debiased>>,
        pull: f64,
    ) -> Result<Vec<Option<Debiased>>> {
        let factor = if self.objective.costs.is_for_labels() {
            self.inflation(estimates.iter().flatten().count(), pull)?
        } else {
            1.0
        };
        let freedom = self.freedom;
        let widening = 1.0 + 1.25 / freedom + 1.5 / (freedom * freedom);
        let rescale = |found: Debiased| Debiased {
            estimate: found.estimate / factor,
            standard_error: found.standard_error * widening / factor,
        };
        let is_sound =
            |found: &Debiased| found.estimate.is_finite() && found.standard_error.is_normal();
        let estimates: Vec<_> =
            estimates.into_iter().map(|found| found.map(rescale).filter(is_sound)).collect();
        if estimates.iter().all(Option::is_none) {
            return Err(Error::Unsupported { reason: "no column stands apart from the others" });
        }
        Ok(estimates)
    }

    /// The factor by which a classifier's `count` estimates exceed those of a logistic model.
    fn inflation(&self, count: usize, pull: f64) -> Result<f64> {
        let Self { objective, solution, ref left_out, response, variance, .. } = *self;
        let rows = left_out.as_classifier(objective, response);
        // The variance of the projections on the debiased estimate, less that of its errors.
        let cross = dot(&solution.scores, &solution.project_means(objective.matrix)) / response;
        let signal = rows.spread(objective.has_intercept) + 2.0 * cross + pull / response.powi(2)
            - count as f64 * variance;
        let score = |row: usize, label| {
            let step = left_out.projections.variance[row].max(1e-30);
            -objective.costs.proximal_for(row, label, rows.projections[row], step).envelope.slope
        };
        let inflation = rows.inflation(score, signal, variance * (2.0 * count as f64).sqrt())?;
        let reason = "the labels are too nearly noiseless to set the scale of the coefficients";
        inflation.is_measured.then_some(inflation.factor).ok_or(Error::Unsupported { reason })
    }
}
