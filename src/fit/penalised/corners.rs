//! A loss with corners, whose curvature is the density of rows beside them.

use crate::denoiser::LossDenoiser;
use crate::loss::Loss;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Corners {
    /// The rows that are nearest to a corner, each with the curvature that it stands for.
    pub rows: Vec<(usize, f64)>,
    /// The sum of those.
    pub curvature: f64,
}

impl Corners {
    /// Measures the rows that are not `held` on a corner. It cannot if many are tied with one.
    pub fn of(
        costs: &LossDenoiser<'_, &dyn Loss>,
        projections: &[f64],
        held: &[bool],
    ) -> Option<Self> {
        let beside = |row: usize| {
            costs
                .nearest_corner(row, projections[row])
                .map(|(distance, jump)| (distance, row, jump))
        };
        let mut nearest: Vec<_> =
            (0..held.len()).filter(|&row| !held[row]).filter_map(beside).collect();
        nearest.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let sample = ((nearest.len() as f64).powf(0.7) as usize).min(nearest.len().checked_sub(1)?);
        let width = 2.0 * nearest[sample].0;
        let is_tied = nearest[sample / 2].0
            < 1e-3 * (sample as f64 / nearest.len() as f64) * nearest[nearest.len() * 9 / 10].0;
        let rows: Vec<_> =
            nearest[..sample].iter().map(|&(_, row, jump)| (row, jump / width)).collect();
        let curvature = rows.iter().map(|row| row.1).sum::<f64>();
        (curvature.is_normal() && !is_tied).then_some(Self { rows, curvature })
    }
}
