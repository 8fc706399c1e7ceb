use super::{Denoiser, denoise_by_score};
use crate::channel::Channel;
use crate::error::each_element;
use crate::prior::Prior;
use crate::{Batch, Message, Moments, Result};

/// The posterior mean and variance under a prior.
#[derive(Debug)]
pub struct PriorDenoiser<'a, P: ?Sized> {
    prior: &'a P,
}

impl<'a, P: Prior + ?Sized> PriorDenoiser<'a, P> {
    /// The denoiser for coefficients drawn independently from `prior`.
    pub fn new(prior: &'a P) -> Self {
        Self { prior }
    }
}

impl<P: Prior + ?Sized> Denoiser for PriorDenoiser<'_, P> {
    fn denoise(&self, _first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        self.prior.posteriors(message, Batch::new(mean, variance));
    }

    fn start(&self) -> Moments {
        self.prior.moments()
    }
}

/// The posterior of the projections, given what a channel made of them.
#[derive(Debug)]
pub struct ChannelDenoiser<'a, C: ?Sized> {
    channel: &'a C,
    observations: &'a [f64],
}

impl<'a, C: Channel + ?Sized> ChannelDenoiser<'a, C> {
    /// The denoiser for these observations, each of which the channel must be able to produce.
    pub fn new(channel: &'a C, observations: &'a [f64]) -> Result<Self> {
        each_element("observation", observations, |y| channel.validate(y))?;
        Ok(Self { channel, observations })
    }
}

impl<C: Channel + ?Sized> Denoiser for ChannelDenoiser<'_, C> {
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
