use std::f64::consts::PI;
use std::sync::LazyLock;

use rand::{Rng, RngExt};

use super::{Channel, Probit, Score, sign_label, two_classes};
use crate::numeric::{Real, Tilted, Weight};
use crate::{Batch, Message};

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

/// Up to this variance, as in a tall table, Gauss and Hermite's five `(mass, point)` nodes are as
/// accurate as that mixture.
const NARROW: f64 = 0.02;
const HERMITE: [(f64, f64); 5] = [
    (8.0 / 15.0, 0.0),
    (0.222_075_922_005_612_6, 1.355_626_179_974_266),
    (0.222_075_922_005_612_6, -1.355_626_179_974_266),
    (0.011_257_411_327_720_69, 2.856_970_013_872_806),
    (0.011_257_411_327_720_69, -2.856_970_013_872_806),
];

impl Logistic {
    /// The score, from the `average` likelihood of a positive margin.
    #[inline(always)]
    fn formula<R: Real>(
        y: R,
        mean: R,
        variance: R,
        average: impl Fn(R, R) -> Tilted<R>,
    ) -> Tilted<R> {
        // A mixture of probits has the wrong far tail. There Z(m) = exp(m + v / 2) Z(-m - v).
        let margin = y * mean;
        let depth = -margin - variance * 0.5;
        let mut sum = average(depth.if_positive(-margin - variance, margin), variance);
        sum.weight.exponent = sum.weight.exponent - depth.if_positive(depth, 0.0.into());
        sum.first = y * depth.if_positive(-sum.first + 1.0, sum.first);
        sum
    }
}

#[inline(always)]
fn by_probits<R: Real>(margin: R, variance: R) -> Tilted<R> {
    let variances = &*VARIANCES;
    let mut sum =
        Probit::SIGN.formula(1.0.into(), margin, variance + variances[0].1).scaled(variances[0].0);
    for &(mass, noise) in &variances[1..] {
        sum = sum.mix(Probit::SIGN.formula(1.0.into(), margin, variance + noise).scaled(mass));
    }
    sum
}

#[inline(always)]
fn by_nodes<R: Real>(margin: R, variance: R) -> Tilted<R> {
    let (deviation, [mut scale, mut first, mut second]) = (variance.sqrt(), [R::from(0.0); 3]);
    for (mass, point) in HERMITE {
        let odds = (margin + deviation * point).decay();
        let hit = (odds + 1.0).recip();
        let slope = odds * hit * hit * mass;
        scale = scale + hit * mass;
        first = first + slope;
        second = second + slope * (odds - 1.0) * hit;
    }
    let first = first / scale;
    let weight = Weight { scale, exponent: 0.0.into() };
    Tilted { weight, first, second: second / scale - first * first }
}

impl Channel for Logistic {
    #[inline]
    fn score(&self, y: f64, mean: f64, variance: f64) -> Score {
        Self::formula(y, mean, variance, if variance <= NARROW { by_nodes } else { by_probits })
            .into()
    }

    fn scores(&self, y: &[f64], message: Message<'_>, out: Batch<'_>) {
        if (0..message.mean.len()).all(|at| message.variance.at(at) <= NARROW) {
            out.fill_lanes(
                y,
                message,
                #[inline(always)]
                |y, mean, variance| Self::formula(y, mean, variance, by_nodes),
            );
        } else {
            out.fill_lanes(
                y,
                message,
                #[inline(always)]
                |y, mean, variance| Self::formula(y, mean, variance, by_probits),
            );
        }
    }

    two_classes!();

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        sign_label(rng.random::<f64>() * (1.0 + (-z).exp()) < 1.0)
    }

    fn kinks(&self) -> &[f64] {
        &[0.0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_averages_agree_where_one_takes_over() {
        for mean in (-40..=40).map(|step| 0.25 * f64::from(step)) {
            let [nodes, probits] = [by_nodes, by_probits]
                .map(|average| Score::from(Logistic::formula(1.0, mean, NARROW, average)));
            let gaps = [
                nodes.ln_evidence - probits.ln_evidence,
                nodes.slope - probits.slope,
                nodes.curvature - probits.curvature,
            ];
            assert!(gaps.iter().all(|gap| gap.abs() < 1e-9), "{mean}: {gaps:?}");
        }
    }
}
