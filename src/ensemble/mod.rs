//! Ensembles: laws of random matrices.

mod iid;

pub use iid::Iid;

use crate::Result;
use crate::operator::{Operator, Shape};

/// A law of random matrices, from which experiments draw.
pub trait Ensemble: Send + Sync {
    /// Draws a matrix. It must depend on the seed alone, and not on the number of threads.
    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>>;
}
