//! Penalties: the cost of each coefficient of a penalised estimate.

mod bounded;
mod elastic_net;
mod mcp;
mod scad;
mod widened;

pub use bounded::Bounded;
pub use elastic_net::ElasticNet;
pub use mcp::Mcp;
pub use scad::Scad;
pub(crate) use widened::Widened;

use crate::Convexity;
use crate::numeric::convex::{Derivatives, Proximal, WHOLE_LINE, proximal_step};
use crate::numeric::cost::Cost;
use crate::pointer::{forward, lent};

/// A cost on one coefficient.
pub trait Penalty: Send + Sync {
    /// The cost.
    fn value(&self, x: f64) -> f64;

    /// Its derivatives, which are never asked for exactly on a kink.
    fn derivatives(&self, x: f64) -> Derivatives;

    /// The points, in order, at which the slope or the curvature jumps. Without them the solver's
    /// Onsager term is wrong.
    fn kinks(&self) -> &[f64] {
        &[]
    }

    /// The closed interval on which the cost is finite.
    fn domain(&self) -> (f64, f64) {
        WHOLE_LINE
    }

    /// The same cost without its bounds, if it was given some. A standardised objective scales the
    /// cost, and leaves the bounds in the coefficients' own units.
    fn unbounded(&self) -> Option<&dyn Penalty> {
        None
    }

    /// Whether the cost is convex.
    fn convexity(&self) -> Convexity {
        Convexity::Unstated
    }

    /// Whether a strength `s` makes the cost `s^2 value(x / s)`, as it does for MCP and SCAD, whose
    /// kinks move out with their threshold. Otherwise it is `s value(x)`.
    fn widens(&self) -> bool {
        false
    }

    /// Minimises `value(x) + (x - centre)^2 / (2 step)`. Override it with a closed form for speed.
    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        if self.convexity() == Convexity::NonConvex {
            return cost(self).global_step(centre, step);
        }
        proximal_step(centre, step, self.domain(), self.kinks(), |x| self.derivatives(x))
    }

    /// The convex conjugate, with which a solver can certify its answer by the duality gap.
    fn conjugate(&self) -> Option<&dyn Conjugate> {
        None
    }
}

forward!(Penalty {
    fn value(self: &Self, x: f64) -> f64;
    fn derivatives(self: &Self, x: f64) -> Derivatives;
    fn kinks(self: &Self) -> &[f64];
    fn domain(self: &Self) -> (f64, f64);
    fn unbounded(self: &Self) -> Option<&dyn Penalty>;
    fn convexity(self: &Self) -> Convexity;
    fn widens(self: &Self) -> bool;
    fn proximal(self: &Self, centre: f64, step: f64) -> Proximal;
    fn conjugate(self: &Self) -> Option<&dyn Conjugate>;
});
lent!(Penalty);

/// Whether a penalty is convex: as it says, or else as far as a probe over `range` and around zero
/// and the kinks can tell.
pub(crate) fn looks_convex(penalty: &dyn Penalty, range: (f64, f64)) -> bool {
    penalty.convexity().or_probe(|| cost(penalty).looks_convex(range))
}

pub(crate) fn cost(
    penalty: &(impl Penalty + ?Sized),
) -> Cost<'_, impl Fn(f64) -> f64, impl Fn(f64) -> Derivatives> {
    Cost {
        value: |x| penalty.value(x),
        derivatives: |x| penalty.derivatives(x),
        kinks: penalty.kinks(),
        domain: penalty.domain(),
        landmark: 0.0,
    }
}

/// The convex conjugate of a penalty: the greatest value of `slope * x - cost(x)`.
pub trait Conjugate {
    /// The closed interval of slopes on which it is finite.
    fn slopes(&self) -> (f64, f64);

    /// Its value at a slope in that interval.
    fn at(&self, slope: f64) -> f64;
}
