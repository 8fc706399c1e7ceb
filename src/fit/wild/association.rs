//! Whether the columns explain which rows are wild, as a dummy does for a noisy group.

use crate::fit::standardised::Standardised;
use crate::numeric::vector::{mean, pick, sum_over};
use crate::operator::{Operator, Side, products};

/// The columns that are read, of those whose means on the suspects are farthest out.
const CANDIDATES: usize = 8;

/// Rows are explained if chance would put them so far out with a probability below `exp(-SURPRISE)`.
const SURPRISE: f64 = 4.0;

/// Whether these `rows` have unusual entries in some column, or unusual `predictions`. One row alone
/// is unusual in some way in any wide table.
pub(super) fn are_explained(matrix: &dyn Operator, predictions: &[f64], rows: &[usize]) -> bool {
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
    let mut entries = vec![0.0; columns.len() * length];
    standardised.copy_lines(Side::Columns, &columns, &mut entries);
    entries.chunks(length).chain([predictions]).any(|values| surprise(values, rows) > enough)
}

/// Chernoff's bound on minus the log-probability that as many `values`, drawn at random, have a mean
/// as far out as that of these `rows`. Unlike a Gaussian score, it holds for a rare dummy.
fn surprise(values: &[f64], rows: &[usize]) -> f64 {
    let (count, centre, own) = (values.len(), mean(values), mean(&pick(values, rows)));
    let variance = sum_over(count, |at| (values[at] - centre).powi(2)) / count as f64;
    let bound = |power: i32| {
        let tilt = f64::from(power).exp2() * (own - centre) / variance;
        -(sum_over(count, |at| (tilt * (values[at] - own)).exp()) / count as f64).ln()
    };
    rows.len() as f64 * (-10..=2).map(bound).fold(0.0, f64::max)
}
