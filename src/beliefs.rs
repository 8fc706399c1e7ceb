//! Gaussian beliefs about the coordinates of a vector.

use crate::channel::Channel;
use crate::{Message, Moments, Result, Variance};

/// An owned [`Message`].
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Beliefs {
    /// The mean of each coordinate.
    pub mean: Vec<f64>,
    /// The variance of each coordinate.
    pub variance: Vec<f64>,
}

impl Beliefs {
    /// These beliefs, as a denoiser takes them.
    pub fn message(&self) -> Message<'_> {
        Message { mean: &self.mean, variance: Variance::Each(&self.variance) }
    }

    /// The mean and variance of what a channel would give for each coordinate.
    pub fn predict(&self, channel: &dyn Channel) -> Result<Vec<Moments>> {
        self.mean
            .iter()
            .zip(&self.variance)
            .map(|(&mean, &variance)| channel.predict(mean, variance))
            .collect()
    }
}
