//! Roots and maxima of functions of one variable.

use crate::{Error, Result};

/// A point and the function's value there.
pub(crate) type Sample = (f64, f64);

const MAX_STEPS: usize = 200;

/// A root between two samples of opposite sign, to within `tolerance`, by Chandrupatla's method:
/// inverse quadratic interpolation where that is safe, and bisection elsewhere.
pub(crate) fn find_root(
    mut newest: Sample,
    mut opposite: Sample,
    tolerance: f64,
    mut function: impl FnMut(f64) -> Result<f64>,
) -> Result<f64> {
    let secant = newest.1 / (newest.1 - opposite.1);
    let mut share = if secant.is_finite() { secant } else { 0.5 };
    for _ in 0..MAX_STEPS {
        let best = if newest.1.abs() < opposite.1.abs() { newest } else { opposite };
        let least_share =
            (0.5 * tolerance + f64::EPSILON * best.0.abs()) / (opposite.0 - newest.0).abs();
        if least_share >= 0.5 || best.1 == 0.0 {
            return Ok(best.0);
        }
        let point =
            newest.0 + share.clamp(least_share, 1.0 - least_share) * (opposite.0 - newest.0);
        let sample = (point, function(point)?);
        if sample.1.is_nan() {
            break;
        }
        let dropped = if (sample.1 > 0.0) == (newest.1 > 0.0) {
            newest
        } else {
            std::mem::replace(&mut opposite, newest)
        };
        newest = sample;

        let ((a, fa), (b, fb), (c, fc)) = (newest, opposite, dropped);
        let (place, height) = ((a - b) / (c - b), (fa - fb) / (fc - fb));
        share = if height * height < place && (1.0 - height).powi(2) < 1.0 - place {
            fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
        } else {
            0.5
        };
    }
    Err(Error::Unsolved { what: "a root", last: newest.0 })
}

/// The root of a falling function, bracketed by steps from `start` that double, unless it lies
/// outside `range`. Where the function fails, the search closes in on the edge of that region.
pub(crate) fn find_falling_root(
    start: f64,
    mut step: f64,
    range: (f64, f64),
    tolerance: f64,
    mut function: impl FnMut(f64) -> Result<f64>,
) -> Result<Option<f64>> {
    const MAX_HALVINGS: usize = 20;
    let (mut near, mut failure) = ((start, function(start)?), None);
    let mut halvings = 0;
    while near.1 != 0.0 {
        let point = match &failure {
            None => (near.0 + step.copysign(near.1)).clamp(range.0, range.1),
            Some((_, error)) if halvings == MAX_HALVINGS => return Err(Error::clone(error)),
            Some((failed, _)) => 0.5 * (near.0 + failed),
        };
        halvings += usize::from(failure.is_some());
        if point == near.0 || near.1.is_nan() {
            return Ok(None);
        }
        match function(point) {
            Ok(value) if value * near.1.signum() <= 0.0 => {
                return find_root(near, (point, value), tolerance, function).map(Some);
            }
            Ok(value) => (near, step) = ((point, value), 2.0 * step),
            Err(error) => failure = Some((point, error)),
        }
    }
    Ok(Some(near.0))
}

/// The parabola `-bend (x - middle - vertex)^2 + constant` through three samples in order.
pub(crate) struct Parabola {
    pub bend: f64,
    pub vertex: f64,
}

impl Parabola {
    pub fn through([left, middle, right]: [Sample; 3]) -> Self {
        let rise = (middle.1 - left.1) / (middle.0 - left.0);
        let fall = (middle.1 - right.1) / (right.0 - middle.0);
        let bend = (rise + fall) / (right.0 - left.0);
        Self { bend, vertex: 0.5 * (rise / bend - (middle.0 - left.0)) }
    }
}

/// The maximum among three samples in order, of which the middle one is highest.
///
/// It takes the vertex of the parabola through the bracket, or a golden section when that is
/// slow, until the maximum is known to within `flatness`.
pub(crate) fn find_maximum(
    [mut left, mut top, mut right]: [Sample; 3],
    flatness: f64,
    mut function: impl FnMut(f64) -> Result<f64>,
) -> Result<Sample> {
    const GOLDEN: f64 = 0.381_966_011_250_105;
    let mut widths = [f64::INFINITY; 3];
    for step in 0..MAX_STEPS {
        let (before, after) = (top.0 - left.0, right.0 - top.0);
        // A concave function lies below each chord, outside it.
        let headroom = ((top.1 - left.1) / before * after).max((top.1 - right.1) / after * before);
        if headroom <= flatness || before + after <= 4.0 * f64::EPSILON * top.0.abs() {
            break;
        }
        let longer = if after > before { after } else { -before };
        let Parabola { bend, vertex } = Parabola::through([left, top, right]);
        // A step this long lowers the parabola by half the flatness, and so closes one side.
        let closing = (0.5 * flatness / bend).sqrt();
        let is_shrinking = before + after < 0.5 * widths[step % 3];
        widths[step % 3] = before + after;
        let shift = if vertex.abs() < closing {
            closing.min(0.5 * longer.abs()).copysign(longer)
        } else if is_shrinking && vertex.is_finite() {
            vertex
        } else {
            GOLDEN * longer
        };
        let sample = (top.0 + shift, function(top.0 + shift)?);
        match (sample.1 > top.1, shift > 0.0) {
            (true, true) => (left, top) = (top, sample),
            (true, false) => (top, right) = (sample, top),
            (false, true) => right = sample,
            (false, false) => left = sample,
        }
    }
    Ok(top)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_of_smooth_and_stepped_functions() {
        let functions: [fn(f64) -> f64; 2] = [|x| x.exp() - 2.0, |x| (x - 0.7).signum()];
        for (function, expected) in functions.into_iter().zip([2f64.ln(), 0.7]) {
            let root =
                find_root((0.0, function(0.0)), (9.0, function(9.0)), 1e-13, |x| Ok(function(x)));
            assert!((root.unwrap() - expected).abs() < 1e-12);
        }
    }

    #[test]
    fn a_falling_root_is_found_beside_a_region_of_failure_or_else_the_failure_is() {
        let up_to = |edge: f64| {
            move |x: f64| {
                if x < edge { Ok(5.0 - x) } else { Err(Error::Unsolved { what: "it", last: x }) }
            }
        };
        let search = |edge| find_falling_root(0.0, 1e-9, (-99.0, 99.0), 1e-13, up_to(edge));
        assert!((search(5.01).unwrap().unwrap() - 5.0).abs() < 1e-12 && search(4.9).is_err());
    }

    #[test]
    fn maxima_of_smooth_and_pointed_functions() {
        let functions: [fn(f64) -> f64; 2] = [|x| x.ln() - x + 1.0, |x| -(x - 1.0).abs()];
        for function in functions {
            let bracket = [0.1, 0.6, 7.0].map(|x| (x, function(x)));
            let (_, top) = find_maximum(bracket, 1e-12, |x| Ok(function(x))).unwrap();
            assert!(top.abs() < 1e-11, "{top}");
        }
    }
}
