//! A matrix whose rows are shared among processes.

mod ranks;
mod split;
#[cfg(feature = "mpi")]
mod world;

pub use ranks::Ranks;
pub use split::Split;
#[cfg(feature = "mpi")]
pub use world::World;

use super::{Block, Margin, Operator, Shape, Side, Sums, Update, two_passes};
use crate::Result;
use crate::error::same_length;

/// A matrix of which each rank holds some consecutive rows.
///
/// Every rank runs the same solver on it, with all the observations and as many threads as the
/// others, and gets the same answer. An iteration of GAMP reads the rank's own rows once, and makes
/// one all-reduce of a vector as long as a row. With the feature `mpi`, `World` supplies the ranks.
///
/// Every method but [`shape`](Operator::shape) waits for the other ranks, so it must not be used
/// from two threads at once.
#[derive(Debug)]
pub struct Distributed<'a, O> {
    own: O,
    split: Split<'a>,
    margins: Option<[Margin; 2]>,
}

impl<'a, O: Operator> Distributed<'a, O> {
    /// The matrix that has every rank's `own` rows, rank after rank. All must call this together.
    ///
    /// # Errors
    ///
    /// On every rank, if any has no rows, or if they differ in their number of columns.
    pub fn new(own: O, ranks: &'a dyn Ranks) -> Result<Self> {
        let Shape { rows, columns } = own.shape();
        let (heights, widths) = (ranks.poll(rows), ranks.poll(columns));
        for (&height, &width) in heights.iter().zip(&widths) {
            Shape::new(height, width).non_empty()?;
            same_length("columns on one rank", width, widths[0], "on rank 0")?;
        }
        let mut matrix = Self { split: Split::new(ranks, &heights), own, margins: None };
        let margins = matrix.own.margins(None);
        if !ranks.poll(margins.is_some().into()).contains(&0) {
            matrix.margins = margins.map(|margins| matrix.join(margins));
        }
        Ok(matrix)
    }

    /// The margins of the whole matrix, from those of this rank's rows.
    fn join(&self, [rows, mut columns]: [Margin; 2]) -> [Margin; 2] {
        let [mut sums, mut squares] = [rows.sums, rows.squares].map(|own| {
            let mut all = vec![0.0; self.split.rows()];
            all[self.split.own_rows()].copy_from_slice(&own);
            all
        });
        self.split.gather([&mut sums[..], &mut squares]);
        self.split.sum(&mut [&mut columns.sums, &mut columns.squares], &[]);
        [Margin { sums, squares }, columns]
    }

    /// A round trip over a `block` of this rank's rows, with no word to the others.
    fn own_trip(
        &self,
        input: &[f64],
        block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        let first = block.first;
        let renumbered = |block: Block<'_>| update(Block { first: first + block.first, ..block });
        self.own.round_trip(Side::Rows, input, Block { first: 0, ..block }, &renumbered, output)
    }

    fn copy_columns(&self, indices: &[usize], out: &mut [f64]) {
        let (rows, own) = (self.split.rows(), self.split.own_rows());
        self.own.copy_lines(Side::Columns, indices, &mut out[..indices.len() * own.len()]);
        for line in (0..indices.len()).rev() {
            out.copy_within(line * own.len()..(line + 1) * own.len(), line * rows + own.start);
        }
        self.split.gather(out.chunks_mut(rows).take(indices.len()));
    }

    fn copy_rows(&self, indices: &[usize], out: &mut [f64]) {
        let own = self.split.own_rows();
        out.fill(0.0);
        for (index, row) in indices.iter().zip(out.chunks_mut(self.shape().columns)) {
            if own.contains(index) {
                self.own.copy_lines(Side::Rows, &[index - own.start], row);
            }
        }
        self.split.sum(&mut [out], &[]);
    }
}

impl<O: Operator> Operator for Distributed<'_, O> {
    fn shape(&self) -> Shape {
        Shape::new(self.split.rows(), self.own.shape().columns)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.shape().assert_matches(Side::Rows, x, out);
        self.own.apply(x, &mut out[self.split.own_rows()]);
        self.split.gather([out]);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.shape().assert_matches(Side::Columns, s, out);
        self.own.apply_transpose(&s[self.split.own_rows()], out);
        self.split.sum(&mut [out], s);
    }

    fn fused_side(&self) -> Option<Side> {
        Some(Side::Rows)
    }

    fn round_trip(
        &self,
        side: Side,
        input: &[f64],
        mut block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        if side == Side::Columns {
            return two_passes(self, side, input, block, update, output);
        }
        if block.range() == self.split.own_rows() {
            return self.own_trip(input, block, update, output);
        }
        assert_eq!(block.range(), 0..self.split.rows(), "a vector does not match the matrix");
        let mut sums = self.own_trip(input, self.split.own_part(block.reborrow()), update, output);
        self.split.sum(&mut [output, &mut sums.0], input);
        self.split.gather(block.state.into_iter().chain([block.work]));
        sums
    }

    fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
        match side {
            Side::Rows => self.copy_rows(indices, out),
            Side::Columns => self.copy_columns(indices, out),
        }
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        let plain = self.margins.as_ref()?;
        let Some([rows, columns]) = scales else { return Some(plain.clone()) };
        Some(self.join(self.own.margins(Some([&rows[self.split.own_rows()], columns]))?))
    }

    fn split(&self) -> Option<&Split<'_>> {
        Some(&self.split)
    }
}
