use super::{Floor, Loss};
use crate::Convexity;
use crate::numeric::convex::{Derivatives, Proximal};

/// The constraint `z = y`: zero there, and infinite elsewhere. With the lasso's penalty it gives
/// basis pursuit.
///
/// ```
/// use onsager::loss::{Exact, Loss};
///
/// assert_eq!(Exact.proximal(3.0, -8.0, 0.1).point, 3.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exact;

impl Loss for Exact {
    fn value(&self, y: f64, z: f64) -> f64 {
        if z == y { 0.0 } else { f64::INFINITY }
    }

    fn derivatives(&self, _y: f64, _z: f64) -> Derivatives {
        Derivatives { slope: 0.0, curvature: 0.0 }
    }

    fn domain(&self, y: f64) -> (f64, f64) {
        (y, y)
    }

    fn convexity(&self) -> Convexity {
        Convexity::Convex
    }

    #[inline]
    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        Proximal::pinned(y, centre, step)
    }

    fn floor(&self, y: f64) -> Floor {
        Floor { point: y, value: 0.0 }
    }
}
