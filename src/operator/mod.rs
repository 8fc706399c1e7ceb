//! Operators: the matrix `A`, as far as a solver needs to know it.

mod block;
mod dct;
mod dense;
mod diagonal;
mod distributed;
mod gathering;
mod haar_wavelet;
pub(crate) mod hadamard;
mod joined;
mod lines;
mod product;
mod room;
mod selection;
mod shape;
mod spares;
mod sparse;
mod stripes;
#[cfg(test)]
pub(crate) mod tests;
mod transposed;

pub use block::{Block, Sums, Update};
pub use dct::Dct;
pub use dense::Dense;
pub use diagonal::Diagonal;
#[cfg(feature = "mpi")]
pub use distributed::World;
pub use distributed::{Distributed, Ranks, Split};
pub(crate) use gathering::Gathering;
pub use haar_wavelet::HaarWavelet;
pub use hadamard::Hadamard;
pub use joined::Joined;
pub use product::Product;
pub(crate) use room::can_copy_columns;
pub use selection::Selection;
pub use shape::{Order, Shape, Side};
pub use sparse::Sparse;
pub use transposed::Transposed;

pub use crate::linalg::{Element, Stored};
use crate::pointer::{forward, lent};
// For users alone: nothing in this module depends on them.
pub use crate::linear::{Factorisation, orthogonalise};

/// The sum and the sum of squares of each line on one side of a matrix.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Margin {
    /// The sum of each line.
    pub sums: Vec<f64>,
    /// The sum of its squares.
    pub squares: Vec<f64>,
}

/// Entries of a matrix, each as its row, its column and its value.
pub type Entries<'a> = Box<dyn Iterator<Item = (usize, usize, f64)> + 'a>;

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

    /// The row, column and value of every entry that may not be zero, if the matrix is sparse.
    /// Coordinate descent then reads only those. The iterator's size hint is their number.
    fn sparse_entries(&self) -> Option<Entries<'_>> {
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

forward!(Operator {
    fn shape(self: &Self) -> Shape;
    fn apply(self: &Self, x: &[f64], out: &mut [f64]);
    fn apply_transpose(self: &Self, s: &[f64], out: &mut [f64]);
    fn multiply(self: &Self, side: Side, input: &[f64], out: &mut [f64]);
    fn fused_side(self: &Self) -> Option<Side>;
    fn round_trip(
        self: &Self,
        side: Side,
        input: &[f64],
        block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums;
    fn common_singular_value(self: &Self) -> Option<f64>;
    fn stored(self: &Self) -> Option<(Stored<'_>, Order)>;
    fn sparse_entries(self: &Self) -> Option<Entries<'_>>;
    fn copy_lines(self: &Self, side: Side, indices: &[usize], out: &mut [f64]);
    fn margins(self: &Self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]>;
    fn split(self: &Self) -> Option<&Split<'_>>;
});
lent!(Operator);

/// [`Operator::round_trip`] by two separate products.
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
