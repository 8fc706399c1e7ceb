use rand::RngExt;
use rand::seq::SliceRandom;

use super::{Operator, Shape, Side};
use crate::Result;
use crate::error::index_below;
use crate::random::stream;

/// Some rows of the identity: `(A x)[i] = x[indices[i]]`.
///
/// On the left of a [`Product`](super::Product), it keeps those rows of the other factor.
///
/// ```
/// use onsager::operator::{Operator, Selection};
///
/// let mut kept = [0.0; 2];
/// Selection::new(vec![2, 0], 3)?.apply(&[5.0, 6.0, 7.0], &mut kept);
/// assert_eq!(kept, [7.0, 5.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    indices: Vec<usize>,
    columns: usize,
    common_singular_value: Option<f64>,
}

impl Selection {
    /// Keeps these entries of a vector of length `columns`. An index may be repeated.
    pub fn new(indices: impl Into<Vec<usize>>, columns: usize) -> Result<Self> {
        let indices = indices.into();
        Shape::new(indices.len(), columns).with_vectors(1)?;
        // These are the diagonal of A^T A, which has no other entries.
        let mut counts = vec![0_usize; columns];
        for (position, &index) in indices.iter().enumerate() {
            index_below("selected index", position, index, columns)?;
            counts[index] += 1;
        }
        let most = counts.iter().copied().fold(0, usize::max);
        let is_even = most == 1 || counts.iter().all(|&count| count == most);
        let common_singular_value = is_even.then(|| (most as f64).sqrt());
        Ok(Self { indices, columns, common_singular_value })
    }

    /// Keeps distinct entries at random, in increasing order. With more rows than columns, it first
    /// takes as many whole copies of the vector as fit.
    pub fn random(shape: Shape, seed: u64) -> Result<Self> {
        let Shape { rows, columns } = shape.with_vectors(2)?;
        let (mut indices, mut rng) = (Vec::with_capacity(rows), stream(seed, 0));
        (0..rows / columns).for_each(|_| indices.extend(0..columns));
        // Knuth's selection sampling, which makes every subset equally likely.
        for index in 0..columns {
            if rng.random_range(index..columns) - index < rows - indices.len() {
                indices.push(index);
            }
        }
        Self::new(indices, columns)
    }

    /// Shuffles a vector of this size, with every order equally likely.
    pub fn permutation(size: usize, seed: u64) -> Result<Self> {
        Shape::new(size, size).with_vectors(2)?;
        let mut indices: Vec<usize> = (0..size).collect();
        indices.shuffle(&mut stream(seed, 0));
        Self::new(indices, size)
    }

    /// The entry that each row keeps.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }
}

impl Operator for Selection {
    fn shape(&self) -> Shape {
        Shape::new(self.indices.len(), self.columns)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.shape().assert_matches(Side::Rows, x, out);
        out.iter_mut().zip(&self.indices).for_each(|(kept, &index)| *kept = x[index]);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.shape().assert_matches(Side::Columns, s, out);
        out.fill(0.0);
        s.iter().zip(&self.indices).for_each(|(weight, &index)| out[index] += weight);
    }

    fn common_singular_value(&self) -> Option<f64> {
        self.common_singular_value
    }
}
