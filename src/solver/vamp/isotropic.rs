use crate::Message;
use crate::denoiser::Denoiser;
use crate::numeric::mix;
use crate::operator::{Block, Sums};
use crate::solver::Beliefs;

/// [`Denoiser::denoise`] or [`Denoiser::score`].
type Query<'a> = fn(&(dyn Denoiser + 'a), usize, Message<'_>, &mut [f64], &mut [f64]);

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

    /// Writes a denoiser's answers to this message, in parallel parts if it is separable.
    pub fn ask<'a>(
        &self,
        denoiser: &(dyn Denoiser + 'a),
        query: Query<'a>,
        first: &mut [f64],
        second: &mut [f64],
    ) {
        let mut block = Block::new(first);
        block.state[0] = second;
        let update = |block: Block<'_>| {
            let message = Message::shared(&self.mean[block.range()], self.variance);
            query(denoiser, block.first, message, block.work, block.state[0]);
            Sums::default()
        };
        if denoiser.is_separable() {
            block.update_in_parts(&update)
        } else {
            update(block)
        };
    }

    pub fn into_beliefs(self) -> Beliefs {
        Beliefs { variance: vec![self.variance; self.mean.len()], mean: self.mean }
    }
}
