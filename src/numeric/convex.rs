//! The proximal step of a convex function of one variable, which losses and penalties share.

pub(crate) const WHOLE_LINE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// The first two derivatives of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Derivatives {
    /// The first.
    pub slope: f64,
    /// The second.
    pub curvature: f64,
}

impl Derivatives {
    /// With the curvature kept to what a strict minimum allows, so that its sensitivity is finite.
    #[inline]
    pub(crate) fn at_minimum(self, step: f64) -> Self {
        let least = (4.0 * f64::EPSILON - 1.0) / step;
        Self { curvature: self.curvature.max(least).min(1e300 / step.max(1.0)), ..self }
    }
}

/// The minimum of `cost(x) + (x - centre)^2 / (2 step)`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Proximal {
    /// The minimiser.
    pub point: f64,
    /// Its derivative in `centre`, from 0 to 1 if the cost is convex.
    pub sensitivity: f64,
    /// The derivatives in `centre` of the minimum's value, the Moreau envelope. They follow from
    /// the other two fields, but only with the loss of every digit when `step` is small.
    pub envelope: Derivatives,
}

impl Proximal {
    /// A minimiser at which the cost has these derivatives.
    #[inline]
    pub fn smooth(point: f64, step: f64, cost: Derivatives) -> Self {
        let sensitivity = 1.0 / (1.0 + step * cost.curvature);
        Self {
            point,
            sensitivity,
            envelope: Derivatives { slope: cost.slope, curvature: cost.curvature * sensitivity },
        }
    }

    /// The same, for a minimiser that a search found. After a long step the cost's slope there has
    /// cancelled, and the distance from `centre` gives it better.
    #[inline]
    pub(crate) fn searched(point: f64, centre: f64, step: f64, mut cost: Derivatives) -> Self {
        if step * cost.curvature > 1.0 {
            cost.slope = (centre - point) / step;
        }
        Self::smooth(point, step, cost)
    }

    /// A minimiser that is held on a corner, or on an end of the domain.
    #[inline]
    pub fn pinned(point: f64, centre: f64, step: f64) -> Self {
        Self {
            point,
            sensitivity: 0.0,
            envelope: Derivatives { slope: (centre - point) / step, curvature: 1.0 / step },
        }
    }

    /// The minimum for `factor` times the cost, if this one was found with `factor` times the step.
    #[inline]
    pub(crate) fn times(self, factor: f64) -> Self {
        let Derivatives { slope, curvature } = self.envelope;
        Self {
            envelope: Derivatives { slope: factor * slope, curvature: factor * curvature },
            ..self
        }
    }

    /// The minimum for `cost(scale * x)`, if this one was found in the unit of its argument.
    #[inline]
    pub(crate) fn stretched(self, scale: f64) -> Self {
        let Derivatives { slope, curvature } = self.envelope;
        let envelope = Derivatives { slope: scale * slope, curvature: scale * scale * curvature };
        Self { point: self.point / scale, envelope, ..self }
    }

    /// The minimum for `cost(sign * x)` around `sign * centre`, where `sign` is -1 or +1.
    #[inline]
    pub(crate) fn times_sign(mut self, sign: f64) -> Self {
        self.point *= sign;
        self.envelope.slope *= sign;
        self
    }
}

/// Just far enough to one `side` of a corner that a cost such as `|1 - x|` can tell which.
pub(crate) fn beside(corner: f64, side: f64) -> f64 {
    corner + side * 4.0 * f64::EPSILON * corner.abs().max(1e-140)
}

/// A cost, which is infinite outside its domain.
pub(crate) fn cost_within((lower, upper): (f64, f64), x: f64, cost: impl Fn(f64) -> f64) -> f64 {
    if x < lower || x > upper { f64::INFINITY } else { cost(x) }
}

/// The slope just to one `side` of `x`, which is infinite outside the domain.
pub(crate) fn one_sided_slope(
    (lower, upper): (f64, f64),
    x: f64,
    side: f64,
    derivatives: impl Fn(f64) -> Derivatives,
) -> f64 {
    match beside(x, side) {
        x if x < lower => f64::NEG_INFINITY,
        x if x > upper => f64::INFINITY,
        x => derivatives(x).slope,
    }
}

/// Solves `x + step * slope(x) = centre`, on a corner or on the smooth piece between two.
pub(crate) fn proximal_step(
    centre: f64,
    step: f64,
    (mut lower, mut upper): (f64, f64),
    kinks: &[f64],
    derivatives: impl Fn(f64) -> Derivatives,
) -> Proximal {
    let lies_beyond = |corner: f64, side: f64| {
        side * (corner - centre + step * derivatives(beside(corner, side)).slope) < 0.0
    };
    for (end, inwards) in [(lower, 1.0), (upper, -1.0)] {
        if end.is_finite() && (lower == upper || !lies_beyond(end, inwards)) {
            return Proximal::pinned(end, centre, step);
        }
    }
    for &kink in kinks {
        if kink <= lower || kink >= upper {
            continue;
        } else if lies_beyond(kink, 1.0) {
            lower = kink;
        } else if lies_beyond(kink, -1.0) {
            upper = kink;
        } else {
            return Proximal::pinned(kink, centre, step);
        }
    }
    lower = if lower.is_finite() { beside(lower, 1.0) } else { lower };
    upper = if upper.is_finite() { beside(upper, -1.0) } else { upper };
    smooth_step(centre, step, (lower, upper), derivatives)
}

/// The proximal step inside a bracket on which the cost is smooth, by Newton's method. Where that
/// leaves the bracket or crawls, it bisects on a logarithmic scale.
fn smooth_step(
    centre: f64,
    step: f64,
    (mut lower, mut upper): (f64, f64),
    derivatives: impl Fn(f64) -> Derivatives,
) -> Proximal {
    let mut point = centre.max(lower).min(upper);
    let mut cost = derivatives(point);
    let mut last_moves = [f64::INFINITY; 2];
    for _ in 0..300 {
        let residual = point - centre + step * cost.slope;
        // The residual rises at least as fast as x, which bounds the root on the other side too.
        // Twice the distance keeps rounding error from shutting the root out.
        let bound = point - 2.0 * residual;
        if residual > 0.0 {
            (lower, upper) = (lower.max(bound), point);
        } else {
            (lower, upper) = (point, upper.min(bound));
        }
        let rise = 1.0 + step * cost.curvature;
        let newton = point - residual / rise;
        let is_sound = rise.is_finite()
            && (lower..=upper).contains(&newton)
            && (newton - point).abs() < 0.5 * last_moves[0];
        let next = if is_sound { newton } else { bisect(lower, upper) };
        last_moves = [last_moves[1], (next - point).abs()];
        if last_moves[1] <= 2.0 * f64::EPSILON * point.abs() {
            break;
        }
        point = next;
        cost = derivatives(point);
    }
    Proximal::searched(point, centre, step, cost)
}

pub(super) fn bisect(lower: f64, upper: f64) -> f64 {
    if upper - lower < 1.0 + lower.abs().min(upper.abs()) {
        return 0.5 * (lower + upper);
    }
    (0.5 * (lower.max(-1e300).asinh() + upper.min(1e300).asinh())).sinh()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steep_cost_is_solved_from_far_away() {
        for centre in [-1e6, -1.0, 0.0, 50.0, 1e6] {
            for step in [1e-30, 1e-3, 1.0, 1e14] {
                let exponential = |x: f64| Derivatives { slope: x.exp(), curvature: x.exp() };
                let point = proximal_step(centre, step, WHOLE_LINE, &[], exponential).point;
                let residual = point + step * point.exp() - centre;
                assert!(residual.abs() <= 1e-13 * (centre.abs() + point.abs()), "{centre} {step}");
            }
        }
    }

    #[test]
    fn corners_and_ends_hold_the_minimiser() {
        let hinge =
            |x: f64| Derivatives { slope: if 1.0 - x > 0.0 { -1.0 } else { 0.0 }, curvature: 0.0 };
        for (centre, point, sensitivity) in [
            (-9.0, -3.0, 0.0),
            (-2.0, -1.5, 1.0),
            (0.7, 1.0, 0.0),
            (2.0, 2.0, 1.0),
            (6.0, 5.0, 0.0),
        ] {
            let found = proximal_step(centre, 0.5, (-3.0, 5.0), &[1.0], hinge);
            assert_eq!((found.point, found.sensitivity), (point, sensitivity));
            assert_eq!(found.envelope.slope, (centre - point) / 0.5);
        }
    }
}
