//! The slices that go into and come out of a denoiser.

use std::ops::Range;

use super::lanes::{WIDTH, load, store};
use super::{Lanes, Tilted};

/// One variance for all coordinates, or one for each.
#[derive(Clone, Copy, Debug)]
pub enum Variance<'a> {
    /// The same for every coordinate.
    Shared(f64),
    /// One for each coordinate.
    Each(&'a [f64]),
}

impl Variance<'_> {
    /// The variance of one coordinate.
    #[inline]
    pub fn at(self, index: usize) -> f64 {
        match self {
            Self::Shared(variance) => variance,
            Self::Each(variances) => variances[index],
        }
    }
}

/// Independent Gaussian beliefs about a run of coordinates. Variances are positive.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    /// The mean of each coordinate.
    pub mean: &'a [f64],
    /// Their variances.
    pub variance: Variance<'a>,
}

impl<'a> Message<'a> {
    /// Beliefs that share one variance.
    pub fn shared(mean: &'a [f64], variance: f64) -> Self {
        Self { mean, variance: Variance::Shared(variance) }
    }

    /// The beliefs about some of the coordinates.
    pub fn slice(self, range: Range<usize>) -> Self {
        let variance = match self.variance {
            Variance::Each(variances) => Variance::Each(&variances[range.clone()]),
            shared => shared,
        };
        Self { mean: &self.mean[range], variance }
    }
}

/// Room for the answers to a [`Message`], each slice as long as the message.
#[derive(Debug)]
pub struct Batch<'a> {
    /// The logarithm of the evidence, if the caller wants it. The solvers do not.
    pub ln_evidence: Option<&'a mut [f64]>,
    /// A posterior's mean, or a score's slope.
    pub first: &'a mut [f64],
    /// A posterior's variance, or a score's curvature.
    pub second: &'a mut [f64],
}

impl<'a> Batch<'a> {
    /// Room for the two derivatives, without the evidence.
    pub fn new(first: &'a mut [f64], second: &'a mut [f64]) -> Self {
        Self { ln_evidence: None, first, second }
    }

    /// Writes `answer(index)`, which is `(ln_evidence, first, second)`, at every index.
    #[inline(always)]
    pub(crate) fn fill(mut self, answer: impl Fn(usize) -> (f64, f64, f64)) {
        for index in 0..self.first.len() {
            let ln_evidence;
            (ln_evidence, self.first[index], self.second[index]) = answer(index);
            if let Some(wanted) = &mut self.ln_evidence {
                wanted[index] = ln_evidence;
            }
        }
    }

    /// Writes `formula(y, mean, variance)` at every index, a few lanes at a time.
    #[inline(always)]
    pub(crate) fn fill_lanes(
        self,
        y: &[f64],
        message: Message<'_>,
        formula: impl Fn(Lanes, Lanes, Lanes) -> Tilted<Lanes>,
    ) {
        // Two loops, so that what depends on a shared variance alone is computed once.
        match message.variance {
            Variance::Shared(variance) => {
                self.lane_loop(y, message.mean, |_| variance.into(), formula)
            }
            Variance::Each(variances) => {
                self.lane_loop(y, message.mean, |at| load(variances, at), formula)
            }
        }
    }

    /// Writes the two derivatives that `formula(y, z)` gives, a few lanes at a time.
    #[inline(always)]
    pub(crate) fn fill_derivatives(
        self,
        y: &[f64],
        z: &[f64],
        formula: impl Fn(Lanes, Lanes) -> [Lanes; 2],
    ) {
        for at in (0..z.len()).step_by(WIDTH) {
            let [slope, curvature] = formula(load(y, at), load(z, at));
            store(slope, self.first, at);
            store(curvature, self.second, at);
        }
    }

    #[inline(always)]
    fn lane_loop(
        mut self,
        y: &[f64],
        mean: &[f64],
        variance: impl Fn(usize) -> Lanes,
        formula: impl Fn(Lanes, Lanes, Lanes) -> Tilted<Lanes>,
    ) {
        for at in (0..mean.len()).step_by(WIDTH) {
            let answer = formula(load(y, at), load(mean, at), variance(at));
            store(answer.first, self.first, at);
            store(answer.second, self.second, at);
            if let Some(wanted) = &mut self.ln_evidence {
                store(answer.weight.ln(), wanted, at);
            }
        }
    }
}
