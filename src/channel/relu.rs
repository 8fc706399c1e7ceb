use rand::Rng;

use super::{Absolute, Channel, Gaussian, Outputs, Probit, score_from_formula};
use crate::numeric::{Real, Tilted, normal};
use crate::{Moments, Result};

/// The rectified channel `y = max(z, 0) + noise`, with Gaussian noise or none.
///
/// ```
/// use onsager::channel::{Channel, Relu};
///
/// // Half of the mass is on zero.
/// assert!((Relu::NOISELESS.score(0.0, 0.0, 1.0).ln_evidence - 0.5_f64.ln()).abs() < 1e-15);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relu {
    noise: Gaussian,
}

impl Relu {
    /// `y = max(z, 0)`.
    pub const NOISELESS: Self = Self { noise: Gaussian::NOISELESS };

    /// The channel whose noise has this variance, which may be zero.
    pub fn new(variance: f64) -> Result<Self> {
        Ok(Self { noise: Gaussian::new(variance)? })
    }

    #[inline(always)]
    fn formula<R: Real>(&self, y: R, mean: R, variance: R) -> Tilted<R> {
        let mut off = Probit::SIGN.formula(R::from(-1.0), mean, variance);
        if self.noise.variance == 0.0 {
            return self.noise.formula(y, mean, variance).where_positive(y, off);
        }
        off.weight = off.weight.times(normal::density(y, self.noise.variance.into()).weight);
        self.noise.positive_half(y, mean, variance).mix(off)
    }
}

impl Channel for Relu {
    score_from_formula!();

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        let outputs = Outputs::density(self.noise.rectified_edges(mean, variance));
        if self.noise.variance == 0.0 { outputs.with_atom(0.0) } else { outputs }
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        self.noise.sample(z.max(0.0), rng)
    }

    fn predict(&self, mean: f64, variance: f64) -> Result<Moments> {
        self.noise.rectified_moments(self, mean, variance)
    }

    fn kinks(&self) -> &[f64] {
        &[0.0]
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        if self.noise.variance == 0.0 { Absolute::NOISELESS.validate(y) } else { Ok(()) }
    }
}
