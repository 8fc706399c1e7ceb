use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::{Channel, Outputs, score_from_formula};
use crate::error::non_negative;
use crate::numeric::{Real, Tilted, normal};
use crate::{Moments, Points, Result};

/// The linear channel `y = z + noise`, with Gaussian noise or none.
///
/// ```
/// use onsager::channel::{Channel, Gaussian};
///
/// assert_eq!(Gaussian::new(0.5)?.score(3.0, 1.0, 1.5).slope, 1.0);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gaussian {
    pub(super) variance: f64,
}

impl Gaussian {
    /// `y = z`.
    pub const NOISELESS: Self = Self { variance: 0.0 };

    /// The channel whose noise has this variance, which may be zero.
    pub fn new(variance: f64) -> Result<Self> {
        Ok(Self { variance: non_negative("the noise variance", variance)? })
    }

    #[inline(always)]
    pub(super) fn formula<R: Real>(&self, y: R, mean: R, variance: R) -> Tilted<R> {
        normal::density(y - mean, variance + self.variance)
    }

    /// The evidence that `z` is positive and gave `y`.
    #[inline(always)]
    pub(super) fn positive_half<R: Real>(&self, y: R, mean: R, variance: R) -> Tilted<R> {
        // Given y, z is Gaussian, and `field` is its mean over its deviation.
        let inverse =
            (variance * (variance + self.variance)).sqrt().recip() * self.variance.sqrt().recip();
        let field = (mean * self.variance + y * variance) * inverse;
        self.formula(y, mean, variance).times(normal::above(-field).score(inverse * self.variance))
    }

    /// Panel edges for `max(z, 0) + noise`, and for `|z| + noise` at a positive `mean`.
    pub(super) fn rectified_edges(&self, mean: f64, variance: f64) -> Points {
        let deviation = (variance + self.variance).sqrt();
        let bump = Points::around(mean.max(0.0), deviation);
        // Rounding can merge the points of a narrow bump.
        let (lower, upper) = (bump[0], bump[bump.len() - 1]);
        if is_clear_of_zero(mean, variance) {
            return bump.within(lower.max(-normal::REACH * self.variance.sqrt()), upper);
        }
        let corner = Points::around(0.0, self.variance.sqrt());
        bump.with(&corner).within(corner[0], upper).thinned(self.variance.sqrt())
    }

    /// The moments of a `channel` that adds this noise to a positive `z`.
    pub(super) fn rectified_moments(
        &self,
        channel: &impl Channel,
        mean: f64,
        variance: f64,
    ) -> Result<Moments> {
        if is_clear_of_zero(mean, variance) {
            self.predict(mean, variance)
        } else {
            super::outputs::integrated_moments(channel, mean, variance)
        }
    }
}

/// Whether `z` is all but sure to be positive.
fn is_clear_of_zero(mean: f64, variance: f64) -> bool {
    mean > normal::REACH * variance.sqrt()
}

impl Channel for Gaussian {
    score_from_formula!();

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        Outputs::density(Points::around(mean, (variance + self.variance).sqrt()))
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        z + self.variance.sqrt() * rng.sample::<f64, _>(StandardNormal)
    }

    fn gaussian_noise(&self) -> Option<f64> {
        Some(self.variance)
    }

    fn validate(&self, _y: f64) -> Result<(), String> {
        Ok(())
    }

    fn predict(&self, mean: f64, variance: f64) -> Result<Moments> {
        Ok(Moments { mean, variance: variance + self.variance })
    }
}
