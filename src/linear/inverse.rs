//! What each form gives.

/// The rows' precisions, which are `W`, and the coefficients' variances, which are `D^-1`.
pub(super) type Weights = [Vec<f64>; 2];

/// The inverse of `H = A^T W A + ridge D`, over the coefficients whose variance is not zero.
pub(super) trait Inverse: Send + Sync {
    fn set_ridge(&mut self, ridge: f64);

    /// `H^-1 vector`.
    fn solve(&self, vector: &[f64]) -> Vec<f64>;

    /// `H^-1 A^T W targets`, without the cancellation that `solve` would meet on a wide matrix.
    fn fit(&self, targets: &[f64]) -> Vec<f64>;

    fn diagonal(&self) -> Vec<f64>;

    fn leverages(&self) -> Vec<f64>;

    fn log_determinant(&self) -> f64;

    /// Only a form that estimates has probes.
    fn set_probes(&mut self, _count: usize) {}

    /// The greatest relative residual of a solve that stopped short.
    fn shortfall(&self) -> f64 {
        0.0
    }
}

/// Whether a line with this weight takes part.
pub(super) fn is_live(weight: f64) -> bool {
    weight.recip().is_finite()
}

/// The log-determinant of the live part of a diagonal matrix.
pub(super) fn log_product(weights: &[f64]) -> f64 {
    weights.iter().filter(|&&weight| is_live(weight)).map(|weight| weight.ln()).sum()
}
