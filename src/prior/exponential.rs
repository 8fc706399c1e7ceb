use rand::{Rng, RngExt};
use rand_distr::Exp1;

use super::{Prior, Support, posterior_from_formula};
use crate::error::positive;
use crate::numeric::{Real, Tilted, Weight, normal};
use crate::{Moments, Result};

/// Non-negative coefficients, with density `exp(-x / scale) / scale`.
///
/// ```
/// use onsager::prior::{Exponential, Prior};
///
/// assert!(Exponential::new(1.0)?.posterior(-100.0, 1.0).mean > 0.0);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exponential {
    scale: f64,
}

impl Exponential {
    /// The law whose mean is `scale`.
    pub fn new(scale: f64) -> Result<Self> {
        Ok(Self { scale: positive("the prior's scale", scale)? })
    }

    /// The posterior is `N(mean - variance / scale, variance)`, cut at zero.
    #[inline(always)]
    pub(super) fn formula<R: Real>(&self, mean: R, variance: R) -> Tilted<R> {
        let (rate, deviation) = (self.scale.recip(), variance.sqrt());
        let field = mean * deviation.recip();
        let cut = deviation * rate - field;
        let part = normal::above(cut);
        // In the tail the two exponents cancel down to a Gaussian's.
        let exponent =
            cut.if_positive(field * field * -0.5, (variance * (0.5 * rate) - mean) * rate);
        Tilted {
            weight: Weight { scale: part.weight.scale * rate, exponent },
            first: deviation * part.excess,
            second: variance * part.variance,
        }
    }
}

impl Prior for Exponential {
    posterior_from_formula!();

    fn moments(&self) -> Moments {
        Moments { mean: self.scale, variance: self.scale * self.scale }
    }

    fn support(&self) -> Support {
        Support::continuous([0.0, 40.0 * self.scale])
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.scale * rng.sample::<f64, _>(Exp1)
    }
}
