//! Credible intervals of a coefficient that may or may not have a large effect.

use crate::numeric::normal;

/// Standard deviations on each side of a normal law's 95% interval.
pub(crate) const REACH: f64 = 1.959_963_984_540_054;

/// The ends of the 95% interval, in deviations from its `centre`, of a mixture of two normals that has
/// this `whole` variance. One has this `mass`, and adds so much to the mean and to the mean square.
pub(crate) fn reaches(centre: f64, whole: f64, [mass, first, second]: [f64; 3]) -> [f64; 2] {
    let (mean, variance) =
        ((first / mass - centre) / whole.sqrt(), (second / mass - (first / mass).powi(2)) / whole);
    if !(0.001..0.999).contains(&mass) || !(mean + variance).is_finite() {
        return [-REACH, REACH];
    }
    let (rest, other) = (1.0 - mass, -mass * mean / (1.0 - mass));
    let spare = (1.0 - mass * (mean * mean + variance)) / rest - other * other;
    let parts = [(mass, mean, variance), (rest, other, spare)]
        .map(|(mass, mean, variance)| (mass, mean, variance.max(1e-8).sqrt()));
    // By Cantelli's inequality, both ends lie within seven deviations.
    [-1.0, 1.0].map(|side: f64| {
        let (mut near, mut far) = (0.0, 7.0 * side);
        for _ in 0..16 {
            let middle = 0.5 * (near + far);
            let beyond = parts
                .map(|(mass, mean, width)| mass * normal::tail(side * (middle - mean) / width));
            *(if beyond[0] + beyond[1] > 0.025 { &mut near } else { &mut far }) = middle;
        }
        far
    })
}
