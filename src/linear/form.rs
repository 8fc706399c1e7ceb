//! The forms of a system, what each costs, and the limits on factorising.

use crate::memory::has_room;
use crate::operator::{Operator, Shape, Side};

/// Past this many lines on the shorter side, a stored matrix is quicker to iterate on than to
/// factorise. An operator that is not stored has a lower limit, as its lines take products.
pub(super) const FACTORISED_LINES: usize = 16_000;
const FACTORISED_IMPLICIT_LINES: usize = 2_500;

/// The random vectors behind the iterative form's estimates, unless the user says otherwise.
pub(super) const PROBES: usize = 64;

/// The steps that a solve by conjugate gradients is assumed to take.
const TYPICAL_STEPS: f64 = 100.0;

/// How a [`System`](super::System) is inverted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// A Cholesky factor on the shorter side, which each new ridge renews.
    Cholesky,
    /// The singular vectors, which serve every ridge.
    Spectral,
    /// Conjugate gradients, with random probes for all but solves. It needs only products.
    Iterative,
}

/// The floating-point operations and the memory that a [`Form`] needs for a dense matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// Operations that are needed once.
    pub setup: f64,
    /// Operations at each ridge, for a solve, the leverages and the diagonal of the inverse.
    pub each_ridge: f64,
    /// The most memory that is held at once, beside the matrix itself.
    pub bytes: f64,
}

impl Cost {
    /// All the operations for this many ridges.
    pub fn operations(self, ridges: usize) -> f64 {
        self.setup + ridges as f64 * self.each_ridge
    }
}

impl Form {
    /// The exact form with the fewest operations for this many ridges, of those that are
    /// affordable, or else the iterative one.
    pub fn choose(matrix: &dyn Operator, ridges: usize) -> Self {
        let operations = |form: &Self| form.cost(matrix.shape()).operations(ridges);
        [Self::Cholesky, Self::Spectral]
            .into_iter()
            .filter(|form| form.is_affordable(matrix))
            .min_by(|left, right| operations(left).total_cmp(&operations(right)))
            .unwrap_or(Self::Iterative)
    }

    /// The cost, from the shape alone. That of the iterative form assumes 100 steps to a solve.
    pub fn cost(self, shape: Shape) -> Cost {
        let [short, long] = [shape.rows.min(shape.columns), shape.rows.max(shape.columns)];
        let (short, long) = (short as f64, long as f64);
        let (entries, square) = (short * long, short * short);
        let (gram, cube) = (square * long, square * short);
        let (setup, each_ridge, values) = match self {
            // Beside the copy go the Gram matrix, its factor and its inverse.
            Self::Cholesky => (gram, gram + 4.0 / 3.0 * cube, entries + 4.0 * square),
            Self::Spectral => {
                (3.0 * gram + 9.0 * cube, 8.0 * (entries + square), 2.0 * entries + 4.0 * square)
            }
            Self::Iterative => {
                (3.0 * entries, (PROBES + 1) as f64 * TYPICAL_STEPS * 4.0 * entries, 16.0 * long)
            }
        };
        Cost { setup, each_ridge, bytes: values * size_of::<f64>() as f64 }
    }

    /// Whether this form suits the matrix's size and the free memory. The iterative one always does.
    ///
    /// The others need a matrix that is not distributed, with at most 16,000 lines on its shorter
    /// side, or 2,500 if it is not [stored](Operator::stored).
    pub fn is_affordable(self, matrix: &dyn Operator) -> bool {
        self == Self::Iterative
            || (is_worth_factorising(matrix) && has_room(self.cost(matrix.shape()).bytes))
    }
}

pub(super) fn is_worth_factorising(matrix: &dyn Operator) -> bool {
    let Shape { rows, columns } = matrix.shape();
    let most = if matrix.stored().is_some() { FACTORISED_LINES } else { FACTORISED_IMPLICIT_LINES };
    matrix.split().is_none() && rows.min(columns) <= most
}

/// The side with fewer lines, or the rows of a square.
pub(super) fn shorter_side(shape: Shape) -> Side {
    if shape.rows <= shape.columns { Side::Rows } else { Side::Columns }
}
