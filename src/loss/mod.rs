//! Losses: the cost of the prediction `z` when `y` was observed.

mod square;

pub use square::Square;

use crate::Points;
use crate::numeric::convex::{Derivatives, Proximal, WHOLE_LINE, proximal_step};

/// A cost that is convex in `z`. A penalised estimate minimises its sum over the observations.
pub trait Loss: Send + Sync {
    /// The cost.
    fn value(&self, y: f64, z: f64) -> f64;

    /// Its derivatives in `z`, which are never asked for exactly on a kink.
    fn derivatives(&self, y: f64, z: f64) -> Derivatives;

    /// The values of `z` at which the slope or the curvature jumps. Without them the solver's
    /// Onsager term is wrong.
    fn kinks(&self, _y: f64) -> Points {
        Points::default()
    }

    /// The closed interval of `z` on which the cost is finite.
    fn domain(&self, _y: f64) -> (f64, f64) {
        WHOLE_LINE
    }

    /// Accepts a finite `y` for which the cost is defined, or says what it must be.
    fn validate(&self, _y: f64) -> Result<(), String> {
        Ok(())
    }

    /// Minimises `value(y, z) + (z - centre)^2 / (2 step)`. Override it with a closed form for speed.
    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        proximal_step(centre, step, self.domain(y), &self.kinks(y), |z| self.derivatives(y, z))
    }
}
