//! The correction of predicted probabilities by their leave-one-out loss.

use super::{Covariance, Predictor, TestError};
use crate::Result;
use crate::channel::Channel;
use crate::numeric::vector::{self, scaled};
use crate::solver::Beliefs;

/// The factors that are tried are this many powers of `sqrt(2)` either side of 1.
const STEPS: i32 = 6;

/// The variance of the factor's logarithm, before any data.
const DOUBT: f64 = 2.0;

/// Past this many rows, an even sample of them decides.
const SAMPLE: usize = 20_000;

/// The factor on the `beliefs`' variances that best predicts the `labels`.
///
/// The model says nothing of where the rows lie, so it doubts labels that a gap between the classes
/// makes safe. Where the model is right, the factor is near 1.
pub(super) fn variance_factor(
    beliefs: &Beliefs,
    labels: &[f64],
    channel: &dyn Channel,
) -> Result<f64> {
    let stride = labels.len().div_ceil(SAMPLE);
    let [labels, mean, variance] = [labels, &beliefs.mean, &beliefs.variance]
        .map(|values| values.iter().step_by(stride).copied().collect::<Vec<_>>());
    let mut best = (f64::INFINITY, 1.0);
    for factor in (-STEPS..=STEPS).map(|step| (0.5 * f64::from(step)).exp2()) {
        let beliefs = Beliefs { mean: mean.clone(), variance: scaled(&variance, factor) };
        let Some(loss) = TestError::of(&beliefs, &labels, channel)?.log_loss else { break };
        let cost = loss * labels.len() as f64 + 0.5 * factor.ln().powi(2) / DOUBT;
        if cost < best.0 {
            best = (cost, factor);
        }
    }
    Ok(best.1)
}

/// Multiplies every variance that the `predictor` gives by `factor`.
pub(super) fn rescale(predictor: &mut Predictor, factor: f64) {
    let (Covariance::Diagonal(entries) | Covariance::Full(entries)) = &mut predictor.covariance;
    vector::rescale(entries, factor);
    predictor.central_variance *= factor;
}
