use super::spares::Spares;
use super::{Operator, Selection, Shape};
use crate::Result;
use crate::error::same_length;

/// The product `L R` of two operators, applied one after the other and never formed.
///
/// A factor may be owned, borrowed or boxed, and may itself be a product.
///
/// ```
/// use onsager::operator::{Dct, HaarWavelet, Operator, Product, Shape, Transposed};
///
/// // Measures 300 frequencies of an image that is given by its wavelet coefficients.
/// let camera = Product::subsampled(Dct::new(1024)?, 300, 0)?;
/// let matrix = Product::new(camera, Transposed(HaarWavelet::image(32, 32)?))?;
/// assert_eq!(matrix.shape(), Shape::new(300, 1024));
/// assert_eq!(matrix.common_singular_value(), Some(1.0));
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Debug)]
pub struct Product<L, R> {
    left: L,
    right: R,
    spares: Spares,
}

impl<L: Operator, R: Operator> Product<L, R> {
    /// The operator that applies `right`, and then `left`.
    pub fn new(left: L, right: R) -> Result<Self> {
        let (columns, rows) = (left.shape().columns, right.shape().rows);
        same_length("columns in the left factor", columns, rows, "rows in the right")?;
        Ok(Self { left, right, spares: Spares::default() })
    }

    fn inner_size(&self) -> usize {
        self.right.shape().rows
    }
}

impl<R: Operator> Product<Selection, R> {
    /// This many `rows` of an operator, chosen by [`Selection::random`].
    pub fn subsampled(operator: R, rows: usize, seed: u64) -> Result<Self> {
        Self::new(Selection::random(Shape::new(rows, operator.shape().rows), seed)?, operator)
    }
}

impl<L: Operator, R: Operator> Operator for Product<L, R> {
    fn shape(&self) -> Shape {
        Shape::new(self.left.shape().rows, self.right.shape().columns)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.spares.lend(self.inner_size(), |between| {
            self.right.apply(x, between);
            self.left.apply(between, out);
        });
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.spares.lend(self.inner_size(), |between| {
            self.left.apply_transpose(s, between);
            self.right.apply_transpose(between, out);
        });
    }

    fn common_singular_value(&self) -> Option<f64> {
        // Orthogonal rows survive if neither factor is tall, and columns if neither is wide.
        let Shape { rows, columns } = self.shape();
        if !(rows.min(columns)..=rows.max(columns)).contains(&self.inner_size()) {
            return None;
        }
        Some(self.left.common_singular_value()? * self.right.common_singular_value()?)
    }
}
