//! Labels with no noise, under the default prior.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::target::gives_labels;
use crate::channel::{Channel, Outputs, Score};

/// The variance of the part of each projection that no column explains.
pub(super) const UNEXPLAINED: f64 = 1.0;

/// A sign says nothing of the coefficients' scale. An unexplained part of each projection sets one,
/// and the coefficients outgrow it as far as the labels show them to.
pub(super) struct Blurred<'a>(&'a dyn Channel);

impl<'a> Blurred<'a> {
    /// The `channel`, if its labels change abruptly at zero.
    pub fn of(channel: &'a dyn Channel) -> Option<Self> {
        let is_sharp = gives_labels(channel) && channel.score(1.0, 0.0, 1e-40).slope.abs() > 1e15;
        is_sharp.then_some(Self(channel))
    }
}

impl Channel for Blurred<'_> {
    fn score(&self, y: f64, mean: f64, variance: f64) -> Score {
        self.0.score(y, mean, variance + UNEXPLAINED)
    }

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        self.0.outputs(mean, variance + UNEXPLAINED)
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        let unexplained = UNEXPLAINED.sqrt() * rng.sample::<f64, _>(StandardNormal);
        self.0.sample(z + unexplained, rng)
    }
}
