use super::Denoiser;
use crate::penalty::Penalty;
use crate::{Batch, Message};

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
