//! The prior of the default fit.

use rand::{Rng, RngExt};

use super::{Component, Gaussian, Learn, Prior, Support, Tally, posterior_from_formula};
use crate::numeric::vector::sum_over;
use crate::numeric::{Real, Tilted};
use crate::{Message, Moments};

/// Steps of expectation-maximisation on one message.
const ROUNDS: usize = 6;

/// Every coefficient has a small effect, and a `share` of them have a large one too. Both are
/// centred normals, with the variances `background` and `slab`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TwoNormals {
    pub background: f64,
    pub slab: f64,
    pub share: f64,
}

/// The posterior of one coefficient.
pub(crate) struct Marginal {
    pub mean: f64,
    pub variance: f64,
    /// `P(x > 0) - P(x < 0)`, where a coefficient with no large effect has even prior odds of having
    /// no small one either.
    pub sign: f64,
    /// The background's variance, plus the large effect's expected square.
    pub power: f64,
    /// The chance of a large effect, and that times the coefficient's mean and mean square if it has one.
    pub large: [f64; 3],
}

impl TwoNormals {
    /// The chance of a large effect, after seeing the coefficient plus Gaussian `noise` of this variance.
    #[inline]
    pub fn chance(&self, seen: f64, noise: f64) -> f64 {
        let (narrow, wide) = (self.background + noise, self.background + self.slab + noise);
        let support = self.share * (narrow / wide).sqrt();
        support
            / (support
                + (1.0 - self.share) * (-0.5 * seen * seen * (self.slab / wide) / narrow).exp())
    }

    /// The posterior after seeing the coefficient plus Gaussian `noise` of this variance.
    #[inline]
    pub fn marginal(&self, seen: f64, noise: f64) -> Marginal {
        let (narrow, wide) = (self.background + noise, self.background + self.slab + noise);
        let (small, large) = (self.background / narrow, (self.background + self.slab) / wide);
        let (trust, square) = (self.slab / wide, 0.5 * seen * seen);
        let chance = self.chance(seen, noise);
        let direction = |share: f64| libm::erf(seen * (0.5 * share / noise).sqrt());
        let mut sign = chance * direction(large);
        if self.background > 0.0 {
            let support = (noise / narrow).sqrt();
            let needed = support / (support + (-square * small / noise).exp());
            sign += (1.0 - chance) * needed * direction(small);
        }
        let (slope, gap) = (small + chance * (large - small), seen * (large - small));
        Marginal {
            mean: slope * seen,
            variance: slope * noise + chance * (1.0 - chance) * gap * gap,
            sign,
            power: self.background + chance * trust * (trust * seen * seen + narrow),
            large: [1.0, large * seen, large * (large * seen * seen + noise)]
                .map(|own| chance * own),
        }
    }

    /// The narrow normal and the wide one, with their masses.
    fn parts(&self) -> [(f64, Gaussian); 2] {
        let normal = |variance| Gaussian { mean: 0.0, variance };
        [
            (1.0 - self.share, normal(self.background)),
            (self.share, normal(self.background + self.slab)),
        ]
    }

    #[inline(always)]
    fn formula<R: Real>(&self, mean: R, variance: R) -> Tilted<R> {
        let [(rest, narrow), (share, wide)] = self.parts();
        narrow.formula(mean, variance).scaled(rest).mix(wide.formula(mean, variance).scaled(share))
    }
}

impl Prior for TwoNormals {
    posterior_from_formula!();

    fn moments(&self) -> Moments {
        Moments { mean: 0.0, variance: self.background + self.share * self.slab }
    }

    fn support(&self) -> Support {
        let [(_, narrow), (_, wide)] = self.parts();
        Support::continuous(narrow.support().edges.with(&wide.support().edges))
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.parts()[usize::from(rng.random_bool(self.share))].1.sample(rng)
    }
}

/// The parameters keep to the sampler's ranges: a large effect is one that the data could see, and
/// at most half of the coefficients have one. The variances take MacKay's step.
impl Learn for TwoNormals {
    fn learn(&mut self, evidence: Message<'_>) {
        let count = evidence.mean.len() as f64;
        let noise = count / sum_over(evidence.mean.len(), |at| evidence.variance.at(at).recip());
        for _ in 0..ROUNDS {
            let parts: [Component; 2] = self.parts().map(|(mass, law)| law.component(mass));
            let tallies = Tally::of(&parts, evidence);
            let [narrow, wide] =
                [0, 1].map(|at| parts[at].variance * tallies[at].square / tallies[at].precision);
            if !(narrow + wide + noise).is_finite() {
                return;
            }
            self.background = narrow.max(1e-4 * noise);
            self.slab = (wide - self.background).max(4.0 * (noise + self.background));
            self.share = ((tallies[1].count - 0.5) / count).clamp(0.1 / count, 0.5);
        }
    }
}
