use rand::{Rng, RngExt};

use super::{Channel, Gaussian, Outputs, score_from_formula};
use crate::error::{open_fraction, positive};
use crate::numeric::{Real, Tilted};
use crate::{Moments, Result};

/// The linear channel `y = z + noise`, in which a fraction of the observations have other noise.
///
/// ```
/// use onsager::channel::{Channel, Outliers};
///
/// // A wild observation barely pulls on the estimate.
/// let channel = Outliers::new(0.01, 0.1, 1e4)?;
/// assert!(channel.score(50.0, 0.0, 0.01).slope < 0.01);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outliers {
    usual: Gaussian,
    fraction: f64,
    wild: Gaussian,
}

impl Outliers {
    /// Gaussian noise of `variance`, which may be zero, or with probability `fraction` of
    /// `outlier_variance`.
    pub fn new(variance: f64, fraction: f64, outlier_variance: f64) -> Result<Self> {
        Ok(Self {
            usual: Gaussian::new(variance)?,
            fraction: open_fraction("the fraction of outliers", fraction)?,
            wild: Gaussian::new(positive("the outliers' variance", outlier_variance)?)?,
        })
    }

    #[inline(always)]
    fn formula<R: Real>(&self, y: R, mean: R, variance: R) -> Tilted<R> {
        let wild = self.wild.formula(y, mean, variance).scaled(self.fraction);
        self.usual.formula(y, mean, variance).scaled(1.0 - self.fraction).mix(wild)
    }
}

impl Channel for Outliers {
    score_from_formula!();

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        let [usual, wild] =
            [self.usual, self.wild].map(|noise| noise.outputs(mean, variance).edges);
        Outputs::density(usual.with(&wild))
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        if rng.random_bool(self.fraction) { self.wild } else { self.usual }.sample(z, rng)
    }

    fn is_additive(&self) -> bool {
        true
    }

    fn validate(&self, _y: f64) -> Result<(), String> {
        Ok(())
    }

    fn predict(&self, mean: f64, variance: f64) -> Result<Moments> {
        let noise =
            (1.0 - self.fraction) * self.usual.variance + self.fraction * self.wild.variance;
        Ok(Moments { mean, variance: variance + noise })
    }
}
