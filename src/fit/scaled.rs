//! The theory of a model, at the scale of a user's matrix.

use rand::Rng;

use crate::operator::Shape;
use crate::prior::{Posterior, Prior, Support};
use crate::solver::profile::Profile;
use crate::theory::Bayes;
use crate::{DynModel, Error, Moments, Result};

/// The theory's error for a matrix of independent entries.
pub(super) fn predicted_mse(model: DynModel<'_>, shape: Shape, profile: &Profile) -> Result<f64> {
    // Means shift the projections, which only an additive channel ignores.
    if profile.scales.iter().any(Option::is_some)
        || !(profile.offsets.is_empty() || model.channel.is_additive())
    {
        let reason = "it needs rows and columns of one scale and, unless the noise is additive, of mean zero";
        return Err(Error::NoTheory { reason });
    }
    let gain = (profile.mean_square * shape.columns as f64).sqrt();
    let prior = Scaled { prior: model.prior, gain };
    Ok(Bayes::new(DynModel::new(&prior, model.channel))?.algorithm_mse(shape.alpha())?
        / (gain * gain))
}

/// The law of `gain * x`, which stands in for a matrix whose entries are `gain` times the theory's.
struct Scaled<'a> {
    prior: &'a dyn Prior,
    gain: f64,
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
