//! Ensembles: laws of random matrices.

mod coupled;
mod iid;
mod random_features;
mod rotational;
mod spectrum;
mod subsampled;
#[cfg(test)]
mod tests;
mod toeplitz;

pub use coupled::Coupled;
pub use iid::Iid;
pub use random_features::RandomFeatures;
pub use rotational::{Quantiles, Rotational};
pub use spectrum::Spectrum;
pub(crate) use spectrum::{Dispersion, Resolvent, Scope};
pub use subsampled::Subsampled;
pub use toeplitz::Toeplitz;

use crate::operator::{Operator, Shape};
use crate::pointer::forward;
use crate::{Error, Result};

/// A law of random matrices, from which experiments draw.
pub trait Ensemble: Send + Sync {
    /// Draws a matrix. It must depend on the seed alone, and not on the number of threads.
    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>>;

    /// The limiting spectrum at a ratio `alpha`, if the matrices are rotationally invariant or
    /// behave so. Without it there is no theory. Independent entries get Marchenko and Pastur's.
    fn spectrum(&self, alpha: f64) -> Result<Spectrum> {
        if self.has_independent_entries() {
            return Spectrum::marchenko_pastur(alpha);
        }
        Err(Error::NoTheory { reason: "these matrices are not rotationally invariant" })
    }

    /// Whether the entries are independent, with mean zero and variance 1/N. The theory is then GAMP's.
    fn has_independent_entries(&self) -> bool {
        false
    }

    /// The chain of blocks, if the matrices are spatially coupled. The theory then follows each block.
    fn coupling(&self) -> Option<Coupled> {
        None
    }

    /// Roughly the memory for the matrices that a draw stores, by default one dense matrix of `f64`.
    /// It tells a caller how many draws can run at once.
    fn bytes(&self, shape: Shape) -> f64 {
        8.0 * shape.rows as f64 * shape.columns as f64
    }
}

forward!(Ensemble {
    fn draw(self: &Self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>>;
    fn spectrum(self: &Self, alpha: f64) -> Result<Spectrum>;
    fn has_independent_entries(self: &Self) -> bool;
    fn coupling(self: &Self) -> Option<Coupled>;
    fn bytes(self: &Self, shape: Shape) -> f64;
});
