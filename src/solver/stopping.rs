//! When message passing stops, and why.

use std::fmt;

use super::driver::{Measures, Plan, VARIANCE_FLOOR};
use crate::numeric::vector::squared_norm;

/// An estimate with this many times the power of the best, and of the prior, has blown up.
const EXPLOSION: f64 = 1e8;

/// The further digits of exact recovery are given up after this many iterations with no record.
const PATIENCE: usize = 20;

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Stop {
    /// It reached its tolerance.
    Converged,
    /// It ran out of iterations.
    IterationLimit,
    /// It made no more progress, however much it was damped.
    Stalled,
    /// Its iterates blew up, however much it was damped.
    Diverged,
    /// No `x` explains the observations, as when a noiseless channel is given wrong labels.
    Contradiction,
    /// The objective falls for ever along some direction, as with separable data and no penalty.
    NoMinimiser,
    /// The observer broke off the run.
    Interrupted,
}

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "converged",
            Self::IterationLimit => "reached the limit on iterations",
            Self::Stalled => "stalled",
            Self::Diverged => "diverged",
            Self::Contradiction => "found the observations impossible under the model",
            Self::NoMinimiser => "found that no minimiser exists",
            Self::Interrupted => "was interrupted",
        })
    }
}

/// One iteration, as the rules see it.
pub(super) struct Reading {
    /// See [`Progress::residual`](super::Progress::residual).
    pub residual: f64,
    /// The mean square of the estimate.
    pub power: f64,
    measures: Measures,
    /// The mean square of the estimate's move and the fall in its variance, had they not been damped.
    moved: f64,
    fall: f64,
}

pub(super) struct StoppingRules<'a> {
    plan: &'a Plan,
    last_variance: f64,
    /// The least residual so far, and the iteration that had it.
    record: (f64, usize),
}

impl<'a> StoppingRules<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, last_variance: 0.0, record: (f64::INFINITY, 0) }
    }

    /// Reads an iteration in which the `estimate` made a move of squared length `moved`, and
    /// learning amounted to the residual `learned`.
    pub fn read(
        &mut self,
        measures: Measures,
        estimate: &[f64],
        moved: f64,
        learned: f64,
        damping: f64,
    ) -> Reading {
        let (Measures { variance, change, .. }, count) = (measures, estimate.len() as f64);
        let power = squared_norm(estimate) / count;
        let moved = moved / count / (damping * damping);
        let fall = (std::mem::replace(&mut self.last_variance, variance) - variance) / damping;
        let scale = (power + variance.min(self.plan.start_power)).max(f64::MIN_POSITIVE);
        let of_variance = fall.abs() / (power + variance).max(f64::MIN_POSITIVE);
        let residual = (moved / scale).sqrt().max(change).max(learned).max(of_variance);
        Reading { residual, power, measures, moved, fall }
    }

    /// Whether an iterate is unusable, given the power of the best one.
    pub fn has_blown_up(&self, reading: &Reading, best_power: f64) -> bool {
        let Measures { variance, change, noise } = reading.measures;
        let is_sane = (noise + change + variance + reading.moved).is_finite()
            && reading.power < EXPLOSION * best_power.max(self.plan.start_power);
        !is_sane
    }

    /// The reason to stop at an iterate that has not blown up, if there is one.
    pub fn review(&mut self, reading: &Reading, iteration: usize) -> Option<Stop> {
        let Reading { residual, moved, fall, measures, .. } = *reading;
        if residual < self.record.0 {
            self.record = (residual, iteration);
        }
        let is_collapsing = moved.max(0.1 * fall) > 1e-4 * measures.variance;
        // An ill-conditioned matrix can put the last digits out of reach.
        let can_improve = is_collapsing && iteration < self.record.1 + PATIENCE;
        let tolerance = if can_improve { self.plan.exact_tolerance } else { self.plan.tolerance };
        if self.is_contradiction(reading) {
            Some(Stop::Contradiction)
        } else {
            (residual < tolerance).then_some(Stop::Converged)
        }
    }

    /// Only zero satisfies labels that conflict, and the iterates shrink to it while still unsatisfied.
    fn is_contradiction(&self, reading: &Reading) -> bool {
        let Measures { variance, noise, .. } = reading.measures;
        variance > 0.0
            && reading.power + variance < 1e4 * VARIANCE_FLOOR * self.plan.start_power
            && noise > 1e-6 * variance
    }
}
