//! A quick look at whether the columns of a stored matrix are independent.

use crate::linalg::gram::Gram;
use crate::numeric::vector::{mean, rescale, squared_norm};
use crate::operator::{Operator, Shape, Side};

/// The sample holds this many pairs of neighbouring columns, evenly spread.
const PAIRS: usize = 32;

/// Whether the sampled columns are as uncorrelated as independent entries would make them, to
/// within the `allowed` share of the spectrum's second moment.
pub(crate) fn has_independent_columns(matrix: &dyn Operator, allowed: f64) -> bool {
    let Shape { rows, columns } = matrix.shape();
    let mut chosen: Vec<usize> =
        (0..2 * PAIRS).map(|at| (at / 2 * columns / PAIRS + at % 2).min(columns - 1)).collect();
    chosen.sort_unstable();
    chosen.dedup();
    let mut entries = vec![0.0; chosen.len() * rows];
    matrix.copy_lines(Side::Columns, &chosen, &mut entries);
    let mut lines: Vec<&[f64]> = Vec::new();
    for line in entries.chunks_mut(rows) {
        let centre = mean(line);
        line.iter_mut().for_each(|entry| *entry -= centre);
        let gain = squared_norm(line).sqrt().recip();
        rescale(line, gain);
        lines.extend(gain.is_finite().then_some(&*line));
    }
    let (mut gram, count) = (Gram::default(), lines.len());
    gram.extend(count, rows, |line, first, out| {
        out.copy_from_slice(&lines[line][first..][..out.len()])
    });
    let squares: Vec<f64> =
        (0..count).flat_map(|line| &gram.row(line)[..line]).map(|entry| entry * entry).collect();
    let [own, chance] = [columns, rows].map(|count| 1.0 / count as f64);
    let spread = (own + mean(&squares)) / (own + chance);
    (spread - 1.0).abs() < allowed && squares.iter().all(|&square| square < 0.02 + 30.0 * chance)
}
