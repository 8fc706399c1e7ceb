//! A matrix as a perceptron sees it, where the size of a row does not matter.

use std::slice::Chunks;

use crate::Result;
use crate::error::matrix_entry;
use crate::numeric::vector::add_scaled;
use crate::operator::{Operator, Side};

/// A projection above this counts as +1, so that rounding cannot break an exact tie.
pub(super) const TIE: f64 = -1e-12;

/// The columns, one after another.
pub(super) struct Columns {
    pub rows: usize,
    pub entries: Vec<f64>,
}

impl Columns {
    pub fn of(matrix: &dyn Operator) -> Result<Self> {
        let shape = matrix.shape();
        let (rows, mut entries) = (shape.rows, vec![0.0; shape.fitting::<f64>()?]);
        matrix.copy_lines(Side::Columns, &(0..shape.columns).collect::<Vec<_>>(), &mut entries);
        for (at, &entry) in entries.iter().enumerate() {
            matrix_entry(at % rows, at / rows, entry)?;
        }
        Ok(Self { rows, entries })
    }

    /// With each row scaled to a greatest entry of 1.
    pub fn levelled(mut self) -> Self {
        self.divide_rows(|size, entry| size.max(entry.abs()));
        self
    }

    pub fn iter(&self) -> Chunks<'_, f64> {
        self.entries.chunks(self.rows)
    }

    /// Divides each row that is not zero by its size, which `grow` builds up entry by entry.
    pub fn divide_rows(&mut self, grow: impl Fn(f64, f64) -> f64) {
        let mut sizes = vec![0.0; self.rows];
        for column in self.iter() {
            sizes.iter_mut().zip(column).for_each(|(size, &entry)| *size = grow(*size, entry));
        }
        for column in self.entries.chunks_mut(self.rows) {
            let divided = column.iter_mut().zip(&sizes).filter(|pair| *pair.1 > 0.0);
            divided.for_each(|(entry, size)| *entry /= size);
        }
    }

    /// The projections of the rows on some weights.
    pub fn project(&self, weights: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let mut projections = vec![0.0; self.rows];
        for (column, weight) in self.iter().zip(weights) {
            add_scaled(&mut projections, weight, column);
        }
        projections
    }
}

/// Scales values to a greatest size of 1, so that their squares cannot underflow. It returns the
/// size that they had.
pub(super) fn level(values: &mut [f64]) -> f64 {
    let size = values.iter().fold(0.0, |size, value| value.abs().max(size));
    if size > 0.0 {
        values.iter_mut().for_each(|value| *value /= size);
    }
    size
}

/// The number of labels that differ from the signs of the projections.
#[inline]
pub(super) fn errors(labels: &[f64], projections: impl Iterator<Item = f64>) -> usize {
    labels.iter().zip(projections).map(|(&y, z)| usize::from((y > 0.0) != (z > TIE))).sum()
}

/// The correlation with the labels of a classifier that gets `errors` of `rows` wrong.
pub(super) fn score(errors: usize, rows: usize) -> f64 {
    1.0 - 2.0 * errors as f64 / rows as f64
}
