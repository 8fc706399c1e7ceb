//! Losses: the cost of the prediction `z` when `y` was observed.

mod absolute;
mod exact;
mod exponential;
mod hinge;
mod huber;
mod logistic;
mod piecewise;
mod poisson;
mod quantile;
mod smooth;
mod square;

pub use absolute::Absolute;
pub use exact::Exact;
pub use exponential::Exponential;
pub use hinge::{Hinge, SquaredHinge};
pub use huber::Huber;
pub use logistic::Logistic;
pub use poisson::Poisson;
pub use quantile::Quantile;
pub use square::Square;

use crate::numeric::convex::{Derivatives, Proximal, WHOLE_LINE, beside, proximal_step};
use crate::numeric::cost::Cost;
use crate::pointer::{forward, lent};
use crate::{Batch, Convexity, Points};

/// Where a loss is least, and its value there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Floor {
    /// A minimiser, or the infinity towards which the cost falls for ever.
    pub point: f64,
    /// The least value, or its limit.
    pub value: f64,
}

/// A cost of the prediction `z`. A penalised estimate minimises its sum over the observations.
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

    /// Whether the cost is convex in `z`.
    fn convexity(&self) -> Convexity {
        Convexity::Unstated
    }

    /// Accepts a finite `y` for which the cost is defined, or says what it must be.
    fn validate(&self, _y: f64) -> Result<(), String> {
        Ok(())
    }

    /// Minimises `value(y, z) + (z - centre)^2 / (2 step)`. Override it with a closed form for speed.
    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        let kinks = self.kinks(y);
        if self.convexity() == Convexity::NonConvex {
            return cost(self, y, &kinks).global_step(centre, step);
        }
        proximal_step(centre, step, self.domain(y), &kinks, |z| {
            sided_derivatives(self, y, &kinks, z)
        })
    }

    /// [`derivatives`](Self::derivatives) over slices, which a built-in overrides with SIMD lanes.
    fn derivatives_of_each(&self, y: &[f64], z: &[f64], out: Batch<'_>) {
        out.fill(|at| {
            let (y, z) = (y[at], z[at]);
            let z = if self.kinks(y).contains(&z) { beside(z, 1.0) } else { z };
            let Derivatives { slope, curvature } = self.derivatives(y, z);
            (0.0, slope, curvature)
        });
    }

    /// [`value`](Self::value) over slices, likewise.
    fn value_of_each(&self, y: &[f64], z: &[f64], out: &mut [f64]) {
        out.iter_mut().zip(y.iter().zip(z)).for_each(|(out, (&y, &z))| *out = self.value(y, z));
    }

    /// The least cost for this observation. Override it with a closed form for speed.
    fn floor(&self, y: f64) -> Floor {
        let [near, far] = [1e40, 1e80].map(|step| self.proximal(y, 0.0, step).point);
        let escapes = (far - near).abs() > 1e-3 * far.abs();
        Floor { point: if escapes { far * f64::INFINITY } else { far }, value: self.value(y, far) }
    }

    /// Whether the observations are labels of -1 and +1, as [`validate`](Self::validate) shows.
    fn is_for_labels(&self) -> bool {
        [-1.0, 0.5, 1.0].map(|y| self.validate(y).is_ok()) == [true, false, true]
    }

    /// Whether this is `(y - z)^2 / 2`, for which the solvers and the theory have shorter routes.
    fn is_square(&self) -> bool {
        false
    }
}

forward!(Loss {
    fn value(self: &Self, y: f64, z: f64) -> f64;
    fn derivatives(self: &Self, y: f64, z: f64) -> Derivatives;
    fn kinks(self: &Self, y: f64) -> Points;
    fn domain(self: &Self, y: f64) -> (f64, f64);
    fn convexity(self: &Self) -> Convexity;
    fn validate(self: &Self, y: f64) -> Result<(), String>;
    fn proximal(self: &Self, y: f64, centre: f64, step: f64) -> Proximal;
    fn derivatives_of_each(self: &Self, y: &[f64], z: &[f64], out: Batch<'_>);
    fn value_of_each(self: &Self, y: &[f64], z: &[f64], out: &mut [f64]);
    fn floor(self: &Self, y: f64) -> Floor;
    fn is_for_labels(self: &Self) -> bool;
    fn is_square(self: &Self) -> bool;
});
lent!(Loss);

/// Whether a loss is convex: as it says, or else as far as a probe over `range` and around zero,
/// `y` and the kinks can tell.
pub(crate) fn looks_convex(loss: &dyn Loss, y: f64, range: (f64, f64)) -> bool {
    loss.convexity().or_probe(|| cost(loss, y, &loss.kinks(y)).looks_convex(range))
}

/// The loss of one observation, given its kinks.
pub(crate) fn cost<'a>(
    loss: &'a (impl Loss + ?Sized),
    y: f64,
    kinks: &'a [f64],
) -> Cost<'a, impl Fn(f64) -> f64, impl Fn(f64) -> Derivatives> {
    Cost {
        value: move |z| loss.value(y, z),
        derivatives: move |z| sided_derivatives(loss, y, kinks, z),
        kinks,
        domain: loss.domain(y),
        landmark: y,
    }
}

/// The derivatives on the side of any kink that `z` is on. A loss that forms `z - y` cannot tell
/// the side within the rounding of `y`, so a `z` as close as that is moved out.
pub(crate) fn sided_derivatives(
    loss: &(impl Loss + ?Sized),
    y: f64,
    kinks: &[f64],
    z: f64,
) -> Derivatives {
    let margin = 4.0 * f64::EPSILON * y.abs();
    let close = kinks.iter().find(|&&kink| (z - kink).abs() < margin);
    loss.derivatives(y, close.map_or(z, |kink| kink + margin.copysign(z - kink)))
}
