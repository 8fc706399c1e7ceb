//! Ridge regression's leave-one-out errors at every strength, from one factorisation.
//!
//! Let `Q T Q^T` be the Gram matrix of the shorter side, and `L D L^T` be `T` plus the ridge. The
//! lines `B` are `Q^T A^T` for a tall matrix, and `Q^T` for a wide one. Then `B^T (L D L^T)^-1 B` is
//! the hat matrix, or else the identity less that, over the ridge. `L` has two diagonals, so a
//! strength costs one pass over `B`.

use rayon::prelude::*;

use super::curvature::{LARGEST_COPY, LARGEST_SYSTEM};
use crate::linalg::gram::Gram;
use crate::linalg::product::multiply;
use crate::linalg::symmetric::Symmetric;
use crate::linalg::tridiagonal::{Shifted, Tridiagonal};
use crate::numeric::vector::{dot, mean, scaled, sum_over};
use crate::operator::{Operator, Shape, Side, can_copy_columns, products};
use crate::solver::convex::Design;
use crate::solver::{Beliefs, Objective, Start};

/// A ridge below this share of the Gram matrix's trace is lost in the factorisation's rounding.
const RESOLUTION: f64 = 1e-11;

/// The rows that go through the lines together.
const BATCH: usize = 512;

pub(super) struct RidgePath {
    reduced: Tridiagonal,
    is_wide: bool,
    lines: Vec<f64>,
    /// The observations, centred if there is an intercept, and their product with each line.
    targets: Vec<f64>,
    overlaps: Vec<f64>,
    /// The intercept's leverage on each row.
    centring: f64,
    /// The ridge at a strength of 1, and the least that is resolved.
    unit: f64,
    least: f64,
}

/// The exact fit at one strength.
pub(super) struct RidgePoint {
    ridge: f64,
    pub residuals: Vec<f64>,
    /// One less each row's leverage.
    slacks: Vec<f64>,
}

impl RidgePath {
    /// The path, if the objective is plain ridge regression on a matrix that can be copied.
    pub fn new(objective: &Objective<'_>, design: &Design<'_>) -> Option<Self> {
        let (matrix, costs) = (objective.matrix, &objective.costs);
        let Shape { rows, columns } = matrix.shape();
        let is_plain = costs.is_square() && costs.weights().is_none();
        let can_copy = matrix.stored().is_some()
            && matrix.split().is_none()
            && rows.min(columns) <= LARGEST_SYSTEM
            && rows * columns <= LARGEST_COPY
            && can_copy_columns::<f64>(matrix, columns);
        let unit = objective.regulariser.at(1.0, columns).ridges().and_then(|r| crate::numeric::vector::common_size(&r)).filter(|_| is_plain && can_copy)?;

        let (is_wide, count) = (rows <= columns, rows.min(columns));
        let (entries, mut gram) = (shorter_lines(design, is_wide), Gram::default());
        gram.extend_weighted(&entries, &vec![1.0; rows.max(columns)]);
        let trace = Some(sum_over(count, |at| gram.row(at)[at])).filter(|sum| sum.is_normal())?;
        let reduced = Tridiagonal::new(Symmetric::from_rows(count, |at, row| {
            row.copy_from_slice(gram.row(at))
        }));
        let (mut lines, mut targets) = (reduced.rotation(), costs.observations().to_vec());
        if !is_wide {
            let rotation = std::mem::replace(&mut lines, vec![0.0; entries.len()]);
            multiply(count, count, rows, &rotation, &entries, &mut lines);
        }
        if design.has_intercept() {
            for line in lines.chunks_mut(rows).chain([&mut targets[..]]) {
                let centre = mean(line);
                line.iter_mut().for_each(|entry| *entry -= centre);
            }
        }
        let overlaps = lines.chunks(rows).map(|line| dot(line, &targets)).collect();
        let centring = f64::from(design.has_intercept()) / rows as f64;
        Some(Self {
            reduced,
            is_wide,
            lines,
            targets,
            overlaps,
            centring,
            unit,
            least: RESOLUTION * trace,
        })
    }

    /// The parameters of a fit with no ridge, if the matrix has full rank.
    pub fn most_parameters(&self) -> f64 {
        let intercept = if self.is_wide { 0.0 } else { self.centring * self.targets.len() as f64 };
        self.overlaps.len() as f64 + intercept
    }

    /// The fit at this `strength`, unless that is too weak to resolve.
    pub fn at(&self, strength: f64) -> Option<RidgePoint> {
        let ridge = Some(self.unit * strength).filter(|&ridge| ridge >= self.least)?;
        let Shifted { ratios, pivots } = self.reduced.shifted(ridge);
        let rows = self.targets.len();
        let [mut images, mut forms] = [(); 2].map(|()| vec![0.0; rows]);
        let batches = images.par_chunks_mut(BATCH).zip(forms.par_chunks_mut(BATCH));
        batches.enumerate().for_each(|(batch, (images, forms))| {
            let (mut white, mut overlap) = (vec![0.0; images.len()], 0.0);
            for (at, line) in self.lines.chunks(rows).enumerate() {
                let (ratio, gain) = (ratios[at], pivots[at].recip());
                overlap = self.overlaps[at] - ratio * overlap;
                let sums = images.iter_mut().zip(forms.iter_mut());
                for ((white, entry), (image, form)) in
                    white.iter_mut().zip(&line[batch * BATCH..]).zip(sums)
                {
                    *white = entry - ratio * *white;
                    *image += gain * overlap * *white;
                    *form += gain * *white * *white;
                }
            }
        });
        let each = |((image, form), target): ((&f64, &f64), &f64)| {
            if self.is_wide {
                (ridge * image, ridge * form)
            } else {
                (target - image, 1.0 - self.centring - form)
            }
        };
        let (residuals, slacks): (Vec<f64>, Vec<f64>) =
            images.iter().zip(&forms).zip(&self.targets).map(each).unzip();
        slacks.iter().all(|&slack| slack > RESOLUTION).then_some(RidgePoint {
            ridge,
            residuals,
            slacks,
        })
    }
}

impl RidgePoint {
    /// The mean loss on a row that is left out.
    pub fn loss(&self) -> f64 {
        let count = self.slacks.len();
        0.5 * sum_over(count, |row| (self.residuals[row] / self.slacks[row]).powi(2)) / count as f64
    }

    /// The number of parameters that the fit has, in effect.
    pub fn parameters(&self) -> f64 {
        sum_over(self.slacks.len(), |row| 1.0 - self.slacks[row])
    }

    /// The minimiser, for a solver to certify. The ridge balances the residuals' pulls.
    pub fn start(self, objective: &Objective<'_>, design: &Design<'_>) -> Start {
        let mut estimate =
            scaled(&products(design, Side::Columns, &self.residuals), self.ridge.recip());
        estimate.truncate(design.matrix.shape().columns);
        let centre = if design.has_intercept() {
            mean(objective.costs.observations()) - dot(&design.means, &estimate)
        } else {
            0.0
        };
        Start::at_minimum(estimate, centre, self.residuals)
    }

    /// Each row's projection when it is left out, and how far a unit score would move it.
    pub fn left_out(&self, observations: &[f64]) -> Beliefs {
        let each = |((y, residual), slack): ((&f64, &f64), &f64)| {
            (y - residual / slack, (slack.recip() - 1.0).max(0.0))
        };
        let (mean, variance) =
            observations.iter().zip(&self.residuals).zip(&self.slacks).map(each).unzip();
        Beliefs { mean, variance }
    }
}

/// The design's rows if it is wide, and otherwise its columns, without the intercept's.
fn shorter_lines(design: &Design<'_>, is_wide: bool) -> Vec<f64> {
    let Shape { rows, columns } = design.matrix.shape();
    let (mut entries, all) = (vec![0.0; rows * columns], Vec::from_iter(0..rows.min(columns)));
    if is_wide {
        design.matrix.copy_lines(Side::Rows, &all, &mut entries);
        entries.chunks_mut(columns).for_each(|row| {
            row.iter_mut().zip(&design.means).for_each(|(entry, mean)| *entry -= mean)
        });
    } else {
        design.copy_lines(Side::Columns, &all, &mut entries);
    }
    entries
}
