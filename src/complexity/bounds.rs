//! Classical results on the complexity of N weights and `alpha N` samples, for large N.

use std::f64::consts::{FRAC_2_PI, LN_2};

use super::Weights;
use crate::Result;
use crate::error::{at_least_one, non_negative, open_fraction, positive};

/// The complexity of linear functions whose weights have norm at most `radius`, on samples with
/// independent entries of variance 1 (5.22).
pub fn linear(radius: f64, alpha: f64) -> Result<f64> {
    Ok(non_negative("the radius", radius)? / positive("alpha", alpha)?.sqrt())
}

/// A lower bound for a perceptron: what Hebb's rule, or its sign, achieves on independent entries.
pub fn hebb(weights: Weights, alpha: f64) -> Result<f64> {
    let signal = if weights == Weights::Binary { FRAC_2_PI } else { 1.0 };
    Ok(libm::erf((0.5 * signal / positive("alpha", alpha)?).sqrt()))
}

/// An upper bound for any data, by Massart's lemma (5.15) on the number of labellings that a
/// perceptron can make. That is at most Cover's count, and for binary weights `2^N`.
pub fn massart(weights: Weights, alpha: f64) -> Result<f64> {
    let share = positive("alpha", alpha)?.recip().min(0.5);
    let cover = -share * share.ln() - (1.0 - share) * (-share).ln_1p();
    Ok(of_growth(if weights == Weights::Binary { cover.min(LN_2 / alpha) } else { cover }))
}

/// An upper bound for any class whose Vapnik-Chervonenkis dimension is N, by Sauer's lemma (5.6).
pub fn vapnik_chervonenkis(alpha: f64) -> Result<f64> {
    let alpha = positive("alpha", alpha)?.max(1.0);
    Ok(of_growth((1.0 + alpha.ln()) / alpha))
}

/// Massart's bound, from the logarithm of the number of labellings for each sample.
fn of_growth(rate: f64) -> f64 {
    (2.0 * rate).sqrt().min(1.0)
}

/// By how much a classifier's test error can exceed its training error on this many `samples`,
/// except with probability `risk` (5.12).
pub fn generalisation_gap(complexity: f64, samples: usize, risk: f64) -> Result<f64> {
    let samples = at_least_one("the number of samples", samples)? as f64;
    let slack = (-open_fraction("the risk", risk)?.ln() / samples).sqrt();
    Ok(non_negative("the complexity", complexity)? + slack)
}
