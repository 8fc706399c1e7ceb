use rand::Rng;

use super::{Channel, Gaussian, score_from_formula, sign_label, two_classes};
use crate::Result;
use crate::numeric::{Real, Tilted, normal};

/// The labels `y = sign(z + noise)`, with Gaussian noise or none.
///
/// ```
/// use onsager::channel::{Channel, Probit};
///
/// assert!((Probit::SIGN.score(1.0, 0.0, 1.0).ln_evidence - 0.5_f64.ln()).abs() < 1e-15);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probit {
    pub(super) noise: Gaussian,
}

impl Probit {
    /// The perceptron, `y = sign(z)`.
    pub const SIGN: Self = Self { noise: Gaussian::NOISELESS };

    /// The channel whose noise has this variance, which may be zero.
    pub fn new(variance: f64) -> Result<Self> {
        Ok(Self { noise: Gaussian::new(variance)? })
    }

    /// The noise's variance.
    pub fn variance(&self) -> f64 {
        self.noise.variance
    }

    #[inline(always)]
    pub(super) fn formula<R: Real>(&self, y: R, mean: R, variance: R) -> Tilted<R> {
        let rate = y * (variance + self.noise.variance).sqrt().recip();
        normal::above(-mean * rate).score(rate)
    }
}

impl Channel for Probit {
    score_from_formula!();
    two_classes!();

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        sign_label(self.noise.sample(z, rng) >= 0.0)
    }

    fn kinks(&self) -> &[f64] {
        &[0.0]
    }
}
