use super::Loss;
use super::piecewise::{Corner, loss_from_shape};
use crate::Result;
use crate::error::open_fraction;

/// The loss of quantile regression: `level (y - z)` where `z < y`, and `(1 - level) (z - y)`
/// elsewhere.
///
/// ```
/// use onsager::loss::{Loss, Quantile};
///
/// let upper_quartile = Quantile::new(0.75)?;
/// assert_eq!([-4.0, 4.0].map(|z| upper_quartile.value(0.0, z)), [3.0, 1.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantile {
    level: f64,
}

impl Quantile {
    /// The loss whose best prediction has the share `level` of the observations below it.
    pub fn new(level: f64) -> Result<Self> {
        Ok(Self { level: open_fraction("the quantile's level", level)? })
    }

    #[inline]
    fn shape(&self, y: f64) -> Corner {
        Corner { bottom: y, slopes: (-self.level, 1.0 - self.level) }
    }
}

impl Loss for Quantile {
    loss_from_shape!();
}
