use super::{Block, Entries, Margin, Operator, Order, Shape, Side, Stored, Sums, Update};

/// The transpose `A^T` of an operator, without a copy. It inverts an orthonormal transform.
///
/// ```
/// use onsager::operator::{Operator, Selection, Transposed};
///
/// let mut padded = [0.0; 3];
/// Transposed(Selection::new([2], 3)?).apply(&[7.0], &mut padded);
/// assert_eq!(padded, [0.0, 0.0, 7.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transposed<O>(pub O);

impl<O: Operator> Operator for Transposed<O> {
    fn shape(&self) -> Shape {
        let Shape { rows, columns } = self.0.shape();
        Shape::new(columns, rows)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.0.apply_transpose(x, out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.0.apply(s, out);
    }

    fn fused_side(&self) -> Option<Side> {
        self.0.fused_side().map(Side::other)
    }

    fn round_trip(
        &self,
        side: Side,
        input: &[f64],
        block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        self.0.round_trip(side.other(), input, block, update, output)
    }

    fn common_singular_value(&self) -> Option<f64> {
        self.0.common_singular_value()
    }

    fn stored(&self) -> Option<(Stored<'_>, Order)> {
        let (entries, order) = self.0.stored()?;
        Some((entries, Order::from_major(order.major().other())))
    }

    fn sparse_entries(&self) -> Option<Entries<'_>> {
        Some(Box::new(self.0.sparse_entries()?.map(|(row, column, value)| (column, row, value))))
    }

    fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
        self.0.copy_lines(side.other(), indices, out);
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        self.0.margins(scales.map(swapped)).map(swapped)
    }
}

fn swapped<T>([rows, columns]: [T; 2]) -> [T; 2] {
    [columns, rows]
}
