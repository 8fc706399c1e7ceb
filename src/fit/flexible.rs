//! The prior that the estimator learns.

use rand::Rng;

use crate::numeric::vector::sum_over;
use crate::prior::{Component, Learn, Mixture, Posterior, Prior, Support, Tally};
use crate::{Batch, Message, Moments, Result};

/// The share of non-zeros from which learning starts, and the count that is added to theirs. Where
/// the data leave that share in doubt, too low a one does more harm to the error bars.
const FIRST_DENSITY: f64 = 0.75;
const EXTRA_NON_ZEROS: f64 = 3.0;

/// How many times wider than expected a vague prior is.
const VAGUE: f64 = 1e8;

/// Another slab starts this many times wider or narrower than the others, and is kept if after so
/// many rounds of learning it has raised the log-evidence by so much.
const SPACING: f64 = 10.0;
const TRIAL_ROUNDS: usize = 20;
const WORTHWHILE: f64 = 3.0;
const MOST_SLABS: usize = 4;

/// Slabs whose variances are within this factor have merged.
const MERGED: f64 = 1.5;

/// The bounds on a leap in the logarithm of a variance.
const SHORTEST_LEAP: f64 = 0.1;
const LONGEST_LEAP: f64 = 1.0;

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

    /// A prior so wide that learning starts from least squares. From a narrow one it would not find a
    /// signal that is the small difference of large effects.
    pub fn vague(&self) -> Result<Self> {
        self.of(&[Component { weight: 1.0, mean: 0.0, variance: VAGUE * self.reference }])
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
        self.richer(evidence).filter(|(gain, _)| *gain > WORTHWHILE).map(|(_, prior)| prior)
    }

    /// The prior with one more slab, and the probability that it is the right one.
    pub fn rival(&self, evidence: Message<'_>) -> Option<(f64, Self)> {
        let has_spike = self.support().mass_at_zero() > 0.0;
        let (gain, prior) = has_spike.then(|| self.richer(evidence))??;
        Some(((1.0 + (-gain).exp()).recip(), prior))
    }

    /// The best prior with one more slab, and its gain in log-evidence.
    fn richer(&self, evidence: Message<'_>) -> Option<(f64, Self)> {
        let (parts, slabs) = (self.components(), self.slab_variances());
        if slabs.len() == MOST_SLABS {
            return None;
        }
        let (wider, narrower) = (slabs.last()? * SPACING, slabs.first()? / SPACING);
        let count = evidence.mean.len();
        let noise = count as f64 / sum_over(count, |at| evidence.variance.at(at).recip());
        let faint = (noise < narrower).then_some((1.0, noise));
        let trial = |(weight, variance)| {
            let slab = Component { weight, mean: 0.0, variance };
            let mut prior = self.of(&[&parts[..], &[slab]].concat()).ok()?;
            (0..TRIAL_ROUNDS).for_each(|_| prior.learn(evidence));
            Some((prior.ln_evidence(evidence), prior))
        };
        let trials = [(0.02, wider), (0.2, narrower)].into_iter().chain(faint).filter_map(trial);
        let (merit, prior) = trials.max_by(|left, right| left.0.total_cmp(&right.0))?;
        Some((merit - self.ln_evidence(evidence), prior))
    }

    /// This prior after one of Fisher's steps, unless that is short. Learning crawls where each
    /// coefficient's signal is faint. The `evidence` must have converged, with independent errors.
    pub fn after_leap(&self, evidence: Message<'_>) -> Option<Self> {
        let (mut parts, mut is_far) = (self.components(), false);
        let tallies = Tally::of(&parts, evidence);
        for (Component { variance, .. }, tally) in parts.iter_mut().zip(tallies) {
            if *variance > 0.0 {
                let slope = *variance * (tally.square - self.pull(*variance, &tally)) + 1.0;
                let leap = slope / (variance.powi(2) * tally.information + 1.0);
                *variance *= leap.clamp(-LONGEST_LEAP, LONGEST_LEAP).exp();
                is_far |= leap.abs() > SHORTEST_LEAP;
            }
        }
        self.of(&parts).ok().filter(|_| is_far)
    }

    /// What draws a slab's variance down.
    fn pull(&self, variance: f64, tally: &Tally) -> f64 {
        tally.precision + 2.0 / (variance + self.reference)
    }

    /// Whether two slabs are all but one.
    pub fn has_merged_slabs(&self) -> bool {
        self.slab_variances().windows(2).any(|pair| pair[1] < MERGED * pair[0])
    }

    /// From the narrowest to the widest.
    fn slab_variances(&self) -> Vec<f64> {
        let mut variances: Vec<f64> = self.components().iter().map(|part| part.variance).collect();
        variances.retain(|&variance| variance > 0.0);
        variances.sort_by(f64::total_cmp);
        variances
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
            *weight = tally.count + 1.0;
            if *variance > 0.0 {
                *weight += EXTRA_NON_ZEROS / slabs;
                *variance = (*variance * tally.square + 1.0) / self.pull(*variance, &tally);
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
