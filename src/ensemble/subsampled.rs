use super::{Ensemble, Scope, Spectrum};
use crate::error::positive;
use crate::operator::{Dct, HaarWavelet, Hadamard, Operator, Product, Shape};
use crate::{Error, Result};

/// Random distinct rows of an N x N orthonormal transform, which is never stored.
///
/// Up to M = N, `A A^T = I`. Beyond that, the matrix holds as many whole copies of the transform
/// as fit, and then random distinct rows.
///
/// ```
/// use onsager::ensemble::{Ensemble, Subsampled};
/// use onsager::operator::Shape;
///
/// let matrix = Subsampled::Hadamard.draw(Shape::new(30_000, 1 << 16), 0)?;
/// assert_eq!(matrix.common_singular_value(), Some(1.0));
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subsampled {
    /// Rows of a [`Dct`].
    Dct,
    /// Rows of a [`Hadamard`] matrix. N must be a power of two.
    Hadamard,
    /// Rows of a one-dimensional [`HaarWavelet`]. Most of them see only a few unknowns, so the
    /// theory of rotationally invariant matrices does not describe them.
    HaarWavelet,
}

impl Ensemble for Subsampled {
    fn spectrum(&self, alpha: f64) -> Result<Spectrum> {
        if *self == Self::HaarWavelet {
            return Err(Error::NoTheory {
                reason: "most wavelets touch only a few coefficients, unlike the rows of a random rotation",
            });
        }
        if positive("alpha", alpha)? <= 1.0 {
            return Ok(Spectrum::row_orthogonal(alpha)?.limited_to(Scope::CentredPrior));
        }
        // Each row of the transform is taken a whole number of times.
        let copies = |count: f64| Spectrum::uniform(alpha, count.sqrt(), count.sqrt());
        let (fewer, share) = (alpha.floor(), alpha.fract());
        let mixture =
            Spectrum::mixture(&[(1.0 - share, copies(fewer)?), (share, copies(fewer + 1.0)?)])?;
        Ok(mixture.limited_to(Scope::GaussianChannel))
    }

    fn bytes(&self, _: Shape) -> f64 {
        0.0
    }

    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>> {
        let Shape { rows, columns } = shape.non_empty()?;
        let transform: Box<dyn Operator> = match self {
            Self::Dct => Box::new(Dct::new(columns)?),
            Self::Hadamard => Box::new(Hadamard::new(columns)?),
            Self::HaarWavelet => Box::new(HaarWavelet::new(columns)?),
        };
        Ok(Box::new(Product::subsampled(transform, rows, seed)?))
    }
}
