use rand::RngExt;
use rand_distr::StandardNormal;

use super::Ensemble;
use crate::Result;
use crate::operator::{Dense, Element, Operator, Shape};
use crate::random::stream;

/// Matrices with independent entries of mean zero and variance 1/N.
///
/// ```
/// use onsager::ensemble::Iid;
/// use onsager::operator::Shape;
///
/// let matrix = Iid::Rademacher.draw_dense::<f32>(Shape::new(3, 4), 0)?;
/// assert!(matrix.entries().iter().all(|entry| entry.abs() == 0.5));
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Iid {
    /// Normal entries.
    Gaussian,
    /// Entries of one size, with random signs.
    Rademacher,
}

impl Iid {
    /// Draws a matrix, stored as `T`.
    pub fn draw_dense<T: Element + From<f32>>(
        self,
        shape: Shape,
        seed: u64,
    ) -> Result<Dense<'static, T>> {
        let size = (shape.columns as f64).sqrt().recip();
        Dense::from_rows(shape, |index, row| {
            let mut rng = stream(seed, index as u64);
            match self {
                Self::Gaussian => {
                    row.fill_with(|| T::from_f64(size * rng.sample::<f64, _>(StandardNormal)))
                }
                Self::Rademacher => row.chunks_mut(64).for_each(|entries| {
                    let bits: u64 = rng.random();
                    for (bit, entry) in entries.iter_mut().enumerate() {
                        *entry = T::from_f64(f64::from_bits(size.to_bits() | (bits >> bit) << 63));
                    }
                }),
            }
        })
    }
}

impl Ensemble for Iid {
    fn has_independent_entries(&self) -> bool {
        true
    }

    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.draw_dense::<f64>(shape, seed)?))
    }
}
