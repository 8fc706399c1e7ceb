//! The loop that every solver shares: stopping, damping, observers and the best iterate.

use std::fmt;
use std::ops::ControlFlow;

use super::damping::{Controller, Verdict};
use super::schedule::Schedule;
use super::{Damping, Solution};
use crate::numeric::vector::{squared_norm, sum_over};

/// The least variance of a message, relative to the signal's power. With none, a noiseless run
/// reaches rounding error and then diverges.
pub(super) const VARIANCE_FLOOR: f64 = 1e-26;

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// What an observer sees after each iteration.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The iterations run so far, from 1.
    pub iteration: usize,
    /// The current estimate of `x`.
    pub estimate: &'a [f64],
    /// The input denoiser's mean variance: under the true model, the solver's idea of its own mse.
    pub variance: f64,
    /// The greatest relative change in the estimate, its variance or its projections, divided by
    /// the damping factor.
    pub residual: f64,
    /// The damping factor of this iteration.
    pub damping: f64,
}

impl<'a> Progress<'a> {
    /// An iteration of a method that has no variances and no damping.
    pub(super) fn of_descent(estimate: &'a [f64], residual: f64) -> Self {
        Self { iteration: 0, estimate, variance: 0.0, residual, damping: 1.0 }
    }
}

pub(crate) type Observer<'a> = &'a mut (dyn FnMut(&Progress<'_>) -> ControlFlow<()> + Send);

/// What a solver reports of one iteration.
pub(super) struct Measures {
    /// The input denoiser's mean variance.
    pub variance: f64,
    /// How far the solver's other unknowns are from a fixed point, relatively.
    pub change: f64,
    /// The measured variance of the noise in the input denoiser's message. The iterate with the
    /// least is the best.
    pub noise: f64,
}

/// One solver's iteration.
pub(super) trait Step {
    fn advance(&mut self, damping: f64) -> Measures;

    /// Lets the denoisers learn from their last messages. Returns the change in their log-evidence.
    fn learn(&mut self) -> f64;

    fn estimate(&self) -> &[f64];

    /// Remembers the current iterate.
    fn save(&mut self);

    /// Goes back to the iterate last saved.
    fn restore(&mut self);

    /// The current iterate, to which the driver adds how the run went.
    fn into_solution(self) -> Solution;
}

/// The last two moves of the estimate.
struct Motion {
    position: Vec<f64>,
    last_move: Vec<f64>,
    last_size: f64,
}

/// How a move compares with the one before.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub cosine: f64,
    /// The ratio of their squared lengths.
    pub growth: f64,
}

impl Motion {
    fn reset(&mut self, position: &[f64]) {
        self.position.copy_from_slice(position);
        self.last_size = f64::INFINITY;
        self.last_move.fill(0.0);
    }

    /// The squared length of the move to `position`, and how it turned.
    fn follow(&mut self, position: &[f64]) -> (f64, Turn) {
        let count = position.len();
        let (old, last_move) = (&mut self.position[..count], &mut self.last_move[..count]);
        let alignment = sum_over(count, |at| (position[at] - old[at]) * last_move[at]);
        for at in 0..count {
            (last_move[at], old[at]) = (position[at] - old[at], position[at]);
        }
        let size = squared_norm(last_move);
        let last_size = std::mem::replace(&mut self.last_size, size);
        (size, Turn { cosine: alignment / (size * last_size).sqrt(), growth: size / last_size })
    }
}

/// The iterate that was saved.
#[derive(Clone, Copy)]
struct Best {
    noise: f64,
    residual: f64,
    power: f64,
}

/// The terms of one run.
pub(super) struct Plan {
    pub damping: Damping,
    /// The residual at which to stop, and the same while the error is still collapsing.
    pub tolerance: f64,
    pub exact_tolerance: f64,
    pub first_damping: f64,
    /// The run gives up rather than go below this damping factor.
    pub least_damping: f64,
    pub max_iterations: usize,
    /// The iterations of earlier runs on the same problem, which the observer has seen.
    pub done: usize,
    /// The mean square of `x` before any data.
    pub start_power: f64,
}

pub(super) fn drive(mut step: impl Step, plan: Plan, observer: Observer<'_>) -> Solution {
    let Plan { first_damping, least_damping, max_iterations, done, start_power, .. } = plan;
    let count = step.estimate().len();
    let mut motion = Motion {
        position: step.estimate().to_vec(),
        last_move: vec![0.0; count],
        last_size: f64::INFINITY,
    };
    let mut controller = Controller::new(plan.damping, first_damping, least_damping);
    let mut best = Best { noise: f64::INFINITY, residual: 1.0, power: f64::INFINITY };
    let (mut current, mut iterations, mut restarts) = (best, 0, 0);
    let (mut last_variance, mut record) = (0.0, (f64::INFINITY, 0));
    let mut schedule = Schedule::default();
    step.save();

    let stop = loop {
        if iterations == max_iterations {
            break Stop::IterationLimit;
        }
        iterations += 1;
        let damping = controller.factor();
        // Only an iterate that has been measured has messages.
        let learned = if current.noise.is_finite() { schedule.step(|| step.learn()) } else { 0.0 };
        let Measures { variance, change, noise } = step.advance(damping);
        let (moved, turn) = motion.follow(step.estimate());
        let power = squared_norm(step.estimate()) / count as f64;
        let moved = moved / count as f64 / (damping * damping);
        let scale = (power + variance.min(start_power)).max(f64::MIN_POSITIVE);
        let fall = (std::mem::replace(&mut last_variance, variance) - variance) / damping;
        let residual = (moved / scale)
            .sqrt()
            .max(change)
            .max(learned)
            .max(fall.abs() / (power + variance).max(f64::MIN_POSITIVE));
        current = Best { noise, residual, power };

        let is_sane = (noise + change + variance + moved).is_finite()
            && power < 1e8 * best.power.max(start_power);
        let verdict = if is_sane {
            let progress = Progress {
                iteration: done + iterations,
                estimate: step.estimate(),
                variance,
                residual,
                damping,
            };
            let wish = observer(&progress);
            let is_collapsing = moved.max(0.1 * fall) > 1e-4 * variance;
            if residual < record.0 {
                record = (residual, iterations);
            }
            // An ill-conditioned matrix can put the last digits out of reach.
            let can_improve = is_collapsing && iterations < record.1 + 20;
            // Only zero satisfies labels that conflict, and the iterates shrink to it while still unsatisfied.
            if variance > 0.0
                && power + variance < 1e4 * VARIANCE_FLOOR * start_power
                && noise > 1e-6 * variance
            {
                break Stop::Contradiction;
            } else if residual < if can_improve { plan.exact_tolerance } else { plan.tolerance } {
                break Stop::Converged;
            } else if wish.is_break() {
                break Stop::Interrupted;
            }
            if noise < 0.98 * best.noise {
                best = current;
                step.save();
            }
            controller.review(turn, residual, noise)
        } else {
            current.noise = f64::INFINITY;
            controller.blew_up()
        };
        match verdict {
            Verdict::GiveUp => break if is_sane { Stop::Stalled } else { Stop::Diverged },
            Verdict::SlowDown if !is_sane || noise > 10.0 * best.noise => {
                step.restore();
                motion.reset(step.estimate());
                (current, restarts) = (best, restarts + 1);
            }
            Verdict::SlowDown | Verdict::CarryOn => {}
        }
    };

    if stop != Stop::Converged && (current.noise.is_infinite() || current.noise > 1.1 * best.noise)
    {
        step.restore();
        current = best;
    }
    let Best { residual, noise, .. } = current;
    drop(motion);
    Solution {
        stop,
        iterations,
        residual,
        noise,
        damping: controller.factor(),
        restarts,
        ..step.into_solution()
    }
}
