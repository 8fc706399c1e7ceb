//! The products with the samples that the default estimator takes, a block of spins at a time.

use std::ops::Range;

use super::Fit;
use crate::ising::learning::costs;
use crate::ising::series::Series;
use crate::loss::Loss;

/// For each spin of a block, what the others add to its field in each sample. The rest of the
/// field is the same in them all, and comes beside.
pub(super) fn fields(
    series: &Series<'_>,
    block: Range<usize>,
    weights: &[f64],
) -> (Vec<f32>, Vec<f64>) {
    let rows = block.map(|spin| (spin, &weights[spin * series.size..][..series.size]));
    let mut lines = Vec::new();
    series.local_fields(rows.clone(), &mut lines);
    (lines, rows.map(|(spin, own)| series.offset(spin, own)).collect())
}

/// For each spin of a block, the slope of its cost in each sample, and their sum.
pub(super) fn slopes(
    series: &Series<'_>,
    cost: &dyn Loss,
    block: Range<usize>,
    weights: &[f64],
) -> (Vec<f32>, Vec<f64>) {
    let (mut lines, offsets) = fields(series, block.clone(), weights);
    let evaluate = |((spin, line), offset): ((usize, &mut [f32]), f64)| {
        series.total * costs::evaluate(series, cost, spin, offset, line, &mut [], false).slope
    };
    let sums = block.zip(lines.chunks_mut(series.rows)).zip(offsets).map(evaluate).collect();
    (lines, sums)
}

/// The gradient of each spin's summed cost.
pub(super) fn gradient(fit: &Fit<'_>, cost: &dyn Loss, weights: &[f64]) -> Vec<f64> {
    let series = fit.series;
    series.in_blocks(|block| {
        let (lines, sums) = slopes(series, cost, block.clone(), weights);
        let mut gradient = series.correlate(&lines);
        for ((spin, row), slope) in block.zip(gradient.chunks_mut(series.size)).zip(sums) {
            row.iter_mut()
                .enumerate()
                .for_each(|(other, entry)| *entry -= slope * series.lean(other));
            row[spin] = if fit.has_fields { slope } else { 0.0 };
        }
        gradient
    })
}

/// The products with every spin of some lines of curvatures, each times the spin that comes with it.
pub(super) fn weighted_products(series: &Series<'_>, jobs: &[(&[f32], usize)]) -> Vec<f64> {
    let of_batch = |jobs: &[(&[f32], usize)]| {
        let mut lines = vec![0.0; jobs.len() * series.rows];
        for (line, &(curvatures, spin)) in lines.chunks_mut(series.rows).zip(jobs) {
            series.widen(spin, 0, line);
            line.iter_mut().zip(curvatures).for_each(|(entry, curvature)| *entry *= curvature);
        }
        series.correlate(&lines)
    };
    jobs.chunks(series.most_lines()).flat_map(of_batch).collect()
}
