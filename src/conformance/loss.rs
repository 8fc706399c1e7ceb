use super::cost::check_cost;
use super::survey::{Survey, TOLERANCE};
use super::{Fault, Faults, Property};
use crate::error::{at_least_one, each_element};
use crate::loss::{Floor, Loss, Square};
use crate::penalty::Penalty;
use crate::{Derivatives, Points, Proximal};

/// Checks a loss's derivatives against differences of its value, that it is convex and has no
/// undeclared kink, its proximal step against the conditions for a minimum, and its floor.
///
/// `observations` are a few typical values of `y`, such as the two labels.
pub fn check_loss(loss: &dyn Loss, observations: &[f64]) -> Result<(), Faults> {
    let mut faults = Faults::default();
    let verdict = at_least_one("the number of observations", observations.len())
        .and_then(|_| each_element("observation", observations, |y| loss.validate(y)));
    if faults.accept(Property::Declarations, verdict).is_some() {
        for &y in observations {
            let cost = Observed { loss, y, kinks: loss.kinks(y) };
            let found = check_cost(&cost, y, |survey, faults| {
                cost.check_floor(survey, faults);
                cost.check_square(survey, faults);
            });
            for Fault { property, detail } in found.0 {
                faults.require(property, false, || format!("for y = {y:?}, {detail}"));
            }
        }
    }
    faults.into_result()
}

/// The loss of one observation, as a function of `z` alone.
struct Observed<'a> {
    loss: &'a dyn Loss,
    y: f64,
    kinks: Points,
}

impl Observed<'_> {
    fn check_floor(&self, survey: &Survey<'_>, faults: &mut Faults) {
        let Floor { point, value } = self.loss.floor(self.y);
        let reached = point.clamp(-1e100, 1e100);
        let is_least = survey.has_slope(reached, TOLERANCE * (1.0 + reached.abs()), 0.0);
        faults.require(Property::Floor, is_least, || {
            format!("the floor is at {point:?}, but the loss is not least there")
        });
        let expected = self.value(reached);
        faults.compare(
            Property::Floor,
            (format_args!("the floor's value"), value),
            ("the loss at its point", expected),
            TOLERANCE * (survey.units.value + expected.abs()),
        );
    }

    fn check_square(&self, survey: &Survey<'_>, faults: &mut Faults) {
        let is_square = survey.samples.iter().all(|sample| {
            let square = Square.value(self.y, sample.point);
            (sample.value - square).abs() <= TOLERANCE * (survey.units.value + square)
        });
        faults.require(Property::Declarations, is_square || !self.loss.is_square(), || {
            "the loss says that it is the square, but is not".into()
        });
    }
}

impl Penalty for Observed<'_> {
    fn value(&self, z: f64) -> f64 {
        self.loss.value(self.y, z)
    }

    fn derivatives(&self, z: f64) -> Derivatives {
        self.loss.derivatives(self.y, z)
    }

    fn kinks(&self) -> &[f64] {
        &self.kinks
    }

    fn domain(&self) -> (f64, f64) {
        self.loss.domain(self.y)
    }

    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        self.loss.proximal(self.y, centre, step)
    }
}
