//! The best binary weights, by trying them all.

use rayon::prelude::*;

use super::signs::{Columns, TIE, score};
use crate::operator::Shape;

/// The sets of labels that share each pass over the weights.
pub(super) const BATCH: usize = 1024;

/// The most weights that are varied together, against every set of labels.
const INNER: usize = 8;

pub(super) fn is_feasible(Shape { rows, columns }: Shape) -> bool {
    columns <= 24 && rows <= 1 << (32 - columns)
}

/// Which of up to 32 values are positive, as bits.
#[inline]
fn bits(values: impl Iterator<Item = f64>) -> u32 {
    values.enumerate().fold(0, |word, (bit, value)| word | u32::from(value > TIE) << bit)
}

/// The best score for each set of `labels`.
pub(super) fn best_scores(columns: &Columns, labels: impl Iterator<Item = Vec<f64>>) -> Vec<f64> {
    let (rows, count) = (columns.rows, columns.iter().len());
    // Each of their states keeps a projection of every row, so a tall matrix has fewer.
    let inner = ((1 << 22) / rows).clamp(8, 1 << INNER).ilog2().min(count as u32) as usize;
    let project = |state: usize, varied: std::ops::Range<usize>| {
        let sign = |at: usize| if state >> (at - varied.start) & 1 == 1 { 1.0 } else { -1.0 };
        columns.project((0..varied.end).map(|at| if at < varied.start { 0.0 } else { sign(at) }))
    };
    let parts: Vec<Vec<f64>> = (0..1 << inner).map(|state| project(state, 0..inner)).collect();
    let words =
        |labels: Vec<f64>| labels.chunks(32).map(|part| bits(part.iter().copied())).collect();
    let targets: Vec<Vec<u32>> = labels.map(words).collect();

    let fewest_errors = |outer: usize| -> Vec<u32> {
        // For each 32 rows, their signs under each state of the inner weights.
        let mut signs = Vec::with_capacity(rows.div_ceil(32) << inner);
        for (word, base) in project(outer, inner..count).chunks(32).enumerate() {
            let sums =
                |part: &Vec<f64>| bits(base.iter().zip(&part[32 * word..]).map(|(a, b)| a + b));
            signs.extend(parts.iter().map(sums));
        }
        let fewest = |target: &Vec<u32>| {
            let errors = &mut [0; 1 << INNER][..parts.len()];
            for (signs, word) in signs.chunks(parts.len()).zip(target) {
                errors
                    .iter_mut()
                    .zip(signs)
                    .for_each(|(sum, signs)| *sum += (signs ^ word).count_ones());
            }
            errors.iter().copied().fold(u32::MAX, u32::min)
        };
        targets.iter().map(fewest).collect()
    };
    let lesser =
        |left: Vec<u32>, right: Vec<u32>| left.iter().zip(right).map(|(&a, b)| a.min(b)).collect();
    let fewest = (0..1 << (count - inner)).into_par_iter().map(fewest_errors).reduce_with(lesser);
    fewest.unwrap_or_default().into_iter().map(|errors| score(errors as usize, rows)).collect()
}
