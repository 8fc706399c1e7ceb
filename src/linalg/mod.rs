//! The matrix-vector kernel.

pub(crate) mod kernel;

/// A type in which a matrix can be stored. Arithmetic is always in `f64`.
pub trait Element: Copy + Into<f64> + Send + Sync + 'static {
    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
}

impl Element for f32 {
    #[inline]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Element for f64 {
    #[inline]
    fn from_f64(value: f64) -> Self {
        value
    }
}
