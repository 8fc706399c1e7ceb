use rand::Rng;

use super::{Channel, Gaussian, Outputs, score_from_formula};
use crate::error::ensure;
use crate::numeric::{Real, Tilted};
use crate::{Moments, Result};

/// Real phase retrieval, `y = |z| + noise`, with Gaussian noise or none.
///
/// It cannot tell `x` from `-x`, so the solver starts from a spectral estimate.
///
/// ```
/// use onsager::channel::{Absolute, Channel};
///
/// assert_eq!(Absolute::NOISELESS.score(2.0, 0.0, 1.0).slope, 0.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Absolute {
    noise: Gaussian,
}

impl Absolute {
    /// `y = |z|`.
    pub const NOISELESS: Self = Self { noise: Gaussian::NOISELESS };

    /// The channel whose noise has this variance, which may be zero.
    pub fn new(variance: f64) -> Result<Self> {
        Ok(Self { noise: Gaussian::new(variance)? })
    }

    #[inline(always)]
    fn formula<R: Real>(&self, y: R, mean: R, variance: R) -> Tilted<R> {
        if self.noise.variance == 0.0 {
            let negative = self.noise.formula(-y, mean, variance);
            self.noise
                .formula(y, mean, variance)
                .mix_by(negative, y * mean * (variance.recip() * 2.0))
        } else {
            let negative = self.noise.positive_half(y, -mean, variance).mirrored();
            self.noise.positive_half(y, mean, variance).mix(negative)
        }
    }
}

impl Channel for Absolute {
    score_from_formula!();

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        Outputs::density(self.noise.rectified_edges(mean.abs(), variance))
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        self.noise.sample(z.abs(), rng)
    }

    fn predict(&self, mean: f64, variance: f64) -> Result<Moments> {
        self.noise.rectified_moments(self, mean.abs(), variance)
    }

    fn kinks(&self) -> &[f64] {
        &[0.0]
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        ensure(y >= 0.0 || self.noise.variance > 0.0, "zero or positive, as there is no noise")
    }
}
