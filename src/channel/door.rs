use rand::Rng;

use super::{Channel, Gaussian, Probit, Score, sign_label, two_classes};
use crate::Result;
use crate::error::positive;
use crate::numeric::normal;

/// The symmetric door, `y = sign(|z + noise| - threshold)`, with Gaussian noise or none.
///
/// It cannot tell `x` from `-x`, so the solver starts from a spectral estimate.
///
/// ```
/// use onsager::channel::{Channel, Door};
///
/// // This threshold makes the two classes equally likely.
/// assert!(Door::new(0.67449, 0.0)?.predict(0.0, 1.0)?.mean.abs() < 1e-6);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Door {
    posts: [f64; 2],
    noise: Gaussian,
}

impl Door {
    /// The door of this positive half-width, whose noise has this variance.
    pub fn new(threshold: f64, variance: f64) -> Result<Self> {
        let threshold = positive("the door's threshold k", threshold)?;
        Ok(Self { posts: [-threshold, threshold], noise: Gaussian::new(variance)? })
    }
}

impl Channel for Door {
    two_classes!();

    fn score(&self, y: f64, mean: f64, variance: f64) -> Score {
        let [left, right] = self.posts;
        if y < 0.0 {
            let deviation = (variance + self.noise.variance).sqrt();
            return normal::interval_score(left, right, mean, deviation).into();
        }
        let side = Probit { noise: self.noise };
        side.formula(1.0, mean - right, variance)
            .mix(side.formula(-1.0, mean - left, variance))
            .into()
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        sign_label(self.noise.sample(z, rng).abs() >= self.posts[1])
    }

    fn kinks(&self) -> &[f64] {
        &self.posts
    }
}
