//! The choice of methods for a penalised estimate, and of what they may spend.

use super::gram_cost;
use crate::memory::has_room;
use crate::operator::{Operator, Shape, can_copy_columns};
use crate::solver::Method;

/// Below this many rows or columns, a matrix is too small for message passing to pay.
const LEAST_LINES: usize = 100;

/// Below this many, a factorisation is as quick as the dual ascent.
const DUAL_LINES: usize = 500;

/// The most entries that are copied from a matrix that is not stored densely, and from one that is.
const COPIED_ENTRIES: [usize; 2] = [1 << 25, 1 << 29];

/// The most columns whose Gram matrix coordinate descent keeps.
pub(crate) const GRAM_COLUMNS: usize = 8000;

/// Unless Newton's method costs this many reads of the matrix, it is not worth trying to beat.
const WORTHWHILE_READS: f64 = 100.0;

/// A factorisation of so many operations takes no time worth saving, and one of so many for each
/// entry of the matrix takes as long as solving five folds.
const INSTANT: f64 = 1e8;
const LEVERAGE_READS: f64 = 1000.0;

/// A way to minimise.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Choice {
    Passing(Method),
    Descent,
    DualAscent,
    Splitting,
    QuasiNewton,
    Newton,
}

/// What the choice depends on, beside the matrix.
pub(crate) struct Facts<'a> {
    pub has_gap: bool,
    /// Whether both parts are convex, and whether both are smooth.
    pub is_convex: bool,
    pub is_smooth: bool,
    /// Of the loss.
    pub is_square: bool,
    pub is_differentiable: bool,
    /// Of the penalty.
    pub is_sparse: bool,
    pub has_groups: bool,
    /// Whether more solves will follow, which repay a costly preparation.
    pub is_path: bool,
    /// Whether VAMP's linear step costs nothing to prepare.
    pub has_linear_step: bool,
    /// The number of coefficients that the start's pulls would move.
    pub pulled: &'a dyn Fn() -> usize,
    pub is_independent: &'a dyn Fn() -> bool,
}

/// The methods to try, each if the one before it hands over.
pub(crate) fn for_objective(
    asked: Method,
    matrix: &dyn Operator,
    facts: &Facts<'_>,
) -> Vec<Choice> {
    let shape = matrix.shape();
    let can_descend = facts.is_differentiable
        && !facts.has_groups
        && (facts.has_gap && facts.is_sparse || !facts.is_convex);
    let first = match asked {
        Method::Automatic => first_method(matrix, facts, can_descend),
        asked => asked,
    };
    let is_secant = match asked {
        Method::Automatic => newtons_reads(matrix, facts.is_square) >= WORTHWHILE_READS,
        asked => asked == Method::QuasiNewton,
    };
    let can_ascend = !facts.is_differentiable && facts.has_gap && !facts.is_sparse;
    let choices = [
        (Choice::Passing(first), matches!(first, Method::Gamp | Method::Vamp)),
        (Choice::Descent, can_descend && first != Method::Newton),
        (
            Choice::DualAscent,
            can_ascend
                && first == Method::CoordinateDescent
                && shape.rows.min(shape.columns) >= DUAL_LINES,
        ),
        (Choice::Splitting, can_ascend && asked != Method::Newton && can_split(asked, matrix)),
        (Choice::QuasiNewton, is_secant && facts.has_gap && facts.is_smooth),
        (Choice::Newton, true),
    ];
    choices.into_iter().filter_map(|(choice, is_wanted)| is_wanted.then_some(choice)).collect()
}

fn first_method(matrix: &dyn Operator, facts: &Facts<'_>, can_descend: bool) -> Method {
    let Shape { rows, columns } = matrix.shape();
    // The Gram matrix of this many columns costs as much as a run of GAMP.
    let few = 16 * columns.isqrt();
    let is_quick = || facts.is_path || (facts.pulled)() <= few;
    let is_descended =
        || matrix.sparse_entries().is_some() || matrix.stored().is_some() && is_quick();
    let is_large = rows.min(columns) >= LEAST_LINES;
    // A path of ridge regressions repays one factorisation.
    let is_ridge_path = || {
        let is_ridge = facts.is_square && facts.is_smooth && facts.has_gap;
        is_ridge
            && facts.is_path
            && matrix.stored().is_some()
            && can_copy_columns::<f64>(matrix, columns)
    };
    if !facts.is_convex || can_descend && is_descended() {
        Method::CoordinateDescent
    } else if facts.has_linear_step || is_large && is_ridge_path() {
        Method::Vamp
    } else if is_large && !facts.is_smooth && (facts.is_independent)() {
        Method::Gamp
    } else {
        Method::CoordinateDescent
    }
}

/// Whether the Gram matrix of all the columns is worth its cost, for ADMM.
fn can_split(asked: Method, matrix: &dyn Operator) -> bool {
    let Shape { rows, columns } = matrix.shape();
    let suits = columns >= LEAST_LINES && columns <= 2 * rows;
    (suits || asked == Method::Admm)
        && columns <= GRAM_COLUMNS
        && (matrix.stored().is_some() || matrix.sparse_entries().is_some())
        && matrix.split().is_none()
        && has_room(24.0 * (columns * columns) as f64)
}

/// The cost of Newton's method on a smooth objective, in reads of the matrix. The square loss
/// needs only one factorisation.
pub(crate) fn newtons_reads(matrix: &dyn Operator, is_square: bool) -> f64 {
    let Shape { rows, columns } = matrix.shape();
    let dense = 15.0 + rows.min(columns) as f64 / if is_square { 14.0 } else { 5.0 };
    dense / density(matrix)
}

/// The reads of the matrix that the dual ascent may spend, before ADMM would be done.
pub(crate) fn dual_reads(Shape { rows, columns }: Shape) -> f64 {
    rows.min(columns) as f64 / 30.0
}

/// The cost of a read of the matrix, as a share of that of a dense one. An entry that is stored
/// with its index takes several times as long.
pub(crate) fn density(matrix: &dyn Operator) -> f64 {
    let Shape { rows, columns } = matrix.shape();
    let stored = matrix
        .sparse_entries()
        .map_or(f64::INFINITY, |entries| entries.size_hint().0.max(1) as f64);
    (4.0 * stored / (rows as f64 * columns as f64)).min(1.0)
}

/// Whether a path of least squares, at so many strengths, repays the Gram matrix of every column.
pub(crate) fn is_worth_compressing(matrix: &dyn Operator, strengths: usize) -> bool {
    let Shape { rows, columns } = matrix.shape();
    let is_dense = matrix.stored().is_some() && matrix.split().is_none();
    is_dense && strengths > 3 && rows >= 4 * columns && columns <= 20 * strengths
}

/// How many columns, up to `most`, there is now room to copy as `T`.
pub(crate) fn copied_columns<T>(matrix: &dyn Operator, most: usize) -> usize {
    let is_stored = matrix.stored().is_some() && matrix.split().is_none();
    let most = most.min(COPIED_ENTRIES[usize::from(is_stored)] / matrix.shape().rows);
    let fewer = |count: &usize| count.checked_sub(count.div_ceil(8).max(1));
    let mut counts = std::iter::successors(Some(most), fewer);
    counts.find(|&count| can_copy_columns::<T>(matrix, count)).unwrap_or(0)
}

/// Whether the Gram matrix of the shorter side may be reduced, for ridge regression at every strength.
pub(crate) fn can_reduce(matrix: &dyn Operator) -> bool {
    let shape @ Shape { rows, columns } = matrix.shape();
    let cost = gram_cost(shape);
    (matrix.stored().is_some() && rows.min(columns) <= GRAM_COLUMNS || cost <= 10.0 * INSTANT)
        && matrix.split().is_none()
        && copied_columns::<f64>(matrix, columns) == columns
}

/// Whether exact leverages on so many columns can be had, for less than the solves of a few folds.
pub(crate) fn are_leverages_cheap(matrix: &dyn Operator, count: usize) -> bool {
    let Shape { rows, columns } = matrix.shape();
    let cost = gram_cost(Shape::new(rows, count));
    let read = rows as f64 * columns as f64 * density(matrix);
    (cost <= INSTANT || cost <= LEVERAGE_READS * read)
        && copied_columns::<f64>(matrix, count) == count
}

/// The number of folds for cross-validation along a path.
pub(crate) fn folds(shape: Shape) -> usize {
    if shape.rows < 1000 { 10 } else { 5 }
}

/// The same at one strength, which is more where they cost little.
pub(crate) fn folds_at_one_strength(shape: Shape) -> usize {
    ((INSTANT / gram_cost(shape)) as usize).clamp(folds(shape), 100)
}

/// The points of the usual grid that a search takes at each step. The test loss has a broad floor
/// with very many rows for each column, and under a ridge, where a fine grid may not be `cheap`.
pub(crate) fn grid_stride(matrix: &dyn Operator, cheap: bool) -> usize {
    let shape @ Shape { rows, columns } = matrix.shape();
    let is_large = gram_cost(shape) > 0.1 * INSTANT;
    if rows / 1000 >= columns { 3 } else { 1 + usize::from(is_large && !cheap) }
}
