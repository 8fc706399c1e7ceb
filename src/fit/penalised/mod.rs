//! What can be said of a penalised estimate: its test error, its best strength, and intervals.

mod corners;
mod curvature;
mod debias;
mod folds;
mod inflation;
mod leave_one_out;
mod link;
mod tuning;

pub use debias::{Debiased, debias};
pub use leave_one_out::LeaveOneOut;
pub use link::Link;
pub use tuning::{Tuned, TuningPoint, tune, tune_among, validate};

use crate::solver::Objective;

/// The rows whose weight is not zero.
fn live_rows(objective: &Objective<'_>) -> Vec<usize> {
    (0..objective.costs.count()).filter(|&row| objective.costs.weight(row) > 0.0).collect()
}
