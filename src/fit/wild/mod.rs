//! Fits that a few wild values would spoil.
//!
//! Rows with a wild cell or a wild residual are left out on trial. They stay out if the
//! other rows are then predicted better, or if they are plainly errors.

mod association;
mod cells;
mod detection;
mod residuals;
mod trials;

pub(super) use cells::Doubts;
pub use cells::WildCell;

use self::trials::{Refit, Trials};
use super::Fit;
use crate::operator::Operator;

/// Wilder residuals can hide others, so they are sought this many times.
const ROUNDS: usize = 3;

/// The best of `fit`, which is to every row, and of those that leave wild rows out.
pub(super) fn resist<'r, 'a>(
    mut fit: Fit<'a>,
    matrix: &'r dyn Operator,
    observations: &'r [f64],
    refit: Refit<'r, 'a>,
) -> Fit<'a> {
    let mut trials = Trials { matrix, observations, refit };
    // A wild cell leaves its column's effect in the residuals, and a wild residual drowns a cell's.
    fit = trials.allow_for_wild_cells(fit);
    let before = fit.wild_rows.len();
    for _ in 0..ROUNDS {
        let Some(better) = trials.without_wild_residuals(&fit) else { break };
        fit = better;
    }
    if fit.wild_rows.len() == before { fit } else { trials.allow_for_wild_cells(fit) }
}
