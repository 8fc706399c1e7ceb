//! The safeguard: the method of multipliers, with Newton's method inside.
//!
//! It is the proximal point method on the dual, so it converges on every convex problem that has
//! a minimiser (Rockafellar, 1976), and faster as the envelopes stiffen.

use super::certificate::Certifier;
use super::smoothed::{Move, Smoothed, tether};
use super::task::{Columns, Iterate, Task};
use crate::numeric::vector::squared_norm;
use crate::operator::{Side, products};
use crate::solver::Stop;

const STIFFEST: f64 = 1e11;

/// Newton steps after which the multipliers are updated in any case.
const ROUND_STEPS: usize = 100;

/// Rounds without a better certificate after which the run has stalled.
const IDLE_ROUNDS: usize = 40;

/// The share of a move that may point the wrong way, in a direction along which the loss falls for ever.
const ESCAPE_ERROR: f64 = 1e-10;

/// Hears of each iteration's estimate and residual, and may give a reason to stop.
pub(super) type Report<'a> = &'a mut (dyn FnMut(&[f64], f64) -> Option<Stop> + Send);

pub(super) struct Newton<'a> {
    pub task: Task<'a>,
    pub certifier: Certifier<'a>,
    pub tolerance: f64,
    /// By how much the envelopes' steps are shorter than the natural ones.
    pub stiffness: f64,
}

impl Newton<'_> {
    /// Improves an iterate, on which the rows exert these `pulls`, and says why it stopped.
    pub fn run(&mut self, best: &mut Iterate, pulls: &[f64], report: Report<'_>) -> Stop {
        let Self { task, certifier, tolerance, .. } = *self;
        let is_smooth = task.is_smooth();
        let mut smoothed = Smoothed::new(task, best, pulls, self.stiffness, !certifier.has_gap);
        let (mut least, mut idle, mut stuck, mut last_mismatch) = (f64::INFINITY, 0, 0, 0.0);
        let mut record = 0.0;
        loop {
            let (mut steps, mut moved, mut stop) = (0, 0.0, None);
            while steps < ROUND_STEPS && stop.is_none() {
                let (drift, unrest) = (smoothed.drift(), smoothed.unrest());
                let is_settled = match (steps, is_smooth) {
                    (0, _) => unrest == 0.0,
                    _ if smoothed.promise <= 1e-14 * task.rows.spread => true,
                    (_, true) => unrest <= tolerance.sqrt() * task.rows.spread,
                    // A small gradient can hide a long way along a flat direction.
                    (_, false) => {
                        unrest <= drift * if smoothed.promise <= 0.3 * drift { 0.1 } else { 1e-5 }
                    }
                };
                if is_settled {
                    break;
                }
                let Some(change) = smoothed.advance() else { break };
                steps += 1;
                moved = squared_norm(&change[Side::Rows]).sqrt() / task.rows.spread;
                stop = report(&smoothed.iterate().estimate, smoothed.unrest() / task.rows.spread);
                if self.is_escape(&change, smoothed.unrest() / task.rows.spread) {
                    stop = Some(Stop::NoMinimiser);
                }
            }

            let mut iterate = smoothed.iterate();
            let certificate = certifier.certify(task, &mut iterate);
            // With no gap, a small gradient may yet hide a long way along a flat direction.
            let distance =
                certificate.distance().max(if certifier.has_gap || certificate.residual == 0.0 {
                    0.0
                } else {
                    moved.max(1e4 * tether(task, self.stiffness))
                });

            idle = if distance < 0.9 * least || self.stiffness > record { 0 } else { idle + 1 };
            record = self.stiffness.max(record);
            let slopes = squared_norm(&iterate.slopes).sqrt();
            if distance < least || stop == Some(Stop::NoMinimiser) {
                (*best, least) = (iterate, distance);
            }
            let is_stuck = task.rows.has_bounds
                && self.stiffness >= 1e7
                && certificate.mismatch > tolerance.max(1e-9).max(0.999 * last_mismatch)
                && self.is_unanswered(&smoothed.growth(Side::Rows));
            stuck = if is_stuck { stuck + 1 } else { 0 };
            last_mismatch = certificate.mismatch;
            match stop {
                Some(Stop::NoMinimiser) => return Stop::NoMinimiser,
                _ if distance <= tolerance => return Stop::Converged,
                Some(stop) => return stop,
                None if stuck >= 3 => return Stop::Contradiction,
                None if idle > IDLE_ROUNDS => return Stop::Stalled,
                None => {}
            }
            if !is_smooth {
                let growth = match steps {
                    0..=3 => 10.0,
                    4..=10 => 4.0,
                    11..ROUND_STEPS => 2.0,
                    _ => 1.0,
                };
                self.stiffness = self.stiffest(slopes).min(growth * self.stiffness);
                smoothed.recentre(self.stiffness);
            }
        }
    }

    /// Beyond this, the envelopes are lost in rounding, given the norm of the rows' slopes.
    fn stiffest(&self, slopes: f64) -> f64 {
        let Task { rows, columns, .. } = self.task;
        let softness = |(step, norm): (&f64, &f64)| step * norm * norm / rows.step;
        let softest = columns.steps.iter().zip(&columns.norms).map(softness).fold(1.0, f64::max);
        (STIFFEST * softest.max(slopes * rows.step / rows.spread)).min(1e200)
    }

    /// Whether the multipliers of the rows have grown in a direction that no coefficient can answer.
    /// If that goes on, no estimate meets their constraints (Farkas's lemma).
    fn is_unanswered(&self, growth: &[f64]) -> bool {
        let Columns { regulariser, norms, .. } = self.task.columns;
        let ((lower, upper), size) = (regulariser.penalty.domain(), squared_norm(growth).sqrt());
        let is_helpless = |(at, push): (usize, &f64)| {
            let end = if *push < 0.0 { upper } else { lower };
            regulariser.factors[at] > 0.0 && end.is_finite()
                || push.abs() <= 1e-9 * norms[at] * size
        };
        products(self.task.matrix, Side::Columns, growth).iter().enumerate().all(is_helpless)
    }

    /// Whether the objective falls for ever along a move, which proves that it has no minimiser.
    fn is_escape(&self, [projections, coefficients]: &Move, unrest: f64) -> bool {
        let Task { rows, columns, .. } = self.task;
        let gains = projections.iter().zip(&rows.escapes).map(|(change, side)| change * side);
        let gain = gains.fold(0.0, f64::max);
        // Once the gradient has all but vanished, a long move is mixed with more rounding error.
        let error = gain * if unrest < ESCAPE_ERROR { 1e-5 } else { ESCAPE_ERROR };
        let row_allows = |(row, change): (usize, &f64)| {
            change.abs() <= error
                || change * rows.escapes[row] > 0.0
                || rows.costs.weight(row) == 0.0
        };
        let column_allows = |(at, change): (usize, &f64)| {
            columns.regulariser.is_open(at, change.signum())
                || change.abs() * columns.norms[at] <= error
        };
        gain > 0.1
            && projections.iter().enumerate().all(row_allows)
            && coefficients.iter().enumerate().all(column_allows)
    }
}
