//! A loss with corners, whose curvature is the density of rows beside them.

use super::curvature::Curvature;
use crate::Result;
use crate::denoiser::LossDenoiser;
use crate::loss::Loss;
use crate::solver::{Objective, Solution};

/// Up to this share of the rows on corners, their neighbours' density measures the curvature.
const FEW_HELD: f64 = 0.3;

/// A row moves at most this many times as far as that curvature alone would let a typical one.
const FURTHEST: f64 = 2.0;

/// Without that curvature, it takes this many rows on corners to bound Newton's step.
const MANY_HELD: f64 = 20.0;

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

    /// Replaces the infinities of a `curvature` by values that sum to `total`. The rows beside the
    /// corners stand for them all, evenly if they are few.
    pub fn smooth(&self, curvature: &mut Curvature<'_>, total: f64) {
        let own = (1.0 - 2.0 * curvature.loose_count() as f64 / self.rows.len() as f64).max(0.0);
        for &row in &curvature.live {
            curvature.rows[row] = (1.0 - own) * total / curvature.live.len() as f64;
        }
        for &(row, bend) in &self.rows {
            curvature.rows[row] += own * total * bend / self.curvature;
        }
    }
}

/// How far rows on the loss's corners hold the estimate in place.
pub(super) struct Pinning {
    /// The number of those rows.
    pub held_count: f64,
    /// Whether they pin nearly every coefficient. Leave one out, and no curvature stops the
    /// estimate: only the next corner that it meets.
    pub is_flat: bool,
    /// The rows beside the corners, if they can stand for the curvature.
    pub corners: Option<Corners>,
}

impl Pinning {
    pub fn of(objective: &Objective<'_>, curvature: &Curvature<'_>, solution: &Solution) -> Self {
        let held_count = curvature.held.iter().filter(|&&is_held| is_held).count() as f64;
        let is_flat = held_count > 0.8 * curvature.loose_count() as f64;
        let corners = Corners::of(
            &objective.costs,
            &solution.project_means(objective.matrix),
            &curvature.held,
        )
        .filter(|_| held_count <= FEW_HELD * curvature.live.len() as f64);
        Self { held_count, is_flat, corners }
    }

    /// How far a unit score moves each row that is left out, unless no such step can be trusted.
    pub fn variances(&self, curvature: &Curvature<'_>) -> Result<Option<Vec<f64>>> {
        Ok(match &self.corners {
            Some(corners) if self.is_flat => {
                Some(vec![self.held_count / corners.curvature; curvature.rows.len()])
            }
            // A free intercept or a column in large units may still have only corners to stop it.
            Some(corners) => {
                let most = FURTHEST * curvature.freedom(corners.curvature) / corners.curvature;
                let variances = curvature.cavity_variances()?;
                Some(variances.into_iter().map(|variance| variance.min(most)).collect())
            }
            None if self.is_flat || (1.0..MANY_HELD).contains(&self.held_count) => None,
            None => Some(curvature.cavity_variances()?),
        })
    }
}
