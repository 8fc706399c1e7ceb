//! The built-in losses and penalties, and the conformance checker on deliberate mistakes.

use onsager::conformance::{Faults, Property, check_loss, check_penalty};
use onsager::ising::PseudoLikelihood;
use onsager::loss::{self, Floor, Loss};
use onsager::penalty::{Bounded, Conjugate, ElasticNet, Mcp, Penalty, Scad};
use onsager::rand::RngExt;
use onsager::random::{Generator, stream};
use onsager::{Batch, Convexity, Derivatives, Points, Proximal};

use crate::assert_close;
use crate::models::log_uniform;

const FAR: f64 = f64::INFINITY;
const LABELS: &[f64] = &[-1.0, 1.0];
const REALS: &[f64] = &[0.0, -0.4, 3.0, 1e5];

/// Each built-in loss, with observations that it accepts.
fn losses() -> Vec<(&'static str, Box<dyn Loss>, &'static [f64])> {
    vec![
        ("square", Box::new(loss::Square), REALS),
        ("logistic", Box::new(loss::Logistic), LABELS),
        ("hinge", Box::new(loss::Hinge), LABELS),
        ("squared hinge", Box::new(loss::SquaredHinge), LABELS),
        ("exponential", Box::new(loss::Exponential), LABELS),
        ("narrow Huber", Box::new(loss::Huber::new(0.01).unwrap()), REALS),
        ("wide Huber", Box::new(loss::Huber::new(20.0).unwrap()), REALS),
        ("absolute", Box::new(loss::Absolute), REALS),
        ("quantile", Box::new(loss::Quantile::new(0.9).unwrap()), REALS),
        ("Poisson", Box::new(loss::Poisson), &[0.0, 1e-3, 1.0, 2.5, 1e5]),
        ("exact", Box::new(loss::Exact), REALS),
    ]
}

fn penalties() -> Vec<(String, Box<dyn Penalty>)> {
    let mut all: Vec<(_, Box<dyn Penalty>)> = Vec::new();
    for (l1, l2) in [(0.0, 0.0), (0.7, 0.0), (0.0, 1e-3), (200.0, 3.0)] {
        let net = ElasticNet::new(l1, l2).unwrap();
        all.push((format!("{net:?}"), Box::new(net)));
        for (lower, upper) in [(0.0, FAR), (-FAR, 0.0), (-0.5, 2.0), (1.0, FAR), (-3.0, -3.0)] {
            let bounded = Bounded::new(net, lower, upper).unwrap();
            all.push((format!("{bounded:?}"), Box::new(bounded)));
        }
    }
    all
}

/// A cost without its closed forms.
pub struct Bare<'a, T: ?Sized>(pub &'a T);

impl Loss for Bare<'_, dyn Loss> {
    fn value(&self, y: f64, z: f64) -> f64 {
        self.0.value(y, z)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        self.0.derivatives(y, z)
    }

    fn kinks(&self, y: f64) -> Points {
        self.0.kinks(y)
    }

    fn domain(&self, y: f64) -> (f64, f64) {
        self.0.domain(y)
    }
}

impl Penalty for Bare<'_, dyn Penalty> {
    fn value(&self, x: f64) -> f64 {
        self.0.value(x)
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        self.0.derivatives(x)
    }

    fn kinks(&self) -> &[f64] {
        self.0.kinks()
    }

    fn domain(&self) -> (f64, f64) {
        self.0.domain()
    }
}

/// A penalty from a formula for its value and two derivatives.
struct Formula {
    at: fn(f64) -> [f64; 3],
    kinks: &'static [f64],
    domain: (f64, f64),
}

fn formula(at: fn(f64) -> [f64; 3], kinks: &'static [f64]) -> Formula {
    Formula { at, kinks, domain: (-FAR, FAR) }
}

impl Penalty for Formula {
    fn value(&self, x: f64) -> f64 {
        (self.at)(x)[0]
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        let [_, slope, curvature] = (self.at)(x);
        Derivatives { slope, curvature }
    }

    fn kinks(&self) -> &[f64] {
        self.kinks
    }

    fn domain(&self) -> (f64, f64) {
        self.domain
    }
}

#[test]
fn every_built_in_conforms_with_and_without_its_closed_forms() {
    for (name, loss, observations) in losses() {
        for loss in [&*loss, &Bare(&*loss)] {
            check_loss(loss, observations).unwrap_or_else(|faults| panic!("{name}: {faults}"));
        }
    }
    for (name, penalty) in penalties() {
        assert!(penalty.conjugate().is_some(), "{name}");
        for penalty in [&*penalty, &Bare(&*penalty)] {
            check_penalty(penalty).unwrap_or_else(|faults| panic!("{name}: {faults}"));
        }
    }
}

#[test]
fn plainly_written_costs_conform() {
    let positive = |at| Formula { at, kinks: &[], domain: (0.0, FAR) };
    let costs = [
        formula(|x| [x.hypot(1.0) - 1.0, x / x.hypot(1.0), x.hypot(1.0).powi(-3)], &[]),
        formula(|x| [(x - 2.0).powi(4), 4.0 * (x - 2.0).powi(3), 12.0 * (x - 2.0).powi(2)], &[]),
        formula(|x| [x.cosh(), x.sinh(), x.cosh()], &[]),
        formula(
            |x| {
                let root = x.abs().sqrt();
                [root.powi(3), 1.5 * root.copysign(x), 0.75 / root]
            },
            &[0.0],
        ),
        positive(|x| [-x.ln(), -1.0 / x, x.powi(-2)]),
        positive(|x| [if x > 0.0 { x * x.ln() } else { 0.0 }, 1.0 + x.ln(), 1.0 / x]),
    ];
    for (index, cost) in costs.into_iter().enumerate() {
        check_penalty(&cost).unwrap_or_else(|faults| panic!("{index}: {faults}"));
        let bounded = Bounded::new(cost, -1.0, 3.0).unwrap();
        check_penalty(&bounded).unwrap_or_else(|faults| panic!("{index}, bounded: {faults}"));
        assert!(bounded.conjugate().is_none());
    }
}

/// Compares two proximal steps at ordinary and extreme arguments.
fn assert_same_steps(name: &str, rng: &mut Generator, steps: impl Fn(f64, f64) -> [Proximal; 2]) {
    for (centres, widest) in [((0.01, 30.0), 100.0), ((1e-3, 1e12), 1e12), ((1e-12, 1e12), 1e30)] {
        for _ in 0..150 {
            let centre = log_uniform(rng, centres.0, centres.1) * LABELS[rng.random_range(0..2)];
            let step = log_uniform(rng, 1.0 / widest, widest);
            let [closed, generic] = steps(centre, step);
            // The search cannot tell a point from a kink that is within rounding error of it.
            let fields = [
                (closed.point, generic.point, 1e-15 * step.min(1.0)),
                (
                    closed.sensitivity,
                    generic.sensitivity,
                    1e-12 * f64::from(generic.sensitivity == 0.0),
                ),
                (closed.envelope.slope, generic.envelope.slope, 1e-300),
                (closed.envelope.curvature, generic.envelope.curvature, 1e-300),
            ];
            assert!(
                fields.iter().all(|(a, b, slack)| (a - b).abs() <= 1e-10 * b.abs() + slack),
                "{name} at {centre:e}, {step:e}: {closed:?} is not {generic:?}"
            );
        }
    }
}

#[test]
fn closed_forms_equal_the_generic_proximal_step() {
    let mut rng = stream(0, 0);
    for (name, loss, observations) in losses() {
        for &y in observations {
            assert_same_steps(&format!("{name} of {y}"), &mut rng, |centre, step| {
                [&*loss, &Bare(&*loss)].map(|loss| loss.proximal(y, centre, step))
            });
        }
    }
    for (name, penalty) in penalties() {
        assert_same_steps(&name, &mut rng, |centre, step| {
            [&*penalty, &Bare(&*penalty)].map(|penalty| penalty.proximal(centre, step))
        });
    }
}

#[test]
fn tiny_answers_keep_their_digits() {
    assert_close(loss::Square.proximal(1.0, 1e-20, 1e-30).point, 1e-20 + 1e-30, 1e-15);
    assert_close(loss::Logistic.proximal(-1.0, 1e-30, 4e-30).point, -1e-30, 1e-15);
    assert_close(loss::Exponential.proximal(1.0, 1e-30, 1e-30).point, 2e-30, 1e-15);
    let count = loss::Poisson.proximal(1.0, 3.0, 1e30);
    assert_close(count.point, 3e-30, 1e-15);
    assert_close(count.envelope.slope, 3e-30, 1e-15);
    assert_close(loss::SquaredHinge.proximal(1.0, -1.0, 1e30).sensitivity, 5e-31, 1e-15);

    // The step is too short to move the point off the bound, but its direction still counts.
    let bounded = Bounded::new(ElasticNet::lasso(2.0).unwrap(), 1.0, 5.0).unwrap();
    assert_eq!([1.0, 5.0].map(|end| bounded.proximal(end, 1e-30).envelope.slope), [0.0, 2.0]);
}

#[test]
fn the_default_floor_equals_each_closed_form() {
    for (name, loss, observations) in losses() {
        for &y in observations {
            let (closed, generic) = (loss.floor(y), Bare(&*loss).floor(y));
            let agree =
                |a: f64, b: f64| a == b || (a - b).abs() <= 1e-14 * a.abs().min(b.abs()) + 1e-20;
            assert!(
                agree(closed.point, generic.point) && agree(closed.value, generic.value),
                "{name} of {y}: {closed:?} is not {generic:?}"
            );
        }
    }
}

#[test]
fn bad_parameters_and_observations_are_refused() {
    assert!([0.0, -1.0, FAR, f64::NAN].iter().all(|&delta| loss::Huber::new(delta).is_err()));
    assert!([0.0, 1.0, f64::NAN].iter().all(|&level| loss::Quantile::new(level).is_err()));
    for (lower, upper) in [(1.0, 0.0), (FAR, FAR), (-FAR, -FAR), (f64::NAN, 1.0), (0.0, f64::NAN)] {
        assert!(Bounded::new(ElasticNet::NONE, lower, upper).is_err(), "{lower} {upper}");
    }
    assert!(Bounded::non_negative(Bounded::new(ElasticNet::NONE, -2.0, -1.0).unwrap()).is_err());
    for (name, loss, observations) in losses() {
        assert_eq!(loss.validate(0.0).is_err(), observations == LABELS, "{name}");
    }
    for observations in [&[][..], &[-1.0], &[f64::NAN]] {
        assert_only(check_loss(&loss::Poisson, observations), Property::Declarations);
    }
}

#[track_caller]
fn assert_only(verdict: Result<(), Faults>, property: Property) {
    let faults = verdict.expect_err("the mistake was missed");
    assert!(faults.0.iter().all(|fault| fault.property == property), "not {property:?}: {faults}");
}

#[test]
fn mistakes_in_a_formula_are_caught() {
    let softplus = |x: f64| {
        let chance = 1.0 / (1.0 + (-x).exp());
        [x.exp().ln_1p(), chance, chance * (1.0 - chance)]
    };
    for (cost, property) in [
        (formula(softplus, &[]), Property::Range),
        (formula(|x| [x * x, x, 1.0], &[]), Property::FirstDerivative),
        (formula(|x| [x * x, 2.0 * x, 2.001], &[]), Property::SecondDerivative),
        (formula(|x| [x.abs(), x.signum(), 0.0], &[]), Property::Kinks),
        (formula(|x| [x.abs(), x.signum(), 0.0], &[0.1]), Property::Kinks),
        (
            formula(
                |x| [x * x + 0.01 * (x - 3.3).abs(), 2.0 * x + 0.01f64.copysign(x - 3.3), 2.0],
                &[],
            ),
            Property::Kinks,
        ),
        (formula(|x| [x.abs(), x.signum(), 0.0], &[1.0, 0.0]), Property::Declarations),
        (Formula { domain: (1.0, 0.0), ..formula(|_| [0.0; 3], &[]) }, Property::Declarations),
        (formula(|x| [-x.abs(), -x.signum(), 0.0], &[0.0]), Property::Convexity),
        (formula(|x| [x.abs() + f64::from(x > 0.0), x.signum(), 0.0], &[0.0]), Property::Convexity),
        (
            formula(
                |x| {
                    let lift = 1.0 + x * x;
                    [lift.ln(), 2.0 * x / lift, 2.0 * (2.0 - lift) / (lift * lift)]
                },
                &[],
            ),
            Property::Convexity,
        ),
    ] {
        assert_only(check_penalty(&cost), property);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    NoKinks,
    ShortStep,
    SlopeByDifference,
    Sensitivity,
    EnvelopeCurvature,
    FloorPoint,
    FloorValue,
    ClaimsSquare,
}

struct FaultyHuber(loss::Huber, Mistake);

impl Loss for FaultyHuber {
    fn value(&self, y: f64, z: f64) -> f64 {
        self.0.value(y, z)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        self.0.derivatives(y, z)
    }

    fn kinks(&self, y: f64) -> Points {
        if self.1 == Mistake::NoKinks { Points::default() } else { self.0.kinks(y) }
    }

    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        let mut minimum = self.0.proximal(y, centre, step);
        match self.1 {
            Mistake::ShortStep => minimum = self.0.proximal(y, centre, 0.5 * step),
            Mistake::SlopeByDifference => minimum.envelope.slope = (centre - minimum.point) / step,
            Mistake::Sensitivity => minimum.sensitivity = 1.0 / (1.0 + step),
            Mistake::EnvelopeCurvature => minimum.envelope.curvature /= minimum.sensitivity,
            _ => {}
        }
        minimum
    }

    fn floor(&self, y: f64) -> Floor {
        match self.1 {
            Mistake::FloorPoint => Floor { point: 0.0, value: self.value(y, 0.0) },
            Mistake::FloorValue => Floor { point: y, value: -0.001 },
            _ => self.0.floor(y),
        }
    }

    fn is_square(&self) -> bool {
        self.1 == Mistake::ClaimsSquare
    }
}

#[test]
fn mistakes_in_a_loss_are_caught() {
    for (mistake, property) in [
        (Mistake::NoKinks, Property::Kinks),
        (Mistake::SlopeByDifference, Property::Proximal),
        (Mistake::Sensitivity, Property::Sensitivity),
        (Mistake::EnvelopeCurvature, Property::Envelope),
        (Mistake::FloorPoint, Property::Floor),
        (Mistake::FloorValue, Property::Floor),
        (Mistake::ClaimsSquare, Property::Declarations),
        (Mistake::ShortStep, Property::Proximal),
    ] {
        let loss = FaultyHuber(loss::Huber::new(0.05).unwrap(), mistake);
        assert_only(check_loss(&loss, &[7.0]), property);
    }
}

/// The logistic loss, whose answers over a slice are then altered.
struct Altered(fn(&[f64], Batch<'_>));

impl Loss for Altered {
    fn value(&self, y: f64, z: f64) -> f64 {
        loss::Logistic.value(y, z)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        loss::Logistic.derivatives(y, z)
    }

    fn derivatives_of_each(&self, y: &[f64], z: &[f64], out: Batch<'_>) {
        loss::Logistic.derivatives_of_each(y, z, Batch::new(out.first, out.second));
        self.0(y, out);
    }
}

#[test]
fn a_wrong_method_over_slices_is_caught() {
    check_loss(&Altered(|_, _| ()), &[-1.0, 1.0]).unwrap();
    check_loss(&PseudoLikelihood, &[-1.0, 1.0]).unwrap();
    for loss in [
        Altered(|_, out| out.first.iter_mut().for_each(|slope| *slope *= 1.000001)),
        Altered(|_, out| out.second.iter_mut().for_each(|curvature| *curvature *= 2.0)),
        // The first label stands for them all.
        Altered(|y, out| out.first.iter_mut().for_each(|slope| *slope = slope.copysign(-y[0]))),
        // What fills no pair of lanes is forgotten.
        Altered(|y, out| out.second[y.len() / 2 * 2..].fill(f64::NAN)),
    ] {
        assert_only(check_loss(&loss, &[-1.0, 1.0]), Property::Batch);
    }
}

/// A penalty with the conjugate of another.
struct Mismatched(ElasticNet, ElasticNet);

impl Penalty for Mismatched {
    fn value(&self, x: f64) -> f64 {
        self.0.value(x)
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        self.0.derivatives(x)
    }

    fn kinks(&self) -> &[f64] {
        self.0.kinks()
    }

    fn conjugate(&self) -> Option<&dyn Conjugate> {
        self.1.conjugate()
    }
}

#[test]
fn a_wrong_conjugate_is_caught() {
    let net = |l1, l2| ElasticNet::new(l1, l2).unwrap();
    // Too few slopes, too many, and the wrong values.
    for (l2, other) in [(0.0, net(0.99, 0.0)), (0.0, net(1.01, 0.0)), (2.0, net(1.0, 1.99))] {
        assert_only(check_penalty(&Mismatched(net(1.0, l2), other)), Property::Conjugate);
    }
}

/// A formula that says it is not convex. As a loss, it is a function of `z - y`.
struct Declared {
    formula: Formula,
    /// Whether its proximal step nevertheless stops at the first stationary point.
    is_local: bool,
}

impl Loss for Declared {
    fn value(&self, y: f64, z: f64) -> f64 {
        self.formula.value(z - y)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        self.formula.derivatives(z - y)
    }

    fn kinks(&self, y: f64) -> Points {
        self.formula.kinks.iter().map(|kink| y + kink).collect()
    }

    fn convexity(&self) -> Convexity {
        Convexity::NonConvex
    }
}

impl Penalty for Declared {
    fn value(&self, x: f64) -> f64 {
        self.formula.value(x)
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        self.formula.derivatives(x)
    }

    fn kinks(&self) -> &[f64] {
        self.formula.kinks
    }

    fn convexity(&self) -> Convexity {
        Convexity::NonConvex
    }

    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        match self.is_local {
            true => self.formula.proximal(centre, step),
            false => Loss::proximal(self, 0.0, centre, step),
        }
    }
}

#[test]
fn a_cost_that_is_not_convex_conforms_if_it_says_so_and_its_step_is_global() {
    let tukey = |r: f64| {
        let inside = (1.0 - r * r).max(0.0);
        [(1.0 - inside.powi(3)) / 6.0, r * inside * inside, inside * (5.0 * inside - 4.0)]
    };
    let cauchy = |r: f64| {
        let lift = 1.0 + r * r;
        [0.5 * lift.ln(), r / lift, (2.0 - lift) / (lift * lift)]
    };
    let root = |x: f64| [x.abs().sqrt(), 0.5 * x.abs().sqrt() / x, -0.25 * x.abs().powf(-1.5)];
    let costs = [
        formula(tukey, &[-1.0, 1.0]),
        formula(cauchy, &[]),
        formula(root, &[0.0]),
        formula(|x| [f64::from(x != 0.0), 0.0, 0.0], &[0.0]),
    ];
    for (index, formula) in costs.into_iter().enumerate() {
        let faults = check_penalty(&formula).unwrap_err();
        assert!(faults.to_string().contains("Convexity::NonConvex"), "{index}: {faults}");
        let cost = Declared { formula, is_local: false };
        check_penalty(&cost).unwrap_or_else(|faults| panic!("{index}: {faults}"));
        check_loss(&cost, &[-0.4, 50.0]).unwrap_or_else(|faults| panic!("{index}: {faults}"));
        assert_only(check_loss(&Bare(&cost as &dyn Loss), &[50.0]), Property::Convexity);
        let local = check_penalty(&Declared { is_local: true, ..cost });
        assert!(local.unwrap_err().contains(Property::Proximal), "{index}");
    }
    for (lambda, gamma) in [(1.0, 3.7), (0.02, 1.5), (0.0, 2.0)] {
        let (mcp, scad) = (Mcp::new(lambda, gamma).unwrap(), Scad::new(lambda, gamma).unwrap());
        for penalty in [&mcp as &dyn Penalty, &scad, &Bounded::new(scad, -0.5, 2.0).unwrap()] {
            check_penalty(penalty).unwrap_or_else(|faults| panic!("{lambda}: {faults}"));
        }
    }
}
