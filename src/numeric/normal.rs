//! The normal law and its truncations, accurate far into the tails.

use super::{Real, Tilted, Weight, quadrature};

/// Standard deviations beyond which a Gaussian's mass is below rounding error.
pub(crate) const REACH: f64 = 8.5;

/// `1 / sqrt(2 pi)`.
pub(crate) const PEAK: f64 = 0.398_942_280_401_432_7;

/// The density of `N(mean, variance)` at `mean + residual`, with its derivatives in `mean`.
#[inline(always)]
pub(crate) fn density<R: Real>(residual: R, variance: R) -> Tilted<R> {
    let precision = variance.recip();
    let slope = residual * precision;
    let weight = Weight { scale: precision.sqrt() * PEAK, exponent: residual * slope * -0.5 };
    Tilted { weight, first: slope, second: -precision }
}

/// A standard normal variable, given that it lies in an interval.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truncated<R> {
    /// The probability of the interval.
    pub weight: Weight<R>,
    pub mean: R,
    /// The mean's distance above the lower end, which the mean itself rounds away in a far tail.
    pub excess: R,
    pub variance: R,
    /// `1 - variance`, which the variance rounds away when little is cut off.
    pub shrinkage: R,
}

impl<R: Real> Truncated<R> {
    /// The probability as a function of the variable's mean, which moves by `rate` standard
    /// deviations for each unit.
    #[inline(always)]
    pub fn score(self, rate: R) -> Tilted<R> {
        Tilted {
            weight: self.weight,
            first: self.mean * rate,
            second: -self.shrinkage * rate * rate,
        }
    }
}

/// `g(a) = 2 / (a + 3 / (a + ...))`, the second level of the continued fraction for the hazard
/// rate `a + 1 / (a + g)`, as a ratio. A least-squares fit on `a >= 0`, good to 1e-16.
#[inline(always)]
fn hazard_remainder<R: Real>(a: R) -> (R, R) {
    const NUMERATOR: [f64; 11] = [
        20650834.874402966,
        26132408.293729402,
        16903093.713208452,
        7195674.348233514,
        2207037.7976977606,
        506523.26558507106,
        87884.03871304732,
        11393.145634244342,
        1060.9174748285698,
        64.69040193761293,
        2.0,
    ];
    const DENOMINATOR: [f64; 12] = [
        16476982.313975506,
        26493269.83364646,
        21392959.983753733,
        11290744.704757724,
        4292756.955298582,
        1229087.4383549937,
        269963.209112205,
        45521.39556497584,
        5793.608420059607,
        533.4587374141531,
        32.34520096880668,
        1.0,
    ];
    let a = a.at_most(1e25);
    (a.polynomial(&NUMERATOR), a.polynomial(&DENOMINATOR))
}

/// The part above `lower`.
#[inline(always)]
pub(crate) fn above<R: Real>(lower: R) -> Truncated<R> {
    let one = R::from(1.0);
    let distance = lower.abs();
    let (numerator, denominator) = hazard_remainder(distance);
    let remainder = numerator / denominator;
    let tail_excess = (distance + remainder).recip();
    let hazard = distance + tail_excess;
    let tail_scale = hazard.recip() * PEAK;
    let half_square = distance * distance * 0.5;

    // Below zero, the part is the whole less the mirrored tail.
    let height = half_square.decay();
    let bulk = one - tail_scale * height;
    let bulk_mean = height * PEAK / bulk;

    let mean = lower.if_positive(hazard, bulk_mean);
    let excess = lower.if_positive(tail_excess, bulk_mean + distance);
    let shrinkage = mean * excess;
    Truncated {
        weight: Weight {
            scale: lower.if_positive(tail_scale, bulk),
            exponent: lower.if_positive(-half_square, 0.0.into()),
        },
        mean,
        excess,
        variance: lower.if_positive(tail_excess * (remainder - tail_excess), one - shrinkage),
        shrinkage,
    }
}

/// The part from `lower` to `lower + width`, an interval whose centre is at or above zero.
pub(crate) fn between(lower: f64, width: f64) -> Truncated<f64> {
    let centre = lower + 0.5 * width;
    if width * (1.0 + centre) < 0.5 {
        return narrow(lower, width);
    }
    // The tail above the lower end, less the tail above the upper one.
    let (near, far) = (above(lower), above(lower + width));
    let (lead, gap) = if lower > 0.0 {
        (width * centre, width + far.excess - near.excess)
    } else {
        (-far.weight.exponent, far.mean - near.mean)
    };
    let lost = far.weight.scale / near.weight.scale * lead.decay();
    let odds = lost / (1.0 - lost);
    let spread = odds * gap * gap * (1.0 + odds);
    Truncated {
        weight: Weight { scale: near.weight.scale * (1.0 - lost), ..near.weight },
        mean: near.mean - odds * gap,
        excess: near.excess - odds * gap,
        variance: near.variance + odds * (near.variance - far.variance) - spread,
        shrinkage: near.shrinkage + odds * (near.shrinkage - far.shrinkage) + spread,
    }
}

/// The two tails nearly cancel on a narrow interval, where the density is almost a polynomial.
fn narrow(lower: f64, width: f64) -> Truncated<f64> {
    let half = 0.5 * width;
    let centre = lower + half;
    let [mut mass, mut first, mut second] = [0.0; 3];
    for (node, weight) in quadrature::gauss_pairs() {
        let step = half * node;
        let (weight, tilt) = (weight * (-0.5 * step * step).exp(), centre * step);
        let (odd, even) = (tilt.sinh(), tilt.cosh());
        mass += weight * even;
        first -= weight * odd * step;
        second += weight * even * step * step;
    }
    let shift = first / mass;
    let variance = second / mass - shift * shift;
    Truncated {
        weight: Weight { scale: PEAK * half * mass, exponent: -0.5 * centre * centre },
        mean: centre + shift,
        excess: half + shift,
        variance,
        shrinkage: 1.0 - variance,
    }
}

/// The probability that `N(mean, deviation^2)` lies in `[lower, upper]`, with its derivatives in
/// `mean`. One end may be infinite.
pub(crate) fn interval_score(lower: f64, upper: f64, mean: f64, deviation: f64) -> Tilted<f64> {
    if mean > 0.5 * (lower + upper) {
        return interval_score(-upper, -lower, -mean, deviation).mirrored();
    }
    let rate = deviation.recip();
    let start = (lower - mean) * rate;
    let part =
        if upper.is_finite() { between(start, (upper - lower) * rate) } else { above(start) };
    part.score(rate)
}

/// The chance that a standard normal value is above `lower`.
pub(crate) fn tail(lower: f64) -> f64 {
    0.5 * libm::erfc(lower / std::f64::consts::SQRT_2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(found: f64, expected: f64, tolerance: f64) {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs(),
            "{found} is not {expected}"
        );
    }

    #[test]
    fn the_tail_matches_erfc() {
        for step in -80..=300 {
            let lower = 0.1 * f64::from(step);
            let part = above(lower);
            let mass = 0.5 * libm::erfc(lower / std::f64::consts::SQRT_2);
            assert_close(part.weight.ln().exp(), mass, 1e-12);
            assert_close(part.mean, PEAK * (-0.5 * lower * lower).exp() / mass, 1e-12);
            assert_close(part.variance + part.shrinkage, 1.0, 1e-14);
        }
    }

    #[test]
    fn a_far_tail_is_exponential() {
        let part = above(1e6);
        assert_close(part.excess, 1e-6, 1e-11);
        assert_close(part.variance, 1e-12, 1e-10);
    }

    #[test]
    fn intervals_match_a_riemann_sum() {
        for (lower, width) in
            [(-0.1, 0.3), (-1.0, 2.5), (0.0, 0.45), (3.0, 0.2), (1e4, 1e-5), (1e4, 3e-4)]
        {
            let steps = (0..100_000).map(|step| (f64::from(step) + 0.5) * width / 1e5);
            let moment = |power| -> f64 {
                steps.clone().map(|x| x.powi(power) * (-x * (lower + 0.5 * x)).exp()).sum()
            };
            let excess = moment(1) / moment(0);
            let part = between(lower, width);
            assert_close(part.excess, excess, 1e-8);
            assert_close(part.variance, moment(2) / moment(0) - excess * excess, 1e-8);
            assert_close(
                part.weight.ln(),
                (PEAK * moment(0) * width / 1e5).ln() - 0.5 * lower * lower,
                1e-9,
            );
        }
    }
}
