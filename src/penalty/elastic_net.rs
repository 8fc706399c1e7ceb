use super::{Conjugate, Penalty};
use crate::error::{non_negative, require};
use crate::numeric::convex::{Derivatives, Proximal, WHOLE_LINE};
use crate::{Convexity, Result};

/// The penalty `l1 |x| + l2 x^2 / 2`, which includes the lasso and ridge.
///
/// ```
/// use onsager::penalty::{ElasticNet, Penalty};
///
/// assert_eq!(ElasticNet::new(1.0, 0.0)?.proximal(3.0, 0.5).point, 2.5);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ElasticNet {
    l1: f64,
    l2: f64,
}

impl ElasticNet {
    /// No penalty at all.
    pub const NONE: Self = Self { l1: 0.0, l2: 0.0 };

    /// The lasso's penalty, `strength |x|`.
    pub fn lasso(strength: f64) -> Result<Self> {
        Self::new(strength, 0.0)
    }

    /// The ridge penalty, `strength x^2 / 2`.
    pub fn ridge(strength: f64) -> Result<Self> {
        Self::new(0.0, strength)
    }

    /// The mixture `strength (ratio |x| + (1 - ratio) x^2 / 2)`. glmnet calls the ratio `alpha`.
    pub fn mixed(strength: f64, ratio: f64) -> Result<Self> {
        require("the lasso's share", ratio, (0.0..=1.0).contains(&ratio), "from 0 to 1")?;
        Self::new(strength * ratio, strength * (1.0 - ratio))
    }

    /// Ratios that are worth trying, from near the lasso to near ridge, for standardised columns and
    /// projections of this [size](crate::solver::Objective::typical_projection).
    pub fn ratios(size: f64) -> [f64; 3] {
        [0.1, 1.0, 10.0].map(|ridge| size / (size + ridge))
    }

    /// The penalty with these strengths, either of which may be zero.
    pub fn new(l1: f64, l2: f64) -> Result<Self> {
        Ok(Self {
            l1: non_negative("the l1 strength", l1)?,
            l2: non_negative("the l2 strength", l2)?,
        })
    }
}

impl Penalty for ElasticNet {
    fn value(&self, x: f64) -> f64 {
        self.l1 * x.abs() + 0.5 * self.l2 * x * x
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        Derivatives { slope: self.l1.copysign(x) + self.l2 * x, curvature: self.l2 }
    }

    fn kinks(&self) -> &[f64] {
        if self.l1 > 0.0 { &[0.0] } else { &[] }
    }

    fn convexity(&self) -> Convexity {
        Convexity::Convex
    }

    #[inline]
    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        let excess = centre.abs() - step * self.l1;
        if excess < 0.0 {
            return Proximal::pinned(0.0, centre, step);
        }
        let point = excess.copysign(centre) / (1.0 + step * self.l2);
        Proximal::smooth(point, step, self.derivatives(point))
    }

    fn conjugate(&self) -> Option<&dyn Conjugate> {
        Some(self)
    }
}

impl Conjugate for ElasticNet {
    fn slopes(&self) -> (f64, f64) {
        if self.l2 > 0.0 { WHOLE_LINE } else { (-self.l1, self.l1) }
    }

    fn at(&self, slope: f64) -> f64 {
        let excess = slope.abs() - self.l1;
        if excess > 0.0 && self.l2 > 0.0 { 0.5 * excess * excess / self.l2 } else { 0.0 }
    }
}
