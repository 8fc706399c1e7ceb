//! The matrix-vector kernel, matrix products and factorisations.

mod bidiagonal;
mod bisection;
pub(crate) mod cholesky;
pub(crate) mod eigen;
pub(crate) mod gram;
mod instructions;
pub(crate) mod kernel;
mod lq;
pub(crate) mod many;
pub(crate) mod orthonormal;
pub(crate) mod product;
mod reflection;
pub(crate) mod singular;
pub(crate) mod symmetric;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod tridiagonal;
pub(crate) mod vector;
pub(crate) mod wide;

pub(crate) use instructions::simd_level;

/// A type in which a matrix can be stored. The solvers' results have the accuracy of `f64` for any.
///
/// `i8` suits signs, masks and genotypes.
pub trait Element: Copy + Into<f64> + Send + Sync + 'static {
    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;

    /// Some entries, tagged with their type.
    fn stored(entries: &[Self]) -> Stored<'_>;
}

impl Element for f32 {
    #[inline]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    fn stored(entries: &[Self]) -> Stored<'_> {
        Stored::Single(entries)
    }
}

impl Element for f64 {
    #[inline]
    fn from_f64(value: f64) -> Self {
        value
    }

    fn stored(entries: &[Self]) -> Stored<'_> {
        Stored::Double(entries)
    }
}

impl Element for i8 {
    #[inline]
    fn from_f64(value: f64) -> Self {
        value.round() as i8
    }

    fn stored(entries: &[Self]) -> Stored<'_> {
        Stored::Byte(entries)
    }
}

/// Storage for `count` zeros, and where they start in it. That is on a cache line, since vector
/// loads are faster when they do not straddle two.
pub(crate) fn aligned_zeros<T: Element>(count: usize) -> (Vec<T>, usize) {
    const CACHE_LINE: usize = 64;
    let spare = CACHE_LINE / size_of::<T>().clamp(1, CACHE_LINE);
    let mut storage = vec![T::from_f64(0.0); count + spare];
    let start = storage.as_ptr().align_offset(CACHE_LINE).min(spare);
    storage.truncate(start + count);
    (storage, start)
}

/// The entries of a dense matrix, in the type in which they are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Stored<'a> {
    /// In single precision.
    Single(&'a [f32]),
    /// In double precision.
    Double(&'a [f64]),
    /// As small integers.
    Byte(&'a [i8]),
}

/// Runs `$body` on the entries of a [`Stored`], whatever their type.
macro_rules! with_entries {
    ($stored:expr, |$entries:ident| $body:expr) => {
        match $stored {
            $crate::linalg::Stored::Single($entries) => $body,
            $crate::linalg::Stored::Double($entries) => $body,
            $crate::linalg::Stored::Byte($entries) => $body,
        }
    };
}
pub(crate) use with_entries;
