//! The checks of a cost's proximal step.

use super::survey::{Curve, ROUNDING, Survey, TOLERANCE, Tangent};
use super::{EXTREME_VARIANCES, FAR_FIELDS, Faults, Property};
use crate::{Derivatives, Proximal};

impl Survey<'_> {
    pub(super) fn check_proximal(&self, faults: &mut Faults) {
        for Tangent { point, slope, slide, turn } in self.tangents() {
            for step in [0.03, 7.0] {
                let centre = point + step * slope;
                let room = slide + step * turn;
                // Without convexity the minimiser may be elsewhere, or jump within the differences.
                let stays = |side: f64| {
                    let found = self.cost.proximal(centre + side * 2e-3 * room, step).point;
                    (found - point).abs() <= 0.02 * slide
                };
                if centre.abs() < 1e12
                    && self.check_optimality(centre, step, faults)
                    && (self.is_convex() || stays(-1.0) && stays(1.0))
                {
                    self.check_envelope(centre, step, room, faults);
                }
            }
        }
        if !self.is_convex() {
            for sample in self.samples.iter().step_by(3) {
                for step in [0.4, 2.9, 60.0] {
                    self.check_optimality(sample.point, step, faults);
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
        let doubt = TOLERANCE * (point.abs() + self.units.argument) + ROUNDING * centre.abs();
        let is_optimal = self.has_slope(point, doubt, slope)
            && (point + step * slope - centre).abs() <= doubt + TOLERANCE * centre.abs();
        faults.require(Property::Proximal, is_optimal, || {
            format!("{}, but that point and slope are not those of the minimum", call())
        });
        let objective = |x: f64, value: f64| value + 0.5 * (x - centre).powi(2) / step;
        if !self.is_convex()
            && let Some(lower) = self.lower_point(point, objective)
        {
            faults.require(Property::Proximal, false, || {
                format!("{}, but that is not the global minimum: {lower:?} is lower", call())
            });
            return false;
        }
        is_optimal
    }

    fn check_envelope(&self, centre: f64, step: f64, room: f64, faults: &mut Faults) {
        let at = |centre: f64| self.cost.proximal(centre, step);
        let least = |centre: f64| {
            let point = at(centre).point;
            self.cost.value(point) + 0.5 * (point - centre).powi(2) / step
        };
        let Proximal { sensitivity, envelope, .. } = at(centre);
        let size = centre.abs() + self.units.argument;
        let claims = [
            (Property::Sensitivity, "sensitivity", sensitivity),
            (Property::Envelope, "envelope's slope", envelope.slope),
            (Property::Envelope, "envelope's curvature", envelope.curvature),
        ];
        let curves = [
            Curve { name: "its point", unit: size, at: &|centre| at(centre).point },
            Curve { name: "the minimum's value", unit: self.units.value, at: &least },
            Curve {
                name: "its slope",
                unit: self.units.slope + size / step,
                at: &|centre| at(centre).envelope.slope,
            },
        ];
        for ((property, name, found), curve) in claims.into_iter().zip(curves) {
            let what = format_args!("the {name} of proximal({centre:?}, {step:?})");
            self.compare_derivative(property, (what, found), curve, (centre, room), faults);
        }
    }
}
