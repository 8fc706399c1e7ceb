//! What losses and penalties share: a convex cost of one variable.

use std::fmt;

use super::{EXTREME_VARIANCES, FAR_FIELDS, Faults, Property, derivative};
use crate::numeric::convex::beside;
use crate::penalty::Penalty;
use crate::{Derivatives, Points, Proximal};

/// The relative error that a formula may have, and the part of it that is put down to rounding.
pub(super) const TOLERANCE: f64 = 1e-9;
const ROUNDING: f64 = 1e-13;

/// A cost, and the points at which it is examined.
pub(super) struct Survey<'a> {
    cost: &'a dyn Penalty,
    /// The kinks and the finite ends of the domain.
    corners: Points,
    /// Points between the corners, in order.
    pub samples: Vec<Sample>,
    /// The usual sizes of the value and its two derivatives, which set their rounding errors.
    pub units: [f64; 3],
    /// The same for the argument.
    reach: f64,
}

pub(super) struct Sample {
    pub point: f64,
    pub value: f64,
    cost: Derivatives,
    /// The distance to the nearest corner or other landmark.
    room: f64,
}

/// A line that touches the cost from below. It can slide or turn this far without meeting a change
/// of formula.
pub(super) struct Tangent {
    pub point: f64,
    pub slope: f64,
    slide: f64,
    turn: f64,
}

/// Checks a cost closely around its corners and the `landmark`. If it is a convex function with the
/// declared derivatives and kinks, goes on to its proximal step and to `more`.
pub(super) fn check_cost(
    cost: &dyn Penalty,
    landmark: f64,
    more: impl FnOnce(&Survey<'_>, &mut Faults),
) -> Faults {
    let mut faults = Faults::default();
    let (kinks, (lower, upper)) = (cost.kinks(), cost.domain());
    let is_sound = kinks.is_sorted() && kinks.iter().all(|kink| kink.is_finite());
    faults.require(Property::Declarations, is_sound, || {
        format!("the kinks {kinks:?} are not finite and in order")
    });
    faults.require(Property::Declarations, lower <= upper, || {
        format!("the domain from {lower:?} to {upper:?} is empty")
    });
    if !faults.0.is_empty() {
        return faults;
    }
    let survey = Survey::new(cost, landmark);
    survey.check_kinks(&mut faults);
    survey.check_derivatives(&mut faults);
    if faults.0.is_empty() {
        survey.check_convexity(&mut faults);
    }
    if faults.0.is_empty() {
        survey.check_proximal(&mut faults);
        more(&survey, &mut faults);
    }
    faults
}

impl<'a> Survey<'a> {
    fn new(cost: &'a dyn Penalty, landmark: f64) -> Self {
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
        let units = [
            median_size(central.iter().map(|sample| sample.value)),
            median_size(central.iter().map(|sample| sample.cost.slope)),
            median_size(central.iter().map(|sample| sample.cost.curvature)),
        ];
        let reach = 1.0 + origin.abs() + landmark.abs();
        Self { cost, samples, corners, units, reach }
    }

    fn check_kinks(&self, faults: &mut Faults) {
        for pair in self.samples.windows(2) {
            let cell = [pair[0].point, pair[1].point];
            if self.corners.iter().any(|&corner| cell[0] < corner && corner < cell[1]) {
                continue;
            }
            let jumps = [
                ("slope", find_jump(cell, self.units[1], |x| self.cost.derivatives(x).slope)),
                (
                    "curvature",
                    find_jump(cell, self.units[2], |x| self.cost.derivatives(x).curvature),
                ),
            ];
            if let Some((name, Some(at))) = jumps.into_iter().find(|jump| jump.1.is_some()) {
                faults.require(Property::Kinks, false, || {
                    format!("the {name} jumps at about {at:.9}, which is not among the kinks")
                });
            }
        }
    }

    fn check_derivatives(&self, faults: &mut Faults) {
        for &Sample { point, value, cost, room } in &self.samples {
            let is_finite = (value + cost.slope + cost.curvature).is_finite();
            faults.require(Property::Range, is_finite, || {
                format!("the value at {point:?} is {value:?}, with {cost:?}")
            });
            if !is_finite {
                continue;
            }
            self.compare_derivative(
                (Property::FirstDerivative, faults),
                (format_args!("the slope at {point:?}"), cost.slope),
                ("the value", self.units[0], |x| self.cost.value(x)),
                (point, room),
            );
            self.compare_derivative(
                (Property::SecondDerivative, faults),
                (format_args!("the curvature at {point:?}"), cost.curvature),
                ("the slope", self.units[1], |x| self.cost.derivatives(x).slope),
                (point, room),
            );
        }
    }

    /// Each tangent must pass below its neighbours, which also rules out a jump in the value.
    fn check_convexity(&self, faults: &mut Faults) {
        for pair in self.samples.windows(2) {
            for (from, to) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
                let tangent = from.value + from.cost.slope * (to.point - from.point);
                let size = self.units[0] + from.value.abs() + (from.cost.slope * from.point).abs();
                faults.require(Property::Convexity, tangent <= to.value + TOLERANCE * size, || {
                    format!(
                        "the value at {:?} is {:?}, but the tangent from {:?} gives {tangent:?}",
                        to.point, to.value, from.point
                    )
                });
            }
        }
    }

    fn check_proximal(&self, faults: &mut Faults) {
        for Tangent { point, slope, slide, turn } in self.tangents() {
            for step in [0.03, 7.0] {
                let centre = point + step * slope;
                if centre.abs() < 1e12 && self.check_optimality(centre, step, faults) {
                    self.check_envelope(centre, step, slide + step * turn, faults);
                }
            }
        }
        for step in EXTREME_VARIANCES {
            for centre in FAR_FIELDS {
                self.check_optimality(centre, step, faults);
            }
        }
    }

    /// The envelope's slope is a slope of the cost at the minimiser, and leads back to the centre.
    fn check_optimality(&self, centre: f64, step: f64, faults: &mut Faults) -> bool {
        let minimum = self.cost.proximal(centre, step);
        let Proximal { point, sensitivity, envelope: Derivatives { slope, curvature } } = minimum;
        let call = || format!("proximal({centre:?}, {step:?}) is {minimum:?}");
        let is_finite = (point + sensitivity + slope + curvature).is_finite();
        faults.require(Property::Range, is_finite, call);
        if !is_finite {
            return false;
        }
        let doubt = TOLERANCE * (point.abs() + self.reach) + ROUNDING * centre.abs();
        let is_optimal = self.has_slope(point, doubt, slope)
            && (point + step * slope - centre).abs() <= doubt + TOLERANCE * centre.abs();
        faults.require(Property::Proximal, is_optimal, || {
            format!("{}, but that point and slope are not those of the minimum", call())
        });
        is_optimal
    }

    fn check_envelope(&self, centre: f64, step: f64, room: f64, faults: &mut Faults) {
        let at = |centre: f64| self.cost.proximal(centre, step);
        let least = |centre: f64| {
            let point = at(centre).point;
            self.cost.value(point) + 0.5 * (point - centre).powi(2) / step
        };
        let Proximal { sensitivity, envelope, .. } = at(centre);
        let call = format_args!("proximal({centre:?}, {step:?})");
        let size = centre.abs() + self.reach;
        self.compare_derivative(
            (Property::Sensitivity, faults),
            (format_args!("the sensitivity of {call}"), sensitivity),
            ("its point", size, |centre| at(centre).point),
            (centre, room),
        );
        self.compare_derivative(
            (Property::Envelope, faults),
            (format_args!("the envelope's slope in {call}"), envelope.slope),
            ("the minimum's value", self.units[0], least),
            (centre, room),
        );
        self.compare_derivative(
            (Property::Envelope, faults),
            (format_args!("the envelope's curvature in {call}"), envelope.curvature),
            ("its slope", self.units[1] + size / step, |centre| at(centre).envelope.slope),
            (centre, room),
        );
    }

    /// Requires that `found` is the derivative of a `function` whose usual size is `unit`, and which
    /// is smooth for some `room` around `at`.
    fn compare_derivative(
        &self,
        (property, faults): (Property, &mut Faults),
        (what, found): (fmt::Arguments<'_>, f64),
        (source, unit, function): (&str, f64, impl Fn(f64) -> f64),
        (at, room): (f64, f64),
    ) {
        let step = 1e-3 * room;
        let (expected, doubt) = derivative(at, step, function);
        let rounding = ROUNDING * (unit + found.abs() * (at.abs() + self.reach)) / step;
        let allowed = doubt + rounding + 1e-6 * found.abs();
        faults.compare(property, (what, found), (source, expected), allowed);
    }

    /// Whether `point` is in the domain, and the cost has this `slope` within `doubt` of it.
    pub fn has_slope(&self, point: f64, doubt: f64, slope: f64) -> bool {
        let (lower, upper) = self.cost.domain();
        let slack = TOLERANCE * slope.abs() + ROUNDING * self.units[1];
        (lower..=upper).contains(&point)
            && self.slope_beside(point - doubt, -1.0) <= slope + slack
            && self.slope_beside(point + doubt, 1.0) >= slope - slack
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
            if right - left > 1e-6 * (self.units[1] + left.abs() + right.abs()) {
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
    let mut sizes: Vec<_> = values.map(f64::abs).filter(|size| size.is_finite()).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
}

/// Follows the half of a cell in which `function` is further from straight. Only a jump keeps that
/// distance from vanishing.
fn find_jump(mut cell: [f64; 2], unit: f64, function: impl Fn(f64) -> f64) -> Option<f64> {
    let middle = |[left, right]: [f64; 2]| 0.5 * (left + right);
    let bend = |cell: [f64; 2]| {
        (function(cell[0]) - 2.0 * function(middle(cell)) + function(cell[1])).abs()
    };
    let [left, right] = cell.map(&function);
    let blur = ROUNDING * middle(cell).abs() / (cell[1] - cell[0]);
    let least = (1e-6 + blur) * (left.abs() + right.abs()) + TOLERANCE * unit;
    while cell[1] - cell[0] > ROUNDING * middle(cell).abs().max(1e-6) {
        let halves = [[cell[0], middle(cell)], [middle(cell), cell[1]]];
        let bends = halves.map(bend);
        cell = halves[usize::from(bends[1] > bends[0])];
        if !bends.iter().any(|&bend| bend > least) {
            return None;
        }
    }
    (bend(cell) > least).then_some(middle(cell))
}
