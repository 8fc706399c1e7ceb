use super::{Operator, Shape, Side};
use crate::Result;
use crate::error::require;
use crate::numeric::vector::write_scaled;

/// A transform of this size fits in registers, and the compiler unrolls it.
const UNROLLED: usize = 16;

/// One of this size fits in the first-level cache.
const CACHED: usize = 2048;

/// One of this size is worth two threads.
const THREADED: usize = 1 << 16;

/// The orthonormal Walsh-Hadamard transform, in Sylvester's order and O(N log N) time.
///
/// `A[i][j] = (-1)^b / sqrt(N)`, where `b` counts the bits set in both `i` and `j`. It is its own
/// transpose and inverse, and stores nothing.
///
/// ```
/// use onsager::operator::{Hadamard, Operator};
///
/// let mut column = [0.0; 4];
/// Hadamard::new(4)?.apply(&[0.0, 1.0, 0.0, 0.0], &mut column);
/// assert_eq!(column, [0.5, -0.5, 0.5, -0.5]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hadamard {
    shape: Shape,
}

impl Hadamard {
    /// The transform of vectors of this size, which must be a power of two.
    pub fn new(size: usize) -> Result<Self> {
        let name = "the number of columns of a Hadamard matrix";
        require(name, size as f64, size.is_power_of_two(), "a power of two")?;
        Ok(Self { shape: Shape::new(size, size).with_vectors(2)? })
    }
}

impl Operator for Hadamard {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.shape.assert_matches(Side::Rows, x, out);
        transform(x, (x.len() as f64).sqrt().recip(), out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.apply(s, out);
    }

    fn common_singular_value(&self) -> Option<f64> {
        Some(1.0)
    }
}

/// Finishes each half before it joins them, so that most passes stay in cache.
fn transform(input: &[f64], scale: f64, out: &mut [f64]) {
    let (size, half) = (out.len(), out.len() / 2);
    if size <= CACHED {
        write_scaled(out, scale, input);
        let (groups, rest) = out.as_chunks_mut::<UNROLLED>();
        groups.iter_mut().for_each(|group| join_parts(group, 1));
        join_parts(rest, 1);
        return join_parts(out, UNROLLED);
    }
    let (front, back) = out.split_at_mut(half);
    let mut front = || transform(&input[..half], scale, front);
    let mut back = || transform(&input[half..], scale, back);
    let _ = if size >= THREADED { rayon::join(front, back) } else { (front(), back()) };
    join_parts(out, half);
}

/// Turns the transforms of consecutive parts of this `size` into the transform of the whole.
#[inline(always)]
pub(crate) fn join_parts(values: &mut [f64], size: usize) {
    for doublings in 0..(values.len() / size).checked_ilog2().unwrap_or(0) {
        let half = size << doublings;
        for pair in values.chunks_exact_mut(2 * half) {
            let (front, back) = pair.split_at_mut(half);
            for (front, back) in front.iter_mut().zip(back) {
                (*front, *back) = (*front + *back, *front - *back);
            }
        }
    }
}
