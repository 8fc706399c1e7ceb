use super::Penalty;
use crate::error::{finite, non_negative, require};
use crate::numeric::convex::{Derivatives, Proximal};
use crate::{Convexity, Result};

/// The smoothly clipped absolute deviation of Fan and Li (2001). It is `lambda |x|` up to
/// `|x| = lambda`. Its slope then falls evenly to zero at `|x| = gamma lambda`, beyond which it is
/// `(gamma + 1) lambda^2 / 2`.
///
/// Its proximal step jumps once the step reaches `gamma - 1`.
///
/// ```
/// use onsager::penalty::{Penalty, Scad};
///
/// let scad = Scad::new(1.0, 3.0)?;
/// assert_eq!([1.5, 2.5, 4.0].map(|centre| scad.proximal(centre, 1.0).point), [0.5, 2.0, 4.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scad {
    lambda: f64,
    gamma: f64,
    kinks: [f64; 5],
}

impl Scad {
    /// The penalty with the slope `lambda` at zero. `gamma` is above 1, and usually 3.7.
    pub fn new(lambda: f64, gamma: f64) -> Result<Self> {
        let (lambda, name) = (non_negative("SCAD's lambda", lambda)?, "SCAD's gamma");
        let gamma = require(name, finite(name, gamma)?, gamma > 1.0, "above 1")?;
        Ok(Self { lambda, gamma, kinks: [-gamma, -1.0, 0.0, 1.0, gamma].map(|at| at * lambda) })
    }

    /// The size from which the cost is constant.
    #[inline]
    fn plateau(&self) -> f64 {
        self.gamma * self.lambda
    }

    /// The derivatives where the cost is the lasso's.
    #[inline]
    fn straight(&self, x: f64) -> Derivatives {
        Derivatives { slope: self.lambda.copysign(x), curvature: 0.0 }
    }

    /// The derivatives from there to the plateau.
    #[inline]
    fn concave(&self, x: f64) -> Derivatives {
        let curvature = (1.0 - self.gamma).recip();
        Derivatives { slope: curvature * (x - self.plateau().copysign(x)), curvature }
    }
}

impl Penalty for Scad {
    fn value(&self, x: f64) -> f64 {
        let size = x.abs().min(self.plateau());
        self.lambda * size - 0.5 * (size - self.lambda).max(0.0).powi(2) / (self.gamma - 1.0)
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        match x.abs() {
            size if size <= self.lambda => self.straight(x),
            size if size < self.plateau() => self.concave(x),
            _ => Derivatives::default(),
        }
    }

    fn kinks(&self) -> &[f64] {
        if self.lambda > 0.0 { &self.kinks } else { &[] }
    }

    fn convexity(&self) -> Convexity {
        Convexity::NonConvex
    }

    fn widens(&self) -> bool {
        true
    }

    #[inline]
    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        let (size, Self { lambda, gamma, .. }) = (centre.abs(), *self);
        let soft = (size - step * lambda).max(0.0);
        // A long step can have two local minima: the soft threshold, and the centre itself.
        let shrinking_costs = || lambda * soft + 0.5 * (size - soft).powi(2) / step;
        if size >= self.plateau() && (soft >= lambda || shrinking_costs() > self.value(size)) {
            Proximal::smooth(centre, step, Derivatives::default())
        } else if soft == 0.0 {
            Proximal::pinned(0.0, centre, step)
        } else if soft <= lambda || step >= gamma - 1.0 {
            Proximal::smooth(soft.copysign(centre), step, self.straight(centre))
        } else {
            let firm = lambda + (soft - lambda) * ((gamma - 1.0) / (gamma - 1.0 - step));
            let point = firm.min(size).copysign(centre);
            Proximal::smooth(point, step, self.concave(point).at_minimum(step))
        }
    }
}
