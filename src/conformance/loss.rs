use super::cost::check_cost;
use super::survey::{Survey, TOLERANCE};
use super::{Fault, Faults, Property};
use crate::error::{at_least_one, each_element};
use crate::loss::{Floor, Loss, Square};
use crate::penalty::Penalty;
use crate::{Batch, Convexity, Derivatives, Points, Proximal};

/// Checks a loss's derivatives against differences of its value, that it has no undeclared kink
/// and is convex unless it says otherwise, its proximal step against the conditions for a global
/// minimum, its floor, and its method over slices against the scalar one.
///
/// `observations` are a few typical values of `y`, such as the two labels.
pub fn check_loss(loss: &dyn Loss, observations: &[f64]) -> Result<(), Faults> {
    let mut faults = Faults::default();
    let verdict = at_least_one("the number of observations", observations.len())
        .and_then(|_| each_element("observation", observations, |y| loss.validate(y)));
    if faults.accept(Property::Declarations, verdict).is_some() {
        let mut cases = Vec::new();
        for &y in observations {
            let cost = Observed { loss, y, kinks: loss.kinks(y) };
            let found = check_cost(&cost, y, |survey, faults| {
                cost.check_floor(survey, faults);
                cost.check_square(survey, faults);
                cases.extend(Case::of_survey(y, survey));
            });
            for Fault { property, detail } in found.0 {
                faults.require(property, false, || format!("for y = {y:?}, {detail}"));
            }
        }
        // A slice mingles the observations. One of the two lengths is odd, so fills no whole lanes.
        cases.sort_by(|one, other| one.z.total_cmp(&other.z));
        for slice in (0..cases.len().min(2)).map(|first| &cases[first..]) {
            check_batch(loss, slice, &mut faults);
        }
    }
    faults.into_result()
}

/// The scalar method's slope and curvature at one point, and their usual sizes.
struct Case {
    y: f64,
    z: f64,
    expected: [f64; 2],
    units: [f64; 2],
}

impl Case {
    fn of_survey(y: f64, survey: &Survey<'_>) -> impl Iterator<Item = Self> {
        survey.samples.iter().map(move |sample| Self {
            y,
            z: sample.point,
            expected: [sample.cost.slope, sample.cost.curvature],
            units: [survey.units.slope, survey.units.curvature],
        })
    }
}

fn check_batch(loss: &dyn Loss, cases: &[Case], faults: &mut Faults) {
    let (y, z): (Vec<f64>, Vec<f64>) = cases.iter().map(|case| (case.y, case.z)).unzip();
    let [mut slopes, mut curvatures] = [(); 2].map(|()| vec![f64::NAN; cases.len()]);
    loss.derivatives_of_each(&y, &z, Batch::new(&mut slopes, &mut curvatures));
    for (at, (name, answers)) in [("slope", slopes), ("curvature", curvatures)].iter().enumerate() {
        for (Case { y, z, expected, units }, &found) in cases.iter().zip(answers) {
            faults.compare(
                Property::Batch,
                (format_args!("for y = {y:?}, the {name} at {z:?} by derivatives_of_each"), found),
                ("derivatives", expected[at]),
                TOLERANCE * (expected[at].abs() + units[at]),
            );
        }
    }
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
        let is_least = survey.has_slope(reached, TOLERANCE * (1.0 + reached.abs()), 0.0)
            && (survey.is_convex() || survey.lower_point(reached, |_, value| value).is_none());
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

    fn convexity(&self) -> Convexity {
        self.loss.convexity()
    }

    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        self.loss.proximal(self.y, centre, step)
    }
}
