//! A part that a probe has found not to be convex.

use crate::loss::Loss;
use crate::penalty::Penalty;
use crate::{Convexity, Derivatives, Points};

/// A loss or a penalty, declared non-convex on its behalf.
///
/// Its own proximal step, floor and conjugate may assume convexity, so none is forwarded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NonConvex<T>(pub T);

impl<T: Loss> Loss for NonConvex<T> {
    fn value(&self, y: f64, z: f64) -> f64 {
        self.0.value(y, z)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        self.0.derivatives(y, z)
    }

    fn kinks(&self, y: f64) -> Points {
        self.0.kinks(y)
    }

    fn domain(&self, y: f64) -> (f64, f64) {
        self.0.domain(y)
    }

    fn convexity(&self) -> Convexity {
        Convexity::NonConvex
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        self.0.validate(y)
    }

    fn is_for_labels(&self) -> bool {
        self.0.is_for_labels()
    }
}

impl<T: Penalty> Penalty for NonConvex<T> {
    fn value(&self, x: f64) -> f64 {
        self.0.value(x)
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        self.0.derivatives(x)
    }

    fn kinks(&self) -> &[f64] {
        self.0.kinks()
    }

    fn domain(&self) -> (f64, f64) {
        self.0.domain()
    }

    fn convexity(&self) -> Convexity {
        Convexity::NonConvex
    }

    fn widens(&self) -> bool {
        self.0.widens()
    }
}

#[cfg(test)]
mod tests;
