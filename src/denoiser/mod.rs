//! Denoisers: all that a solver knows of the model.
//!
//! One stands on each side of the matrix. The adapters here make them from a
//! [`Prior`](crate::prior::Prior) and a [`Channel`](crate::channel::Channel), or from a
//! [`Penalty`](crate::penalty::Penalty) and a [`Loss`](crate::loss::Loss). [`GroupSparse`] and
//! [`MonteCarlo`] treat the coefficients together.

mod bayesian;
mod group_sparse;
mod learning;
mod loss;
mod monte_carlo;
mod penalty;

pub use bayesian::{ChannelDenoiser, PriorDenoiser};
pub use group_sparse::GroupSparse;
pub use learning::{ChannelLearner, Learner, PriorLearner};
pub use loss::LossDenoiser;
pub use monte_carlo::MonteCarlo;
pub use penalty::PenaltyDenoiser;

use crate::pointer::forward;
use crate::{Message, Moments};

/// Improves Gaussian beliefs about a vector with what the model says of it.
///
/// A call covers the coordinates from `first` on, as many as the message has. A denoiser owns
/// whatever differs between coordinates, such as observations or weights.
pub trait Denoiser: Sync {
    /// Writes the estimate, and its derivative in the message's mean times the message's variance.
    /// For a Bayesian denoiser these are the posterior mean and variance.
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]);

    /// Writes `(estimate - message mean) / message variance`, and its derivative in that mean.
    ///
    /// GAMP calls this on the side of the observations. The default loses digits as the variance
    /// vanishes, so override it for a noiseless problem.
    fn score(&self, first: usize, message: Message<'_>, slope: &mut [f64], curvature: &mut [f64]) {
        self.denoise(first, message, slope, curvature);
        for (index, (slope, curvature)) in slope.iter_mut().zip(curvature).enumerate() {
            let precision = message.variance.at(index).recip();
            *slope = (*slope - message.mean[index]) * precision;
            *curvature = (*curvature * precision - 1.0) * precision;
        }
    }

    /// The belief about each coordinate before any message, from which a solver starts.
    fn start(&self) -> Moments {
        Moments { mean: 0.0, variance: 1.0 }
    }

    /// The length of the vector, if the denoiser serves only one.
    fn length(&self) -> Option<usize> {
        None
    }

    /// The observations and the noise's variance, if all that the denoiser knows is the vector plus
    /// Gaussian noise. VAMP then needs half the work.
    fn gaussian(&self) -> Option<(&[f64], f64)> {
        None
    }

    /// Whether each coordinate is treated alone. If not, every call has the whole vector, and only
    /// the average of the derivatives needs to be right.
    fn is_separable(&self) -> bool {
        true
    }

    /// What learns the denoiser's parameters, if they are not fixed.
    fn learner(&self) -> Option<&dyn Learner> {
        None
    }
}

forward!(Denoiser for [&T, &mut T, Box<T>] {
    fn denoise(self: &Self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]);
    fn score(self: &Self, first: usize, message: Message<'_>, slope: &mut [f64], curvature: &mut [f64]);
    fn start(self: &Self) -> Moments;
    fn length(self: &Self) -> Option<usize>;
    fn gaussian(self: &Self) -> Option<(&[f64], f64)>;
    fn is_separable(self: &Self) -> bool;
    fn learner(self: &Self) -> Option<&dyn Learner>;
});

/// [`Denoiser::denoise`], for a denoiser that has its own [`Denoiser::score`].
fn denoise_by_score(
    denoiser: &impl Denoiser,
    first: usize,
    message: Message<'_>,
    mean: &mut [f64],
    variance: &mut [f64],
) {
    denoiser.score(first, message, mean, variance);
    for (index, (mean, variance)) in mean.iter_mut().zip(variance).enumerate() {
        let incoming = message.variance.at(index);
        *mean = message.mean[index] + incoming * *mean;
        *variance = incoming * (1.0 + incoming * *variance).max(0.0);
    }
}
