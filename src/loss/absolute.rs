use super::Loss;
use super::piecewise::{Corner, loss_from_shape};

/// The loss of median regression, `|y - z|`.
///
/// ```
/// use onsager::loss::{Absolute, Loss};
///
/// assert_eq!(Absolute.proximal(3.0, 0.0, 0.5).point, 0.5);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Absolute;

impl Absolute {
    #[inline]
    fn shape(&self, y: f64) -> Corner {
        Corner { bottom: y, slopes: (-1.0, 1.0) }
    }
}

impl Loss for Absolute {
    loss_from_shape!();
}
