use super::{Denoiser, denoise_by_score};
use crate::error::each_element;
use crate::loss::Loss;
use crate::penalty::Penalty;
use crate::{Batch, Message, Result};

/// The proximal step of a penalty.
#[derive(Debug)]
pub struct PenaltyDenoiser<'a, P: ?Sized> {
    penalty: &'a P,
}

impl<'a, P: Penalty + ?Sized> PenaltyDenoiser<'a, P> {
    /// The denoiser that puts `penalty` on every coefficient.
    pub fn new(penalty: &'a P) -> Self {
        Self { penalty }
    }
}

impl<P: Penalty + ?Sized> Denoiser for PenaltyDenoiser<'_, P> {
    fn denoise(&self, _first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        Batch::new(mean, variance).fill(|index| {
            let step = message.variance.at(index);
            let minimum = self.penalty.proximal(message.mean[index], step);
            (0.0, minimum.point, step * minimum.sensitivity)
        });
    }
}

/// The proximal step of a loss on each observation.
#[derive(Debug)]
pub struct LossDenoiser<'a, L: ?Sized> {
    loss: &'a L,
    observations: &'a [f64],
}

impl<'a, L: Loss + ?Sized> LossDenoiser<'a, L> {
    /// The denoiser for these observations, for each of which the loss must be defined.
    pub fn new(loss: &'a L, observations: &'a [f64]) -> Result<Self> {
        each_element("observation", observations, |y| loss.validate(y))?;
        Ok(Self { loss, observations })
    }
}

impl<L: Loss + ?Sized> Denoiser for LossDenoiser<'_, L> {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        denoise_by_score(self, first, message, mean, variance);
    }

    fn score(&self, first: usize, message: Message<'_>, slope: &mut [f64], curvature: &mut [f64]) {
        Batch::new(slope, curvature).fill(|index| {
            let y = self.observations[first + index];
            let envelope =
                self.loss.proximal(y, message.mean[index], message.variance.at(index)).envelope;
            (0.0, -envelope.slope, -envelope.curvature)
        });
    }

    fn length(&self) -> Option<usize> {
        Some(self.observations.len())
    }
}
