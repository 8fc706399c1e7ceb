//! Whether the columns explain which rows are wild, as a dummy does for a noisy group.

use super::WildCell;
use super::detection::quantile;
use crate::fit::standardised::Standardised;
use crate::numeric::vector::{mean, pick, sum_over};
use crate::operator::{Operator, Side, products};

/// The columns that are read, of those whose means on the suspects are farthest out.
const CANDIDATES: usize = 8;

/// Rows are explained if chance would put them so far out with a probability below `exp(-SURPRISE)`.
const SURPRISE: f64 = 4.0;

/// Whether these `rows` have unusual entries in some column, or unusual `predictions`. One row alone
/// is unusual in some way in any wide table.
pub(super) fn are_explained(
    matrix: &dyn Operator,
    cells: &[WildCell],
    predictions: &[f64],
    rows: &[usize],
) -> bool {
    if rows.len() < 2 {
        return false;
    }
    let (standardised, length) = (Standardised::new(matrix, true, true), predictions.len());
    let mut marks = vec![0.0; length];
    rows.iter().for_each(|&row| marks[row] = 1.0);
    let sums = products(&standardised, Side::Columns, &marks);
    let mut columns: Vec<usize> = (0..standardised.units.kept.len()).collect();
    let enough = SURPRISE + (2.0 * (columns.len() + 1) as f64).ln();
    columns.sort_by(|&left, &right| sums[right].abs().total_cmp(&sums[left].abs()));
    columns.truncate(CANDIDATES);
    // Wild `cells` shrink the rest of their columns to nothing.
    let place = |own: &[WildCell]| standardised.units.kept.binary_search(&own[0].column).ok();
    columns.extend(cells.chunk_by(|left, right| left.column == right.column).filter_map(place));
    let mut entries = vec![0.0; columns.len() * length];
    standardised.copy_lines(Side::Columns, &columns, &mut entries);
    entries.chunks(length).chain([predictions]).any(|values| surprise(values, rows) > enough)
}

/// Chernoff's bound on minus the log-probability that as many `values`, drawn at random, have a mean
/// as far out as that of these `rows`. Unlike a Gaussian score, it holds for a rare dummy.
fn surprise(values: &[f64], rows: &[usize]) -> f64 {
    // Fewer extremes than there are rows must not set the scale.
    let tail = 0.5 * (rows.len() - 1) as f64 / values.len() as f64;
    let [least, most] = [tail, 1.0 - tail].map(|share| quantile(values, share));
    let values: &[f64] = &values.iter().map(|value| value.max(least).min(most)).collect::<Vec<_>>();
    let (count, centre, own) = (values.len(), mean(values), mean(&pick(values, rows)));
    let variance = sum_over(count, |at| (values[at] - centre).powi(2)) / count as f64;
    let bound = |power: i32| {
        let tilt = f64::from(power).exp2() * (own - centre) / variance;
        -(sum_over(count, |at| (tilt * (values[at] - own)).exp()) / count as f64).ln()
    };
    rows.len() as f64 * (-10..=2).map(bound).fold(0.0, f64::max)
}
