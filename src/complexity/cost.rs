//! What it costs to store a pattern badly.

use crate::debug::debug_fields;
use crate::loss::Loss;
use crate::{Derivatives, Points};

/// The cost of a pattern, as a function of the `excess` of its stability `y z` over the margin.
///
/// It is finite, and its least value is zero. It need not be convex or continuous, but it is convex
/// between its kinks.
pub trait Cost: Send + Sync {
    /// The cost.
    fn value(&self, excess: f64) -> f64;

    /// Its derivatives, which are never asked for on a kink.
    fn derivatives(&self, excess: f64) -> Derivatives;

    /// Where the cost, its slope or its curvature jumps.
    fn kinks(&self) -> Points {
        [0.0].into()
    }
}

/// Whether a cost jumps at any of its kinks.
pub(super) fn jumps(cost: &dyn Cost) -> bool {
    cost.kinks()
        .iter()
        .any(|kink| (cost.value(kink + 1e-12) - cost.value(kink - 1e-12)).abs() > 1e-6)
}

/// Whether the weights that store every pattern are known to form a convex set. They do if each
/// stability must pass one threshold, and that is not negative.
pub(super) fn has_convex_solutions(cost: &dyn Cost, margin: f64) -> bool {
    cost.kinks().len() <= 1 && cost.value(-margin - 1e-9) > 0.0
}

/// One for each pattern that falls short of the margin, so that the energy counts the errors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step;

impl Cost for Step {
    fn value(&self, excess: f64) -> f64 {
        f64::from(excess < 0.0)
    }

    fn derivatives(&self, _: f64) -> Derivatives {
        Derivatives::default()
    }
}

/// A [`Loss`] as a cost, with the margin in the place of the label 1. So the hinge loss is the
/// distance by which a pattern falls short.
#[derive(Clone, Copy)]
pub struct Shortfall<'a>(pub &'a dyn Loss);

debug_fields!(Shortfall<'_> {});

impl Cost for Shortfall<'_> {
    fn value(&self, excess: f64) -> f64 {
        self.0.value(1.0, 1.0 + excess)
    }

    fn derivatives(&self, excess: f64) -> Derivatives {
        self.0.derivatives(1.0, 1.0 + excess)
    }

    fn kinks(&self) -> Points {
        self.0.kinks(1.0).iter().map(|kink| kink - 1.0).collect()
    }
}

/// One wherever a cost is positive. It has the same capacity, and reaches it at a finite temperature.
pub(super) struct Violation<'a>(pub &'a dyn Cost);

impl Cost for Violation<'_> {
    fn value(&self, excess: f64) -> f64 {
        f64::from(self.0.value(excess) > 0.0)
    }

    fn derivatives(&self, _: f64) -> Derivatives {
        Derivatives::default()
    }

    fn kinks(&self) -> Points {
        self.0.kinks()
    }
}
