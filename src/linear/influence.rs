//! What each row does to each coefficient, from which a sandwich variance is made.

use super::cholesky::factorise;
use crate::linalg::gram::Gram;
use crate::linalg::product::multiply;

/// For `H = A^T W A + D`, with the `entries` of `A` column by column: the diagonal of `H^-1`, and
/// `H^-1 A^T`, row by row.
pub(crate) fn influences(entries: &[f64], weights: &[f64], diagonal: &[f64]) -> [Vec<f64>; 2] {
    let (count, mut gram) = (diagonal.len(), Gram::default());
    gram.extend_weighted(entries, weights);
    let factor = factorise(&gram, 1.0, &Vec::from_iter(diagonal.iter().map(|own| own.recip())));
    let (inverse, mut influences) = (factor.inverse(), vec![0.0; entries.len()]);
    multiply(count, count, weights.len(), &inverse, entries, &mut influences);
    [inverse.into_iter().step_by(count + 1).collect(), influences]
}
