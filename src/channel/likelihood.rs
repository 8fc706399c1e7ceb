use std::fmt;

use rand::{Rng, RngExt};

use super::{Channel, Outputs, Score};
use crate::error::{finite, positive, require};
use crate::numeric::normal::REACH;
use crate::numeric::tabulated::Tabulated;
use crate::numeric::tilt::tilt;
use crate::{Points, Result};

/// The range of `y`, given `z`.
type RangeOfY = Box<dyn Fn(f64) -> (f64, f64) + Send + Sync>;

enum Law {
    Labels(Points),
    Density(RangeOfY),
}

/// A channel given only by its normalised log-likelihood `ln P(y | z)`, a function of `(y, z)`.
///
/// Each score is a numerical integral, so it is about a hundred times slower than a formula.
///
/// ```
/// use onsager::channel::{Channel, Likelihood, Logistic};
///
/// let logistic = Likelihood::discrete(|y: f64, z: f64| -(-y * z).exp().ln_1p(), [-1.0, 1.0])?;
/// let (ours, theirs) = (logistic.score(1.0, 0.3, 2.0), Logistic.score(1.0, 0.3, 2.0));
/// assert!((ours.slope - theirs.slope).abs() < 1e-9);
/// # Ok::<(), onsager::Error>(())
/// ```
pub struct Likelihood<F> {
    ln_likelihood: F,
    law: Law,
    kinks: Points,
    /// The change in `z` over which the likelihood changes by a factor of order one.
    resolution: f64,
}

impl<F: Fn(f64, f64) -> f64 + Send + Sync> Likelihood<F> {
    /// The channel that gives one of the `labels`, with these log-probabilities.
    pub fn discrete(ln_likelihood: F, labels: impl Into<Points>) -> Result<Self> {
        let labels = labels.into();
        require("the number of labels", labels.len() as f64, labels.len() >= 2, "at least 2")?;
        labels.iter().try_for_each(|&label| finite("a label", label).map(drop))?;
        Ok(Self {
            ln_likelihood,
            law: Law::Labels(labels),
            kinks: Points::default(),
            resolution: 1.0,
        })
    }

    /// The channel with this smooth log-density. Given `z`, the mass of `y` outside `range(z)` is
    /// below 1e-16.
    pub fn continuous(
        ln_likelihood: F,
        range: impl Fn(f64) -> (f64, f64) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (lower, upper) = range(0.0);
        let resolution = positive("the width of the range of y", upper - lower)? / (2.0 * REACH);
        Ok(Self {
            ln_likelihood,
            law: Law::Density(Box::new(range)),
            kinks: Points::default(),
            resolution,
        })
    }

    /// Declares the values of `z` at which the likelihood jumps, has a corner or turns back.
    pub fn with_kinks(self, kinks: impl Into<Points>) -> Self {
        Self { kinks: kinks.into(), ..self }
    }

    /// Declares the change in `z` over which the likelihood changes by a factor of order one. It
    /// need only be right within a factor of ten. The default is 1 for labels, and the noise's
    /// deviation for a density. One that is far too large blurs the score of a narrow belief.
    pub fn with_resolution(self, resolution: f64) -> Result<Self> {
        Ok(Self { resolution: positive("the resolution", resolution)?, ..self })
    }

    /// The score, given values of `z` at which the likelihood of this `y` has narrow `peaks`.
    pub(super) fn score_with_peaks(
        &self,
        y: f64,
        mean: f64,
        variance: f64,
        peaks: &[f64],
    ) -> Score {
        // Derivatives come from moments, which lose their digits under a belief far narrower than
        // the likelihood. Widening it this far, but never onto a kink, costs one part in 1e8.
        let clearance =
            self.kinks.iter().map(|kink| (kink - mean).abs()).fold(f64::INFINITY, f64::min);
        let deviation =
            variance.sqrt().max((1e-4 * self.resolution).min(clearance / (2.0 * REACH)));
        let landmarks = self.kinks.with(peaks);
        let tilted = tilt(mean, deviation, mean, &landmarks, |z| (self.ln_likelihood)(y, z));
        Score {
            ln_evidence: tilted.weight.ln(),
            slope: tilted.first / deviation,
            curvature: (tilted.second - 1.0) / (deviation * deviation),
        }
    }
}

impl<F> fmt::Debug for Likelihood<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Likelihood")
            .field("kinks", &self.kinks)
            .field("resolution", &self.resolution)
            .finish_non_exhaustive()
    }
}

impl<F: Fn(f64, f64) -> f64 + Send + Sync> Channel for Likelihood<F> {
    fn score(&self, y: f64, mean: f64, variance: f64) -> Score {
        self.score_with_peaks(y, mean, variance, &[])
    }

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        let range = match &self.law {
            Law::Labels(labels) => return Outputs::atoms(labels.clone()),
            Law::Density(range) => range,
        };
        let reach = REACH * variance.sqrt();
        let (lower, upper) = (-16..=16)
            .map(|step| mean + reach * f64::from(step) / 16.0)
            .chain(self.kinks.iter().copied().filter(|kink| (kink - mean).abs() < reach))
            .map(range)
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(lower, upper), (from, to)| {
                (lower.min(from), upper.max(to))
            });
        // Mass piles up, at the width of the noise, at the image of a kink or of a plateau.
        let (from, to) = range(mean);
        let mut edges = Points::from([0.5 * (from + to)]);
        for &kink in self.kinks.iter().filter(|&kink| (kink - mean).abs() < reach) {
            let (from, to) = range(kink);
            edges = edges.with(&[from, 0.5 * (from + to), to]);
        }
        Outputs::density(edges.within(lower, upper).thinned((to - from) / REACH))
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        let mut share = rng.random();
        match &self.law {
            Law::Labels(labels) => {
                let drawn = labels.iter().find(|&&label| {
                    share -= (self.ln_likelihood)(label, z).exp();
                    share < 0.0
                });
                drawn.copied().unwrap_or(labels[labels.len() - 1])
            }
            Law::Density(range) => {
                Tabulated::new(&<[f64; 2]>::from(range(z)), |y| (self.ln_likelihood)(y, z))
                    .quantile(share)
            }
        }
    }

    fn kinks(&self) -> &[f64] {
        &self.kinks
    }
}
