//! An ensemble that chapters 3 and 4 of the thesis share.

use onsager::Result;
use onsager::ensemble::{Ensemble, Rotational, Spectrum};
use onsager::operator::{Operator, Shape};

/// The thesis's matrices whose singular values are uniform from `(1 - alpha)^2` to `(1 + alpha)^2`.
/// They reach zero at `alpha = 1`, where the error of least squares peaks.
pub struct Peaked;

impl Peaked {
    fn at(alpha: f64) -> Result<Rotational> {
        Rotational::uniform((1.0 - alpha).powi(2), (1.0 + alpha).powi(2))
    }
}

impl Ensemble for Peaked {
    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>> {
        Self::at(shape.alpha())?.draw(shape, seed)
    }

    fn spectrum(&self, alpha: f64) -> Result<Spectrum> {
        Self::at(alpha)?.spectrum(alpha)
    }
}
