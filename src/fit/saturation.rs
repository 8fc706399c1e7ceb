//! Columns whose rows say less than most, as when a strong and rare feature makes its labels sure.
//!
//! GAMP gives every column the rows' mean curvature. It then crawls along such a column, and is far
//! too sure of its coefficient.

use super::standardised::Standardised;
use crate::Batch;
use crate::channel::Channel;
use crate::numeric::vector::mean;
use crate::solver::Beliefs;

/// A column keeps the curvature of this many typical rows, so that no one row can throw it far.
const LEAST_ROWS: f64 = 4.0;

/// For each unknown, the curvature on its column's rows as a share of the mean. There are none if
/// the channel's curvature is even.
pub(super) fn curvature_shares(
    matrix: &Standardised<'_>,
    channel: &dyn Channel,
    observations: &[f64],
    projections: &Beliefs,
) -> Option<Vec<f64>> {
    if channel.is_additive() {
        return None;
    }
    let [mut slopes, mut bends] = [(); 2].map(|()| vec![0.0; observations.len()]);
    channel.scores(observations, projections.message(), Batch::new(&mut slopes, &mut bends));
    bends.iter_mut().for_each(|bend| *bend = (-*bend).max(0.0));
    let typical = Some(mean(&bends)).filter(|typical| typical.is_normal())?;
    let gains: Vec<f64> = bends.iter().map(|bend| (bend / typical).sqrt()).collect();
    let (raw, units) = (matrix.raw(), &matrix.units);
    let [_, weighted] = raw.margins(Some([&gains, &vec![1.0; units.columns]]))?;
    let [_, plain] = raw.margins(None)?;
    let share = |&column: &usize| {
        let share = weighted.squares[column] / plain.squares[column];
        // This undercounts the rows of a column with both signs, which is then left as it is.
        let rows = plain.sums[column].powi(2) / plain.squares[column];
        share.max(LEAST_ROWS / rows).min(1.0)
    };
    Some(units.kept.iter().map(share).chain(units.has_intercept().then_some(1.0)).collect())
}
