//! What losses and penalties share: a cost of one variable.

use super::survey::{Curve, ROUNDING, Sample, Survey, TOLERANCE};
use super::{Faults, Property};
use crate::numeric::cost::Cost;
use crate::penalty::{self, Penalty};

const ADVICE: &str = "if the cost is not meant to be convex, return `Convexity::NonConvex` from \
                      its `convexity` method";

/// Checks a cost closely around its corners and the `landmark`. If it has the declared
/// derivatives, kinks and convexity, goes on to its proximal step and to `more`.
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
    if faults.0.is_empty() && survey.is_convex() {
        survey.check_convexity(landmark, &mut faults);
    }
    if faults.0.is_empty() {
        survey.check_proximal(&mut faults);
        more(&survey, &mut faults);
    }
    faults
}

impl Survey<'_> {
    fn check_kinks(&self, faults: &mut Faults) {
        for pair in self.samples.windows(2) {
            let cell = [pair[0].point, pair[1].point];
            if self.corners.iter().any(|&corner| cell[0] < corner && corner < cell[1]) {
                continue;
            }
            let jumps = [
                ("slope", find_jump(cell, self.units.slope, |x| self.cost.derivatives(x).slope)),
                (
                    "curvature",
                    find_jump(cell, self.units.curvature, |x| self.cost.derivatives(x).curvature),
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
        let values =
            Curve { name: "the value", unit: self.units.value, at: &|x| self.cost.value(x) };
        let slopes = Curve {
            name: "the slope",
            unit: self.units.slope,
            at: &|x| self.cost.derivatives(x).slope,
        };
        for &Sample { point, value, cost, room } in &self.samples {
            let is_finite = (value + cost.slope + cost.curvature).is_finite();
            faults.require(Property::Range, is_finite, || {
                format!("the value at {point:?} is {value:?}, with {cost:?}")
            });
            if !is_finite {
                continue;
            }
            let what = format_args!("the slope at {point:?}");
            let property = Property::FirstDerivative;
            self.compare_derivative(property, (what, cost.slope), values, (point, room), faults);
            let what = format_args!("the curvature at {point:?}");
            let property = Property::SecondDerivative;
            self.compare_derivative(
                property,
                (what, cost.curvature),
                slopes,
                (point, room),
                faults,
            );
        }
    }

    /// Each tangent must pass below its neighbours, which also rules out a jump in the value.
    fn check_convexity(&self, landmark: f64, faults: &mut Faults) {
        for pair in self.samples.windows(2) {
            for (from, to) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
                let tangent = from.value + from.cost.slope * (to.point - from.point);
                let size =
                    self.units.value + from.value.abs() + (from.cost.slope * from.point).abs();
                faults.require(Property::Convexity, tangent <= to.value + TOLERANCE * size, || {
                    format!(
                        "the value at {:?} is {:?}, but the tangent from {:?} gives {tangent:?}; {ADVICE}",
                        to.point, to.value, from.point
                    )
                });
            }
        }
        let probed = Cost { landmark, ..penalty::cost(self.cost) };
        faults.require(Property::Convexity, probed.looks_convex((landmark, landmark)), || {
            format!("the slope falls somewhere, or the value jumps; {ADVICE}")
        });
    }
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
