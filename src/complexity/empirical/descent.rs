//! Good spherical weights, by descending a smooth count of the errors while it sharpens.

use std::iter::repeat;

use rayon::prelude::*;

use super::signs::{Columns, errors, level, score};
use crate::linalg::product::multiply;
use crate::numeric::vector::{add_scaled, dot, squared_norm};

/// The sets of labels that share each matrix product.
pub(super) const BATCH: usize = 25;

const STEPS: i32 = 1000;

/// The width over which an error is blurred falls from the first of these to the second.
const WIDTHS: [f64; 2] = [0.5, 0.002];

const MOMENTUM: f64 = 0.8;

/// A column that keeps less than this share of its norm depends on earlier ones.
const DEPENDENT: f64 = 1e-9;

/// The rows in an orthonormal basis of the columns' span, each then scaled to norm 1. A perceptron
/// can label them just as it can the matrix, whatever the units of its columns.
pub(super) struct Span {
    columns: Columns,
    by_rows: Vec<f64>,
    rank: usize,
}

/// Scales a vector to norm 1, unless its norm is at most `least`.
fn normalise(vector: &mut [f64], least: f64) -> bool {
    let norm = squared_norm(vector).sqrt();
    if norm > least {
        vector.iter_mut().for_each(|entry| *entry /= norm);
    }
    norm > least
}

impl Span {
    pub fn of(mut columns: Columns) -> Self {
        let (rows, mut basis) = (columns.rows, Vec::new());
        for column in columns.entries.chunks_mut(rows) {
            level(column);
        }
        for column in columns.levelled().entries.chunks_mut(rows) {
            // A second pass removes what rounding left of the first.
            let mut is_new = basis.len() < rows * rows && normalise(column, 0.0);
            for least in [DEPENDENT, 0.5] {
                if is_new {
                    basis
                        .chunks(rows)
                        .for_each(|line| add_scaled(column, -dot(line, column), line));
                    is_new = normalise(column, least);
                }
            }
            basis.extend_from_slice(if is_new { column } else { &[] });
        }
        let (rank, mut columns) = (basis.len() / rows, Columns { rows, entries: basis });
        columns.divide_rows(f64::hypot);
        let entry = |at: usize| columns.entries[at % rank * rows + at / rank];
        Self { by_rows: (0..rank * rows).into_par_iter().map(entry).collect(), columns, rank }
    }

    /// The best score that is found for each set of `labels`, which follow one another.
    pub fn best_scores(&self, labels: &[f64]) -> Vec<f64> {
        let (rows, rank, count) = (self.columns.rows, self.rank, labels.len() / self.columns.rows);
        if rank == 0 {
            // With no weights at all, every prediction is +1.
            return labels.chunks(rows).map(|y| score(errors(y, repeat(0.0)), rows)).collect();
        }
        let mut fewest = vec![rows; count];
        let [mut weights, mut velocities, mut gradients] =
            [(); 3].map(|()| vec![0.0; count * rank]);
        let (mut pulls, spread) = (labels.to_vec(), (rank as f64).sqrt());
        for step in 0..STEPS {
            let width =
                WIDTHS[0] * (WIDTHS[1] / WIDTHS[0]).powf(f64::from(step) / f64::from(STEPS));
            multiply(count, rows, rank, &pulls, &self.by_rows, &mut gradients);
            let moving = weights.chunks_mut(rank).zip(velocities.chunks_mut(rank));
            for ((weights, velocity), gradient) in moving.zip(gradients.chunks_mut(rank)) {
                add_scaled(gradient, -dot(gradient, weights), weights);
                normalise(gradient, 0.0);
                velocity.iter_mut().zip(&*gradient).for_each(|(v, g)| *v = MOMENTUM * *v + g);
                add_scaled(weights, 0.3 * width, velocity);
                normalise(weights, 0.0);
            }
            multiply(count, rank, rows, &weights, &self.columns.entries, &mut pulls);
            // A pattern that is wrong pulls from further away, so that few are given up too soon.
            let rates = [spread / width, 0.5 * spread / width.powf(0.7)];
            for ((fewest, labels), pulls) in
                fewest.iter_mut().zip(labels.chunks(rows)).zip(pulls.chunks_mut(rows))
            {
                *fewest = errors(labels, pulls.iter().copied()).min(*fewest);
                for (pull, y) in pulls.iter_mut().zip(labels) {
                    let distance = *pull * if y * *pull > 0.0 { rates[0] } else { rates[1] };
                    *pull = y / (1.0 + distance * distance).powi(2);
                }
            }
            if fewest.iter().all(|&errors| errors == 0) {
                break;
            }
        }
        fewest.into_iter().map(|errors| score(errors, rows)).collect()
    }
}
