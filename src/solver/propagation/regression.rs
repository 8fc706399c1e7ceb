//! Gaussian linear regression with a variance for each coefficient and a precision for each row.
//!
//! Let `B` hold the lines of the shorter side, `L` the weights of the longer and `S` its own. The
//! matrix `B L B^T + S^-1` is then the posterior precision if the matrix is tall, and the covariance
//! of the observations if it is wide, so one factor serves both.

use std::sync::OnceLock;

use rayon::prelude::*;

use crate::Result;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::numeric::vector::{add_scaled, common_size, mean, product, squared_norm};
use crate::operator::{Dense, Operator, Order, Side, products};
use crate::solver::Beliefs;

/// A leverage is not resolved nearer than this to 0 or 1.
const RESOLUTION: f64 = 1e-14;

/// The lines that are whitened at once hold about this many entries, and are at least this many.
const BATCH_ENTRIES: usize = 1 << 15;
const BATCH_LINES: usize = 256;

/// Gaussian stand-ins for the channel and for the prior.
#[derive(Clone, Debug)]
pub(super) struct Sites {
    pub means: [Vec<f64>; 2],
    /// The rows' precisions, and the coefficients' variances.
    pub weights: [Vec<f64>; 2],
}

/// A dense copy of a matrix, in which the lines of the shorter side are contiguous.
pub(crate) struct Table {
    matrix: Dense<'static, f64>,
    short: Side,
    /// The mean squared norm of a row.
    pub row_power: f64,
    /// The Gram matrix of the shorter side, for when the longer has equal weights.
    gram: OnceLock<Gram>,
}

impl Table {
    pub fn new(matrix: &dyn Operator) -> Result<Self> {
        if matrix.split().is_some() {
            let reason = "expectation propagation would copy a distributed matrix to every rank";
            return Err(crate::Error::Unsupported { reason });
        }
        let shape = matrix.shape();
        let short = if shape.rows < shape.columns { Side::Rows } else { Side::Columns };
        let count = shape.count(short);
        // Beside the copy go the Gram matrix, its factor and its inverse.
        let room = count as f64 * (shape.count(short.other()) + 4 * count) as f64;
        let mut entries = vec![0.0; shape.with_room_for::<f64>(room)?.fitting::<f64>()?];
        matrix.copy_lines(short, &(0..count).collect::<Vec<_>>(), &mut entries);
        let row_power = squared_norm(&entries) / shape.rows as f64;
        if !row_power.is_normal() {
            return Err(crate::Error::MatrixScale {
                mean_square: row_power / shape.columns as f64,
            });
        }
        let order = Order::from_major(short);
        let matrix = Dense::unmeasured(entries, shape, order);
        Ok(Self { matrix, short, row_power, gram: OnceLock::new() })
    }

    pub fn matrix(&self) -> &dyn Operator {
        &self.matrix
    }

    fn counts(&self) -> [usize; 2] {
        [self.short, self.short.other()].map(|side| self.matrix.shape().count(side))
    }

    fn weighted_gram(&self, weights: &[f64]) -> Gram {
        let mut gram = Gram::default();
        gram.extend_weighted(self.matrix.entries(), weights);
        gram
    }
}

/// The posterior under some [`Sites`].
pub(crate) struct Regression<'a> {
    table: &'a Table,
    sites: Sites,
    factor: Cholesky,
}

impl<'a> Regression<'a> {
    pub(super) fn new(table: &'a Table, sites: Sites) -> Self {
        let (own, long) = (&sites.weights[table.short], &sites.weights[table.short.other()]);
        let weighted;
        let (gram, gain) = match common_size(long) {
            Some(gain) => {
                (table.gram.get_or_init(|| table.weighted_gram(&vec![1.0; long.len()])), gain)
            }
            None => {
                weighted = table.weighted_gram(long);
                (&weighted, 1.0)
            }
        };
        let factor = Cholesky::new(own.len(), |at, row| {
            row.iter_mut().zip(gram.row(at)).for_each(|(out, entry)| *out = gain * entry);
            row[at] = row[at] * (1.0 + RESOLUTION) + own[at].recip();
        });
        Self { table, sites, factor }
    }

    /// The precision with which each row measures its projection.
    pub fn row_precisions(&self) -> &[f64] {
        &self.sites.weights[Side::Rows]
    }

    /// The prior variance of each coefficient.
    pub fn column_variances(&self) -> &[f64] {
        &self.sites.weights[Side::Columns]
    }

    /// The number of rows on which each coefficient rests, in effect. It is at least 1.
    pub fn bearing_rows(&self) -> Vec<f64> {
        let (precisions, [_, length]) = (self.row_precisions(), self.table.counts());
        let mut sums = vec![[0.0; 2]; self.column_variances().len()];
        for (line, entries) in self.table.matrix.entries().chunks(length).enumerate() {
            for (at, entry) in entries.iter().enumerate() {
                let (row, column) =
                    if self.table.short == Side::Rows { (line, at) } else { (at, line) };
                let share = entry * entry * precisions[row];
                sums[column] = [sums[column][0] + share, sums[column][1] + share * share];
            }
        }
        sums.iter().map(|[sum, squares]| (sum / squares * sum).max(1.0)).collect()
    }

    /// The posterior covariance of the coefficients, times `vector`.
    pub fn covariance_times(&self, vector: &[f64]) -> Vec<f64> {
        if self.table.short == Side::Columns {
            return self.solved(vector.to_vec());
        }
        let mut image = product(&self.sites.weights[Side::Columns], vector);
        let explained = self.shift(products(self.table.matrix(), Side::Rows, &image));
        add_scaled(&mut image, -1.0, &explained);
        image
    }

    /// What everything but its own site says of each projection and each coefficient. Without
    /// `each_row`, the rows share their mean leverage, which saves a pass over a tall matrix.
    pub fn cavities(&self, each_row: bool) -> [Beliefs; 2] {
        let (matrix, Sites { means: [targets, centres], weights: [precisions, variances] }) =
            (self.table.matrix(), &self.sites);
        let mut misfits = targets.clone();
        add_scaled(&mut misfits, -1.0, &products(matrix, Side::Rows, centres));
        let shift = self.shift(misfits.clone());
        add_scaled(&mut misfits, -1.0, &products(matrix, Side::Rows, &shift));

        let [rows, columns] = self.leverages(each_row);
        let row = |(at, (leverage, rest)): (usize, (f64, f64))| {
            (targets[at] - misfits[at] / rest, leverage / rest / precisions[at])
        };
        let column = |(at, (leverage, rest)): (usize, (f64, f64))| {
            (centres[at] + shift[at] / leverage, variances[at] * rest / leverage)
        };
        let sides: [(Vec<f64>, Vec<f64>); 2] = [
            rows.into_iter().enumerate().map(row).unzip(),
            columns.into_iter().enumerate().map(column).unzip(),
        ];
        sides.map(|(mean, variance)| Beliefs { mean, variance })
    }

    fn solved(&self, mut vector: Vec<f64>) -> Vec<f64> {
        self.factor.solve(&mut vector);
        vector
    }

    /// The change in the coefficients that these misfits of the rows call for.
    fn shift(&self, misfits: Vec<f64>) -> Vec<f64> {
        let (matrix, [precisions, variances]) = (self.table.matrix(), &self.sites.weights);
        match self.table.short {
            Side::Columns => {
                self.solved(products(matrix, Side::Columns, &product(precisions, &misfits)))
            }
            Side::Rows => {
                product(variances, &products(matrix, Side::Columns, &self.solved(misfits)))
            }
        }
    }

    /// Each line's leverage, and one less it.
    fn leverages(&self, each_row: bool) -> [Vec<(f64, f64)>; 2] {
        let (short, [count, length]) = (self.table.short, self.table.counts());
        let ratios = self.forms(count, |line, first, out| {
            out.iter_mut().zip(first..).for_each(|(out, at)| *out = f64::from(at == line));
        });
        let rests: Vec<f64> =
            ratios.iter().zip(&self.sites.weights[short]).map(|(form, own)| form / own).collect();
        let long = if each_row || short == Side::Rows {
            let forms = self.forms(length, |line, first, out| {
                out.copy_from_slice(
                    &self.table.matrix.entries()[line * length + first..][..out.len()],
                );
            });
            product(&forms, &self.sites.weights[short.other()])
        } else {
            // The leverages of the two sides have the same sum.
            vec![(1.0 - mean(&rests)) * count as f64 / length as f64; length]
        };
        let resolved = |share: f64| if share < RESOLUTION { RESOLUTION } else { share };
        let mut sides = [Vec::new(), Vec::new()];
        sides[short] = rests.iter().map(|&rest| (resolved(1.0 - rest), rest.max(1e-200))).collect();
        sides[short.other()] =
            long.iter().map(|&own| (resolved(own), resolved(1.0 - own))).collect();
        sides
    }

    /// The quadratic forms, under the factor's inverse, of the `length` columns of the matrix whose
    /// rows `read(line, first, out)` writes from position `first`.
    fn forms(&self, length: usize, read: impl Fn(usize, usize, &mut [f64]) + Sync) -> Vec<f64> {
        let count = self.table.counts()[0];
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
