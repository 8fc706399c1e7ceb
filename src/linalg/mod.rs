//! The matrix-vector kernel, matrix products and factorisations.

mod bidiagonal;
mod bisection;
pub(crate) mod cholesky;
pub(crate) mod gram;
pub(crate) mod kernel;
mod lq;
pub(crate) mod many;
pub(crate) mod orthonormal;
pub(crate) mod product;
pub(crate) mod reflection;
pub(crate) mod singular;
pub(crate) mod symmetric;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod tridiagonal;
pub(crate) mod wide;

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
