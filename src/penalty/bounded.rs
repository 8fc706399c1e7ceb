use super::{Conjugate, Penalty, cost};
use crate::error::{finite, require};
use crate::numeric::convex::{Derivatives, Proximal, WHOLE_LINE, beside, cost_within};
use crate::{Convexity, Result};

/// A penalty inside a closed interval, and an infinite cost outside it. Around
/// [`ElasticNet::NONE`](super::ElasticNet::NONE) it is the plain constraint.
///
/// ```
/// use onsager::penalty::{Bounded, ElasticNet, Penalty};
///
/// let lasso = Bounded::non_negative(ElasticNet::lasso(1.0)?)?;
/// assert_eq!([-3.0, 3.0].map(|centre| lasso.proximal(centre, 0.5).point), [0.0, 2.5]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounded<P> {
    penalty: P,
    lower: f64,
    upper: f64,
}

impl<P: Penalty> Bounded<P> {
    /// Keeps the coefficient from `lower` to `upper`. Either may be infinite, for no bound.
    pub fn new(penalty: P, lower: f64, upper: f64) -> Result<Self> {
        let (least, greatest) = penalty.domain();
        if lower != f64::NEG_INFINITY {
            let name = "the lower bound";
            finite(name, lower)?;
            require(name, lower, lower <= greatest, "at most the top of the penalty's domain")?;
        }
        if upper != f64::INFINITY {
            let name = "the upper bound";
            finite(name, upper)?;
            require(name, upper, upper >= lower, "at least the lower bound")?;
            require(name, upper, upper >= least, "at least the bottom of the penalty's domain")?;
        }
        Ok(Self { penalty, lower: lower.max(least), upper: upper.min(greatest) })
    }

    /// Keeps the coefficient at zero or above.
    pub fn non_negative(penalty: P) -> Result<Self> {
        Self::new(penalty, 0.0, f64::INFINITY)
    }

    /// The same, for an interval that is known to be sound.
    #[inline]
    pub(crate) fn within(penalty: P, (lower, upper): (f64, f64)) -> Self {
        Self { penalty, lower, upper }
    }

    /// Each end, with the direction that leads out of the interval.
    #[inline]
    fn ends(&self) -> [(f64, f64); 2] {
        [(self.lower, -1.0), (self.upper, 1.0)]
    }
}

impl<P: Penalty> Penalty for Bounded<P> {
    fn value(&self, x: f64) -> f64 {
        cost_within(self.domain(), x, |x| self.penalty.value(x))
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        self.penalty.derivatives(x)
    }

    fn kinks(&self) -> &[f64] {
        let kinks = self.penalty.kinks();
        let kinks = &kinks[kinks.partition_point(|&kink| kink < self.lower)..];
        &kinks[..kinks.partition_point(|&kink| kink <= self.upper)]
    }

    fn domain(&self) -> (f64, f64) {
        (self.lower, self.upper)
    }

    fn unbounded(&self) -> Option<&dyn Penalty> {
        Some(self.penalty.unbounded().unwrap_or(&self.penalty))
    }

    fn convexity(&self) -> Convexity {
        self.penalty.convexity()
    }

    fn widens(&self) -> bool {
        self.penalty.widens()
    }

    #[inline]
    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        let free = self.penalty.proximal(centre, step);
        if self.convexity() == Convexity::NonConvex
            && !(self.lower..=self.upper).contains(&free.point)
        {
            // Another local minimum may be lower than the nearer end.
            return cost(self).global_step(centre, step);
        }
        for (end, outwards) in self.ends() {
            // A move too short to change the point still shows in the slope.
            let overshoot = if free.point == end {
                centre - end - step * free.envelope.slope
            } else {
                free.point - end
            };
            if outwards * overshoot >= 0.0 {
                return Proximal::pinned(end, centre, step);
            }
        }
        free
    }

    fn conjugate(&self) -> Option<&dyn Conjugate> {
        self.penalty.conjugate().and(Some(self))
    }
}

/// If the inner penalty has no conjugate, this is only an upper bound, and may be infinite.
impl<P: Penalty> Conjugate for Bounded<P> {
    fn slopes(&self) -> (f64, f64) {
        let (least, greatest) = self.penalty.conjugate().map_or(WHOLE_LINE, Conjugate::slopes);
        (
            if self.lower.is_finite() { f64::NEG_INFINITY } else { least },
            if self.upper.is_finite() { f64::INFINITY } else { greatest },
        )
    }

    fn at(&self, slope: f64) -> f64 {
        // The greatest value is on an end if the cost is nowhere as steep as `slope` before it.
        for (end, outwards) in self.ends().into_iter().filter(|end| end.0.is_finite()) {
            let steepest = || self.penalty.derivatives(beside(end, -outwards)).slope;
            if self.lower == self.upper || outwards * (slope - steepest()) >= 0.0 {
                return slope * end - self.penalty.value(end);
            }
        }
        self.penalty.conjugate().map_or(f64::INFINITY, |inner| inner.at(slope))
    }
}
