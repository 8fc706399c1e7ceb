//! Monte Carlo for posteriors that message passing gets wrong: those of correlated columns, and
//! those of small systems.
//!
//! The default model, on standardised columns `Z` and fixed columns `F` that are never shrunk, is
//!
//! ```text
//! y = F c + Z (b + u) + noise          noise ~ N(0, s)
//! b_j = 0, or with probability p ~ N(0, s g)          a few large effects
//! u_j ~ N(0, s h)                                     a background of small ones
//! ```
//!
//! In the basis of `Z`'s singular vectors `u` integrates out, and leaves direction `k` the weight
//! `1 / (1 + h d_k^2)`. Gibbs sampling does the rest.

mod chain;
mod credible_sets;
mod hyperprior;
mod intervals;
mod labels;
mod leave_one_out;
mod regression;
mod run;
mod small;
mod split;
mod tally;
mod target;

pub(crate) use credible_sets::{CORRELATED, SURE};
pub(crate) use hyperprior::Hyperprior;
pub(crate) use intervals::{REACH, reaches};
pub(crate) use leave_one_out::ALONE;
pub(crate) use regression::{Noise, Regression};
pub(crate) use run::{Budget, Sample, Starts};
pub(crate) use small::{SmallSystem, Visits};
pub(crate) use target::Target;

use rand::RngExt;

use crate::numeric::exp_in_place;
use crate::random::Generator;

/// An index, drawn with probabilities in proportion to the `weights`.
fn choose(weights: &[f64], rng: &mut Generator) -> usize {
    let mut rest = rng.random::<f64>() * weights.iter().sum::<f64>();
    let is_reached = |&weight: &f64| {
        rest -= weight;
        rest < 0.0
    };
    let found = weights.iter().position(is_reached);
    found.or_else(|| weights.iter().rposition(|&weight| weight > 0.0)).unwrap_or(0)
}

/// Turns logarithms into weights, of which the greatest is 1.
fn exponentiate(logarithms: &mut [f64]) {
    let greatest = logarithms.iter().copied().fold(f64::MIN, f64::max);
    logarithms.iter_mut().for_each(|logarithm| *logarithm -= greatest);
    exp_in_place(logarithms);
}

/// [`choose`], given the logarithm of each of `count` weights.
fn choose_by(count: usize, rng: &mut Generator, ln_weight: impl Fn(usize) -> f64) -> usize {
    let mut weights: Vec<f64> = (0..count).map(ln_weight).collect();
    exponentiate(&mut weights);
    choose(&weights, rng)
}

/// Metropolis's test. A ratio that is not a number fails it.
fn accepts(ln_ratio: f64, rng: &mut Generator) -> bool {
    ln_ratio >= 0.0 || rng.random::<f64>() < ln_ratio.exp()
}
