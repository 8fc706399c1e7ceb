//! How a classifier's projections relate to the log-odds of a logistic model.

use crate::Result;
use crate::loss::Logistic;
use crate::numeric::vector::sum_over;
use crate::operator::{Dense, Order, Shape};
use crate::penalty::ElasticNet;
use crate::solver::{Objective, Solver};

/// A logistic function averaged over a variance `v` is flatter by about `sqrt(1 + BLUR v)`.
const BLUR: f64 = 0.35;

/// Below this, the labels are too nearly noiseless to show the scale of the log-odds.
const LEAST_SHARPNESS: f64 = 0.15;

/// The standard errors by which a variance must exceed zero to count at all.
const DOUBT: f64 = 2.5;

/// A classifier's projections, each made without its own row.
pub(super) struct LeftOut<'a> {
    pub projections: &'a [f64],
    pub labels: &'a [f64],
    pub weights: Option<&'a [f64]>,
    /// How fast the rows' scores fall, in all, as their projections rise.
    pub response: f64,
}

/// The log-odds of +1, as `gain * projection + shift`.
pub(super) struct LogOdds {
    pub gain: f64,
    pub shift: f64,
}

/// The factor by which debiased coefficients exceed those of a logistic model for the labels.
pub(super) struct Inflation {
    pub factor: f64,
    /// Whether the labels are noisy enough to show it.
    pub is_measured: bool,
}

impl LeftOut<'_> {
    fn average(&self, term: impl Fn(usize) -> f64) -> f64 {
        let rows = self.labels.len();
        let weight = |row: usize| self.weights.map_or(1.0, |weights| weights[row]);
        sum_over(rows, |row| weight(row) * term(row)) / sum_over(rows, weight)
    }

    /// The variance of the projections, or their mean square if they are not to be centred.
    pub fn spread(&self, is_centred: bool) -> f64 {
        let centre = if is_centred { self.average(|row| self.projections[row]) } else { 0.0 };
        self.average(|row| (self.projections[row] - centre).powi(2))
    }

    /// The line that best turns a projection into log-odds. A faint ridge keeps it finite.
    pub fn calibrate(&self, has_shift: bool) -> Result<LogOdds> {
        let column =
            Dense::new(self.projections, Shape::new(self.labels.len(), 1), Order::ColumnMajor)?;
        let ridge = ElasticNet::ridge((1e-3 * self.spread(false)).clamp(1e-50, 1e50))?;
        let mut objective = Objective::new(&column, self.labels, &Logistic, &ridge)?;
        if let Some(weights) = self.weights {
            objective = objective.with_sample_weights(weights)?;
        }
        if has_shift {
            objective = objective.with_intercept();
        }
        let solution = Solver::new().minimise(&objective)?;
        Ok(LogOdds { gain: solution.estimate[0], shift: solution.intercept })
    }

    /// The ratio of how the scores answer the true log-odds to how they answer the projections (Sur
    /// and Candes, 2019).
    ///
    /// `score(row, label)` is what a row would give, and `signal` is the projections' variance less
    /// their noise, with this standard `error`.
    pub fn inflation(
        &self,
        score: impl Fn(usize, f64) -> f64,
        signal: f64,
        error: f64,
    ) -> Result<Inflation> {
        let LogOdds { gain, shift } = self.calibrate(true)?;
        let centre = self.average(|row| self.projections[row]);
        // With no signal, a row's own absence makes its prediction lean the wrong way.
        let (gain, shift) = if gain > 0.0 { (gain, shift) } else { (0.0, shift + gain * centre) };
        let explained = gain * gain * self.spread(true);
        let answer = |row: usize| {
            (score(row, 1.0) - score(row, -1.0)) * 0.25
                / (0.5 * (gain * self.projections[row] + shift)).cosh().powi(2)
        };
        let ratio = sum_over(self.projections.len(), answer) / self.response;
        // The log-odds have an unseen part, of variance `v`, which flattens the answer. With
        // `b = 1 + BLUR v`, their whole variance is both `b explained + v` and `b signal / ratio^2`.
        let unseen = (signal / (ratio * ratio) - explained).max(0.0);
        // With many columns that is mostly noise, so it is shrunk as by James and Stein.
        let kept = (1.0 - (DOUBT * error / (ratio * ratio * unseen)).powi(2)).max(0.0);
        let sharpness = 1.0 - BLUR * kept * unseen;
        Ok(Inflation {
            factor: ratio * sharpness.max(LEAST_SHARPNESS).sqrt(),
            is_measured: sharpness > LEAST_SHARPNESS && ratio.is_normal(),
        })
    }
}
