//! A mean with its standard error.

/// A mean over trials.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Average {
    /// The mean.
    pub mean: f64,
    /// Its standard error, which takes at least two trials.
    pub standard_error: Option<f64>,
}

impl Average {
    /// The mean of some independent values, which is NaN if there are none.
    pub fn of(values: &[f64]) -> Self {
        let (count, mean) = (values.len() as f64, super::vector::mean(values));
        let scatter: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean,
            standard_error: (count > 1.0).then(|| (scatter / (count * (count - 1.0))).sqrt()),
        }
    }
}
