//! A loss with corners, whose curvature is the density of rows beside them.
//!
//! As many rows as there are coefficients can sit on corners. The objective is then flat once any
//! one is left out, and only the rows that it would next run into stop the estimate.

use crate::denoiser::LossDenoiser;
use crate::loss::Loss;

pub(super) struct Corners {
    /// The summed curvature that the corners are worth.
    pub curvature: f64,
    /// The number of rows from which it was measured.
    pub sample: usize,
}

impl Corners {
    /// Measures the rows that are nearest to a corner, given each row that is not on one and its projection.
    pub fn of(
        costs: &LossDenoiser<'_, dyn Loss + '_>,
        rows: impl Iterator<Item = (usize, f64)>,
    ) -> Option<Self> {
        let mut nearest: Vec<(f64, f64)> =
            rows.filter_map(|(row, z)| costs.nearest_corner(row, z)).collect();
        nearest.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let sample = ((nearest.len() as f64).powf(0.7) as usize).min(nearest.len().checked_sub(1)?);
        let jumps: f64 = nearest[..sample].iter().map(|(_, jump)| jump).sum();
        let curvature = jumps / (2.0 * nearest[sample].0);
        curvature.is_normal().then_some(Self { curvature, sample })
    }
}
