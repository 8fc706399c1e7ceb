use super::{Denoiser, denoise_by_score};
use crate::channel::Channel;
use crate::error::each_element;
use crate::prior::Prior;
use crate::{Batch, Message, Moments, Result};

/// The posterior mean and variance under a prior.
#[derive(Debug)]
pub struct PriorDenoiser<P> {
    prior: P,
}

impl<P: Prior> PriorDenoiser<P> {
    /// The denoiser for coefficients drawn independently from `prior`.
    pub fn new(prior: P) -> Self {
        Self { prior }
    }
}

impl<P: Prior> Denoiser for PriorDenoiser<P> {
    fn denoise(&self, _first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        self.prior.posteriors(message, Batch::new(mean, variance));
    }

    fn start(&self) -> Moments {
        self.prior.moments()
    }
}

/// The posterior of the projections, given what a channel made of them.
#[derive(Debug)]
pub struct ChannelDenoiser<'a, C> {
    channel: C,
    observations: &'a [f64],
}

impl<'a, C: Channel> ChannelDenoiser<'a, C> {
    /// The denoiser for these observations, each of which the channel must be able to produce.
    pub fn new(channel: C, observations: &'a [f64]) -> Result<Self> {
        each_element("observation", observations, |y| channel.validate(y))?;
        Ok(Self { channel, observations })
    }
}

impl<C: Channel> Denoiser for ChannelDenoiser<'_, C> {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        denoise_by_score(self, first, message, mean, variance);
    }

    fn score(&self, first: usize, message: Message<'_>, slope: &mut [f64], curvature: &mut [f64]) {
        let y = &self.observations[first..][..slope.len()];
        self.channel.scores(y, message, Batch::new(slope, curvature));
    }

    fn gaussian(&self) -> Option<(&[f64], f64)> {
        self.channel.gaussian_noise().map(|variance| (self.observations, variance))
    }

    fn length(&self) -> Option<usize> {
        Some(self.observations.len())
    }
}
