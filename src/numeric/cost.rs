//! A cost of one variable whose shape is not known in advance.

use super::convex::Derivatives;

/// A penalty, or the loss of one observation.
pub(crate) struct Cost<'a, V, D> {
    pub value: V,
    pub derivatives: D,
    pub kinks: &'a [f64],
    pub domain: (f64, f64),
    /// Besides zero, where the cost may have a narrow well or an undeclared kink: a loss's `y`.
    pub landmark: f64,
}

impl<V, D> Cost<'_, V, D>
where
    V: Fn(f64) -> f64,
    D: Fn(f64) -> Derivatives,
{
    /// The shortest move from `x` that the cost can tell, even if it subtracts the landmark.
    pub(super) fn resolution(&self, x: f64) -> f64 {
        4.0 * f64::EPSILON * x.abs().max(self.landmark.abs()).max(1e-140)
    }

    pub(super) fn nearest_allowed(&self, x: f64) -> f64 {
        x.max(self.domain.0).min(self.domain.1)
    }
}
