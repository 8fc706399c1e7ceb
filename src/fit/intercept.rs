use crate::denoiser::{Denoiser, Learner};
use crate::{Message, Moments};

/// The denoiser of `count` coefficients, followed by an intercept that has a wide Gaussian prior.
pub(super) struct WithIntercept<'a> {
    pub coefficients: Box<dyn Denoiser + 'a>,
    pub count: usize,
    pub variance: f64,
}

impl Denoiser for WithIntercept<'_> {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        let own = mean.len().min(self.count - first.min(self.count));
        let part = message.slice(0..own);
        self.coefficients.denoise(first, part, &mut mean[..own], &mut variance[..own]);
        if own < mean.len() {
            let noise = message.variance.at(own);
            let trust = self.variance / (self.variance + noise);
            (mean[own], variance[own]) = (trust * message.mean[own], trust * noise);
        }
    }

    fn start(&self) -> Moments {
        self.coefficients.start()
    }

    fn learner(&self) -> Option<&dyn Learner> {
        self.coefficients.learner().map(|_| self as &dyn Learner)
    }
}

impl Learner for WithIntercept<'_> {
    fn learn(&self, message: Message<'_>) -> f64 {
        self.coefficients.learner().map_or(0.0, |own| own.learn(message.slice(0..self.count)))
    }
}
