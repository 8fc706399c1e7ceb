use super::Denoiser;
use crate::penalty::Penalty;
use crate::{Batch, Message};

/// The proximal step of a penalty.
///
/// ```
/// use onsager::denoiser::{Denoiser, PenaltyDenoiser};
/// use onsager::{Message, penalty::ElasticNet};
///
/// let (lasso, mut mean, mut variance) = (ElasticNet::lasso(1.0)?, [0.0; 2], [0.0; 2]);
/// let message = Message::shared(&[3.0, 0.2], 0.5);
/// PenaltyDenoiser::new(&lasso).denoise(0, message, &mut mean, &mut variance);
/// assert_eq!((mean, variance), ([2.5, 0.0], [0.5, 0.0]));
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Debug)]
pub struct PenaltyDenoiser<P> {
    penalty: P,
}

impl<P: Penalty> PenaltyDenoiser<P> {
    /// The denoiser that puts `penalty` on every coefficient.
    pub fn new(penalty: P) -> Self {
        Self { penalty }
    }
}

impl<P: Penalty> Denoiser for PenaltyDenoiser<P> {
    fn denoise(&self, _first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        Batch::new(mean, variance).fill(|index| {
            let step = message.variance.at(index);
            let minimum = self.penalty.proximal(message.mean[index], step);
            (0.0, minimum.point, step * minimum.sensitivity)
        });
    }
}
