//! The root of `z + step * slope(z) = target`, for the losses that are built on `exp`.

use crate::numeric::convex::Derivatives;

/// A root nearer to zero than this keeps its digits only if the slope is measured from its value
/// at zero, and the search starts from the tangent there.
pub(super) const NEAR_ZERO: f64 = 0.25;

/// A cost's derivatives. The third and fourth are given as multiples of the curvature.
pub(super) struct Expansion {
    pub slope: f64,
    pub curvature: f64,
    pub third: f64,
    pub fourth: f64,
}

/// The root and the derivatives there, by Householder's method of order four. From a `start`
/// within about 0.2 it takes two evaluations.
#[inline(always)]
pub(super) fn refine(
    start: f64,
    target: f64,
    step: f64,
    expand: impl Fn(f64) -> Expansion,
) -> (f64, Derivatives) {
    const MOST_ROUNDS: usize = 8;
    let (mut point, mut rounds) = (start, 0);
    loop {
        let Expansion { slope, curvature, third, fourth } = expand(point);
        let sensitivity = 1.0 / (1.0 + step * curvature);
        let newton = (target - point - step * slope) * sensitivity;
        let bend = step * curvature * sensitivity * newton;
        let shift =
            newton * (6.0 + 3.0 * bend * third) / (6.0 + bend * (6.0 * third + newton * fourth));
        (point, rounds) = (point + shift, rounds + 1);
        // So short a move leaves only rounding error, and Taylor's series carries the derivatives.
        if shift.abs() < 1e-5 || rounds == MOST_ROUNDS {
            let slope =
                slope + curvature * shift * (1.0 + shift * (0.5 * third + shift * fourth / 6.0));
            let curvature = curvature * (1.0 + shift * (third + 0.5 * shift * fourth));
            return (point, Derivatives { slope, curvature });
        }
    }
}

/// The root of `z + step * exp(z) = target`, to within 0.06.
#[inline(always)]
pub(super) fn rough_exponential_root(target: f64, step: f64) -> f64 {
    // `step * exp(z)` is Wright's omega function of `level`.
    let ln_step = step.ln();
    let level = target + ln_step;
    if level > 1.0 {
        level.ln() * (level / (level + 1.0)) - ln_step
    } else {
        target - (0.25 * (level + 3.0).max(0.0)).powi(2)
    }
}
