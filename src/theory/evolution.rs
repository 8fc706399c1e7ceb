//! Bayes-optimal state evolution, an iteration at a time.

use super::input::Look;
use super::scalar::Scalar;
use crate::Result;

/// The share of the power from which a symmetric model starts, since from zero it would not move.
pub(super) const SEED_OVERLAP: f64 = 1e-6;

/// The mean squared error of GAMP after each iteration: equation 10 of Barbier et al.
///
/// It never ends, so take as many as you need. A symmetric model starts from an overlap of 1e-6
/// of its power, where the solver starts from a spectral estimate.
///
/// ```
/// use onsager::theory::Bayes;
/// use onsager::{Model, channel, prior};
///
/// let (prior, channel) = (prior::Gaussian::STANDARD, channel::Gaussian::NOISELESS);
/// let errors = Bayes::new(Model::new(&prior, &channel))?.evolution(2.0)?;
/// let errors: Vec<f64> = errors.take(2).collect::<Result<_, _>>()?;
/// assert!((errors[0] - 1.0 / 3.0).abs() + (errors[1] - 1.0 / 7.0).abs() < 1e-12);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone)]
pub struct StateEvolution<'a> {
    scalar: Scalar<'a>,
    alpha: f64,
    look: Look,
}

impl<'a> StateEvolution<'a> {
    pub(super) fn new(scalar: Scalar<'a>, alpha: f64) -> Self {
        let moments = scalar.input.moments;
        let seed = scalar.critical_alpha.map_or(0.0, |_| SEED_OVERLAP * moments.variance);
        let look = Look {
            mmse: moments.variance - seed,
            overlap: moments.mean.powi(2) + seed,
            information: 0.0,
        };
        Self { scalar, alpha, look }
    }

    fn advance(&mut self) -> Result<f64> {
        let Scalar { input, output, .. } = &self.scalar;
        let precision = self.alpha * output.gain(self.look.overlap, self.look.mmse)?.fisher;
        let is_exact = output.is_noiseless && precision * output.power > 1e18;
        self.look = input.look(if is_exact { f64::INFINITY } else { precision })?;
        Ok(self.look.mmse)
    }
}

impl Iterator for StateEvolution<'_> {
    type Item = Result<f64>;

    fn next(&mut self) -> Option<Result<f64>> {
        Some(self.advance())
    }
}
