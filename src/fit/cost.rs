//! What a matrix's size allows.

use crate::operator::{Operator, Shape, can_copy_columns};

/// Below the first cost, expectation propagation is run without asking whether it is needed. Above
/// the second it is never run.
pub(super) const CHEAP: f64 = 3e8;
pub(super) const AFFORDABLE: f64 = 6e10;

/// A matrix that is sparse or implicit is copied only if it has at most this many entries.
const COPIED_ENTRIES: f64 = 2e7;

/// With so few columns, a factorisation costs little more than reading the matrix.
const FEW_COLUMNS: usize = 64;

pub(super) fn has_few_rows(shape: Shape) -> bool {
    shape.rows < 2 * shape.columns
}

pub(super) fn can_copy(matrix: &dyn Operator) -> bool {
    let Shape { rows, columns } = matrix.shape();
    (matrix.stored().is_some() || rows as f64 * columns as f64 <= COPIED_ENTRIES)
        && matrix.split().is_none()
        && can_copy_columns::<f64>(matrix, columns)
}

/// The multiplications, roughly, in an iteration of expectation propagation beyond a few passes over
/// the matrix. A tall one under Gaussian noise keeps its Gram matrix.
pub(super) fn of_iteration(shape: Shape, is_gaussian: bool) -> f64 {
    if is_gaussian && shape.rows >= shape.columns {
        of_factorisation(Shape::new(shape.columns, shape.columns))
    } else {
        of_factorisation(shape)
    }
}

/// The same for finding every leverage.
pub(super) fn of_factorisation(Shape { rows, columns }: Shape) -> f64 {
    if columns <= FEW_COLUMNS {
        return 0.0;
    }
    rows as f64 * columns as f64 * rows.min(columns) as f64
}
