//! The weighted Gram matrix of the columns, on a set of rows that changes a few at a time.

use crate::linalg::cholesky::Cholesky;
use crate::linalg::symmetric::Symmetric;
use crate::numeric::vector::rescale;
use crate::operator::{Operator, Side};

/// The rows that are copied at once.
const PANEL: usize = 256;

pub(crate) struct SubsetGram {
    sum: Symmetric,
    has: Vec<bool>,
}

impl SubsetGram {
    /// That of no rows.
    pub fn new(matrix: &dyn Operator) -> Self {
        let shape = matrix.shape();
        Self { sum: Symmetric::zero(shape.columns), has: vec![false; shape.rows] }
    }

    /// Adds or takes away rows, each with its `weight`, until it has those that are `wanted`.
    pub fn select(
        &mut self,
        matrix: &dyn Operator,
        weight: impl Fn(usize) -> f64,
        wanted: &[bool],
    ) {
        let (width, mut panel) = (matrix.shape().columns, Vec::new());
        for is_added in [true, false] {
            let is_changed = |&row: &usize| {
                wanted[row] == is_added && self.has[row] != is_added && weight(row) > 0.0
            };
            for rows in Vec::from_iter((0..wanted.len()).filter(is_changed)).chunks(PANEL) {
                panel.resize(rows.len() * width, 0.0);
                matrix.copy_lines(Side::Rows, rows, &mut panel);
                let lines = panel.chunks_mut(width).zip(rows).filter(|line| weight(*line.1) != 1.0);
                lines.for_each(|(line, &row)| rescale(line, weight(row).sqrt()));
                self.sum.add_squares(&panel, is_added);
            }
        }
        self.has.copy_from_slice(wanted);
    }

    /// The factor of some of them, each times its gain, plus a `diagonal`.
    pub fn factorise(parts: [(&Self, f64); 2], diagonal: &[f64]) -> Cholesky {
        let [(one, first), (other, second)] = parts;
        Cholesky::new(diagonal.len(), |at, row| {
            let pairs = one.sum.upper(at).iter().zip(other.sum.upper(at));
            row[at..].iter_mut().zip(pairs).for_each(|(out, (a, b))| *out = first * a + second * b);
            row[at] += diagonal[at];
        })
    }
}
