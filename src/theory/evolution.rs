//! Bayes-optimal state evolution, an iteration at a time.

use super::input::Look;
use super::scalar::Scalar;
use crate::debug::debug_fields;
use crate::ensemble::Spectrum;
use crate::operator::Side;
use crate::precisions::LEAST_RIDGE;
use crate::{Error, Result};

/// The mean squared error after each iteration of GAMP (equation 10 of Barbier et al.) or, with a
/// spectrum, of VAMP (equation 4.27 of the thesis).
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
    /// The variances of VAMP's messages into the linear step, from the rows and from the columns.
    sent: [f64; 2],
}

debug_fields!(StateEvolution<'_> { alpha });

impl<'a> StateEvolution<'a> {
    pub(super) fn new(scalar: Scalar<'a>, alpha: f64) -> Self {
        let look = scalar.first_look();
        let sent = [scalar.output.channel.gaussian_noise().unwrap_or(f64::INFINITY), look.mmse];
        Self { scalar, alpha, look, sent }
    }

    fn advance(&mut self) -> Result<f64> {
        let precision = match self.scalar.coupling.clone().spectrum() {
            None => self.alpha * self.scalar.output.gain(self.look.overlap, self.look.mmse)?.fisher,
            Some(spectrum) => self.linear_steps(spectrum)?,
        };
        self.look = self.scalar.input.look(self.scalar.resolved(precision))?;
        let slope = if self.look.mmse > 0.0 { precision * self.look.mmse } else { 0.0 };
        let outgoing = self.look.mmse / (1.0 - slope).max(1e-12);
        self.sent[Side::Columns] =
            outgoing.clamp(1e-60 * self.scalar.power(), self.scalar.input.moments.variance);
        Ok(self.look.mmse)
    }

    /// The precision that comes back to the coefficients, by way of the rows.
    fn linear_steps(&mut self, spectrum: &Spectrum) -> Result<f64> {
        let (output, [noise, variance]) = (&self.scalar.output, &mut self.sent);
        let unit = self.scalar.coupling.row_power() * *variance;
        // The leverage's share of some lines, over the rest of them.
        let odds = |noise: f64, lines: f64| {
            let at = spectrum.resolvent((noise / *variance).max(1e-100 * spectrum.mean()))?;
            Ok::<_, Error>(at.leverage / (lines - spectrum.rank() + at.slack))
        };
        if output.channel.gaussian_noise().is_none() {
            let told = if noise.is_finite() { *noise * odds(*noise, self.alpha)? } else { unit };
            let fisher = output.gain((output.power - told).max(0.0), told)?.fisher;
            *noise = (fisher.recip() - told).clamp(LEAST_RIDGE * unit, output.power / LEAST_RIDGE);
        }
        Ok(odds(*noise, 1.0)? / *variance)
    }
}

impl Iterator for StateEvolution<'_> {
    type Item = Result<f64>;

    fn next(&mut self) -> Option<Result<f64>> {
        Some(self.advance())
    }
}
