//! The Cholesky form.
//!
//! Let `B` hold the lines of the shorter side, `L` the weights of the longer and `S` its own. The
//! matrix `B L B^T + S^-1` is then the posterior precision if the matrix is tall, and the covariance
//! of the observations if it is wide, so one factor serves both. A weight of zero in `S` gives an
//! infinite pivot, which leaves its line out.

use std::borrow::Borrow;

use rayon::prelude::*;

use super::Table;
use super::inverse::{Inverse, Weights, is_live, log_product};
use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::numeric::vector::{add_scaled, common_size, product, rescale};
use crate::operator::{Side, products};

/// The share of a sum that rounding may hide.
pub(super) const RESOLUTION: f64 = 1e-14;

/// A smaller leverage has too few digits when it is found as one less its complement.
const FAINT: f64 = 1e-10;

/// The lines that are whitened at once hold about this many entries, and are at least this many.
const BATCH_ENTRIES: usize = 1 << 15;
const BATCH_LINES: usize = 256;

/// How a row or a column stands in the posterior.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub leverage: f64,
    /// One less the leverage, without cancellation where that can be avoided.
    pub rest: f64,
    /// The leverage for each unit of the line's weight, which has a limit at a weight of zero.
    pub slope: f64,
    /// The posterior variance of the row's projection, or of the column's coefficient.
    pub variance: f64,
}

/// On a wide matrix, the variances must be finite.
pub(super) struct Factored<T> {
    table: T,
    /// The variances here are already divided by the ridge.
    weights: Weights,
    ridge: f64,
    /// `B L B^T` is `gain` times this, or times the table's own if `L` is a scalar.
    weighted: Option<Gram>,
    gain: f64,
    factor: Cholesky,
}

impl<T: Borrow<Table> + Send + Sync> Factored<T> {
    pub fn new(table: T, weights: Weights) -> Self {
        let lines: &Table = table.borrow();
        let long = &weights[lines.short.other()];
        let (weighted, gain) = match common_size(long) {
            Some(gain) => (None, gain),
            None => (Some(lines.weighted_gram(long)), 1.0),
        };
        let gram = weighted.as_ref().unwrap_or_else(|| lines.gram());
        let factor = factorise(gram, gain, &weights[lines.short]);
        Self { table, weights, ridge: 1.0, weighted, gain, factor }
    }

    pub fn table(&self) -> &Table {
        self.table.borrow()
    }

    fn gram(&self) -> &Gram {
        self.weighted.as_ref().unwrap_or_else(|| self.table().gram())
    }

    fn solved(&self, mut vector: Vec<f64>) -> Vec<f64> {
        self.factor.solve(&mut vector);
        vector
    }

    pub fn lines(&self, side: Side) -> Vec<Line> {
        if side == self.table().short { self.short_lines() } else { self.long_lines() }
    }

    fn long_lines(&self) -> Vec<Line> {
        let (table, side) = (self.table(), self.table().short.other());
        let slopes = self.forms(table.counts()[1], |line, first, out| table.read(line, first, out));
        let line = |(&slope, &weight): (&f64, &f64)| {
            let rest = (1.0 - weight * slope).max(RESOLUTION);
            Line { leverage: weight * slope, rest, slope, variance: [slope, weight * rest][side] }
        };
        slopes.iter().zip(&self.weights[side]).map(line).collect()
    }

    fn short_lines(&self) -> Vec<Line> {
        let (side, gram) = (self.table().short, self.gram());
        let own = &self.weights[side];
        let diagonal = self.forms(own.len(), |line, first, out| {
            out.iter_mut().zip(first..).for_each(|(out, at)| *out = f64::from(at == line));
        });
        let line = |(&entry, &weight): (&f64, &f64)| {
            let rest = if is_live(weight) { (entry / weight).max(1e-200) } else { 1.0 };
            let slope = (1.0 - rest) / weight;
            Line { leverage: 1.0 - rest, rest, slope, variance: [slope, entry][side] }
        };
        let mut lines: Vec<Line> = diagonal.iter().zip(own).map(line).collect();

        // With `G = B L B^T` and the factorised `F`, the slopes are the diagonal of `G - G F^-1 G`.
        let faint: Vec<usize> = (0..own.len()).filter(|&at| lines[at].leverage < FAINT).collect();
        let explained = self.forms(faint.len(), |line, first, out| {
            let row = gram.row(line);
            out.iter_mut().zip(&faint[first..]).for_each(|(out, &at)| *out = self.gain * row[at]);
        });
        for (at, explained) in faint.into_iter().zip(explained) {
            let (line, total) = (&mut lines[at], self.gain * gram.row(at)[at]);
            line.slope = (total - explained).max(RESOLUTION * total);
            line.leverage = own[at] * line.slope;
            line.variance = [line.slope, line.variance][side];
        }
        lines
    }

    /// The quadratic forms, under the factor's inverse, of the `length` columns of the matrix whose
    /// rows `read(line, first, out)` writes from position `first`.
    fn forms(&self, length: usize, read: impl Fn(usize, usize, &mut [f64]) + Sync) -> Vec<f64> {
        let count = self.table().counts()[0];
        let (batch, mut forms) = (BATCH_LINES.max(BATCH_ENTRIES / count), vec![0.0; length]);
        forms.par_chunks_mut(batch).enumerate().for_each(|(index, forms)| {
            let width = forms.len();
            let mut white = vec![0.0; count * width];
            white.chunks_mut(width).enumerate().for_each(|(at, out)| read(at, index * batch, out));
            self.factor.whiten(&mut white, width);
            for line in white.chunks(width) {
                forms.iter_mut().zip(line).for_each(|(form, entry)| *form += entry * entry);
            }
        });
        forms
    }
}

pub(super) fn factorise(gram: &Gram, gain: f64, own: &[f64]) -> Cholesky {
    Cholesky::new(own.len(), |at, row| {
        row.iter_mut().zip(gram.row(at)).for_each(|(out, entry)| *out = gain * entry);
        row[at] = row[at] * (1.0 + RESOLUTION) + own[at].recip();
    })
}

impl<T: Borrow<Table> + Send + Sync> Inverse for Factored<T> {
    fn set_ridge(&mut self, ridge: f64) {
        let (short, change) = (self.table().short, self.ridge / ridge);
        rescale(&mut self.weights[Side::Columns], change);
        if short == Side::Rows {
            self.gain *= change;
        }
        (self.ridge, self.factor) =
            (ridge, factorise(self.gram(), self.gain, &self.weights[short]));
    }

    fn solve(&self, vector: &[f64]) -> Vec<f64> {
        if self.table().short == Side::Columns {
            return self.solved(vector.to_vec());
        }
        let mut image = product(&self.weights[Side::Columns], vector);
        let explained = self.fit(&products(self.table().matrix(), Side::Rows, &image));
        add_scaled(&mut image, -1.0, &explained);
        image
    }

    fn fit(&self, targets: &[f64]) -> Vec<f64> {
        let [precisions, variances] = &self.weights;
        let back = |rows: &[f64]| products(self.table().matrix(), Side::Columns, rows);
        match self.table().short {
            Side::Columns => self.solved(back(&product(precisions, targets))),
            Side::Rows => product(variances, &back(&self.solved(targets.to_vec()))),
        }
    }

    fn diagonal(&self) -> Vec<f64> {
        self.lines(Side::Columns).iter().map(|line| line.variance).collect()
    }

    fn leverages(&self) -> Vec<f64> {
        self.lines(Side::Rows).iter().map(|line| line.leverage).collect()
    }

    fn log_determinant(&self) -> f64 {
        let (own, [precisions, variances]) = (self.factor.log_determinant(), &self.weights);
        match self.table().short {
            Side::Columns => own,
            Side::Rows => own + log_product(precisions) - log_product(variances),
        }
    }
}
