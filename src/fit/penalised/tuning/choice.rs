//! The best of many fits, and a test error that allows for its having been chosen.
//!
//! The least of many noisy losses is too low. So the rows are dealt into parts, and each part is
//! predicted by the fit that the other parts would choose. A part has a say twice: in its own
//! loss, and in the others' through the fits that it helped to train. For a symmetric smoother the
//! two are equal, so its own loss is taken off twice, where nested cross-validation would refit.

use super::TuningPoint;
use crate::fit::penalised::folds::deal;
use crate::solver::Objective;

const PARTS: usize = 10;

/// A row that is predicted wildly has no such say in the others, so its loss counts there for at
/// most this many typical ones.
const MOST_SAY: f64 = 5.0;

#[derive(Clone)]
pub(super) struct Choice {
    parts: Vec<Part>,
    /// Each row's projection, from the fit that its part has chosen so far.
    pub projections: Vec<f64>,
}

#[derive(Clone)]
struct Part {
    rows: Vec<usize>,
    /// The least loss of the other parts.
    least: f64,
}

impl Choice {
    pub fn new(objective: &Objective<'_>) -> Self {
        let part = |rows| Part { rows, least: f64::INFINITY };
        let parts = deal(objective, PARTS).into_iter().map(part).collect();
        Self { parts, projections: vec![0.0; objective.costs.count()] }
    }

    /// Considers a fit, given each row's projection without it, its weighted loss there and its floor.
    pub fn offer(&mut self, projections: &[f64], losses: &[f64], floors: &[f64]) {
        let excess = |&row: &usize| losses[row] - floors[row];
        let sums: Vec<f64> =
            self.parts.iter().map(|part| part.rows.iter().map(excess).sum()).collect();
        let count: usize = self.parts.iter().map(|part| part.rows.len()).sum();
        for (at, part) in self.parts.iter_mut().enumerate() {
            let others: f64 = sums[..at].iter().chain(&sums[at + 1..]).sum();
            let most = MOST_SAY * others / (count - part.rows.len()) as f64;
            let others = others - part.rows.iter().map(|row| excess(row).min(most)).sum::<f64>();
            if others < part.least {
                part.least = others;
                part.rows.iter().for_each(|&row| self.projections[row] = projections[row]);
            }
        }
    }
}

/// The place of the least loss, or of the first among equals.
pub(super) fn least(points: &[TuningPoint]) -> Option<usize> {
    (0..points.len()).min_by(|&one, &other| points[one].loss.total_cmp(&points[other].loss))
}
