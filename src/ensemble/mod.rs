//! Ensembles: laws of random matrices.

mod iid;
mod random_features;
mod rotational;
mod subsampled;
#[cfg(test)]
mod tests;
mod toeplitz;

pub use iid::Iid;
pub use random_features::RandomFeatures;
pub use rotational::{Quantiles, Rotational};
pub use subsampled::Subsampled;
pub use toeplitz::Toeplitz;

use crate::Result;
use crate::operator::{Operator, Shape};

/// A law of random matrices, from which experiments draw.
pub trait Ensemble: Send + Sync {
    /// Draws a matrix. It must depend on the seed alone, and not on the number of threads.
    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>>;
}
