//! The loop that every solver shares: stopping, damping, observers and the best iterate.

use std::ops::ControlFlow;

use super::damping::{Controller, Verdict};
use super::motion::Motion;
use super::schedule::Schedule;
use super::stopping::StoppingRules;
use super::{Damping, Solution, Stop};

/// The least variance of a message, relative to the signal's power. With none, a noiseless run
/// reaches rounding error and then diverges.
pub(super) const VARIANCE_FLOOR: f64 = 1e-26;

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
    pub(crate) fn of_descent(estimate: &'a [f64], residual: f64) -> Self {
        Self { iteration: 0, estimate, variance: 0.0, residual, damping: 1.0 }
    }
}

pub(crate) type Observer<'a> = &'a mut (dyn FnMut(&Progress<'_>) -> ControlFlow<()> + Send);

/// What a solver reports of one iteration.
#[derive(Clone, Copy)]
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

/// What the driver remembers of an iterate. Its noise is infinite until it has been measured.
#[derive(Clone, Copy)]
struct Quality {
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
    let mut motion = Motion::new(step.estimate());
    let mut controller = Controller::new(plan.damping, plan.first_damping, plan.least_damping);
    let mut rules = StoppingRules::new(&plan);
    let mut schedule = Schedule::default();
    let mut best = Quality { noise: f64::INFINITY, residual: 1.0, power: f64::INFINITY };
    let (mut current, mut iterations, mut restarts) = (best, 0, 0);
    step.save();

    let stop = loop {
        if iterations == plan.max_iterations {
            break Stop::IterationLimit;
        }
        iterations += 1;
        let damping = controller.factor();
        // Only an iterate that has been measured has messages.
        let learned = if current.noise.is_finite() { schedule.step(|| step.learn()) } else { 0.0 };
        let measures = step.advance(damping);
        let (moved, turn) = motion.follow(step.estimate());
        let reading = rules.read(measures, step.estimate(), moved, learned, damping);
        let (Measures { variance, noise, .. }, residual) = (measures, reading.residual);
        current = Quality { noise, residual, power: reading.power };

        let has_blown_up = rules.has_blown_up(&reading, best.power);
        let verdict = if has_blown_up {
            current.noise = f64::INFINITY;
            controller.blew_up()
        } else {
            let (iteration, estimate) = (plan.done + iterations, step.estimate());
            let wish = observer(&Progress { iteration, estimate, variance, residual, damping });
            if let Some(stop) = rules.review(&reading, iterations) {
                break stop;
            } else if wish.is_break() {
                break Stop::Interrupted;
            }
            if noise < 0.98 * best.noise {
                best = current;
                step.save();
            }
            controller.review(turn, residual, noise)
        };
        match verdict {
            Verdict::GiveUp => break if has_blown_up { Stop::Diverged } else { Stop::Stalled },
            Verdict::SlowDown if has_blown_up || noise > 10.0 * best.noise => {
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
    // The solution needs the room.
    drop(motion);
    let (Quality { residual, noise, .. }, damping) = (current, controller.factor());
    Solution { stop, iterations, residual, noise, damping, restarts, ..step.into_solution() }
}
