use std::f64::consts::TAU;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::{Channel, Outputs, Score};
use crate::error::{ensure, positive};
use crate::numeric::normal::{PEAK, REACH};
use crate::numeric::tilt::tilt;
use crate::{Moments, Points, Result};

/// Counts: `y` is Poisson with mean `rate * exp(z)`.
///
/// ```
/// use onsager::channel::{Channel, Poisson};
///
/// // With z known, the slope is the count less its mean.
/// assert!((Poisson::new(2.0)?.score(5.0, 0.0, 1e-30).slope - 3.0).abs() < 1e-12);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Poisson {
    ln_rate: f64,
}

impl Poisson {
    /// The channel whose mean count at `z = 0` is `rate`.
    pub fn new(rate: f64) -> Result<Self> {
        Ok(Self { ln_rate: positive("the Poisson rate", rate)?.ln() })
    }
}

/// `exp(x) - 1 - x`, without cancellation near zero.
fn exp_remainder(x: f64) -> f64 {
    if x.abs() > 1e-3 {
        x.exp_m1() - x
    } else {
        x * x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x / 120.0)))
    }
}

/// Counts from here up are sharp enough that `ln(mean / count)` needs digits of its own.
const LARGE: f64 = 1e3;

/// `ln P(count)` at the `mode`, where the mean count exceeds the count by `surplus`.
fn ln_mass(count: f64, mode: f64, surplus: f64) -> f64 {
    if count < LARGE {
        return count * mode - mode.exp() - libm::lgamma(count + 1.0);
    }
    let rough = mode - count.ln();
    let ln_ratio = if rough.abs() > 1e-4 { rough } else { (surplus / count).ln_1p() };
    let stirling = 0.5 * (TAU * count).ln() + (1.0 - 1.0 / (30.0 * count * count)) / (12.0 * count);
    -count * exp_remainder(ln_ratio) - stirling
}

/// The logarithm of the mean count that is most probable, given `count` and a belief about it.
fn find_mode(count: f64, mean: f64, variance: f64) -> f64 {
    // Newton's method falls steadily to the root of a convex function from any point above it.
    let mut mode = (mean + variance * count).min(mean.max(count.ln()));
    mode = mode.min((count + mean.max(0.0) / variance).max(1.0).ln());
    for _ in 0..200 {
        let expected = mode.exp();
        let step = (variance * (expected - count) + (mode - mean)) / (variance * expected + 1.0);
        mode -= step;
        if step <= 1e-9 {
            break;
        }
    }
    mode
}

/// Whether a belief of this `variance` is broad enough that the likelihood reshapes it, at a mean
/// count of `expected`. Otherwise the posterior's moments differ too little from the belief's.
fn is_broad(expected: f64, variance: f64) -> bool {
    variance * (expected + 1.0) > 0.1
}

/// The posterior of `u`, the distance from the mode, whose logarithm is
/// `-expected * exp_remainder(u) - u^2 / (2 variance)`.
struct AroundMode {
    /// Its integral, over the square root of the variance.
    mass: f64,
    mean: f64,
    /// The score's curvature.
    curvature: f64,
    /// The mean of `exp(u) - 1`, which only a belief that is not broad needs.
    growth: f64,
}

impl AroundMode {
    /// The trapezoid rule, which converges geometrically, unless it needs too many nodes.
    fn by_trapezoid(expected: f64, variance: f64) -> Option<Self> {
        let step = (1.8 * (expected + variance.recip()) + 10.0).sqrt().recip();
        let [mut mass, mut first, mut second, mut growth, mut growth_square] =
            [1.0, 0.0, 0.0, 0.0, 0.0];
        for step in [step, -step] {
            let (unit, unit_remainder) = (step.exp_m1(), exp_remainder(step));
            let (mut rise, mut remainder) = (0.0, 0.0);
            (1..150).find(|&node| {
                let u = step * f64::from(node);
                remainder += unit_remainder + rise * unit;
                rise += (1.0 + rise) * unit;
                let height = (-expected * remainder - 0.5 * u * u / variance).exp();
                mass += height;
                first += height * u;
                second += height * u * u;
                growth += height * rise;
                growth_square += height * rise * rise;
                height < 1e-14
            })?;
        }
        let (mean, growth) = (first / mass, growth / mass);
        // The two forms are equal, and each cancels where the other does not.
        let curvature = if is_broad(expected, variance) {
            ((second / mass - mean * mean) / variance - 1.0) / variance
        } else {
            expected * (expected * (growth_square / mass - growth * growth) - 1.0 - growth)
        };
        Some(Self { mass: PEAK * mass * step / variance.sqrt(), mean, curvature, growth })
    }

    fn by_adaptive_rule(expected: f64, variance: f64) -> Self {
        // The likelihood falls off a cliff where the mean count passes one.
        let cliff = Points::from([-30.0, 0.0, 4.0].map(|shift| shift - expected.ln()));
        let ln_weight = |u: f64| -expected * exp_remainder(u.min(700.0));
        let tilted =
            tilt(0.0, variance.sqrt(), 0.0, if expected > 0.0 { &cliff } else { &[] }, ln_weight);
        let mean = tilted.first * variance.sqrt();
        Self {
            mass: tilted.weight.ln().exp(),
            mean,
            curvature: (tilted.second - 1.0) / variance,
            growth: f64::NAN,
        }
    }
}

impl Channel for Poisson {
    fn score(&self, y: f64, mean: f64, variance: f64) -> Score {
        let mean = mean + self.ln_rate;
        let mode = find_mode(y, mean, variance);
        let expected = mode.exp();
        let around = AroundMode::by_trapezoid(expected, variance)
            .unwrap_or_else(|| AroundMode::by_adaptive_rule(expected, variance));
        // At the mode these are equal, and again each cancels where the other does not.
        let (pull, shift) = if is_broad(expected, variance) {
            ((mode - mean) / variance, around.mean / variance)
        } else {
            (y - expected, -expected * around.growth)
        };
        Score {
            ln_evidence: ln_mass(y, mode, -pull) - 0.5 * variance * pull * pull + around.mass.ln(),
            slope: pull + shift,
            curvature: around.curvature,
        }
    }

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        let ln_means = Points::around(mean + self.ln_rate, variance.sqrt());
        let [least, typical, most] =
            [0, ln_means.len() / 2, ln_means.len() - 1].map(|at| ln_means[at].min(600.0).exp());
        Outputs::counts([
            (least - REACH * least.sqrt()).max(0.0),
            typical,
            most + REACH * most.sqrt() + 2.0 * REACH,
        ])
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        let expected = (z + self.ln_rate).exp();
        match rand_distr::Poisson::new(expected) {
            Ok(law) if expected < 1e12 => rng.sample(law),
            _ if expected.is_infinite() => expected,
            _ => (expected + expected.sqrt() * rng.sample::<f64, _>(StandardNormal)).round(),
        }
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        ensure(y >= 0.0 && y.fract() == 0.0, "a whole number, zero or more")
    }

    fn predict(&self, mean: f64, variance: f64) -> Result<Moments> {
        let mean = (mean + self.ln_rate + 0.5 * variance).exp();
        Ok(Moments { mean, variance: mean + mean * mean * variance.exp_m1() })
    }
}
