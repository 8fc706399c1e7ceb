use rand::{Rng, RngExt};

use super::{Channel, Gaussian, Learn, Outputs, score_from_formula};
use crate::error::{open_fraction, positive};
use crate::numeric::vector::squared_norm;
use crate::numeric::{Real, Tilted};
use crate::prior::{Component, Tally};
use crate::{Message, Moments, Result};

/// Steps of expectation-maximisation on one message.
const ROUNDS: usize = 12;

/// Learned outliers have at least this many times the usual variance.
const APART: f64 = 9.0;

/// The linear channel `y = z + noise`, in which a fraction of the observations have other noise.
///
/// ```
/// use onsager::channel::{Channel, Outliers};
///
/// // A far observation barely pulls on the estimate.
/// let channel = Outliers::new(0.01, 0.1, 1e4)?;
/// assert!(channel.score(50.0, 0.0, 0.01).slope < 0.01);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outliers {
    usual: Gaussian,
    fraction: f64,
    outlying: Gaussian,
    /// Which of the three parameters learning leaves alone.
    is_fixed: [bool; 3],
}

impl Outliers {
    /// Gaussian noise of `variance`, which may be zero, or with probability `fraction` of
    /// `outlier_variance`.
    pub fn new(variance: f64, fraction: f64, outlier_variance: f64) -> Result<Self> {
        Ok(Self {
            usual: Gaussian::new(variance)?,
            fraction: open_fraction("the fraction of outliers", fraction)?,
            outlying: Gaussian::new(positive("the outliers' variance", outlier_variance)?)?,
            is_fixed: [false; 3],
        })
    }

    /// The variance, the fraction and the outliers' variance.
    pub fn parameters(&self) -> [f64; 3] {
        [self.usual.variance, self.fraction, self.outlying.variance]
    }

    pub(crate) fn with_fixed(self, is_fixed: [bool; 3]) -> Self {
        Self { is_fixed, ..self }
    }

    #[inline(always)]
    fn formula<R: Real>(&self, y: R, mean: R, variance: R) -> Tilted<R> {
        let outlying = self.outlying.formula(y, mean, variance).scaled(self.fraction);
        self.usual.formula(y, mean, variance).scaled(1.0 - self.fraction).mix(outlying)
    }
}

impl Channel for Outliers {
    score_from_formula!();

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        let [usual, outlying] =
            [self.usual, self.outlying].map(|noise| noise.outputs(mean, variance).edges);
        Outputs::density(usual.with(&outlying))
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        if rng.random_bool(self.fraction) { self.outlying } else { self.usual }.sample(z, rng)
    }

    fn is_additive(&self) -> bool {
        true
    }

    fn validate(&self, _y: f64) -> Result<(), String> {
        Ok(())
    }

    fn predict(&self, mean: f64, variance: f64) -> Result<Moments> {
        let noise =
            (1.0 - self.fraction) * self.usual.variance + self.fraction * self.outlying.variance;
        Ok(Moments { mean, variance: variance + noise })
    }
}

/// Learns all three parameters. Each kind of noise counts one more row than it has, so that neither
/// vanishes, and at most half of the rows are outliers.
impl Learn for Outliers {
    fn learn(&mut self, y: &[f64], projections: Message<'_>) {
        let misses: Vec<f64> = y.iter().zip(projections.mean).map(|(y, mean)| y - mean).collect();
        // Tied values could otherwise drive the usual noise to zero.
        let least = 1e-12 * squared_norm(y) / y.len() as f64;
        for _ in 0..ROUNDS {
            let old @ [usual, fraction, outlying] = self.parameters();
            let parts = [(1.0 - fraction, usual), (fraction, outlying)]
                .map(|(weight, variance)| Component { weight, mean: 0.0, variance });
            let tallies = Tally::of(&parts, Message { mean: &misses, ..projections });
            let kept = |at: usize, new: f64| if self.is_fixed[at] { old[at] } else { new };
            let usual =
                kept(0, ((usual * tallies[0].square + 1.0) / tallies[0].precision).max(least));
            let fraction = kept(1, ((tallies[1].count + 1.0) / (y.len() + 2) as f64).min(0.5));
            let step =
                (outlying * tallies[1].square + 1.0) / (tallies[1].precision + outlying.recip());
            match Self::new(usual, fraction, kept(2, step.max(APART * usual))) {
                Ok(learned) => *self = learned.with_fixed(self.is_fixed),
                Err(_) => return,
            }
        }
    }
}
