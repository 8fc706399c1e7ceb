//! A dense copy of a matrix, for the forms that factorise.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::Form;
use crate::linalg::gram::{Gram, weighted_positions};
use crate::numeric::vector::squared_norm;
use crate::operator::{Dense, Operator, Order, Shape, Side};
use crate::{Error, Result};

/// A dense matrix, read by the lines of its shorter side.
pub(crate) struct Table {
    matrix: Dense<'static, f64>,
    pub(super) short: Side,
    /// The mean squared norm of a row.
    pub row_power: f64,
    /// The Gram matrix of the shorter side, for when the longer has equal weights.
    gram: OnceLock<Gram>,
}

impl Table {
    /// Copies a matrix, if there is room to factorise it too.
    pub fn new(matrix: &dyn Operator) -> Result<Self> {
        if matrix.split().is_some() {
            let reason = "expectation propagation would copy a distributed matrix to every rank";
            return Err(Error::Unsupported { reason });
        }
        let (shape, short) = (matrix.shape(), factorised_side(matrix.shape()));
        shape.with_room_for::<u8>(Form::Cholesky.cost(shape).bytes)?;
        let entries = copy(matrix, short)?;
        Self::from_dense(Dense::unmeasured(entries, shape, Order::from_major(short)))
    }

    /// Takes over a matrix in either order. It is read fastest if the lines of its shorter side
    /// are contiguous.
    pub fn from_dense(matrix: Dense<'static, f64>) -> Result<Self> {
        let shape = matrix.shape();
        let row_power = squared_norm(matrix.entries()) / shape.rows as f64;
        if !row_power.is_normal() {
            return Err(Error::MatrixScale { mean_square: row_power / shape.columns as f64 });
        }
        Ok(Self { matrix, short: factorised_side(shape), row_power, gram: OnceLock::new() })
    }

    pub fn matrix(&self) -> &dyn Operator {
        &self.matrix
    }

    /// The numbers of lines on the shorter side and on the longer.
    pub(super) fn counts(&self) -> [usize; 2] {
        [self.short, self.short.other()].map(|side| self.matrix.shape().count(side))
    }

    /// Writes a line of the shorter side, from position `first`.
    pub(super) fn read(&self, line: usize, first: usize, out: &mut [f64]) {
        let ([count, length], entries) = (self.counts(), self.matrix.entries());
        if self.matrix.order().major() == self.short {
            out.copy_from_slice(&entries[line * length + first..][..out.len()]);
        } else {
            let across = entries[first * count + line..].iter().step_by(count);
            out.iter_mut().zip(across).for_each(|(out, entry)| *out = *entry);
        }
    }

    pub(super) fn gram(&self) -> &Gram {
        self.gram.get_or_init(|| self.weighted_gram(&vec![1.0; self.counts()[1]]))
    }

    pub(super) fn weighted_gram(&self, weights: &[f64]) -> Gram {
        let (mut gram, count, entries) = (Gram::default(), self.counts()[0], self.matrix.entries());
        if self.matrix.order().major() == self.short {
            gram.extend_weighted(entries, weights);
            return gram;
        }
        let live = weighted_positions(weights);
        gram.extend(count, live.len(), |line, first, out| {
            let places = out.iter_mut().zip(&live[first..]);
            places.for_each(|(out, &(at, root))| *out = root * entries[at * count + line]);
        });
        gram
    }
}

/// A square matrix is factorised by its columns, which allows any of them a flat prior.
fn factorised_side(shape: Shape) -> Side {
    if shape.rows < shape.columns { Side::Rows } else { Side::Columns }
}

/// All the lines of one side, one after another.
fn copy(matrix: &dyn Operator, side: Side) -> Result<Vec<f64>> {
    let mut entries = vec![0.0; matrix.shape().fitting::<f64>()?];
    matrix.copy_lines(side, &(0..matrix.shape().count(side)).collect::<Vec<_>>(), &mut entries);
    Ok(entries)
}

/// The same, with each row and column multiplied by its entry of `scales`.
pub(super) fn scaled_copy(
    matrix: &dyn Operator,
    side: Side,
    scales: &[Vec<f64>; 2],
) -> Result<Vec<f64>> {
    let (mut entries, across) = (copy(matrix, side)?, &scales[side.other()]);
    entries.par_chunks_mut(across.len()).zip(&scales[side]).for_each(|(line, own)| {
        line.iter_mut().zip(across).for_each(|(entry, other)| *entry *= own * other);
    });
    Ok(entries)
}
