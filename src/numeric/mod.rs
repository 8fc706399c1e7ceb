//! SIMD lanes, special functions, quadrature and roots.

mod average;
mod batch;
pub(crate) mod convex;
pub(crate) mod convexity;
pub(crate) mod cost;
mod global;
pub(crate) mod jumps;
pub(crate) mod lanes;
pub(crate) mod legendre;
pub(crate) mod normal;
pub(crate) mod pieces;
mod points;
mod probe;
pub(crate) mod quadrature;
pub(crate) mod roots;
pub(crate) mod secants;
pub(crate) mod steady;
pub(crate) mod tabulated;
pub(crate) mod tails;
pub(crate) mod tilt;
mod tilted;
pub(crate) mod vector;

pub use average::Average;
pub use batch::{Batch, Message, Variance};
pub(crate) use lanes::{Lanes, Real, exp_in_place};
pub use points::Points;
pub(crate) use tilted::{Tilted, Weight};

/// A damped update, which keeps the share `damping` of the new value.
#[inline(always)]
pub(crate) fn mix(old: f64, new: f64, damping: f64) -> f64 {
    damping * new + (1.0 - damping) * old
}

/// The mean and variance of a law.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    /// The mean.
    pub mean: f64,
    /// The variance.
    pub variance: f64,
}

impl Moments {
    /// The mean square.
    pub fn power(self) -> f64 {
        self.mean * self.mean + self.variance
    }

    /// The moments when this law has probability `share`, and zero has the rest.
    pub(crate) fn diluted(self, share: f64) -> Self {
        let Self { mean, variance } = self;
        Self { mean: share * mean, variance: share * (variance + (1.0 - share) * mean * mean) }
    }
}
