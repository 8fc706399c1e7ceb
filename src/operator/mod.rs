//! Operators: the matrix `A`, as far as a solver needs to know it.

mod block;
mod dct;
mod dense;
mod diagonal;
mod distributed;
mod factorisation;
mod gathering;
mod haar_wavelet;
pub(crate) mod hadamard;
mod lines;
mod pointer;
mod product;
mod reduction;
mod room;
mod selection;
mod spares;
mod sparse;
mod stripes;
#[cfg(test)]
pub(crate) mod tests;
mod transposed;

use std::ops::{Index, IndexMut};

pub use block::{Block, Sums, Update};
pub use dct::Dct;
pub use dense::{Dense, Order};
pub use diagonal::Diagonal;
#[cfg(feature = "mpi")]
pub use distributed::World;
pub use distributed::{Distributed, Ranks, Split};
pub use factorisation::Factorisation;
pub(crate) use gathering::Gathering;
pub use haar_wavelet::HaarWavelet;
pub use hadamard::Hadamard;
pub use product::Product;
pub use reduction::orthogonalise;
pub(crate) use room::can_copy_columns;
pub use selection::Selection;
pub use sparse::Sparse;
pub use transposed::Transposed;

pub use crate::linalg::{Element, Stored};

/// The size of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The number of rows, or observations: the papers' M.
    pub rows: usize,
    /// The number of columns, or unknowns: the papers' N.
    pub columns: usize,
}

impl Shape {
    /// The shape with this many rows and columns.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, columns }
    }

    /// Rows for each column.
    pub fn alpha(self) -> f64 {
        self.rows as f64 / self.columns as f64
    }

    /// The number of lines on one side.
    pub fn count(self, side: Side) -> usize {
        [self.rows, self.columns][side]
    }

    /// The number of entries, if memory can hold that many of `T`.
    pub(crate) fn fitting<T>(self) -> crate::Result<usize> {
        self.with_room_for::<T>(self.rows as f64 * self.columns as f64)?;
        Ok(self.rows * self.columns)
    }

    /// This shape, if memory can hold the `count` values of `T` that a matrix of it needs.
    pub(crate) fn with_room_for<T>(self, count: f64) -> crate::Result<Self> {
        let Self { rows, columns } = self;
        let bytes = count * size_of::<T>() as f64;
        if !crate::memory::has_room(bytes) {
            return Err(crate::Error::TooLarge { rows, columns, gigabytes: bytes / 1e9 });
        }
        Ok(self)
    }

    /// This shape, if it has entries and memory can hold `count` vectors of its longer side.
    fn with_vectors(self, count: usize) -> crate::Result<Self> {
        self.non_empty()?.with_room_for::<f64>(count as f64 * self.rows.max(self.columns) as f64)
    }

    /// Panics unless `out` has a place for each line on `side`, and `input` is as long as a line.
    #[track_caller]
    fn assert_matches(self, side: Side, input: &[f64], out: &[f64]) {
        let expected = [self.count(side.other()), self.count(side)];
        assert_eq!([input.len(), out.len()], expected, "the vectors do not match the matrix");
    }

    pub(crate) fn non_empty(self) -> crate::Result<Self> {
        let Self { rows, columns } = self;
        if rows == 0 || columns == 0 {
            Err(crate::Error::EmptyMatrix { rows, columns })
        } else {
            Ok(self)
        }
    }
}

/// The rows of a matrix, or its columns. It indexes an array of two, in which the rows come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The side of the observations.
    Rows,
    /// The side of the unknowns.
    Columns,
}

impl Side {
    /// Both sides, rows first.
    pub const BOTH: [Self; 2] = [Self::Rows, Self::Columns];

    /// The opposite side.
    pub fn other(self) -> Self {
        [Self::Columns, Self::Rows][self]
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    #[inline]
    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    #[inline]
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

/// The sum and the sum of squares of each line on one side of a matrix.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Margin {
    /// The sum of each line.
    pub sums: Vec<f64>,
    /// The sum of its squares.
    pub squares: Vec<f64>,
}

/// A linear map. Only its shape and its two products are required, so it need not be stored.
///
/// The products may panic if a slice has the wrong length. The solvers check lengths first.
pub trait Operator: Send + Sync {
    /// The size of the matrix.
    fn shape(&self) -> Shape;

    /// Writes `A x`.
    fn apply(&self, x: &[f64], out: &mut [f64]);

    /// Writes `A^T s`.
    fn apply_transpose(&self, s: &[f64], out: &mut [f64]);

    /// Writes the product of `input` with each line on one side.
    fn multiply(&self, side: Side, input: &[f64], out: &mut [f64]) {
        match side {
            Side::Rows => self.apply(input, out),
            Side::Columns => self.apply_transpose(input, out),
        }
    }

    /// The side on which [`round_trip`](Self::round_trip) reads the matrix only once, if any.
    fn fused_side(&self) -> Option<Side> {
        None
    }

    /// Multiplies each line on `side` by `input`, lets `update` turn the products into weights,
    /// and writes the weighted sum of the lines to `output`.
    ///
    /// `update` is called on parts of `block` that together cover it, perhaps in parallel. The
    /// result is the total of what it returned, added in an order that is the same on every run.
    fn round_trip(
        &self,
        side: Side,
        input: &[f64],
        block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        two_passes(self, side, input, block, update, output)
    }

    /// The common value of all `min(M, N)` singular values, if they are equal, as for rows of an
    /// orthogonal transform. VAMP's linear step then has a closed form.
    fn common_singular_value(&self) -> Option<f64> {
        None
    }

    /// The entries and their layout, if they are all stored, so that VAMP can factorise them.
    fn stored(&self) -> Option<(Stored<'_>, Order)> {
        None
    }

    /// Writes the lines of one side that have these `indices`, one after another.
    fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
        lines::copy(self, side, indices, out);
    }

    /// The margins of the rows and of the columns, after each is multiplied by its entry of
    /// `scales`, if given.
    ///
    /// Without them, GAMP takes all rows to be of one scale, and all columns too.
    fn margins(&self, _scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        None
    }

    /// How the rows are shared among ranks, if the matrix is [`Distributed`].
    ///
    /// [`round_trip`](Self::round_trip) then also takes a block of this rank's rows alone. It gives
    /// their share of the output and of the sums, and leaves the caller to add up the shares.
    fn split(&self) -> Option<&Split<'_>> {
        None
    }
}

pub(crate) fn two_passes<O: Operator + ?Sized>(
    operator: &O,
    side: Side,
    input: &[f64],
    mut block: Block<'_>,
    update: Update<'_>,
    output: &mut [f64],
) -> Sums {
    operator.multiply(side, input, block.work);
    let sums = block.reborrow().update_in_parts(update);
    operator.multiply(side.other(), block.work, output);
    sums
}

/// The products of `input` with the lines on one side, in a new vector.
pub(crate) fn products(operator: &dyn Operator, side: Side, input: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; operator.shape().count(side)];
    operator.multiply(side, input, &mut out);
    out
}
