use super::{Element, Entries, Margin, Operator, Shape, Side, products};
use crate::Result;
use crate::error::same_length;
use crate::linalg::with_entries;
use crate::numeric::vector::add_scaled;

/// The columns of one operator followed by those of another, without a copy.
///
/// ```
/// use onsager::operator::{Dense, Joined, Operator, Order, Shape};
///
/// let genotypes = Dense::new(vec![0_i8, 1, 2, 1], Shape::new(2, 2), Order::RowMajor)?;
/// let ages = Dense::new(vec![31.0, 58.0], Shape::new(2, 1), Order::RowMajor)?;
/// let mut projections = [0.0; 2];
/// Joined::new(genotypes, ages)?.apply(&[1.0, 1.0, 0.5], &mut projections);
/// assert_eq!(projections, [16.5, 32.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Joined<L, R> {
    left: L,
    right: R,
}

impl<L: Operator, R: Operator> Joined<L, R> {
    /// Joins two operators that have the same number of rows.
    pub fn new(left: L, right: R) -> Result<Self> {
        same_length("rows on the right", right.shape().rows, left.shape().rows, "on the left")?;
        Ok(Self { left, right })
    }

    /// The first column of the right part.
    fn seam(&self) -> usize {
        self.left.shape().columns
    }
}

impl<L: Operator, R: Operator> Operator for Joined<L, R> {
    fn shape(&self) -> Shape {
        Shape::new(self.left.shape().rows, self.seam() + self.right.shape().columns)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        let (left, right) = x.split_at(self.seam());
        self.left.apply(left, out);
        add_scaled(out, 1.0, &products(&self.right, Side::Rows, right));
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        let (left, right) = out.split_at_mut(self.seam());
        self.left.apply_transpose(s, left);
        self.right.apply_transpose(s, right);
    }

    fn sparse_entries(&self) -> Option<Entries<'_>> {
        let (left, seam) = (self.left.sparse_entries()?, self.seam());
        let right = self.right.sparse_entries().or_else(|| {
            let ((stored, order), shape) = (self.right.stored()?, self.right.shape());
            let length = shape.count(order.major().other());
            let entry = move |at: usize| {
                let (line, place) = (at / length, at % length);
                let (row, column) = [(line, place), (place, line)][order.major()];
                (row, column, with_entries!(stored, |entries| widen(entries[at])))
            };
            Some(Box::new((0..shape.rows * shape.columns).map(entry)))
        })?;
        Some(Box::new(left.chain(right.map(move |(row, at, value)| (row, seam + at, value)))))
    }

    fn copy_lines(&self, side: Side, indices: &[usize], mut out: &mut [f64]) {
        let (Shape { rows, columns }, seam) = (self.shape(), self.seam());
        if side == Side::Rows {
            for (part, first) in [(&self.left as &dyn Operator, 0), (&self.right, seam)] {
                let width = part.shape().columns;
                let mut own = vec![0.0; indices.len() * width];
                part.copy_lines(side, indices, &mut own);
                for (row, own) in out.chunks_mut(columns).zip(own.chunks(width)) {
                    row[first..][..width].copy_from_slice(own);
                }
            }
            return;
        }
        for run in indices.chunk_by(|&one, &other| (one < seam) == (other < seam)) {
            let own;
            (own, out) = out.split_at_mut(run.len() * rows);
            if run[0] < seam {
                self.left.copy_lines(side, run, own);
            } else {
                self.right.copy_lines(side, &Vec::from_iter(run.iter().map(|at| at - seam)), own);
            }
        }
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        let seam = self.seam();
        let [mut rows, mut columns] =
            self.left.margins(scales.map(|[rows, all]| [rows, &all[..seam]]))?;
        let [more, last] = self.right.margins(scales.map(|[rows, all]| [rows, &all[seam..]]))?;
        add_scaled(&mut rows.sums, 1.0, &more.sums);
        add_scaled(&mut rows.squares, 1.0, &more.squares);
        columns.sums.extend(last.sums);
        columns.squares.extend(last.squares);
        Some([rows, columns])
    }
}

fn widen(entry: impl Element) -> f64 {
    entry.into()
}
