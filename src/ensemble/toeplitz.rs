use rand::RngExt;
use rand_distr::StandardNormal;

use super::Ensemble;
use crate::Result;
use crate::error::require;
use crate::operator::{Dense, Operator, Shape};
use crate::random::stream;

/// Independent Gaussian rows with correlated columns: `E[A[k][i] A[k][j]] = c^|i - j| / N`.
///
/// Equation 2.81 of the thesis builds a more strongly correlated matrix from the same `c`.
///
/// ```
/// use onsager::ensemble::{Ensemble, Toeplitz};
/// use onsager::operator::Shape;
///
/// let matrix = Toeplitz::new(0.8)?.draw(Shape::new(30, 50), 0)?;
/// assert!(matrix.stored().is_some());
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Toeplitz {
    correlation: f64,
}

impl Toeplitz {
    /// The ensemble in which neighbouring columns have this correlation, `c`.
    pub fn new(correlation: f64) -> Result<Self> {
        let holds = correlation.abs() < 1.0;
        require("the correlation", correlation, holds, "strictly between -1 and 1")?;
        Ok(Self { correlation })
    }
}

impl Ensemble for Toeplitz {
    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>> {
        let size = (shape.columns as f64).sqrt().recip();
        let innovation = (1.0 - self.correlation.powi(2)).sqrt();
        Ok(Box::new(Dense::from_rows(shape, |index, row| {
            // An autoregression that starts in its stationary law.
            let mut rng = stream(seed, index as u64);
            let mut normal = || size * rng.sample::<f64, _>(StandardNormal);
            let mut previous = normal();
            row.fill_with(|| {
                previous = self.correlation * previous + innovation * normal();
                previous
            });
        })?))
    }
}
