use std::f64::consts::PI;
use std::sync::LazyLock;

use rand::{Rng, RngExt};

use super::{Channel, Probit, score_from_formula, sign_label, two_classes};
use crate::numeric::{Real, Tilted};

/// The labels of logistic regression: `y = +1` with probability `1 / (1 + exp(-z))`, or else -1.
///
/// ```
/// use onsager::channel::{Channel, Logistic};
///
/// assert!((Logistic.score(1.0, 0.0, 1e-30).slope - 0.5).abs() < 1e-10);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Logistic;

/// Logistic noise is Gaussian with a random variance (Andrews and Mallows, 1974). These are the
/// `(mass, variance)` nodes of the trapezoid rule over that variance's logarithm.
static VARIANCES: LazyLock<[(f64, f64); 22]> = LazyLock::new(|| {
    let nodes = std::array::from_fn(|node| {
        let variance = 0.15 * (0.3 * node as f64).exp();
        (variance * variance_density(variance), variance)
    });
    let total: f64 = nodes.iter().map(|node| node.0).sum();
    nodes.map(|(mass, variance)| (mass / total, variance))
});

/// The density of that variance, by whichever of its two theta series does not cancel.
fn variance_density(variance: f64) -> f64 {
    let direct = |k: f64| -(PI * k).cos() * k * k * (-0.5 * k * k * variance).exp();
    let dual = |k: f64| {
        let exponent = (PI * (2.0 * k - 1.0)).powi(2) / variance;
        (2.0 * PI / variance.powi(3)).sqrt() * (exponent - 1.0) * (-0.5 * exponent).exp()
    };
    (1..8).map(f64::from).map(|k| if variance > PI { direct(k) } else { dual(k) }).sum()
}

impl Logistic {
    #[inline(always)]
    fn formula<R: Real>(&self, y: R, mean: R, variance: R) -> Tilted<R> {
        // A mixture of probits has the wrong far tail. There Z(m) = exp(m + v / 2) Z(-m - v).
        let margin = y * mean;
        let depth = -margin - variance * 0.5;
        let margin = depth.if_positive(-margin - variance, margin);
        let variances = &*VARIANCES;
        let mut sum = Probit::SIGN
            .formula(1.0.into(), margin, variance + variances[0].1)
            .scaled(variances[0].0);
        for &(mass, noise) in &variances[1..] {
            sum = sum.mix(Probit::SIGN.formula(1.0.into(), margin, variance + noise).scaled(mass));
        }
        sum.weight.exponent = sum.weight.exponent - depth.if_positive(depth, 0.0.into());
        sum.first = y * depth.if_positive(-sum.first + 1.0, sum.first);
        sum
    }
}

impl Channel for Logistic {
    score_from_formula!();
    two_classes!();

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        sign_label(rng.random::<f64>() * (1.0 + (-z).exp()) < 1.0)
    }

    fn kinks(&self) -> &[f64] {
        &[0.0]
    }
}
