use super::{Operator, Shape, Side};
use crate::Result;
use crate::error::matrix_entry;
use crate::numeric::vector::common_size;
use crate::random::{signs, stream};

/// A diagonal matrix: `(A x)[i] = entries[i] x[i]`.
///
/// ```
/// use onsager::operator::{Diagonal, Operator};
///
/// let mut product = [0.0; 2];
/// Diagonal::new([2.0, -1.0])?.apply(&[3.0, 4.0], &mut product);
/// assert_eq!(product, [6.0, -4.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Diagonal {
    entries: Vec<f64>,
}

impl Diagonal {
    /// The matrix with these entries on its diagonal.
    pub fn new(entries: impl Into<Vec<f64>>) -> Result<Self> {
        let matrix = Self { entries: entries.into() };
        matrix.shape().non_empty()?;
        (0..).zip(&matrix.entries).try_for_each(|(at, &entry)| matrix_entry(at, at, entry))?;
        Ok(matrix)
    }

    /// Independent signs. On the right of a transform, they spread any signal over all its rows.
    pub fn random_signs(size: usize, seed: u64) -> Result<Self> {
        Shape::new(size, size).with_vectors(1)?;
        Self::new(signs(size, &mut stream(seed, 0)))
    }

    /// The entries on the diagonal.
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }
}

impl Operator for Diagonal {
    fn shape(&self) -> Shape {
        Shape::new(self.entries.len(), self.entries.len())
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.shape().assert_matches(Side::Rows, x, out);
        for ((product, entry), x) in out.iter_mut().zip(&self.entries).zip(x) {
            *product = entry * x;
        }
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.apply(s, out);
    }

    fn common_singular_value(&self) -> Option<f64> {
        common_size(&self.entries)
    }
}
