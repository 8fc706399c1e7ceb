use super::cost::check_cost;
use super::survey::{Survey, TOLERANCE, Tangent};
use super::{FAR_FIELDS, Faults, Property};
use crate::penalty::{Conjugate, Penalty};

/// Checks a penalty's derivatives against differences of its value, that it has no undeclared
/// kink and is convex unless it says otherwise, its proximal step against the conditions for a
/// global minimum, and a convex penalty's conjugate.
pub fn check_penalty(penalty: &dyn Penalty) -> Result<(), Faults> {
    let faults = check_cost(penalty, 0.0, |survey, faults| {
        if let Some(conjugate) = penalty.conjugate().filter(|_| survey.is_convex()) {
            check_conjugate(penalty, conjugate, survey, faults);
        }
    });
    faults.into_result()
}

/// Fenchel and Young: the conjugate is at least `slope * x - cost(x)`, with equality on a tangent.
fn check_conjugate(
    penalty: &dyn Penalty,
    conjugate: &dyn Conjugate,
    survey: &Survey<'_>,
    faults: &mut Faults,
) {
    let (least, greatest) = conjugate.slopes();
    let allowed = |slope: f64| slope.max(least).min(greatest);
    let bound = |slope: f64, point: f64| {
        let (line, value) = (slope * point, penalty.value(point));
        (line - value, TOLERANCE * (survey.units.value + line.abs() + value.abs()))
    };
    for Tangent { point, slope, .. } in survey.tangents() {
        let is_allowed = (allowed(slope) - slope).abs() <= TOLERANCE * slope.abs();
        faults.require(Property::Conjugate, is_allowed, || {
            format!(
                "the slopes run from {least:?} to {greatest:?}, but one at {point:?} is {slope:?}"
            )
        });
        let (expected, doubt) = bound(slope, point);
        faults.compare(
            Property::Conjugate,
            (format_args!("the conjugate at {slope:?}"), conjugate.at(allowed(slope))),
            ("the tangent of that slope", expected),
            doubt,
        );
    }
    for slope in FAR_FIELDS.map(allowed) {
        let found = conjugate.at(slope);
        for point in survey.samples.iter().map(|sample| sample.point) {
            let (expected, doubt) = bound(slope, point);
            faults.require(Property::Conjugate, found >= expected - doubt, || {
                format!(
                    "the conjugate at {slope:?} is {found:?}, but x = {point:?} gives {expected:?}"
                )
            });
        }
    }
}
