//! The prior that the estimator learns.

use rand::Rng;

use crate::prior::{Component, Learn, Mixture, Posterior, Prior, Support, Tally};
use crate::{Batch, Message, Moments, Result};

/// The weights and relative variances with which the spike and its slabs start.
const FIRST_PARTS: [(f64, f64); 3] = [(0.4, 0.0), (0.4, 0.75), (0.2, 3.5)];

/// Steps on each message, which are far cheaper than the solver's.
const STEPS: usize = 3;

/// A mixture of centred Gaussians, whose parameters have a weak prior of their own.
///
/// The likelihood alone would let a few coefficients empty a component or shrink it to nothing, and
/// the error bars with it. So each component counts one more coefficient than it has, and each
/// variance `v` has the density `sqrt(v) / (v + reference)` in its logarithm.
#[derive(Clone, Debug)]
pub(super) struct Flexible {
    mixture: Mixture,
    reference: f64,
}

impl Flexible {
    /// The prior of ridge regression, which starts from this variance.
    pub fn gaussian(reference: f64) -> Result<Self> {
        let only = Component { weight: 1.0, mean: 0.0, variance: reference };
        Ok(Self { mixture: Mixture::new(&[only])?, reference })
    }

    /// A spike and slabs, with the variance of this prior.
    pub fn with_spike(&self) -> Result<Self> {
        let whole = self.moments().variance;
        let parts = FIRST_PARTS.map(|(weight, share)| Component {
            weight,
            mean: 0.0,
            variance: share * whole,
        });
        Ok(Self { mixture: Mixture::new(&parts)?, ..*self })
    }

    pub fn components(&self) -> Vec<Component> {
        self.mixture.components()
    }
}

impl Learn for Flexible {
    fn learn(&mut self, evidence: Message<'_>) {
        let mut parts = self.components();
        for _ in 0..STEPS {
            let tallies = Tally::of(&parts, evidence);
            for (Component { weight, variance, .. }, tally) in parts.iter_mut().zip(tallies) {
                let pull = tally.precision + 2.0 / (*variance + self.reference);
                *weight = tally.count + 1.0;
                if *variance > 0.0 {
                    *variance = (*variance * tally.square + 1.0) / pull;
                }
            }
        }
        if let Ok(mixture) = Mixture::new(&parts) {
            self.mixture = mixture;
        }
    }
}

impl Prior for Flexible {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        self.mixture.posterior(mean, variance)
    }

    fn moments(&self) -> Moments {
        self.mixture.moments()
    }

    fn support(&self) -> Support {
        self.mixture.support()
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.mixture.sample(rng)
    }

    fn posteriors(&self, message: Message<'_>, out: Batch<'_>) {
        self.mixture.posteriors(message, out);
    }
}
