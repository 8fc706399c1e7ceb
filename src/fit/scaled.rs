use rand::Rng;

use crate::Moments;
use crate::prior::{Posterior, Prior, Support};

/// The law of `gain * x`, which stands in for a matrix whose entries are `gain` times the theory's.
pub(super) struct Scaled<'a> {
    pub prior: &'a dyn Prior,
    pub gain: f64,
}

impl Prior for Scaled<'_> {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        let gain = self.gain;
        let Posterior { ln_evidence, mean, variance } =
            self.prior.posterior(mean / gain, variance / (gain * gain));
        Posterior {
            ln_evidence: ln_evidence - gain.ln(),
            mean: gain * mean,
            variance: gain * gain * variance,
        }
    }

    fn moments(&self) -> Moments {
        let Moments { mean, variance } = self.prior.moments();
        Moments { mean: self.gain * mean, variance: self.gain * self.gain * variance }
    }

    fn support(&self) -> Support {
        let Support { atoms, edges } = self.prior.support();
        Support {
            atoms: atoms.into_iter().map(|(point, mass)| (self.gain * point, mass)).collect(),
            edges: edges.iter().map(|edge| self.gain * edge).collect(),
        }
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.gain * self.prior.sample(rng)
    }
}
