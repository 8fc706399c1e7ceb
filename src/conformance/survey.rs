//! The points and tangents at which a cost is examined.

use std::fmt;

use super::{Faults, Property, derivative};
use crate::numeric::convex::beside;
use crate::numeric::vector::median;
use crate::penalty::Penalty;
use crate::{Convexity, Derivatives, Points};

/// The relative error that a formula may have, and the part of it that is put down to rounding.
pub(super) const TOLERANCE: f64 = 1e-9;
pub(super) const ROUNDING: f64 = 1e-13;

/// A cost, and the points at which it is examined.
pub(super) struct Survey<'a> {
    pub cost: &'a dyn Penalty,
    /// The kinks and the finite ends of the domain.
    pub corners: Points,
    /// Points between the corners, in order.
    pub samples: Vec<Sample>,
    pub units: Units,
}

/// The usual sizes of a cost's argument, value and derivatives, which set their rounding errors.
pub(super) struct Units {
    pub argument: f64,
    pub value: f64,
    pub slope: f64,
    pub curvature: f64,
}

pub(super) struct Sample {
    pub point: f64,
    pub value: f64,
    pub cost: Derivatives,
    /// The distance to the nearest corner or other landmark.
    pub room: f64,
}

/// A line that touches the cost from below. It can slide or turn this far without meeting a change
/// of formula.
pub(super) struct Tangent {
    pub point: f64,
    pub slope: f64,
    pub slide: f64,
    pub turn: f64,
}

/// A function whose derivative a cost claims to know, with its usual size.
#[derive(Clone, Copy)]
pub(super) struct Curve<'a> {
    pub name: &'static str,
    pub unit: f64,
    pub at: &'a dyn Fn(f64) -> f64,
}

impl<'a> Survey<'a> {
    /// Samples a cost closely around zero, its corners and the `landmark`.
    pub fn new(cost: &'a dyn Penalty, landmark: f64) -> Self {
        let (lower, upper) = cost.domain();
        let corners = Points::default().with(cost.kinks()).within(lower, upper);
        let corners: Points = corners.iter().copied().filter(|end| end.is_finite()).collect();
        let origin = 0f64.clamp(lower, upper);
        let landmarks = corners.with(&[origin, landmark]);
        let sample = |point: f64| {
            let room = landmarks.iter().map(|at| (point - at).abs()).fold(f64::INFINITY, f64::min);
            let is_clear = lower < point && point < upper && room > 1e-7 * point.abs();
            is_clear
                .then(|| Sample {
                    point,
                    value: cost.value(point),
                    cost: cost.derivatives(point),
                    room,
                })
                // A cost that is this steep may rightly overflow.
                .filter(|sample| sample.cost.slope.is_nan() || sample.cost.slope.abs() < 1e150)
        };
        let points: Points = landmarks.iter().flat_map(|&centre| ladder(centre)).collect();
        let samples = points.iter().copied().filter_map(sample).collect();
        let central: Vec<_> = ladder(origin).filter_map(sample).take(16).collect();
        let units = Units {
            argument: 1.0 + origin.abs() + landmark.abs(),
            value: median_size(central.iter().map(|sample| sample.value)),
            slope: median_size(central.iter().map(|sample| sample.cost.slope)),
            curvature: median_size(central.iter().map(|sample| sample.cost.curvature)),
        };
        Self { cost, samples, corners, units }
    }

    /// Whether the cost is meant to be convex.
    pub fn is_convex(&self) -> bool {
        self.cost.convexity() != Convexity::NonConvex
    }

    /// A sample or a corner at which `objective(point, value)` is below its value at `point`.
    pub fn lower_point(&self, point: f64, objective: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let own = objective(point, self.cost.value(point));
        let least = own - TOLERANCE * (own.abs() + self.units.value);
        let samples = self.samples.iter().map(|sample| (sample.point, sample.value));
        let corners = self.corners.iter().map(|&corner| (corner, self.cost.value(corner)));
        samples.chain(corners).find(|&(x, value)| objective(x, value) < least).map(|found| found.0)
    }

    /// Requires that `found` is the derivative of a `curve` that is smooth for some `room` around `at`.
    pub fn compare_derivative(
        &self,
        property: Property,
        (what, found): (fmt::Arguments<'_>, f64),
        curve: Curve<'_>,
        (at, room): (f64, f64),
        faults: &mut Faults,
    ) {
        let step = 1e-3 * room;
        let (expected, doubt) = derivative(at, step, curve.at);
        let rounding =
            ROUNDING * (curve.unit + found.abs() * (at.abs() + self.units.argument)) / step;
        let allowed = doubt + rounding + 1e-6 * found.abs();
        faults.compare(property, (what, found), (curve.name, expected), allowed);
    }

    /// Whether `point` is in the domain, and the cost has this `slope` within `doubt` of it.
    pub fn has_slope(&self, point: f64, doubt: f64, slope: f64) -> bool {
        let (lower, upper) = self.cost.domain();
        let slack = TOLERANCE * slope.abs() + ROUNDING * self.units.slope;
        let [left, right] = [-1.0, 1.0].map(|side| self.slope_beside(point + side * doubt, side));
        let lies_between = |least: f64, most: f64| least <= slope + slack && most >= slope - slack;
        // Without convexity the slope can fall, and a corner with a cusp or a jump has every slope.
        let is_excused = || {
            lies_between(right, left) || self.corners.iter().any(|at| (at - point).abs() <= doubt)
        };
        (lower..=upper).contains(&point)
            && (lies_between(left, right) || !self.is_convex() && is_excused())
    }

    /// The slope just to one `side` of `point`, which is infinite outside the domain.
    fn slope_beside(&self, point: f64, side: f64) -> f64 {
        let ((lower, upper), point) = (self.cost.domain(), beside(point, side));
        if point <= lower {
            f64::NEG_INFINITY
        } else if point >= upper {
            f64::INFINITY
        } else {
            self.cost.derivatives(point).slope
        }
    }

    /// Tangents to each smooth piece, and through each corner.
    pub fn tangents(&self) -> Vec<Tangent> {
        let smooth = |sample: &Sample| Tangent {
            point: sample.point,
            slope: sample.cost.slope,
            slide: sample.room,
            turn: 0.0,
        };
        let mut tangents: Vec<_> = self.samples.iter().step_by(3).map(smooth).collect();
        for &point in self.corners.iter().filter(|&&point| self.cost.value(point).is_finite()) {
            let [left, right] = [-1.0, 1.0].map(|side| self.slope_beside(point, side));
            // An end of the domain has every slope on its outer side.
            let (left, right) = match (left.is_finite(), right.is_finite()) {
                (true, true) => (left, right),
                (true, false) => (left, left + 10.0 * (1.0 + left.abs())),
                (false, true) => (right - 10.0 * (1.0 + right.abs()), right),
                (false, false) => (-10.0, 10.0),
            };
            if right - left > 1e-6 * (self.units.slope + left.abs() + right.abs()) {
                tangents.extend([0.01, 0.4, 0.99].map(|share| Tangent {
                    point,
                    slope: left + share * (right - left),
                    slide: 0.0,
                    turn: 0.01 * (right - left),
                }));
            }
        }
        tangents
    }
}

/// Points from 1e-6 to 1e6 away, starting with those at about 1. The sides differ, so that
/// bisection does not land on `centre`.
fn ladder(centre: f64) -> impl Iterator<Item = f64> {
    let distances = (0..54).flat_map(|rung| [rung, -1 - rung]).map(|rung| 1.29f64.powi(rung));
    distances.flat_map(move |distance| [centre - 0.937 * distance, centre + 1.043 * distance])
}

fn median_size(values: impl Iterator<Item = f64>) -> f64 {
    let sizes: Vec<_> = values.map(f64::abs).filter(|size| size.is_finite()).collect();
    if sizes.is_empty() { 0.0 } else { median(sizes) }
}
