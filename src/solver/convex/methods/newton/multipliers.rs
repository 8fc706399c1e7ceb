//! The method of multipliers, with Newton's method inside.
//!
//! It is the proximal point method on the dual, so it converges on every convex problem that has
//! a minimiser (Rockafellar, 1976), and faster as the envelopes stiffen.

use crate::numeric::vector::squared_norm;
use crate::operator::{Side, products};
use crate::solver::Stop;
use crate::solver::convex::certificate::{Certificate, Certifier};
use crate::solver::convex::smoothed::{Move, Smoothed, tether};
use crate::solver::convex::task::{Columns, Iterate, Task};

const STIFFEST: f64 = 1e11;

/// Newton steps after which the multipliers are updated in any case.
const ROUND_STEPS: usize = 100;

/// Rounds without a better certificate after which the run has stalled.
const IDLE_ROUNDS: usize = 40;

/// The share of a move that may point the wrong way, in a direction along which the loss falls for ever.
const ESCAPE_ERROR: f64 = 1e-10;

/// Hears of each iteration's estimate and residual, and may give a reason to stop.
pub(super) type Report<'a> = &'a mut (dyn FnMut(&[f64], f64) -> Option<Stop> + Send);

pub(super) struct Multipliers<'a> {
    pub task: Task<'a>,
    pub certifier: Certifier<'a>,
    pub tolerance: f64,
    /// By how much the envelopes' steps are shorter than the natural ones.
    pub stiffness: f64,
}

/// The Newton steps between two updates of the multipliers.
struct Round {
    steps: usize,
    /// The last one's change in the projections, relative to the baseline's spread.
    moved: f64,
    stop: Option<Stop>,
}

impl Round {
    /// By how much the envelopes may stiffen, which is more the easier the round was.
    fn growth(&self) -> f64 {
        match self.steps {
            0..=3 => 10.0,
            4..=10 => 4.0,
            11..ROUND_STEPS => 2.0,
            _ => 1.0,
        }
    }
}

impl Multipliers<'_> {
    /// Improves an iterate, on which the rows exert these `pulls`, and says why it stopped.
    pub fn run(&mut self, best: &mut Iterate, pulls: &[f64], report: Report<'_>) -> Stop {
        let Self { task, certifier, tolerance, .. } = *self;
        let mut smoothed = Smoothed::new(task, best, pulls, self.stiffness, !certifier.has_gap);
        let (mut least, mut idle, mut stuck, mut last_mismatch) = (f64::INFINITY, 0, 0, 0.0);
        let mut greatest_stiffness = 0.0;
        loop {
            let round = self.round(&mut smoothed, report);
            let mut iterate = smoothed.iterate();
            let certificate = certifier.certify(task, &mut iterate);
            let distance = self.distance(&certificate, round.moved);

            let has_advanced = distance < 0.9 * least || self.stiffness > greatest_stiffness;
            idle = if has_advanced { 0 } else { idle + 1 };
            greatest_stiffness = self.stiffness.max(greatest_stiffness);
            let slopes = squared_norm(&iterate.slopes).sqrt();
            if distance < least || round.stop == Some(Stop::NoMinimiser) {
                (*best, least) = (iterate, distance);
            }
            let is_stuck = task.rows.has_bounds
                && self.stiffness >= 1e7
                && certificate.mismatch > tolerance.max(1e-9).max(0.999 * last_mismatch)
                && self.is_unanswered(&smoothed.growth(Side::Rows));
            stuck = if is_stuck { stuck + 1 } else { 0 };
            last_mismatch = certificate.mismatch;
            match round.stop {
                Some(Stop::NoMinimiser) => return Stop::NoMinimiser,
                _ if distance <= tolerance => return Stop::Converged,
                Some(stop) => return stop,
                None if stuck >= 3 => return Stop::Contradiction,
                None if idle > IDLE_ROUNDS => return Stop::Stalled,
                None => {}
            }
            if !task.is_smooth() {
                self.stiffness = self.stiffest(slopes).min(round.growth() * self.stiffness);
                smoothed.recentre(self.stiffness);
            }
        }
    }

    /// Minimises the smoothed function, as far as is worth while with these multipliers.
    fn round(&self, smoothed: &mut Smoothed<'_>, report: Report<'_>) -> Round {
        let (spread, mut round) =
            (self.task.rows.spread, Round { steps: 0, moved: 0.0, stop: None });
        while round.steps < ROUND_STEPS
            && round.stop.is_none()
            && !self.is_settled(smoothed, round.steps)
            && let Some(change) = smoothed.advance()
        {
            round.steps += 1;
            round.moved = squared_norm(&change[Side::Rows]).sqrt() / spread;
            let unrest = smoothed.unrest() / spread;
            round.stop = report(&smoothed.iterate().estimate, unrest);
            if self.is_escape(&change, unrest) {
                round.stop = Some(Stop::NoMinimiser);
            }
        }
        round
    }

    /// Whether a round may end after this many `steps`.
    fn is_settled(&self, smoothed: &Smoothed<'_>, steps: usize) -> bool {
        let (spread, unrest) = (self.task.rows.spread, smoothed.unrest());
        if steps == 0 {
            unrest == 0.0
        } else if smoothed.promise <= 1e-14 * spread {
            true
        } else if self.task.is_smooth() {
            unrest <= self.tolerance.sqrt() * spread
        } else {
            // A small gradient can hide a long way along a flat direction.
            let drift = smoothed.drift();
            unrest <= drift * if smoothed.promise <= 0.3 * drift { 0.1 } else { 1e-5 }
        }
    }

    /// What the tolerance bounds. With no gap, a small residual may hide a long way along a flat
    /// direction, so the last step must also have `moved` little, and the tethers must be slack.
    fn distance(&self, certificate: &Certificate, moved: f64) -> f64 {
        if self.certifier.has_gap || certificate.residual == 0.0 {
            return certificate.distance();
        }
        certificate.distance().max(moved).max(1e4 * tether(self.task, self.stiffness))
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
        let size = squared_norm(growth).sqrt();
        let is_helpless = |(at, push): (usize, &f64)| {
            let (lower, upper) = regulariser.interval(at);
            (if *push < 0.0 { upper } else { lower }).is_finite()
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
            columns.regulariser.factors[at] == 0.0
                || columns.regulariser.is_open(change.signum())
                || change.abs() * columns.norms[at] <= error
        };
        gain > 0.1
            && projections.iter().enumerate().all(row_allows)
            && coefficients.iter().enumerate().all(column_allows)
    }
}
