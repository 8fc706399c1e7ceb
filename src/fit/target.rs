//! The observations as the estimator sees them.

use crate::channel::Channel;
use crate::error::{each_element, ensure};
use crate::numeric::vector::{mean, squared_norm};
use crate::{Error, Result};

/// An intercept, a coefficient and the noise take a row each.
const LEAST_ROWS: usize = 3;

/// Whether the observations are the labels of two classes.
pub(super) fn are_labels(observations: &[f64]) -> bool {
    observations.iter().all(|y| y.abs() == 1.0)
}

pub(super) fn gives_labels(channel: &dyn Channel) -> bool {
    channel.outputs(0.0, 1.0).labels().is_some_and(are_labels)
}

/// Roughly the variance of the noise behind a channel's labels.
pub(super) fn label_noise(channel: &dyn Channel) -> f64 {
    channel.score(1.0, 0.0, 1.0).curvature.abs().recip().min(1e20)
}

/// Checks that there is something to learn from the observations, beside so many `fixed` columns.
pub(super) fn check(observations: &[f64], fixed: usize) -> Result<()> {
    each_element("observation", observations, |y| ensure(y.abs() < 1e28, "below 1e28 in size"))?;
    let centre = mean(observations);
    let problem = if observations.len() < LEAST_ROWS {
        "has fewer than 3 rows"
    } else if observations.len() < fixed + LEAST_ROWS - 1 {
        "has too few rows for its covariates"
    } else if observations.iter().all(|&y| y == observations[0]) {
        if are_labels(observations) { "has only one class" } else { "is constant" }
    } else if observations.iter().all(|y| (y - centre).abs() < 1e-22) {
        "varies by less than 1e-22"
    } else {
        return Ok(());
    };
    Err(Error::Target { problem })
}

pub(super) fn mean_square(values: &[f64]) -> f64 {
    squared_norm(values) / values.len() as f64
}

/// Roughly the mean square of projections that would give these observations. Where the channel
/// cannot tell, as with labels, it is 1.
pub(super) fn likely_power(channel: &dyn Channel, observations: &[f64]) -> f64 {
    let sample = observations.iter().step_by(observations.len().div_ceil(200));
    let merit = |exponent: i32| {
        let ln_evidence = |&y: &f64| channel.score(y, 0.0, 4f64.powi(exponent)).ln_evidence;
        let merit = sample.clone().map(ln_evidence).sum::<f64>() - 0.1 * f64::from(exponent.abs());
        (merit.max(f64::MIN), exponent)
    };
    let best = (-40..=40).map(merit).max_by(|left, right| left.0.total_cmp(&right.0));
    4f64.powi(best.map_or(0, |best| best.1))
}
