use super::{Floor, Loss};
use crate::numeric::convex::{Derivatives, Proximal};
use crate::{Batch, Convexity};

/// The least-squares loss, `(y - z)^2 / 2`.
///
/// ```
/// use onsager::loss::{Loss, Square};
///
/// assert_eq!(Square.proximal(3.0, 1.0, 1.0).point, 2.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Square;

impl Loss for Square {
    fn value(&self, y: f64, z: f64) -> f64 {
        0.5 * (y - z) * (y - z)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        Derivatives { slope: z - y, curvature: 1.0 }
    }

    fn derivatives_of_each(&self, y: &[f64], z: &[f64], out: Batch<'_>) {
        out.fill(|at| (0.0, z[at] - y[at], 1.0));
    }

    fn convexity(&self) -> Convexity {
        Convexity::Convex
    }

    #[inline]
    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        let slope = (centre - y) / (1.0 + step);
        let point = (centre + step * y) / (1.0 + step);
        Proximal::smooth(point, step, Derivatives { slope, curvature: 1.0 })
    }

    fn floor(&self, y: f64) -> Floor {
        Floor { point: y, value: 0.0 }
    }

    fn is_square(&self) -> bool {
        true
    }
}
