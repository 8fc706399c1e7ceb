use super::Loss;
use super::piecewise::{Bowl, Corner, loss_from_shape};
use crate::error::label;

/// The loss of a support vector machine, `max(0, 1 - y z)`, for labels -1 and +1.
///
/// ```
/// use onsager::loss::{Hinge, Loss};
///
/// assert_eq!(Hinge.value(-1.0, 0.5), 1.5);
/// assert_eq!(Hinge.proximal(1.0, 0.5, 2.0).point, 1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hinge;

impl Hinge {
    #[inline]
    fn shape(&self, y: f64) -> Corner {
        Corner { bottom: y, slopes: wrong_side(y, 1.0) }
    }
}

impl Loss for Hinge {
    loss_from_shape!();

    fn validate(&self, y: f64) -> Result<(), String> {
        label(y)
    }
}

/// The loss `max(0, 1 - y z)^2`, for labels -1 and +1. As in scikit-learn, it is not halved.
///
/// ```
/// use onsager::loss::{Loss, SquaredHinge};
///
/// assert_eq!(SquaredHinge.value(1.0, -2.0), 9.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SquaredHinge;

impl SquaredHinge {
    #[inline]
    fn shape(&self, y: f64) -> Bowl {
        Bowl { bottom: y, curvature: 2.0, slopes: wrong_side(y, f64::INFINITY) }
    }
}

impl Loss for SquaredHinge {
    loss_from_shape!();

    fn validate(&self, y: f64) -> Result<(), String> {
        label(y)
    }
}

/// The slopes of a cost that rises only away from the label `y`.
#[inline]
fn wrong_side(y: f64, steepest: f64) -> (f64, f64) {
    if y > 0.0 { (-steepest, 0.0) } else { (0.0, steepest) }
}
