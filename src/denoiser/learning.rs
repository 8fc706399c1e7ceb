//! Denoisers whose prior or channel changes between iterations.

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use super::{ChannelDenoiser, Denoiser, PriorDenoiser, denoise_by_score};
use crate::numeric::vector::mean;
use crate::{Batch, Message, Moments, Result, channel, prior};

/// The part of a [`Denoiser`] that learns. A solver calls it between iterations.
pub trait Learner {
    /// Fits the parameters to a message about the whole vector, and returns the size of the change
    /// in that message's log-evidence.
    fn learn(&self, message: Message<'_>) -> f64;
}

/// A part that many threads read during an iteration, and one changes afterwards.
#[derive(Debug)]
struct Shared<'a, T: ?Sized>(RwLock<&'a mut T>);

impl<'a, T: ?Sized> Shared<'a, T> {
    fn read(&self) -> RwLockReadGuard<'_, &'a mut T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a `step`, and returns how far it moved the log-evidence of `count` answers.
    fn improve(&self, count: usize, answer: impl Fn(&T, Batch<'_>), step: impl Fn(&mut T)) -> f64 {
        let [mut each, mut first, mut second] = [(); 3].map(|()| vec![0.0; count]);
        let mut ln_evidence = |part: &T| {
            let out =
                Batch { ln_evidence: Some(&mut each), first: &mut first, second: &mut second };
            answer(part, out);
            mean(&each) * count as f64
        };
        let mut part = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let before = ln_evidence(&part);
        step(&mut part);
        // A prior on the parameters can pull against the evidence.
        (ln_evidence(&part) - before).abs()
    }
}

/// A [`PriorDenoiser`] that learns its prior's parameters, and leaves them in the prior.
#[derive(Debug)]
pub struct PriorLearner<'a, P: ?Sized> {
    prior: Shared<'a, P>,
}

impl<'a, P: prior::Learn + ?Sized> PriorLearner<'a, P> {
    /// The denoiser that starts from this `prior`.
    pub fn new(prior: &'a mut P) -> Self {
        Self { prior: Shared(RwLock::new(prior)) }
    }
}

impl<P: prior::Learn + ?Sized> Learner for PriorLearner<'_, P> {
    fn learn(&self, message: Message<'_>) -> f64 {
        let answer = |prior: &P, out: Batch<'_>| prior.posteriors(message, out);
        self.prior.improve(message.mean.len(), answer, |prior| prior.learn(message))
    }
}

impl<P: prior::Learn + ?Sized> Denoiser for PriorLearner<'_, P> {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        PriorDenoiser::new(&**self.prior.read()).denoise(first, message, mean, variance);
    }

    fn start(&self) -> Moments {
        self.prior.read().moments()
    }

    fn learner(&self) -> Option<&dyn Learner> {
        Some(self)
    }
}

/// A [`ChannelDenoiser`] that learns its channel's parameters, and leaves them in the channel.
#[derive(Debug)]
pub struct ChannelLearner<'a, C: ?Sized> {
    channel: Shared<'a, C>,
    observations: &'a [f64],
}

impl<'a, C: channel::Learn + ?Sized> ChannelLearner<'a, C> {
    /// The denoiser that starts from this `channel`, which must be able to produce each observation.
    pub fn new(channel: &'a mut C, observations: &'a [f64]) -> Result<Self> {
        ChannelDenoiser::new(&*channel, observations)?;
        Ok(Self { channel: Shared(RwLock::new(channel)), observations })
    }
}

impl<C: channel::Learn + ?Sized> Learner for ChannelLearner<'_, C> {
    fn learn(&self, message: Message<'_>) -> f64 {
        let y = self.observations;
        let answer = |channel: &C, out: Batch<'_>| channel.scores(y, message, out);
        self.channel.improve(y.len(), answer, |channel| channel.learn(y, message))
    }
}

impl<C: channel::Learn + ?Sized> Denoiser for ChannelLearner<'_, C> {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        denoise_by_score(self, first, message, mean, variance);
    }

    fn score(&self, first: usize, message: Message<'_>, slope: &mut [f64], curvature: &mut [f64]) {
        let y = &self.observations[first..][..slope.len()];
        self.channel.read().scores(y, message, Batch::new(slope, curvature));
    }

    fn gaussian(&self) -> Option<(&[f64], f64)> {
        self.channel.read().gaussian_noise().map(|variance| (self.observations, variance))
    }

    fn length(&self) -> Option<usize> {
        Some(self.observations.len())
    }

    fn learner(&self) -> Option<&dyn Learner> {
        Some(self)
    }
}
