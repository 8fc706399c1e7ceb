//! Channels: how an observation `y` comes from a projection `z`, a row of `A x`.
//!
//! Implement [`Channel`] for a law of your own, and it works in the solvers and in all of the
//! theory. [`Likelihood`] and [`activation`] need no algebra at all, and
//! [`check_channel`](crate::conformance::check_channel) finds slips in it.

mod absolute;
mod activation;
mod door;
mod gaussian;
mod learn;
mod likelihood;
mod logistic;
mod outliers;
mod outputs;
mod poisson;
mod probit;
mod quantiser;
mod relu;

pub use absolute::Absolute;
pub use activation::{Activation, activation};
pub use door::Door;
pub use gaussian::Gaussian;
pub use learn::Learn;
pub use likelihood::Likelihood;
pub use logistic::Logistic;
pub use outliers::Outliers;
pub use outputs::Outputs;
pub(crate) use outputs::{average_over, average_over_outputs};
pub use poisson::Poisson;
pub use probit::Probit;
pub use quantiser::Quantiser;
pub use relu::Relu;

use rand::Rng;

use crate::error::ensure;
use crate::numeric::Tilted;
use crate::pointer::forward;
use crate::{Batch, Message, Moments, Result};

/// The law of one observation `y`, given `z`.
///
/// Its methods describe `y` when `z` is only known to be `N(mean, variance)`, with a positive
/// variance. The evidence `Z = E[P(y | z)]` is a mass on atoms and a density elsewhere.
pub trait Channel: Send + Sync {
    /// `ln Z` for the observation `y`, and its derivatives in `mean`.
    fn score(&self, y: f64, mean: f64, variance: f64) -> Score;

    /// Where the mass of `y` lies.
    fn outputs(&self, mean: f64, variance: f64) -> Outputs;

    /// Draws `y`, given `z`.
    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64;

    /// The values of `z`, in order, around which the law of `y` jumps or bends sharply.
    fn kinks(&self) -> &[f64] {
        &[]
    }

    /// Whether `y` is `z` plus noise that does not depend on `z`, which saves the theory an integral.
    fn is_additive(&self) -> bool {
        self.gaussian_noise().is_some()
    }

    /// The noise's variance, if `y` is `z` plus Gaussian noise, which halves VAMP's work.
    fn gaussian_noise(&self) -> Option<f64> {
        None
    }

    /// Accepts a finite `y` that the channel can produce, or says what it must be.
    fn validate(&self, y: f64) -> Result<(), String> {
        let is_possible = match self.outputs(0.0, 1.0).labels() {
            Some(labels) => labels.contains(&y),
            None => self.score(y, 0.0, 1.0).ln_evidence.is_finite(),
        };
        ensure(is_possible, "a value that the channel can produce")
    }

    /// The mean and variance of `y`.
    fn predict(&self, mean: f64, variance: f64) -> Result<Moments> {
        outputs::integrated_moments(self, mean, variance)
    }

    /// [`score`](Self::score) over a slice. Most built-in channels override it with SIMD.
    fn scores(&self, y: &[f64], message: Message<'_>, out: Batch<'_>) {
        out.fill(|index| {
            let score = self.score(y[index], message.mean[index], message.variance.at(index));
            (score.ln_evidence, score.slope, score.curvature)
        });
    }
}

forward!(Channel {
    fn score(self: &Self, y: f64, mean: f64, variance: f64) -> Score;
    fn outputs(self: &Self, mean: f64, variance: f64) -> Outputs;
    fn sample(self: &Self, z: f64, rng: &mut dyn Rng) -> f64;
    fn kinks(self: &Self) -> &[f64];
    fn is_additive(self: &Self) -> bool;
    fn gaussian_noise(self: &Self) -> Option<f64>;
    fn validate(self: &Self, y: f64) -> Result<(), String>;
    fn predict(self: &Self, mean: f64, variance: f64) -> Result<Moments>;
    fn scores(self: &Self, y: &[f64], message: Message<'_>, out: Batch<'_>);
});

/// How well a Gaussian belief about `z` explains one observation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// `ln Z`, with all its constants.
    pub ln_evidence: f64,
    /// Its first derivative in the belief's mean.
    pub slope: f64,
    /// Its second derivative, which is negative for a log-concave likelihood.
    pub curvature: f64,
}

impl From<Tilted<f64>> for Score {
    #[inline(always)]
    fn from(tilted: Tilted<f64>) -> Self {
        Self { ln_evidence: tilted.weight.ln(), slope: tilted.first, curvature: tilted.second }
    }
}

/// The label of a two-class channel.
fn sign_label(is_positive: bool) -> f64 {
    if is_positive { 1.0 } else { -1.0 }
}

/// Implements `score` and `scores` from one `formula` that is generic over `Real`.
macro_rules! score_from_formula {
    () => {
        #[inline]
        fn score(&self, y: f64, mean: f64, variance: f64) -> $crate::channel::Score {
            self.formula(y, mean, variance).into()
        }

        fn scores(&self, y: &[f64], message: $crate::Message<'_>, out: $crate::Batch<'_>) {
            out.fill_lanes(
                y,
                message,
                #[inline(always)]
                |y, mean, variance| self.formula(y, mean, variance),
            );
        }
    };
}
use score_from_formula;

/// Implements `outputs` and `validate` for a channel whose labels are -1 and +1.
macro_rules! two_classes {
    () => {
        fn outputs(&self, _mean: f64, _variance: f64) -> $crate::channel::Outputs {
            $crate::channel::Outputs::atoms([-1.0, 1.0])
        }

        fn validate(&self, y: f64) -> Result<(), String> {
            $crate::error::label(y)
        }
    };
}
use two_classes;
