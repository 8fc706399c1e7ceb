//! Least squares on a tall matrix, as the same problem on one more row than there are columns.
//!
//! The new rows are the Cholesky factor of the columns' and the observations' Gram matrix. A path
//! then reads the matrix once, whatever its length.

use super::{Design, Objective};
use crate::denoiser::LossDenoiser;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::symmetric::Symmetric;
use crate::memory::has_room;
use crate::numeric::vector::{dot, mean, rescale};
use crate::operator::{Dense, Operator, Shape, Side};
use crate::solver::{Beliefs, Solution};

/// The factor has too few digits unless each line keeps this share of its square from those before it.
const RESOLVED: f64 = 1e-8;

pub(super) struct Compression {
    matrix: Dense<'static>,
    observations: Vec<f64>,
    /// The weighted means of the columns and of the observations, if there is an intercept.
    means: Option<(Vec<f64>, f64)>,
}

impl Compression {
    /// The loss must be the square.
    pub fn of(objective: &Objective<'_>) -> Option<Self> {
        let (costs, Shape { rows, columns }) = (&objective.costs, objective.matrix.shape());
        let design = Design::new(objective.matrix, objective.has_intercept);
        let first = usize::from(design.has_intercept());
        let centre = first as f64 * mean(costs.observations());
        let size = first + columns + 1;
        has_room(16.0 * (size * size) as f64).then_some(())?;
        let gram = Symmetric::of_lines(size, rows, |rows, panel| {
            let mut lines = vec![0.0; rows.len() * (size - 1)];
            design.copy_lines(Side::Rows, &Vec::from_iter(rows.clone()), &mut lines);
            for ((row, line), out) in rows.zip(lines.chunks(size - 1)).zip(panel.chunks_mut(size)) {
                // The constant column goes first, so that the rest of the factor is centred.
                out[..first].copy_from_slice(&line[columns..]);
                out[first..size - 1].copy_from_slice(&line[..columns]);
                out[size - 1] = costs.observations()[row] - centre;
                rescale(out, costs.weight(row).sqrt());
            }
        });
        let factor = Cholesky::new(size, |at, row| row[at..].copy_from_slice(gram.upper(at)));
        let is_resolved = |at: usize| factor.row(at)[0].powi(2) > RESOLVED * gram.upper(at)[0];
        (factor.is_definite() && (0..size).all(is_resolved)).then_some(())?;

        let upper = |row: usize, column: usize| {
            column.checked_sub(row).map_or(0.0, |at| factor.row(row)[at])
        };
        let matrix = Dense::from_rows(Shape::new(columns + 1, columns), |row, out: &mut [f64]| {
            out.iter_mut().enumerate().for_each(|(at, out)| *out = upper(first + row, first + at));
        });
        let shift = |at: usize| design.level * upper(0, at) / upper(0, 0);
        let means = design.means.iter().enumerate().map(|(at, mean)| mean + shift(at + 1));
        Some(Self {
            matrix: matrix.ok()?,
            observations: (first..size).map(|row| upper(row, size - 1)).collect(),
            means: design.has_intercept().then(|| (means.collect(), centre + shift(size - 1))),
        })
    }

    /// The objective on the new rows, which has the same value at the best intercept.
    pub fn objective<'a>(&'a self, whole: &Objective<'a>) -> Option<Objective<'a>> {
        let costs = LossDenoiser::new(*whole.costs.loss(), &self.observations).ok()?;
        let (regulariser, strength) = (whole.regulariser.clone(), whole.strength);
        Some(Objective { matrix: &self.matrix, costs, regulariser, strength, has_intercept: false })
    }

    pub fn intercept(&self, estimate: &[f64]) -> f64 {
        self.means.as_ref().map_or(0.0, |(columns, target)| target - dot(columns, estimate))
    }

    /// Gives a solution on the new rows the intercept and the rows of the `whole` objective.
    pub fn restore(&self, whole: &Objective<'_>, solution: &mut Solution) {
        solution.intercept = self.intercept(&solution.estimate);
        let (costs, mut mean) = (&whole.costs, solution.project_means(whole.matrix));
        let score = |(row, z): (usize, &f64)| costs.weight(row) * (costs.observations()[row] - z);
        solution.scores = mean.iter().enumerate().map(score).collect();
        mean.iter_mut().zip(&solution.scores).for_each(|(z, score)| *z -= score);
        solution.projections = Beliefs { variance: vec![1.0; mean.len()], mean };
    }
}
