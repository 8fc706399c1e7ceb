use std::borrow::Cow;

use super::stripes::Stripes;
use super::{Block, Element, Entries, Margin, Operator, Shape, Side, Sums, Update, two_passes};
use crate::error::{index_below, matrix_entry, require, same_length};
use crate::{Error, Result};

/// Rows are fused in blocks of about this many entries, which stay in cache.
const BLOCK_ENTRIES: usize = 2048;

/// A matrix in compressed sparse rows (CSR), of `f64`, `f32` or `i8`, owned or borrowed.
///
/// Row `i` holds `values[k]` in column `columns[k]`, for `k` in `starts[i]..starts[i + 1]`. For
/// compressed columns, wrap the same arrays in [`Transposed`](super::Transposed).
///
/// Its products use the threads of the current rayon pool if it is large. They are the same on
/// every run with that many threads.
///
/// ```
/// use onsager::operator::{Operator, Shape, Sparse};
///
/// let matrix = Sparse::from_triplets(Shape::new(2, 3), [(1, 2, 4.0), (0, 0, 1.0), (1, 2, 1.0)])?;
/// let mut product = [0.0; 2];
/// matrix.apply(&[1.0, 1.0, 2.0], &mut product);
/// assert_eq!(product, [1.0, 10.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Debug)]
pub struct Sparse<'a, T: Element = f64> {
    shape: Shape,
    starts: Cow<'a, [usize]>,
    columns: Cow<'a, [usize]>,
    values: Cow<'a, [T]>,
    stripes: Stripes,
}

impl<'a, T: Element> Sparse<'a, T> {
    /// Wraps slices or vectors, without a copy. `starts` rises from 0 to the number of values, and
    /// the columns of each row must be strictly increasing.
    pub fn new(
        shape: Shape,
        starts: impl Into<Cow<'a, [usize]>>,
        columns: impl Into<Cow<'a, [usize]>>,
        values: impl Into<Cow<'a, [T]>>,
    ) -> Result<Self> {
        let (starts, columns, values) = (starts.into(), columns.into(), values.into());
        let shape = shape.with_vectors(2)?;
        same_length("row starts", starts.len(), shape.rows + 1, "are needed, with the last end")?;
        same_length("column indices", columns.len(), values.len(), "values")?;
        check_starts(&starts, values.len())?;
        let stripes = Stripes::new(shape.rows, size_of_val(&*columns) + size_of_val(&*values));
        let matrix = Self { shape, starts, columns, values, stripes };
        (0..shape.rows).try_for_each(|row| matrix.check_row(row))?;
        Ok(matrix)
    }

    /// The matrix with these `(row, column, value)`, in any order. Values in one place are summed.
    pub fn from_triplets(
        shape: Shape,
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        let mut starts = vec![0; shape.with_vectors(2)?.rows + 1];
        let mut triplets: Vec<_> = triplets.into_iter().collect();
        for (position, &(row, column, _)) in triplets.iter().enumerate() {
            index_below("the row of triplet", position, row, shape.rows)?;
            index_below("the column of triplet", position, column, shape.columns)?;
        }
        triplets.sort_by_key(|&(row, column, _)| (row, column));
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for repeats in triplets.chunk_by(|one, next| (one.0, one.1) == (next.0, next.1)) {
            let (row, column, _) = repeats[0];
            starts[row + 1] += 1;
            columns.push(column);
            values.push(stored_sum(repeats.iter().map(|triplet| triplet.2.into()).sum())?);
        }
        (0..shape.rows).for_each(|row| starts[row + 1] += starts[row]);
        Self::new(shape, starts, columns, values)
    }

    /// The column and value of each stored entry of a row.
    #[inline]
    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.starts[row]..self.starts[row + 1];
        let entries = self.columns[span.clone()].iter().zip(&self.values[span]);
        entries.map(|(&column, &value)| (column, value.into()))
    }

    fn check_row(&self, row: usize) -> Result<()> {
        let (what, mut previous) = ("column index", None);
        for (position, (column, value)) in (self.starts[row]..).zip(self.row(row)) {
            index_below(what, position, column, self.shape.columns)?;
            if let Some(previous) = previous.replace(column).filter(|&last| last >= column) {
                let requirement = format!("above {previous}, which precedes it in row {row}");
                return Err(Error::Index { what, position, value: column, requirement });
            }
            matrix_entry(row, column, value)?;
        }
        Ok(())
    }

    fn multiply_rows(&self, first: usize, input: &[f64], products: &mut [f64]) {
        for (row, product) in (first..).zip(products) {
            *product = self.row(row).fold(0.0, |sum, (column, value)| sum + value * input[column]);
        }
    }

    fn accumulate_rows(&self, first: usize, weights: &[f64], total: &mut [f64]) {
        for (row, weight) in (first..).zip(weights) {
            self.row(row).for_each(|(column, value)| total[column] += weight * value);
        }
    }
}

/// A `sum` as a `T`, unless that would clip it. One that is not finite is left to the check of the
/// entries, which names its place.
fn stored_sum<T: Element>(sum: f64) -> Result<T> {
    let stored = T::from_f64(sum);
    if sum.is_finite() {
        let fits = (stored.into() - sum).abs() <= f64::from(f32::EPSILON) * sum.abs();
        require("the sum of the values in one place", sum, fits, "within the range of their type")?;
    }
    Ok(stored)
}

fn check_starts(starts: &[usize], count: usize) -> Result<()> {
    for (position, &value) in starts.iter().enumerate() {
        let requirement = match position.checked_sub(1).map(|before| starts[before]) {
            None if value != 0 => "0".into(),
            Some(previous) if value < previous => format!("at least {previous}, the one before"),
            _ if position + 1 == starts.len() && value != count => {
                format!("{count}, the number of values")
            }
            _ => continue,
        };
        return Err(Error::Index { what: "row start", position, value, requirement });
    }
    Ok(())
}

impl<T: Element> Operator for Sparse<'_, T> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.shape.assert_matches(Side::Rows, x, out);
        self.stripes.multiply(out, |first, products| self.multiply_rows(first, x, products));
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.shape.assert_matches(Side::Columns, s, out);
        self.stripes.accumulate(s, out, |first, weights, total| {
            self.accumulate_rows(first, weights, total);
        });
    }

    fn fused_side(&self) -> Option<Side> {
        Some(Side::Rows)
    }

    fn round_trip(
        &self,
        side: Side,
        input: &[f64],
        block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        if side == Side::Columns {
            return two_passes(self, side, input, block, update, output);
        }
        let row_entries = (self.values.len() / self.shape.rows).max(1);
        let block_rows = (BLOCK_ENTRIES / row_entries).clamp(1, 256).next_multiple_of(8);
        self.stripes.run(block, output, &|mut stripe, total| {
            let mut sums = Sums::default();
            while !stripe.work.is_empty() {
                let mut block = stripe.split_off_next(block_rows);
                self.multiply_rows(block.first, input, block.work);
                sums = sums + update(block.reborrow());
                self.accumulate_rows(block.first, block.work, total);
            }
            sums
        })
    }

    fn sparse_entries(&self) -> Option<Entries<'_>> {
        let mut row = 0;
        Some(Box::new((0..self.values.len()).map(move |at| {
            while self.starts[row + 1] <= at {
                row += 1;
            }
            (row, self.columns[at], self.values[at].into())
        })))
    }

    fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
        let length = self.shape.count(side.other());
        let mut places = vec![Vec::new(); self.shape.count(side)];
        indices.iter().enumerate().for_each(|(place, &line)| places[line].push(place));
        out.fill(0.0);
        for row in 0..self.shape.rows {
            for (column, value) in self.row(row) {
                let (line, at) = [(row, column), (column, row)][side];
                places[line].iter().for_each(|place| out[place * length + at] = value);
            }
        }
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        let scale = |side: Side, line: usize| scales.map_or(1.0, |scales| scales[side][line]);
        Some(self.stripes.measure(self.shape.columns, |first, along, across| {
            for (row, (sum, square)) in (first..).zip(along.sums.iter_mut().zip(along.squares)) {
                for (column, value) in self.row(row) {
                    let entry = value * scale(Side::Rows, row) * scale(Side::Columns, column);
                    *sum += entry;
                    *square += entry * entry;
                    across.sums[column] += entry;
                    across.squares[column] += entry * entry;
                }
            }
        }))
    }
}
