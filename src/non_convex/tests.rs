use std::cell::Cell;

use super::*;
use crate::numeric::convex::WHOLE_LINE;
use crate::numeric::cost::Cost;
use crate::penalty::{Bounded, ElasticNet, Mcp, Scad};
use crate::{loss, penalty};

/// A user's part, from its value, slope and curvature. As a loss it is a function of `z - y`.
struct Plain<F>(F, Vec<f64>);

impl<F: Fn(f64) -> [f64; 3] + Send + Sync> Penalty for Plain<F> {
    fn value(&self, x: f64) -> f64 {
        self.0(x)[0]
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        let [_, slope, curvature] = self.0(x);
        Derivatives { slope, curvature }
    }

    fn kinks(&self) -> &[f64] {
        &self.1
    }
}

impl<F: Fn(f64) -> [f64; 3] + Send + Sync> Loss for Plain<F> {
    fn value(&self, y: f64, z: f64) -> f64 {
        Penalty::value(self, z - y)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        Penalty::derivatives(self, z - y)
    }

    fn kinks(&self, y: f64) -> Points {
        self.1.iter().map(|kink| y + kink).collect()
    }
}

/// A built-in loss that does not say that it is convex.
struct Silent<'a>(&'a dyn Loss);

impl Loss for Silent<'_> {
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

type Formula = fn(f64) -> [f64; 3];

fn terms(penalty: impl Penalty) -> impl Fn(f64) -> [f64; 3] {
    move |x| [penalty.value(x), penalty.derivatives(x).slope, penalty.derivatives(x).curvature]
}

fn tukey(r: f64) -> [f64; 3] {
    let inside = (1.0 - r * r).max(0.0);
    [(1.0 - inside.powi(3)) / 6.0, r * inside * inside, inside * (1.0 - 5.0 * r * r)]
}

fn cauchy(r: f64) -> [f64; 3] {
    let sum = 1.0 + r * r;
    [0.5 * sum.ln(), r / sum, (2.0 - sum) / (sum * sum)]
}

fn sigmoid(z: f64) -> [f64; 3] {
    let (e, p) = (z.exp(), 1.0 / (1.0 + z.exp()));
    [p, -e * p * p, e * p * p * (1.0 - 2.0 * p)]
}

fn scaled(formula: Formula, scale: f64) -> impl Fn(f64) -> [f64; 3] {
    move |x| {
        let [value, slope, curvature] = formula(x / scale);
        [scale * scale * value, scale * slope, curvature]
    }
}

/// Costs that are not convex, with their kinks.
const SHAPES: [(&str, Formula, &[f64]); 13] = [
    ("MCP", |x| terms(Mcp::new(1.0, 3.0).unwrap())(x), &[-3.0, 0.0, 3.0]),
    ("SCAD", |x| terms(Scad::new(1.0, 3.7).unwrap())(x), &[-3.7, -1.0, 0.0, 1.0, 3.7]),
    ("Tukey", tukey, &[-1.0, 1.0]),
    ("Cauchy", cauchy, &[]),
    ("sigmoid", sigmoid, &[]),
    ("shifted sigmoid", |x| sigmoid(x - 6.0), &[]),
    ("l0", |x| [f64::from(x != 0.0), 0.0, 0.0], &[0.0]),
    (
        "capped l1",
        |x| [x.abs().min(1.0), x.signum() * f64::from(x.abs() < 1.0), 0.0],
        &[-1., 0., 1.],
    ),
    ("ramp", |x| [(1.0 - x).clamp(0.0, 2.0), -f64::from(x.abs() < 1.0), 0.0], &[-1.0, 1.0]),
    ("root", |x| [x.abs().sqrt(), 0.5 * x.abs().sqrt() / x, -0.25 * x.abs().powf(-1.5)], &[0.0]),
    (
        "log-sum",
        |x| [(10.0 * x.abs()).ln_1p(), x.signum() / (0.1 + x.abs()), -(0.1 + x.abs()).powi(-2)],
        &[0.0],
    ),
    ("Welsch", |x| [-1.0, x, 1.0 - x * x].map(|factor| factor * (-0.5 * x * x).exp()), &[]),
    ("double well", |x| [(x * x - 1.0).powi(2), 4.0 * x * (x * x - 1.0), 12.0 * x * x - 4.0], &[]),
];

const STEPS: [f64; 14] =
    [1e-12, 1e-3, 0.1, 0.5, 1.0, 2.0, 2.7, 3.0, 4.0, 9.0, 50.0, 1e3, 1e14, 1e80];

fn centres() -> impl Iterator<Item = f64> {
    (-40..=40).map(|at| 0.2 * f64::from(at)).chain([-300.0, -31.0, -12.3, 1e-9, 11.1, 17.0, 1e6])
}

/// No point of a fine grid does better, and the point is stationary unless it is pinned.
fn assert_global(name: &str, penalty: &dyn Penalty) {
    let (lower, upper) = penalty.domain();
    let grid = (-1000..=1000).map(|at| (0.1 * (0.007 * f64::from(at)).sinh()).clamp(lower, upper));
    let grid: Vec<_> = grid.map(|x| (x, penalty.value(x))).collect();
    for (centre, step) in centres().flat_map(|centre| STEPS.map(|step| (centre, step))) {
        let objective = |(x, value): (f64, f64)| value + 0.5 * (x - centre).powi(2) / step;
        let found = penalty.proximal(centre, step);
        let crate::Proximal { point, sensitivity, envelope } = found;
        let own = centre.clamp(lower, upper);
        let least = objective((own, penalty.value(own)));
        let least = grid.iter().map(|&sample| objective(sample)).fold(least, f64::min);
        let size = 1.0 + centre.abs() + point.abs();
        assert!(
            objective((point, penalty.value(point))) <= least + 1e-14 * (1.0 + least.abs())
                && (sensitivity + envelope.slope + envelope.curvature).is_finite()
                && (point + step * envelope.slope - centre).abs() <= 1e-14 * size,
            "{name} at {centre} with step {step}: {found:?} against {least}"
        );
    }
}

#[test]
fn the_step_is_global_whichever_kinks_are_listed() {
    for (name, formula, kinks) in SHAPES {
        for kinks in [kinks, &[0.0], &[]] {
            assert_global(name, &NonConvex(Plain(formula, kinks.to_vec())));
        }
        for domain in [(0.0, f64::INFINITY), (-0.5, 2.0), (1.5, 2.5), (2.0, 2.0)] {
            assert_global(name, &Bounded::within(NonConvex(Plain(formula, kinks.into())), domain));
        }
    }
}

#[test]
fn the_closed_forms_are_global() {
    for (lambda, gamma) in [(1.0, 3.0), (0.3, 3.7), (2.0, 1.01), (0.0, 2.0)] {
        assert_global("MCP", &Mcp::new(lambda, gamma).unwrap());
        assert_global("MCP", &Mcp::new(lambda, gamma - 1.0).unwrap());
        assert_global("SCAD", &Scad::new(lambda, gamma).unwrap());
        assert_global("SCAD", &Bounded::within(Scad::new(lambda, gamma).unwrap(), (-1.0, 2.5)));
    }
    assert!(Mcp::new(-1.0, 3.0).is_err() && Mcp::new(1.0, 0.0).is_err());
    assert!(Scad::new(f64::NAN, 3.0).is_err() && Scad::new(1.0, 1.0).is_err());
}

#[test]
fn a_users_mcp_gives_firm_and_hard_thresholding() {
    let (_, formula, kinks) = SHAPES[0];
    for kinks in [kinks, &[0.0], &[]] {
        let mcp = NonConvex(Plain(formula, kinks.to_vec()));
        for centre in centres().map(|centre| centre * 1.001) {
            for step in [1e-12_f64, 0.5, 1.0, 4.0, 1e80] {
                let expected = match centre.abs() {
                    size if size <= step.min((3.0 * step).sqrt()) => (0.0, 0.0),
                    size if size >= 3.0 => (centre, 1.0),
                    _ => {
                        ((centre - step.copysign(centre)) * 3.0 / (3.0 - step), 3.0 / (3.0 - step))
                    }
                };
                let found = Penalty::proximal(&mcp, centre, step);
                assert!((found.point - expected.0).abs() <= 1e-15 * centre.abs() * expected.1);
                assert!((found.sensitivity - expected.1).abs() <= 1e-15 * expected.1);
            }
        }
        assert!(Penalty::proximal(&mcp, 3.0, 1.0).sensitivity >= 1.0);
    }
}

#[test]
fn a_narrow_well_is_found_far_away() {
    for (y, width) in [(1e6, 1e-3), (-40.0, 1.0), (1e-3, 1e-9), (1e9, 4.685)] {
        for kinks in [vec![-width, width], vec![]] {
            let tukey = NonConvex(Plain(scaled(tukey, width), kinks));
            // The well pays for the move from this step on.
            let critical = 3.0 * (y / width).powi(2);
            assert_eq!(Loss::proximal(&tukey, y, 0.0, 0.99 * critical).point, 0.0);
            let found = Loss::proximal(&tukey, y, 0.0, 1.01 * critical);
            assert!((found.point - y).abs() < 0.01 * width && found.sensitivity > 0.0);
            assert_eq!(tukey.floor(y), loss::Floor { point: y, value: 0.0 });
        }
    }
}

#[test]
fn a_loss_that_falls_for_ever_has_its_floor_at_infinity() {
    for y in [-30.0, 0.0, 1.0, 900.0] {
        let floor = NonConvex(Plain(sigmoid, vec![])).floor(y);
        assert!(floor.point == f64::INFINITY && floor.value < 1e-70, "{y}: {floor:?}");
        assert_eq!(NonConvex(Plain(cauchy, vec![])).floor(y).point, y);
    }
}

#[test]
fn a_step_takes_some_tens_of_samples() {
    for (name, formula, kinks) in SHAPES {
        let (plain, samples) = (Plain(formula, vec![]), Cell::new(0));
        let derivatives = |x| {
            samples.set(samples.get() + 1);
            Penalty::derivatives(&plain, x)
        };
        let value = |x| formula(x)[0];
        let cost = Cost { value, derivatives, kinks, domain: WHOLE_LINE, landmark: 0.0 };
        let steps = centres().flat_map(|centre| STEPS.map(|step| cost.global_step(centre, step)));
        let count = steps.count();
        assert!(samples.get() < 40 * count, "{name}: {}", samples.get() / count);
    }
}

#[test]
fn the_probe_finds_every_shape_at_any_scale() {
    for (name, formula, kinks) in SHAPES {
        for scale in [1e-30, 1e-9, 1e-3, 1.0, 70.0, 1e8, 1e30] {
            // So steep a cost at ordinary arguments hides wells that are so small.
            if name == "double well" && scale < 1e-6 {
                continue;
            }
            for kinks in [kinks, &[]] {
                let plain =
                    Plain(scaled(formula, scale), kinks.iter().map(|k| k * scale).collect());
                assert!(!penalty::looks_convex(&plain, (0.0, 0.0)), "{name} {scale}");
                assert!(!loss::looks_convex(&plain, 1e3 * scale, (0.0, 0.0)), "{name} {scale}");
            }
        }
    }
}

fn ranges() -> [(f64, f64); 7] {
    let around_zero = |size: f64| (-size, size);
    let [point, near, far, vast, all] = [0.0, 3.0, 800.0, 1e300, f64::INFINITY].map(around_zero);
    [point, near, far, vast, all, (30.0, 40.0), (0.1, 0.1 + 1e-13)]
}

const OBSERVATIONS: [f64; 9] = [-1e9, -1.0, 0.0, 1e-7, 0.1, 1.0, 3.0, 700.0, 1e9];

#[test]
fn the_probe_passes_every_built_in() {
    use loss::*;
    let (huber, quantile) = (Huber::new(1.0).unwrap(), Quantile::new(0.2).unwrap());
    let losses: [&dyn Loss; 10] = [
        &Absolute,
        &Exact,
        &Exponential,
        &Hinge,
        &huber,
        &Logistic,
        &Poisson,
        &quantile,
        &Square,
        &SquaredHinge,
    ];
    for range in ranges() {
        for (at, loss) in losses.into_iter().enumerate() {
            assert_eq!(loss.convexity(), Convexity::Convex);
            for y in OBSERVATIONS.into_iter().filter(|&y| loss.validate(y).is_ok()) {
                assert!(looks_convex(&Silent(loss), y, range), "{at} {y} {range:?}");
            }
        }
        for (l1, l2) in [(0.0, 0.0), (1.0, 0.0), (0.0, 1e9), (1e-9, 3.0)] {
            let net = ElasticNet::new(l1, l2).unwrap();
            assert_eq!(net.convexity(), Convexity::Convex);
            for domain in [WHOLE_LINE, (0.0, f64::INFINITY), (-2.0, -1.0), (1.0, 1.0)] {
                let silent = Bounded::within(Plain(terms(net), net.kinks().into()), domain);
                assert!(penalty::looks_convex(&silent, range), "{net:?} {domain:?}");
            }
        }
    }
}

#[test]
fn the_probe_is_not_misled_by_rounding_or_overflow() {
    let softplus: Formula = |z| {
        let p = z.exp() / (1.0 + z.exp());
        [(1.0 + z.exp()).ln() - z, p - 1.0, p - p * p]
    };
    let pseudo_huber: Formula = |r| {
        let root = (1.0 + r * r).sqrt();
        [root - 1.0, r / root, 1.0 / root - r * r / root.powi(3)]
    };
    let formulas: [Formula; 8] = [
        softplus,
        pseudo_huber,
        |z| [z.exp() - 3.0 * z, z.exp() - 3.0, z.exp()],
        |r| [r.cosh().ln(), r.tanh(), 1.0 - r.tanh().powi(2)],
        |x| [x.hypot(1.0) - x, x / x.hypot(1.0) - 1.0, x.hypot(1.0).powi(-3)],
        |x| [-x.ln(), -1.0 / x, 1.0 / (x * x)],
        |x| [x * x.ln(), 1.0 + x.ln(), 1.0 / x],
        |x| [x.abs().powf(1.5), 1.5 * x.abs().sqrt().copysign(x), 0.75 / x.abs().sqrt()],
    ];
    for (at, formula) in formulas.into_iter().enumerate() {
        for scale in [1e-6, 0.03, 1.0, 1e3, 1e6] {
            let plain = Plain(scaled(formula, scale), vec![]);
            for (y, range) in OBSERVATIONS.into_iter().flat_map(|y| ranges().map(|to| (y, to))) {
                assert!(loss::looks_convex(&plain, y, range), "{at} {scale} {y} {range:?}");
            }
        }
    }
}
