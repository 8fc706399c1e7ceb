//! The prior that the estimator learns.

use rand::Rng;

use crate::prior::{Component, Learn, Mixture, Posterior, Prior, Support, Tally};
use crate::{Batch, Message, Moments, Result};

/// The share of non-zeros from which learning starts, and the count that is added to theirs. Where
/// the data leave that share in doubt, too low a one does more harm to the error bars.
const FIRST_DENSITY: f64 = 0.75;
const EXTRA_NON_ZEROS: f64 = 3.0;

/// Another slab starts this many times wider or narrower than the others, and is kept if after so
/// many rounds of learning it has raised the log-evidence by so much.
const SPACING: f64 = 10.0;
const TRIAL_ROUNDS: usize = 20;
const WORTHWHILE: f64 = 3.0;
const MOST_SLABS: usize = 4;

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

    /// A spike and one slab, with the variance of this prior.
    pub fn with_spike(&self) -> Result<Self> {
        let variance = self.moments().variance / FIRST_DENSITY;
        let slab = Component { weight: FIRST_DENSITY, mean: 0.0, variance };
        self.of(&[Component { weight: 1.0 - FIRST_DENSITY, variance: 0.0, ..slab }, slab])
    }

    /// This prior with one more slab, if that explains the `evidence` clearly better. A slab that is
    /// not needed would pass for the spike, and make every coefficient look non-zero.
    pub fn with_another_slab(&self, evidence: Message<'_>) -> Option<Self> {
        let parts = self.components();
        let slabs = || parts.iter().map(|part| part.variance).filter(|&variance| variance > 0.0);
        if slabs().count() == MOST_SLABS {
            return None;
        }
        let wider = slabs().reduce(f64::max)? * SPACING;
        let narrower = slabs().reduce(f64::min)? / SPACING;
        let trial = |(weight, variance)| {
            let slab = Component { weight, mean: 0.0, variance };
            let mut prior = self.of(&[&parts[..], &[slab]].concat()).ok()?;
            (0..TRIAL_ROUNDS).for_each(|_| prior.learn(evidence));
            Some((prior.ln_evidence(evidence), prior))
        };
        let trials = [(0.02, wider), (0.2, narrower)].into_iter().filter_map(trial);
        let (merit, prior) = trials.max_by(|left, right| left.0.total_cmp(&right.0))?;
        (merit > self.ln_evidence(evidence) + WORTHWHILE).then_some(prior)
    }

    fn of(&self, parts: &[Component]) -> Result<Self> {
        Ok(Self { mixture: Mixture::new(parts)?, ..*self })
    }

    fn ln_evidence(&self, evidence: Message<'_>) -> f64 {
        let each = |at| self.posterior(evidence.mean[at], evidence.variance.at(at)).ln_evidence;
        (0..evidence.mean.len()).map(each).sum()
    }

    pub fn components(&self) -> Vec<Component> {
        self.mixture.components()
    }
}

impl Learn for Flexible {
    fn learn(&mut self, evidence: Message<'_>) {
        let mut parts = self.components();
        let tallies = Tally::of(&parts, evidence);
        let slabs = parts.iter().filter(|part| part.variance > 0.0).count() as f64;
        for (Component { weight, variance, .. }, tally) in parts.iter_mut().zip(tallies) {
            let pull = tally.precision + 2.0 / (*variance + self.reference);
            *weight = tally.count + 1.0;
            if *variance > 0.0 {
                *weight += EXTRA_NON_ZEROS / slabs;
                *variance = (*variance * tally.square + 1.0) / pull;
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
