//! The methods, each with a state of its own that a path carries from one strength to the next.

mod descent;
mod dual;
mod newton;
mod passing;
mod quasi_newton;
mod splitting;

pub(crate) use descent::{Point, Quadratic};
pub(super) use {descent::Descent, dual::DualAscent, newton::Newton};
pub(super) use {passing::Passing, quasi_newton::QuasiNewton, splitting::Splitting};

use super::certificate::Known;
use super::setting::{Certified, Setting};
use super::tally::Tally;
use super::task::Iterate;
use crate::Result;
use crate::solver::Stop;

/// A way to improve an iterate.
pub(super) trait Minimise {
    /// Works on from the `last` iterate for as long as no certificate is needed, or gives nothing
    /// to hand over to the next method. The `round` counts its earlier steps at this strength.
    fn step(
        &mut self,
        setting: &Setting<'_>,
        last: &Certified,
        round: usize,
        tally: &mut Tally<'_>,
    ) -> Result<Option<Step>>;
}

/// What a method has found, for the driver to certify.
pub(super) struct Step {
    pub iterate: Iterate,
    pub known: Known,
    /// Whether it has come to rest. With no gap, a small residual shows nothing until it has.
    pub is_settled: bool,
    /// The reason, if this step must be the last.
    pub stop: Option<Stop>,
}
