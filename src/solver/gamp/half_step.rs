//! The two halves of a GAMP iteration, each on a block of lines while they are in cache.

use super::offset::Correction;
use crate::denoiser::Denoiser;
use crate::numeric::mix;
use crate::numeric::vector::{add_scaled, dot, squared_norm, sum_over};
use crate::operator::{Block, Side, Sums};
use crate::solver::Beliefs;
use crate::solver::profile::Profile;
use crate::{Message, Variance};

/// A line of zeros keeps this share of the usual variance or precision.
const LEAST_SCALE: f64 = 1e-60;

/// GAMP's vectors on one side of the matrix.
#[derive(Clone, Debug)]
pub(super) struct Vectors {
    /// The scores of the rows, or the estimate of the coefficients.
    pub answer: Vec<f64>,
    /// The curvatures of the rows, or the variances of the coefficients.
    pub second: Vec<f64>,
    /// The denoiser's message. Its variances are empty if they are all `shared_variance`.
    pub message: Beliefs,
    pub shared_variance: f64,
    /// The damped copy of the estimate. The rows have none.
    pub anchor: Vec<f64>,
}

impl Vectors {
    pub fn new(side: Side, profile: &Profile, answer: Vec<f64>, second: Vec<f64>) -> Self {
        let is_uniform =
            profile.scales[side].is_none() && profile.offsets.is_empty() && !profile.has_pattern;
        let variance = vec![1.0; if is_uniform { 0 } else { answer.len() }];
        Self {
            message: Beliefs { mean: vec![0.0; answer.len()], variance },
            shared_variance: 1.0,
            anchor: if side == Side::Columns { answer.clone() } else { Vec::new() },
            answer,
            second,
        }
    }

    /// Copies `other`, without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.answer.copy_from_slice(&other.answer);
        self.second.copy_from_slice(&other.second);
        self.message.mean.copy_from_slice(&other.message.mean);
        self.message.variance.copy_from_slice(&other.message.variance);
        self.anchor.copy_from_slice(&other.anchor);
        self.shared_variance = other.shared_variance;
    }

    pub fn block<'a>(&'a mut self, work: &'a mut [f64], backwards: bool) -> Block<'a> {
        let Self { answer, second, message, anchor, .. } = self;
        let state =
            [&mut answer[..], second, &mut message.mean, &mut message.variance, anchor, &mut []];
        Block { state, backwards, ..Block::new(work) }
    }

    pub fn message(&self) -> Message<'_> {
        if self.message.variance.is_empty() {
            Message::shared(&self.message.mean, self.shared_variance)
        } else {
            self.message.message()
        }
    }

    pub fn take_message(&mut self) -> Beliefs {
        let mut message = std::mem::take(&mut self.message);
        message.variance.resize(message.mean.len(), self.shared_variance);
        message
    }
}

/// What every block on one side needs in one iteration.
pub(super) struct HalfStep<'a> {
    pub side: Side,
    pub denoiser: &'a dyn Denoiser,
    pub profile: &'a Profile,
    pub corrections: &'a [Correction],
    /// The variance of a row's message, or the precision of a column's, at unit scale.
    pub spread: f64,
    /// The same for each line, if it is not `spread` times the line's scale.
    pub own_spreads: Option<&'a [f64]>,
    pub damping: f64,
}

impl HalfStep<'_> {
    /// The variance of the message to a line of unit scale.
    pub fn shared_variance(&self) -> f64 {
        self.to_variance(self.spread)
    }

    fn to_variance(&self, spread: f64) -> f64 {
        if self.side == Side::Rows { spread } else { spread.recip() }
    }

    pub fn update(&self, block: Block<'_>) -> Sums {
        let range = block.range();
        let Block { first, work, state: [answer, second, mean, variances, anchor, _], .. } = block;
        let shared = self.shared_variance();
        let variance = Variance::Shared(shared);
        let lines = Lines { first, work, answer, second, mean, anchor, variance };
        if variances.is_empty() {
            return self.denoise(lines, |_| shared, |_| 1.0);
        }

        let scales = self.profile.scales[self.side].as_ref().map(|scales| &scales[range.clone()]);
        let scale = |at: usize| scales.map_or(1.0, |scales| scales[at]);
        for (at, spread) in variances.iter_mut().enumerate() {
            let own =
                self.own_spreads.map_or_else(|| self.spread * scale(at), |own| own[first + at]);
            *spread = own.max(self.spread * LEAST_SCALE);
        }
        for (offset, correction) in self.profile.offsets.iter().zip(self.corrections) {
            let factors = &offset[self.side][range.clone()];
            add_scaled(lines.work, correction.shift, factors);
            for (spread, factor) in variances.iter_mut().zip(factors) {
                *spread += factor * factor * correction.spread;
            }
        }
        variances.iter_mut().for_each(|spread| *spread = self.to_variance(*spread));
        let lines = Lines { variance: Variance::Each(variances), ..lines };
        self.denoise(lines, |at| variances[at], scale)
    }

    #[inline(always)]
    fn denoise(
        &self,
        lines: Lines<'_>,
        variance: impl Fn(usize) -> f64,
        scale: impl Fn(usize) -> f64,
    ) -> Sums {
        match self.side {
            Side::Rows => self.score_rows(lines, variance, scale),
            Side::Columns => self.denoise_columns(lines, variance, scale),
        }
    }

    /// Turns `A x` into the scores. The sums are the squared change in the messages, their squared
    /// size, the precision that the rows supply, and their squared scores.
    #[inline(always)]
    fn score_rows(
        &self,
        lines: Lines<'_>,
        variance: impl Fn(usize) -> f64,
        scale: impl Fn(usize) -> f64,
    ) -> Sums {
        let count = lines.work.len();
        let (work, scores) = (&mut lines.work[..count], &mut lines.answer[..count]);
        let (mean, curvatures) = (&mut lines.mean[..count], &mut lines.second[..count]);
        for at in 0..count {
            // The Onsager term takes out each row's own pull on the estimate.
            let cavity = work[at] - variance(at) * scores[at];
            (work[at], mean[at]) = (cavity - mean[at], cavity);
        }
        let change = squared_norm(work);
        self.denoiser.score(
            lines.first,
            Message { mean, variance: lines.variance },
            work,
            curvatures,
        );
        let precision = sum_over(count, |at| -scale(at) * curvatures[at]);
        let square = sum_over(count, |at| scale(at) * work[at] * work[at]);
        for at in 0..count {
            scores[at] = mix(scores[at], work[at], self.damping);
            work[at] = scores[at];
        }
        Sums([change, dot(mean, mean), precision, square])
    }

    /// Turns `A^T s` into the estimate. The sums are its variance, and its variance and its square
    /// as the rows feel them.
    #[inline(always)]
    fn denoise_columns(
        &self,
        lines: Lines<'_>,
        variance: impl Fn(usize) -> f64,
        scale: impl Fn(usize) -> f64,
    ) -> Sums {
        let count = lines.work.len();
        let (work, estimate, anchor) =
            (&mut lines.work[..count], &mut lines.answer[..count], &mut lines.anchor[..count]);
        let (mean, variances) = (&mut lines.mean[..count], &mut lines.second[..count]);
        for at in 0..count {
            anchor[at] = mix(anchor[at], estimate[at], self.damping);
            mean[at] = anchor[at] + variance(at) * work[at];
        }
        self.denoiser.denoise(
            lines.first,
            Message { mean, variance: lines.variance },
            estimate,
            variances,
        );
        work.copy_from_slice(estimate);
        Sums([
            sum_over(count, |at| variances[at]),
            sum_over(count, |at| scale(at) * variances[at]),
            sum_over(count, |at| scale(at) * estimate[at] * estimate[at]),
            0.0,
        ])
    }
}

/// A block of [`Vectors`].
struct Lines<'a> {
    first: usize,
    work: &'a mut [f64],
    answer: &'a mut [f64],
    second: &'a mut [f64],
    mean: &'a mut [f64],
    anchor: &'a mut [f64],
    variance: Variance<'a>,
}
