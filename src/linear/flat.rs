//! Coefficients with a flat or nearly flat prior, such as an intercept.
//!
//! Their variance would swamp `A D^-1 A^T`. So a form holds them at zero, and they come back
//! through their Schur complement `S`: the inverse gains `U S^-1 U^T`, where each column of `U` is
//! a unit of one such coefficient, less what the others can do to imitate it.

use super::cholesky::{Line, RESOLUTION};
use super::inverse::{Inverse, Weights, is_live};
use super::squares::Squares;
use crate::linalg::cholesky::Cholesky;
use crate::numeric::vector::{add_scaled, dot, product, sum_over};
use crate::operator::{Operator, Side, products};

/// Up to `MOST_VAGUE` finite variances are set apart, if they outweigh the rest by `DOMINANCE`.
const MOST_VAGUE: usize = 64;
const DOMINANCE: f64 = 1e5;

/// The columns to set apart, and the weights with those held at zero.
pub(super) fn set_apart(matrix: &dyn Operator, weights: &Weights) -> (Vec<usize>, Weights) {
    let [precisions, variances] = weights;
    let squares = Squares::new(matrix, precisions).values;
    let (mut flat, mut others): (Vec<usize>, Vec<usize>) =
        (0..variances.len()).partition(|&at| variances[at].is_infinite());
    // Each column's share of the trace of `I + W A D^-1 A^T`, from the least.
    let share = |at: usize| variances[at] * squares[at];
    others.sort_unstable_by(|&left, &right| share(left).total_cmp(&share(right)));
    let (rows, mut below) = (precisions.len() as f64, 0.0);
    let first = others.len().saturating_sub(MOST_VAGUE);
    let gap = others.iter().enumerate().position(|(place, &at)| {
        let is_gap = place >= first && share(at) > DOMINANCE * (1.0 + below / rows);
        below += share(at);
        is_gap
    });
    flat.extend(&others[gap.unwrap_or(others.len())..]);
    let mut held = weights.clone();
    flat.iter().for_each(|&at| held[Side::Columns][at] = 0.0);
    (flat, held)
}

#[derive(Default)]
pub(super) struct Flat {
    pub columns: Vec<usize>,
    /// For each of those, a column of `A U S^-1/2` and the same column of `U S^-1/2`.
    vectors: Vec<[Vec<f64>; 2]>,
    pub log_determinant: f64,
}

impl Flat {
    /// What these `columns` add to an `inverse` that holds them at zero.
    pub fn new(
        columns: Vec<usize>,
        inverse: &dyn Inverse,
        matrix: &dyn Operator,
        [precisions, variances]: [&[f64]; 2],
    ) -> Self {
        if columns.is_empty() {
            return Self::default();
        }
        let (rows, width) = (precisions.len(), precisions.len() + variances.len());
        let mut stacked = Vec::with_capacity(columns.len() * width);
        for &column in &columns {
            let mut direction = vec![0.0; variances.len()];
            direction[column] = 1.0;
            let imitation = inverse.fit(&products(matrix, Side::Rows, &direction));
            add_scaled(&mut direction, -1.0, &imitation);
            stacked.extend(products(matrix, Side::Rows, &direction));
            stacked.extend(direction);
        }
        // As `U^T H U`, the complement is a sum of squares, in which nothing cancels.
        let prior = |&variance: &f64| if is_live(variance) { variance.recip() } else { 0.0 };
        let metric: Vec<f64> =
            precisions.iter().copied().chain(variances.iter().map(prior)).collect();
        let complement = Cholesky::new(columns.len(), |at, row| {
            let weighted = product(&metric, &stacked[at * width..][..width]);
            let others = row.iter_mut().zip(stacked.chunks(width));
            others.for_each(|(out, other)| *out = dot(&weighted, other));
        });
        complement.whiten(&mut stacked, width);
        let vectors =
            stacked.chunks(width).map(|line| [line[..rows].to_vec(), line[rows..].to_vec()]);
        Self { columns, vectors: vectors.collect(), log_determinant: complement.log_determinant() }
    }

    /// Completes the product of the inverse with `vector`, or on the side of the rows, with
    /// `A^T vector`.
    pub fn complete(&self, side: Side, vector: &[f64], mut solution: Vec<f64>) -> Vec<f64> {
        for pair in &self.vectors {
            add_scaled(&mut solution, dot(&pair[side], vector), &pair[Side::Columns]);
        }
        solution
    }

    /// What the posterior variance of a projection or of a coefficient gains.
    pub fn variance(&self, side: Side, at: usize) -> f64 {
        sum_over(self.vectors.len(), |index| self.vectors[index][side][at].powi(2))
    }

    pub fn complete_rows(&self, lines: &mut [Line], precisions: &[f64]) {
        if self.columns.is_empty() {
            return;
        }
        for (at, (line, precision)) in lines.iter_mut().zip(precisions).enumerate() {
            let gain = self.variance(Side::Rows, at);
            let (variance, rest) = (line.variance + gain, line.rest - precision * gain);
            let rest = rest.max(RESOLUTION * line.rest);
            *line = Line { leverage: precision * variance, rest, slope: variance, variance };
        }
    }

    pub fn complete_columns(&self, lines: &mut [Line], matrix: &dyn Operator, weights: &Weights) {
        let [precisions, variances] = weights;
        for [image, direction] in &self.vectors {
            let overlaps = products(matrix, Side::Columns, &product(precisions, image));
            for (at, (line, &prior)) in lines.iter_mut().zip(variances).enumerate() {
                let overlap = if is_live(prior) { direction[at] / prior } else { overlaps[at] };
                line.slope = (line.slope - overlap * overlap).max(RESOLUTION * line.slope);
                line.variance += direction[at] * direction[at];
                line.leverage = prior * line.slope;
                line.rest += direction[at] * overlap;
            }
        }
        for &at in &self.columns {
            let (variance, prior) = (lines[at].variance, variances[at]);
            let (leverage, rest) = (1.0 - variance / prior, variance / prior);
            lines[at] = Line { leverage, rest, slope: leverage / prior, variance };
        }
    }
}
