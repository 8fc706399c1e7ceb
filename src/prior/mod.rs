//! Priors: the law of each coefficient of the hidden vector.
//!
//! Implement [`Prior`] for a law of your own, and it works in the solvers and in all of the theory.
//! [`Density`] needs only a log-density, and [`check_prior`](crate::conformance::check_prior)
//! finds slips in the algebra.

mod density;
mod exponential;
mod gauss_bernoulli;
mod gaussian;
mod laplace;
mod learn;
mod mixture;
mod rademacher;
mod sparse;
mod two_normals;
mod uniform;

pub use density::Density;
pub use exponential::Exponential;
pub use gauss_bernoulli::GaussBernoulli;
pub use gaussian::Gaussian;
pub use laplace::Laplace;
pub use learn::Learn;
pub(crate) use learn::Tally;
pub use mixture::{Component, Mixture};
pub use rademacher::Rademacher;
pub use sparse::Sparse;
pub(crate) use two_normals::TwoNormals;
pub use uniform::Uniform;

use rand::Rng;

use crate::numeric::{Tilted, Weight};
use crate::pointer::forward;
use crate::{Batch, Message, Moments, Points};

/// The law of one coefficient `x`.
pub trait Prior: Send + Sync {
    /// What is known of `x` after seeing `mean = x + noise`, with Gaussian noise of a positive
    /// `variance`.
    fn posterior(&self, mean: f64, variance: f64) -> Posterior;

    /// The mean and variance of `x`.
    fn moments(&self) -> Moments;

    /// Where the mass lies.
    fn support(&self) -> Support;

    /// Draws one `x`.
    fn sample(&self, rng: &mut dyn Rng) -> f64;

    /// [`posterior`](Self::posterior) over a slice. The built-in priors override it with SIMD.
    fn posteriors(&self, message: Message<'_>, out: Batch<'_>) {
        out.fill(|index| {
            let posterior = self.posterior(message.mean[index], message.variance.at(index));
            (posterior.ln_evidence, posterior.mean, posterior.variance)
        });
    }
}

forward!(Prior {
    fn posterior(self: &Self, mean: f64, variance: f64) -> Posterior;
    fn moments(self: &Self) -> Moments;
    fn support(self: &Self) -> Support;
    fn sample(self: &Self, rng: &mut dyn Rng) -> f64;
    fn posteriors(self: &Self, message: Message<'_>, out: Batch<'_>);
});

/// A prior's answer to one noisy look at `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Posterior {
    /// `ln E[N(mean; x, variance)]`: the log-density of what was seen, with all its constants.
    pub ln_evidence: f64,
    /// The posterior mean of `x`.
    pub mean: f64,
    /// The posterior variance of `x`.
    pub variance: f64,
}

/// Where a prior's mass lies, which tells the theory how to integrate over it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Support {
    /// The points that carry mass, as `(point, mass)`.
    pub atoms: Vec<(f64, f64)>,
    /// The edges of quadrature panels for the continuous part, if there is one: the two points
    /// beyond which its mass is below 1e-16, and every kink, jump and narrow peak between them.
    pub edges: Points,
}

impl Support {
    /// The support of a law with a density and no atoms.
    pub fn continuous(edges: impl Into<Points>) -> Self {
        Self { atoms: Vec::new(), edges: edges.into() }
    }

    /// The mass that is not on atoms.
    pub(crate) fn continuous_mass(&self) -> f64 {
        if self.edges.is_empty() {
            0.0
        } else {
            1.0 - self.atoms.iter().map(|atom| atom.1).sum::<f64>()
        }
    }

    /// The mass on exactly zero.
    pub fn mass_at_zero(&self) -> f64 {
        self.atoms.iter().filter(|atom| atom.0 == 0.0).fold(0.0, |sum, atom| sum + atom.1)
    }

    /// The atoms and the edges together.
    pub(crate) fn landmarks(&self) -> Points {
        self.atoms.iter().map(|atom| atom.0).chain(self.edges.iter().copied()).collect()
    }

    /// The support when this law has probability `share`, and zero has the rest.
    fn diluted(mut self, share: f64) -> Self {
        let at_zero = 1.0 - share + share * self.mass_at_zero();
        self.atoms.retain(|atom| atom.0 != 0.0);
        self.atoms.iter_mut().for_each(|atom| atom.1 *= share);
        self.atoms.extend((at_zero > 0.0).then_some((0.0, at_zero)));
        self
    }
}

impl From<Tilted<f64>> for Posterior {
    #[inline(always)]
    fn from(tilted: Tilted<f64>) -> Self {
        Self { ln_evidence: tilted.weight.ln(), mean: tilted.first, variance: tilted.second }
    }
}

impl From<Posterior> for Tilted<f64> {
    fn from(posterior: Posterior) -> Self {
        Self {
            weight: Weight::from_ln(posterior.ln_evidence),
            first: posterior.mean,
            second: posterior.variance,
        }
    }
}

/// Implements `posterior` and `posteriors` from one `formula` that is generic over `Real`.
macro_rules! posterior_from_formula {
    () => {
        #[inline]
        fn posterior(&self, mean: f64, variance: f64) -> $crate::prior::Posterior {
            self.formula(mean, variance).into()
        }

        fn posteriors(&self, message: $crate::Message<'_>, out: $crate::Batch<'_>) {
            out.fill_lanes(
                message.mean,
                message,
                #[inline(always)]
                |_, mean, variance| self.formula(mean, variance),
            );
        }
    };
}
use posterior_from_formula;
