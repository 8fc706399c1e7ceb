use crate::Message;

use crate::numeric::mix;

use crate::solver::Beliefs;

/// A Gaussian belief with one variance, as every message of VAMP is.
#[derive(Clone, Debug)]
pub(super) struct Isotropic {
    pub mean: Vec<f64>,
    pub variance: f64,
}

impl Isotropic {
    pub fn copy_from(&mut self, other: &Self) {
        self.mean.copy_from_slice(&other.mean);
        self.variance = other.variance;
    }

    pub fn message(&self) -> Message<'_> {
        Message::shared(&self.mean, self.variance)
    }

    /// Becomes the belief with these means and this variance.
    pub fn set(&mut self, mean: impl Fn(usize) -> f64, variance: f64) {
        self.mean.iter_mut().enumerate().for_each(|(at, old)| *old = mean(at));
        self.variance = variance;
    }

    /// Moves towards that belief.
    pub fn damp(&mut self, mean: impl Fn(usize) -> f64, variance: f64, damping: f64) {
        self.mean.iter_mut().enumerate().for_each(|(at, old)| *old = mix(*old, mean(at), damping));
        // Successive errors are alike, so it is their sizes that mix.
        self.variance = mix(self.variance.sqrt(), variance.sqrt(), damping).powi(2);
    }

    pub fn into_beliefs(self) -> Beliefs {
        Beliefs { variance: vec![self.variance; self.mean.len()], mean: self.mean }
    }
}
