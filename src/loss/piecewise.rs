//! The two shapes that the piecewise linear and piecewise quadratic losses take.

use crate::Points;
use crate::numeric::convex::{Derivatives, Proximal};

/// A cost that is zero at `bottom`, and linear on each side with these `slopes`.
pub(super) struct Corner {
    pub bottom: f64,
    pub slopes: (f64, f64),
}

impl Corner {
    pub fn value(&self, z: f64) -> f64 {
        (self.derivatives(z).slope * (z - self.bottom)).abs()
    }

    #[inline]
    pub fn derivatives(&self, z: f64) -> Derivatives {
        let slope = if z < self.bottom { self.slopes.0 } else { self.slopes.1 };
        Derivatives { slope, curvature: 0.0 }
    }

    pub fn kinks(&self) -> Points {
        [self.bottom].into()
    }

    #[inline]
    pub fn proximal(&self, centre: f64, step: f64) -> Proximal {
        let cost = self.derivatives(centre);
        if (centre - self.bottom).abs() <= step * cost.slope.abs() {
            return Proximal::pinned(self.bottom, centre, step);
        }
        Proximal::smooth(centre - step * cost.slope, step, cost)
    }
}

/// A parabola that is zero at `bottom`, continued in straight lines once it has these `slopes`.
pub(super) struct Bowl {
    pub bottom: f64,
    pub curvature: f64,
    pub slopes: (f64, f64),
}

impl Bowl {
    pub fn value(&self, z: f64) -> f64 {
        let slope = self.derivatives(z).slope;
        (slope * (z - self.bottom - 0.5 * slope / self.curvature)).abs()
    }

    pub fn derivatives(&self, z: f64) -> Derivatives {
        self.limited(self.curvature * (z - self.bottom))
    }

    pub fn kinks(&self) -> Points {
        let ends = [self.slopes.0, self.slopes.1].into_iter().filter(|slope| slope.is_finite());
        ends.map(|slope| self.bottom + slope / self.curvature).collect()
    }

    #[inline]
    pub fn proximal(&self, centre: f64, step: f64) -> Proximal {
        let pull = step * self.curvature;
        let cost = self.limited(self.curvature * (centre - self.bottom) / (1.0 + pull));
        let point = if cost.curvature > 0.0 {
            (centre + pull * self.bottom) / (1.0 + pull)
        } else {
            centre - step * cost.slope
        };
        Proximal::smooth(point, step, cost)
    }

    /// The derivatives where the whole parabola would have this slope.
    #[inline]
    fn limited(&self, free: f64) -> Derivatives {
        let slope = free.clamp(self.slopes.0, self.slopes.1);
        Derivatives { slope, curvature: if slope == free { self.curvature } else { 0.0 } }
    }
}

/// The methods of a loss whose `shape(y)` is a [`Corner`] or a [`Bowl`].
macro_rules! loss_from_shape {
    () => {
        fn value(&self, y: f64, z: f64) -> f64 {
            self.shape(y).value(z)
        }

        fn derivatives(&self, y: f64, z: f64) -> $crate::Derivatives {
            self.shape(y).derivatives(z)
        }

        fn kinks(&self, y: f64) -> $crate::Points {
            self.shape(y).kinks()
        }

        fn convexity(&self) -> $crate::Convexity {
            $crate::Convexity::Convex
        }

        #[inline]
        fn proximal(&self, y: f64, centre: f64, step: f64) -> $crate::Proximal {
            self.shape(y).proximal(centre, step)
        }

        fn floor(&self, y: f64) -> $crate::loss::Floor {
            $crate::loss::Floor { point: self.shape(y).bottom, value: 0.0 }
        }
    };
}
pub(super) use loss_from_shape;
