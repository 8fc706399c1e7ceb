use super::smooth::{Expansion, NEAR_ZERO, refine, rough_exponential_root};
use super::{Floor, Loss};
use crate::error::label;
use crate::numeric::Real;
use crate::numeric::convex::{Derivatives, Proximal};
use crate::numeric::lanes::{WIDTH, load, store};
use crate::{Batch, Convexity};

/// The loss of logistic regression, `ln(1 + exp(-y z))`, for labels -1 and +1.
///
/// ```
/// use onsager::loss::{Logistic, Loss};
///
/// assert_eq!(Logistic.value(1.0, 0.0), 2f64.ln());
/// assert_eq!(Logistic.proximal(1.0, -1.0, 2.0).point, 0.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Logistic;

impl Loss for Logistic {
    fn value(&self, y: f64, z: f64) -> f64 {
        (-y * z).max(0.0) + (-z.abs()).exp().ln_1p()
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        let Expansion { slope, curvature, .. } = expand(z.abs());
        Derivatives { slope: y * if y * z < 0.0 { -1.0 - slope } else { slope }, curvature }
    }

    fn derivatives_of_each(&self, y: &[f64], z: &[f64], out: Batch<'_>) {
        out.fill_derivatives(y, z, |y, z| {
            let odds = z.abs().decay();
            let hit = (odds + 1.0).recip();
            [-y * (y * z).if_positive(odds * hit, hit), odds * hit * hit]
        });
    }

    fn value_of_each(&self, y: &[f64], z: &[f64], out: &mut [f64]) {
        for at in (0..z.len()).step_by(WIDTH) {
            let margin = load(y, at) * load(z, at);
            let odds = margin.abs().decay();
            // What rounding takes from the sum is given back to its logarithm.
            let sum = odds + 1.0;
            let tail = sum.ln() + (odds - (sum - 1.0)) / sum;
            store(margin.if_positive(tail, tail - margin), out, at);
        }
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        label(y)
    }

    fn convexity(&self) -> Convexity {
        Convexity::Convex
    }

    #[inline]
    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        // The cost at the margin `-m` is that at `m`, plus `m`. So solve for the margin's size.
        let from_zero = y * centre + 0.5 * step;
        let (side, tangent) = (1f64.copysign(from_zero), from_zero.abs() / (1.0 + 0.25 * step));
        let (size, mut cost);
        if tangent < NEAR_ZERO {
            (size, cost) = refine(tangent, from_zero.abs(), step, expand_from_zero);
            cost.slope = side * cost.slope - 0.5;
        } else {
            let target = if side > 0.0 { y * centre } else { -y * centre - step };
            (size, cost) = refine(rough_root(target, step, tangent), target, step, expand);
            cost.slope = if side > 0.0 { cost.slope } else { -1.0 - cost.slope };
        }
        Proximal::smooth(side * size, step, cost).times_sign(y)
    }

    fn floor(&self, y: f64) -> Floor {
        Floor { point: y * f64::INFINITY, value: 0.0 }
    }
}

/// A start for the search, given the root that the `tangent` to the slope at zero would have.
#[inline(always)]
fn rough_root(target: f64, step: f64, tangent: f64) -> f64 {
    if step < 2.0 {
        // A parabola stands in for the sigmoid, which saves a logarithm.
        target + 0.5 * step * (1.0 - 0.25 * tangent).max(0.0).powi(2)
    } else if tangent < 1.3 {
        tangent
    } else {
        -rough_exponential_root(-target, step)
    }
}

/// The derivatives of `ln(1 + exp(-margin))`, for a margin that is not negative.
#[inline(always)]
fn expand(margin: f64) -> Expansion {
    let odds = (-margin).exp();
    let miss = odds / (1.0 + odds);
    expansion(-miss, miss)
}

/// The same, with the slope measured from its value at zero.
#[inline(always)]
fn expand_from_zero(margin: f64) -> Expansion {
    let fall = (-margin).exp_m1();
    let rise = -0.5 * fall / (2.0 + fall);
    expansion(rise, 0.5 - rise)
}

/// The higher derivatives are polynomials in the probability of the other label.
#[inline(always)]
fn expansion(slope: f64, miss: f64) -> Expansion {
    let curvature = miss * (1.0 - miss);
    Expansion { slope, curvature, third: 2.0 * miss - 1.0, fourth: 1.0 - 6.0 * curvature }
}
