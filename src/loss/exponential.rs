use super::{Floor, Loss, Poisson};
use crate::error::label;
use crate::numeric::Real;
use crate::numeric::convex::{Derivatives, Proximal};
use crate::{Batch, Convexity};

/// The loss of boosting, `exp(-y z)`, for labels -1 and +1.
///
/// ```
/// use onsager::loss::{Exponential, Loss};
///
/// assert_eq!(Exponential.proximal(1.0, -2.0, 2.0).point, 0.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exponential;

impl Loss for Exponential {
    fn value(&self, y: f64, z: f64) -> f64 {
        (-y * z).exp()
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        let [slope, curvature] = derivatives(y, self.value(y, z));
        Derivatives { slope, curvature }
    }

    fn derivatives_of_each(&self, y: &[f64], z: &[f64], out: Batch<'_>) {
        out.fill_derivatives(y, z, |y, z| derivatives(y, (-(-y * z).at_most(700.0)).decay()));
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        label(y)
    }

    fn convexity(&self) -> Convexity {
        Convexity::Convex
    }

    #[inline]
    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        // Poisson's loss for a count of zero is `exp(z)`.
        Poisson.proximal(0.0, -y * centre, step).times_sign(-y)
    }

    fn floor(&self, y: f64) -> Floor {
        Floor { point: y * f64::INFINITY, value: 0.0 }
    }
}

#[inline(always)]
fn derivatives<R: Real>(y: R, value: R) -> [R; 2] {
    [-y * value, value]
}
