use super::Loss;
use super::piecewise::{Bowl, loss_from_shape};
use crate::Result;
use crate::error::positive;

/// Huber's loss of the residual `r = y - z`: `r^2 / 2` up to `|r| = delta`, and
/// `delta (|r| - delta / 2)` beyond.
///
/// ```
/// use onsager::loss::{Huber, Loss};
///
/// assert_eq!(Huber::new(1.0)?.value(3.0, 0.0), 2.5);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Huber {
    delta: f64,
}

impl Huber {
    /// The loss that is linear for residuals larger than `delta`.
    pub fn new(delta: f64) -> Result<Self> {
        Ok(Self { delta: positive("Huber's delta", delta)? })
    }

    #[inline]
    fn shape(&self, y: f64) -> Bowl {
        Bowl { bottom: y, curvature: 1.0, slopes: (-self.delta, self.delta) }
    }
}

impl Loss for Huber {
    loss_from_shape!();
}
