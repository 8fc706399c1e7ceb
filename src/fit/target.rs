//! The observations as the estimator sees them.

use std::borrow::Cow;

use crate::channel::Channel;
use crate::error::{each_element, ensure};
use crate::numeric::vector::{mean, scaled, squared_norm};
use crate::solver::Beliefs;
use crate::{Error, Result};

/// An intercept, a coefficient and the noise take a row each.
const LEAST_ROWS: usize = 3;

/// Whether the observations are the labels of two classes.
pub(super) fn are_labels(observations: &[f64]) -> bool {
    observations.iter().all(|y| y.abs() == 1.0)
}

/// Checks that there is something to learn from the observations.
pub(super) fn check(observations: &[f64]) -> Result<()> {
    each_element("observation", observations, |y| ensure(y.abs() < 1e28, "below 1e28 in size"))?;
    let problem = if observations.len() < LEAST_ROWS {
        "has fewer than 3 rows"
    } else if observations.iter().any(|&y| y != observations[0]) {
        return Ok(());
    } else if are_labels(observations) {
        "has only one class"
    } else {
        "is constant"
    };
    Err(Error::Target { problem })
}

/// The solver sees `(y - offset) / scale`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scaling {
    pub offset: f64,
    pub scale: f64,
}

impl Scaling {
    pub const NONE: Self = Self { offset: 0.0, scale: 1.0 };

    pub fn new(observations: &[f64], is_centred: bool, is_scaled: bool) -> Result<Self> {
        let centring =
            Self { offset: if is_centred { mean(observations) } else { 0.0 }, scale: 1.0 };
        let scale = mean_square(&centring.apply(observations)).sqrt();
        if scale < 1e-22 {
            return Err(Error::Target { problem: "varies by less than 1e-22" });
        }
        Ok(if is_scaled { Self { scale, ..centring } } else { centring })
    }

    /// The solver's `beliefs` about the projections, in the user's units.
    pub fn restore(self, beliefs: &Beliefs) -> Beliefs {
        Beliefs {
            mean: beliefs.mean.iter().map(|mean| self.offset + self.scale * mean).collect(),
            variance: scaled(&beliefs.variance, self.scale * self.scale),
        }
    }

    pub fn apply(self, observations: &[f64]) -> Cow<'_, [f64]> {
        if self.offset == 0.0 && self.scale == 1.0 {
            return observations.into();
        }
        observations.iter().map(|y| (y - self.offset) / self.scale).collect()
    }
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
