use super::smooth::{Expansion, NEAR_ZERO, refine, rough_exponential_root};
use super::{Floor, Loss};
use crate::Convexity;
use crate::error::ensure;
use crate::numeric::convex::{Derivatives, Proximal};

/// The loss of Poisson regression, `exp(z) - y z`, for any `y >= 0`, whole or not.
///
/// ```
/// use onsager::loss::{Loss, Poisson};
///
/// assert_eq!(Poisson.floor(3.0).point, 3f64.ln());
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Poisson;

impl Loss for Poisson {
    fn value(&self, y: f64, z: f64) -> f64 {
        z.exp() - y * z
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        let rate = z.exp();
        let slope = if z.abs() < NEAR_ZERO { z.exp_m1() - (y - 1.0) } else { rate - y };
        Derivatives { slope, curvature: rate }
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        ensure(y >= 0.0, "zero or positive")
    }

    fn convexity(&self) -> Convexity {
        Convexity::Convex
    }

    #[inline]
    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        let expansion = |slope, curvature| Expansion { slope, curvature, third: 1.0, fourth: 1.0 };
        let from_zero = centre + step * (y - 1.0);
        let (offset, (point, Derivatives { slope, curvature })) =
            if from_zero.abs() < NEAR_ZERO * (1.0 + step) {
                let expand = |z: f64| {
                    let rise = z.exp_m1();
                    expansion(rise, 1.0 + rise)
                };
                (y - 1.0, refine(from_zero / (1.0 + step), from_zero, step, expand))
            } else {
                let expand = |z: f64| {
                    let rate = z.exp();
                    expansion(rate, rate)
                };
                let target = centre + step * y;
                (y, refine(rough_exponential_root(target, step), target, step, expand))
            };
        Proximal::searched(point, centre, step, Derivatives { slope: slope - offset, curvature })
    }

    fn floor(&self, y: f64) -> Floor {
        let point = y.ln();
        Floor { point, value: if y > 0.0 { y * (1.0 - point) } else { 0.0 } }
    }
}
