//! The table without some of its rows, for refitting.

use crate::linalg::with_entries;
use crate::numeric::vector::{pick, scatter};
use crate::operator::{Dense, Element, Margin, Operator, Order, Shape, Side, products};

/// The indices below `count` that are not among those `omitted`.
pub(super) fn all_but(omitted: &[usize], count: usize) -> Vec<usize> {
    let mut is_kept = vec![true; count];
    omitted.iter().for_each(|&at| is_kept[at] = false);
    (0..count).filter(|&at| is_kept[at]).collect()
}

/// Some distinct `rows` of a matrix. Stored ones are copied if there is room, for their speed.
pub(super) fn rows_of<'a>(matrix: &'a dyn Operator, rows: &'a [usize]) -> Box<dyn Operator + 'a> {
    let view = View { matrix, rows };
    let copy = |(entries, order)| with_entries!(entries, |entries| view.copy(entries, order));
    matrix.stored().and_then(copy).unwrap_or_else(|| Box::new(view))
}

struct View<'a> {
    matrix: &'a dyn Operator,
    rows: &'a [usize],
}

impl View<'_> {
    fn copy<T: Element>(&self, entries: &[T], order: Order) -> Option<Box<dyn Operator>> {
        let (whole, shape) = (self.matrix.shape(), self.shape());
        // The fit may need as much again.
        shape.with_room_for::<T>(2.0 * shape.rows as f64 * shape.columns as f64).ok()?;
        let mut kept = Vec::with_capacity(shape.rows * shape.columns);
        match order {
            Order::RowMajor => self.rows.iter().for_each(|row| {
                kept.extend_from_slice(&entries[row * whole.columns..][..whole.columns])
            }),
            Order::ColumnMajor => {
                entries.chunks(whole.rows).for_each(|column| kept.extend(pick(column, self.rows)))
            }
        }
        Some(Box::new(Dense::new(kept, shape, order).ok()?))
    }

    /// A value for each row of the whole matrix, which is zero for those left out.
    fn scatter(&self, values: &[f64]) -> Vec<f64> {
        scatter(values, self.rows, self.matrix.shape().rows)
    }
}

impl Operator for View<'_> {
    fn shape(&self) -> Shape {
        Shape::new(self.rows.len(), self.matrix.shape().columns)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        out.copy_from_slice(&pick(&products(self.matrix, Side::Rows, x), self.rows));
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.matrix.apply_transpose(&self.scatter(s), out);
    }

    fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
        if side == Side::Rows {
            return self.matrix.copy_lines(side, &pick(self.rows, indices), out);
        }
        let length = self.matrix.shape().rows;
        let mut whole = vec![0.0; indices.len() * length];
        self.matrix.copy_lines(side, indices, &mut whole);
        for (out, column) in out.chunks_mut(self.rows.len()).zip(whole.chunks(length)) {
            out.copy_from_slice(&pick(column, self.rows));
        }
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        let ones = Side::BOTH.map(|side| vec![1.0; self.shape().count(side)]);
        let [of_rows, of_columns] = scales.unwrap_or([&ones[0], &ones[1]]);
        let [rows, columns] = self.matrix.margins(Some([&self.scatter(of_rows), of_columns]))?;
        let [sums, squares] = [rows.sums, rows.squares].map(|each| pick(&each, self.rows));
        Some([Margin { sums, squares }, columns])
    }
}
