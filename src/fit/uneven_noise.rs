//! Error bars for a regression in which some rows are noisier than others.

use crate::linalg::product::multiply;
use crate::linear::Regression;
use crate::numeric::vector::mean;
use crate::operator::{Operator, Shape, Side};
use crate::solver::Beliefs;

/// Noise counts as uneven when even noise would look so with a chance below `exp(-SURPRISE)`.
const SURPRISE: f64 = 4.5;

const BATCH_ROWS: usize = 1024;

/// For each of the first `count` coefficients, how many times noisier than average are the rows on
/// which it rests: the ratio of White's (1980) sandwich to the usual variance. It is 1 unless that
/// is clearly higher.
pub(super) fn factors(
    matrix: &dyn Operator,
    observations: &[f64],
    left_out: &Beliefs,
    regression: &Regression<'_>,
    count: usize,
) -> Vec<f64> {
    let Shape { rows, columns } = matrix.shape();
    let surprise = |row: usize| {
        (observations[row] - left_out.mean[row]).powi(2)
            / (left_out.variance[row] + regression.row_precisions()[row].recip())
    };
    let surprises: Vec<f64> = (0..rows).map(surprise).collect();
    let unit = |at| (0..columns).map(|other| f64::from(other == at)).collect::<Vec<_>>();
    let covariance: Vec<f64> =
        (0..columns).flat_map(|at| regression.covariance_times(&unit(at))).collect();

    let mut sums = vec![[0.0; 3]; count];
    for batch in (0..rows).collect::<Vec<_>>().chunks(BATCH_ROWS) {
        let [mut entries, mut influences] = [(); 2].map(|()| vec![0.0; batch.len() * columns]);
        matrix.copy_lines(Side::Rows, batch, &mut entries);
        multiply(batch.len(), columns, columns, &entries, &covariance, &mut influences);
        for (&row, influences) in batch.iter().zip(influences.chunks(columns)) {
            for ([total, squares, sandwich], influence) in sums.iter_mut().zip(influences) {
                let share = influence * influence;
                *total += share;
                *squares += share * share;
                *sandwich += share * surprises[row];
            }
        }
    }
    let typical = mean(&surprises);
    let factor = |[total, squares, sandwich]: [f64; 3]| {
        let (ratio, bearing) = (sandwich / total / typical, total / squares * total);
        // Laurent and Massart's (2000) bound on the tail of a weighted sum of squares.
        let is_clear = ratio > 1.0 + 2.0 * ((SURPRISE / bearing).sqrt() + SURPRISE / bearing);
        if is_clear { ratio } else { 1.0 }
    };
    sums.into_iter().map(factor).collect()
}
