//! The replica theory of storing random labels.

use std::f64::consts::{FRAC_2_PI, LN_2, PI, SQRT_2};

use onsager::complexity::{Committee, Cost, Perceptron, Shortfall, Weights, bounds};
use onsager::ensemble::{Iid, Rotational, Spectrum};
use onsager::loss::{Hinge, Logistic, Poisson, Square, SquaredHinge};
use onsager::{Derivatives, Error, Points};

use crate::assert_close;

const BOTH: [Weights; 2] = [Weights::Spherical, Weights::Binary];

fn spherical() -> Perceptron<'static> {
    Perceptron::new(Weights::Spherical)
}

fn density(x: f64) -> f64 {
    (-0.5 * x * x).exp() / (2.0 * PI).sqrt()
}

fn below(x: f64) -> f64 {
    0.5 * libm::erfc(-x / SQRT_2)
}

/// A Gaussian average by the trapezoid rule, which is exact to rounding for a smooth function.
fn average(function: impl Fn(f64) -> f64) -> f64 {
    (-180..=180).map(|at| 0.05 * f64::from(at)).map(|z| 0.05 * density(z) * function(z)).sum()
}

#[test]
fn energies_match_an_independent_calculation() {
    for (weights, alpha, steps, energy) in [
        (Weights::Spherical, 3.0, 0, 0.097516035),
        (Weights::Spherical, 3.0, 1, 0.117292597),
        (Weights::Spherical, 20.0, 1, 5.53625564),
        (Weights::Spherical, 5.0, 2, 0.543923019),
        (Weights::Binary, 1.0, 1, 0.0262676797),
        (Weights::Binary, 20.0, 1, 7.6487444),
    ] {
        assert_close(
            Perceptron::new(weights).ground_state(alpha, steps).unwrap().energy,
            energy,
            1e-7,
        );
    }
}

#[test]
fn capacities_are_gardners_and_krauth_and_mezards() {
    for margin in [-1.5, 0.0, 0.7, 4.0] {
        let gardner = 1.0 / ((1.0 + margin * margin) * below(margin) + margin * density(margin));
        let perceptron = spherical().with_margin(margin).unwrap();
        assert_close(perceptron.capacity().unwrap(), gardner, 1e-9);
        assert_close(perceptron.with_cost(&Shortfall(&Hinge)).capacity().unwrap(), gardner, 1e-9);
    }
    let binary = Perceptron::new(Weights::Binary);
    assert_close(binary.capacity().unwrap(), 0.8330786, 1e-7);
    assert_close(
        binary.clone().with_cost(&Shortfall(&SquaredHinge)).capacity().unwrap(),
        0.8330786,
        1e-7,
    );
    assert_eq!(binary.clone().with_cost(&Shortfall(&Square)).capacity().unwrap(), 0.0);
    assert_eq!(spherical().with_cost(&Shortfall(&Logistic)).capacity().unwrap(), 0.0);
    // With no step, binary weights seem to store up to 4 / pi.
    let [under, over] =
        [0.999, 1.001].map(|at| binary.ground_state(at * 2.0 * FRAC_2_PI, 0).unwrap());
    assert!(under.energy == 0.0 && over.energy > 0.0);
}

#[test]
fn a_negative_margin_has_energy_below_gardners_capacity() {
    // The energies are from SciPy. At the first, the symmetric solution is still stable.
    for (margin, alpha, energy) in
        [(-3.0, 2949.3438, 0.0992909833), (-1.5, 37.20399, 0.00451910638)]
    {
        let perceptron = spherical().with_margin(margin).unwrap();
        assert!(alpha < perceptron.capacity().unwrap());
        assert_close(perceptron.ground_state(alpha, 1).unwrap().energy, energy, 1e-7);
        assert_eq!(perceptron.ground_state(0.8 * alpha, 1).unwrap().energy, 0.0);
    }
}

#[test]
fn binary_weights_with_the_square_loss_tend_to_sherrington_and_kirkpatricks_model() {
    let shortfall = Shortfall(&Square);
    let perceptron = Perceptron::new(Weights::Binary).with_cost(&shortfall);
    let [near, far] = [1e4, 1e6_f64].map(|alpha| {
        (perceptron.ground_state(alpha, 1).unwrap().energy - 0.5 * alpha) / alpha.sqrt()
    });
    // Parisi's energy with one step, once the term in `1 / sqrt(alpha)` is removed.
    assert!((far + (far - near) / 9.0 + 0.7652).abs() < 1e-4, "{near}, {far}");

    let at = |temperature| perceptron.at_temperature(3.0, temperature, 1).unwrap().free_energy;
    assert_close(at(1e-3), at(0.0), 1e-4);
}

#[test]
fn each_step_raises_the_energy_by_less_than_the_last() {
    for (alpha, margin) in [(2.05, 0.0), (7.0, 0.0), (1e4, 0.0), (1.0, 1.0), (30.0, -0.8)] {
        let perceptron = spherical().with_margin(margin).unwrap();
        let energies =
            [0, 1, 2, 3].map(|steps| perceptron.ground_state(alpha, steps).unwrap().energy);
        let gains = [0, 1, 2].map(|steps| energies[steps + 1] - energies[steps]);
        assert!(gains[2] > 0.0 && gains.is_sorted_by(|a, b| a > b), "{alpha}: {gains:?}");
    }
}

#[test]
fn the_complexity_falls_from_one_and_stays_within_its_bounds() {
    for weights in BOTH {
        let (perceptron, mut last) = (Perceptron::new(weights), 1.0);
        let capacity = perceptron.capacity().unwrap();
        for alpha in
            [0.01, 0.5, 0.999, 1.001, 1.1, 2.0, 5.0, 30.0, 400.0, 5e3].map(|at| at * capacity)
        {
            let complexity = perceptron.ground_state(alpha, 1).unwrap().complexity();
            assert!(
                if alpha < capacity { complexity == 1.0 } else { complexity < last },
                "{alpha}"
            );
            let massart = bounds::massart(weights, alpha).unwrap();
            assert!(bounds::hebb(weights, alpha).unwrap() <= complexity && complexity <= massart);
            assert!(massart <= bounds::vapnik_chervonenkis(alpha).unwrap());
            last = complexity;
        }
    }
    assert_close(bounds::generalisation_gap(0.25, 300, (-3_f64).exp()).unwrap(), 0.35, 1e-12);
}

#[test]
fn breaking_the_symmetry_changes_the_power_of_the_decay() {
    let power = |weights, steps| {
        let complexity =
            |alpha| Perceptron::new(weights).ground_state(alpha, steps).unwrap().complexity();
        (complexity(1e3) / complexity(1e4)).log10()
    };
    assert!((power(Weights::Spherical, 0) - 1.0 / 3.0).abs() < 0.005);
    assert!((power(Weights::Binary, 1) - 0.5).abs() < 0.005);
    for steps in [1, 2] {
        assert!((0.47..0.5).contains(&power(Weights::Spherical, steps)));
    }
}

#[test]
fn a_warm_solution_with_one_step_is_a_maximum_of_the_printed_formula() {
    let (alpha, beta, margin) = (4.0, 5.0, 0.3);
    let state =
        spherical().with_margin(margin).unwrap().at_temperature(alpha, 1.0 / beta, 1).unwrap();
    let free_energy = |[outer, inner, parisi]: [f64; 3]| {
        let weight = |h: f64| 1.0 + (-beta).exp_m1() * below((margin - h) / (1.0 - inner).sqrt());
        let cluster = |z: f64| {
            average(|x| weight(outer.sqrt() * z + (inner - outer).sqrt() * x).powf(parisi))
        };
        let top = 1.0 - inner + parisi * (inner - outer);
        let entropy = outer / top + (top / (1.0 - inner)).ln() / parisi + (1.0 - inner).ln();
        -(0.5 * entropy + alpha * average(|z| cluster(z).ln()) / parisi) / beta
    };
    let found = [state.overlaps[0], state.overlaps[1], state.exponents[0] / beta];
    assert_close(state.free_energy, free_energy(found), 1e-9);
    for (index, shift) in [0, 1, 2].into_iter().flat_map(|index| [(index, -1e-3), (index, 1e-3)]) {
        let mut near = found;
        near[index] += shift;
        assert!(free_energy(near) < state.free_energy);
    }
}

#[test]
fn the_entropy_is_the_slope_of_the_free_energy_and_the_cold_limit_is_the_ground_state() {
    let hinge = Shortfall(&Hinge);
    let rotated = |weights| {
        Perceptron::new(weights).with_margin(0.2).unwrap().with_spectrum(Spectrum::row_orthogonal)
    };
    for (perceptron, temperature, steps) in [
        (spherical(), 1.0, 0),
        (spherical(), 0.08, 1),
        (spherical().with_cost(&hinge), 0.2, 0),
        (Perceptron::new(Weights::Binary), 0.8, 1),
        (Perceptron::new(Weights::Binary).with_cost(&hinge), 1.5, 0),
        (rotated(Weights::Spherical), 0.08, 1),
        (rotated(Weights::Binary), 0.8, 0),
    ] {
        let at = |factor: f64| perceptron.at_temperature(3.0, factor * temperature, steps).unwrap();
        let slope = (at(1.001).free_energy - at(0.999).free_energy) / (0.002 * temperature);
        assert_close(at(1.0).entropy, -slope, 1e-5);
    }
    let [cold, ground] = [1e-4, 0.0].map(|at| spherical().at_temperature(5.0, at, 1).unwrap());
    assert_close(cold.energy, ground.energy, 1e-3);

    let binary = Perceptron::new(Weights::Binary);
    let [hot, cool, ground] = [1e4, 0.3, 0.0].map(|at| binary.at_temperature(3.0, at, 1).unwrap());
    assert_close(hot.entropy, LN_2, 1e-8);
    assert_close(cool.energy, ground.energy, 1e-9);
    assert!(cool.entropy == 0.0 && cool.overlaps[1] == 1.0);
}

#[test]
fn the_symmetry_breaks_where_it_turns_unstable() {
    let shortfall = Shortfall(&SquaredHinge);
    let squared = |margin| spherical().with_cost(&shortfall).with_margin(margin).unwrap();
    let rotated = squared(-0.3).with_spectrum(|alpha| Spectrum::uniform(alpha, 1.5, 3.0));
    for perceptron in [squared(-0.5), rotated] {
        let at = |temperature, steps| perceptron.at_temperature(6.0, temperature, steps).unwrap();
        let mut bracket = [1e-3, 1.0_f64];
        for _ in 0..9 {
            let middle = (bracket[0] * bracket[1]).sqrt();
            bracket[usize::from(at(middle, 0).is_symmetric_stable())] = middle;
        }
        assert_eq!([at(0.8 * bracket[0], 1).steps(), at(1.05 * bracket[1], 1).steps()], [1, 0]);
    }
    // A convex problem is stable. A count of the errors never is, above its capacity.
    assert!(squared(0.5).ground_state(3.0, 2).unwrap().is_symmetric_stable());
    assert_eq!(spherical().ground_state(2.01, 0).unwrap().replicon, f64::NEG_INFINITY);
}

#[test]
fn the_square_loss_has_the_energy_of_the_least_eigenvalue() {
    let perceptron = spherical().with_cost(&Shortfall(&Square));
    assert_close(
        perceptron.ground_state(9.0, 1).unwrap().energy,
        0.5 * (3.0 - 1.0_f64).powi(2),
        1e-9,
    );
    // With orthonormal columns, the best weights follow the labels: |A w - y|^2 is explicit.
    let rotated = perceptron.with_margin(1.0).unwrap().with_spectrum(Spectrum::row_orthogonal);
    assert_close(rotated.ground_state(4.0, 0).unwrap().energy, 0.5 * (1.0 + 4.0) - 1.0, 1e-9);
}

/// Costs 1 outside a slab.
struct Slab;

impl Cost for Slab {
    fn value(&self, excess: f64) -> f64 {
        f64::from(excess.abs() > 0.5)
    }

    fn derivatives(&self, _: f64) -> Derivatives {
        Derivatives::default()
    }

    fn kinks(&self) -> Points {
        [-0.5, 0.5].into()
    }
}

#[test]
fn an_even_cost_of_ones_own_has_the_annealed_capacity() {
    let capacity = Perceptron::new(Weights::Binary).with_cost(&Slab).capacity().unwrap();
    assert_close(capacity, -LN_2 / (2.0 * below(0.5) - 1.0).ln(), 1e-8);
    let energies =
        [0, 1].map(|steps| spherical().with_cost(&Slab).ground_state(6.0, steps).unwrap().energy);
    assert!(0.0 < energies[0] && energies[0] < energies[1]);
}

#[test]
fn marchenko_pastur_gives_back_independent_entries() {
    for (weights, alpha, margin, temperature) in [
        (Weights::Spherical, 2.5, 0.0, 0.0),
        (Weights::Spherical, 20.0, 0.5, 0.0),
        (Weights::Spherical, 0.8, 1.0, 0.0),
        (Weights::Spherical, 1.28, 1.3, 0.0),
        (Weights::Spherical, 0.3, 6.0, 0.0),
        (Weights::Spherical, 30.0, 3.0, 0.0),
        (Weights::Spherical, 8.0, -0.3, 0.1),
        (Weights::Binary, 0.9, 0.0, 0.0),
        (Weights::Binary, 5.0, 0.3, 0.0),
    ] {
        let plain = Perceptron::new(weights).with_margin(margin).unwrap();
        let rotated = plain.clone().with_spectrum(Spectrum::marchenko_pastur);
        for steps in [0, 1] {
            let [plain, rotated] =
                [&plain, &rotated].map(|it| it.at_temperature(alpha, temperature, steps).unwrap());
            assert_close(rotated.free_energy, plain.free_energy, 1e-7);
            assert_close(rotated.replicon.max(-9.0), plain.replicon.max(-9.0), 1e-6);
        }
    }
}

#[test]
fn with_no_margin_the_spectrum_matters_only_to_binary_weights() {
    let skewed = spherical().with_spectrum(|alpha| Spectrum::geometric(alpha, 1e3));
    assert_close(skewed.ground_state(5.0, 1).unwrap().energy, 0.541949501, 1e-7);
    assert_close(skewed.capacity().unwrap(), 2.0, 1e-8);
    // Orthonormal rows can each be given the stability `1 / sqrt(alpha)`, and no more on average.
    let orthogonal = |weights| Perceptron::new(weights).with_spectrum(Spectrum::row_orthogonal);
    assert_close(
        orthogonal(Weights::Spherical).with_margin(2.0).unwrap().capacity().unwrap(),
        0.25,
        1e-6,
    );
    assert!((0.9..1.0).contains(&orthogonal(Weights::Binary).capacity().unwrap()));
}

#[test]
fn an_ensemble_stands_for_its_spectrum() {
    let capacity = |perceptron: Perceptron<'_>| perceptron.with_margin(2.0).unwrap().capacity();
    let orthogonal = spherical().with_ensemble(&Rotational::ROW_ORTHOGONAL);
    assert_close(capacity(orthogonal.clone()).unwrap(), 0.25, 1e-6);
    assert_eq!(capacity(orthogonal.with_ensemble(&Iid::Rademacher)), capacity(spherical()));
}

#[test]
fn a_convex_problem_is_stable_for_every_spectrum() {
    let perceptron = spherical().with_margin(1.0).unwrap().with_spectrum(Spectrum::row_orthogonal);
    for alpha in [0.3, 0.6, 0.8, 0.95] {
        let state = perceptron.ground_state(alpha, 3).unwrap();
        assert!(state.energy == 0.0 && (0.0..1.0).contains(&state.replicon), "{state:?}");
    }
    assert_close(perceptron.capacity().unwrap(), 1.0, 1e-6);
}

/// `A w` is any vector of square norm N, so `N / margin^2` patterns can be stored.
#[test]
fn orthonormal_rows_store_as_many_patterns_as_the_norm_allows() {
    let perceptron = spherical().with_margin(2.0).unwrap().with_spectrum(Spectrum::row_orthogonal);
    for alpha in [0.5, 1.0] {
        assert_close(perceptron.ground_state(alpha, 3).unwrap().energy, alpha - 0.25, 1e-9);
    }
}

/// The energies maximise Parisi's functional for projections under `(alpha - 1) N` random linear
/// constraints, in NumPy. It has no spectrum and no fold.
#[test]
fn orthonormal_columns_have_a_ground_state_under_a_large_margin() {
    let at = |margin, steps| {
        let perceptron = spherical().with_margin(margin).unwrap();
        perceptron.with_spectrum(Spectrum::row_orthogonal).ground_state(1.28, steps).unwrap().energy
    };
    for (margin, energy) in [(0.8, 0.130824752), (0.9, 0.208332502), (1.3, 0.688577731)] {
        assert_close(at(margin, 1), energy, 1e-8);
    }
    assert_close(at(1.3, 0), 1.28 - 1.3_f64.powi(-2), 1e-9);
    assert!((1e-6..1e-4).contains(&(at(0.8, 2) - at(0.8, 1))));
}

#[test]
fn the_symmetric_energy_rises_with_the_margin_under_a_skewed_spectrum() {
    let skewed = spherical().with_spectrum(|alpha| Spectrum::geometric(alpha, 10.0));
    let energy = |margin| skewed.clone().with_margin(margin)?.ground_state(4.0, 0);
    assert!([1.3, 2.0, 4.0].map(|margin| energy(margin).unwrap().energy).is_sorted());
}

#[test]
fn a_skewed_spectrum_with_a_margin_has_a_capacity_and_a_second_step() {
    let skewed = spherical().with_spectrum(|alpha| Spectrum::geometric(alpha, 100.0));
    let at = |margin| skewed.clone().with_margin(margin).unwrap();
    assert!((at(0.5).capacity().unwrap()..2.0).contains(&at(0.1).capacity().unwrap()));
    let [one, two] = [1, 2].map(|steps| at(0.5).ground_state(3.0, steps).unwrap());
    assert!(two.steps() == 2 && two.energy > one.energy);
}

#[test]
fn binary_weights_fit_less_as_the_spectrum_grows_more_skewed() {
    let complexities = [1.0, 10.0, 1e2, 1e4].map(|condition| {
        let perceptron = Perceptron::new(Weights::Binary)
            .with_spectrum(move |alpha| Spectrum::geometric(alpha, condition));
        perceptron.ground_state(3.0, 1).unwrap().complexity()
    });
    assert!(complexities.is_sorted_by(|a, b| a > b), "{complexities:?}");
}

#[test]
fn the_committee_specialises_at_its_transition() {
    let theory = Committee::new().unwrap();
    assert_close(theory.spinodal, 7.16924, 1e-6);
    assert_close(theory.transition, 7.68022, 1e-6);
    let [before, after, late, later] = [7.68, 7.69, 1e3, 1e4].map(|load| theory.at(load).unwrap());
    assert_close(before.gibbs_error, FRAC_2_PI.acos() / PI, 1e-12);
    assert!(before.overlap == 0.0 && after.overlap > 0.9 && after.bayes_error < after.gibbs_error);
    assert_close(late.gibbs_error, 10.0 * later.gibbs_error, 1e-2);
}

#[test]
fn the_committees_complexity_falls_as_the_root_of_its_load() {
    let law = |load| Committee::complexity_scaling(10, load, 2.0).unwrap();
    assert_close(law(100.0), 0.2 * 10_f64.ln().powf(0.25), 1e-12);
    assert_eq!(law(1.0), 1.0);
    assert!(Committee::complexity_scaling(1, 100.0, 2.0).is_err());
}

#[test]
fn bad_requests_are_named() {
    let named = |result: onsager::Result<_>| match result {
        Err(Error::Parameter { name, .. }) => name,
        other => panic!("{other:?}"),
    };
    assert_eq!(named(spherical().ground_state(f64::NAN, 1)), "alpha");
    assert_eq!(named(spherical().ground_state(3.0, 99)), "the number of steps");
    assert_eq!(named(spherical().at_temperature(3.0, -1.0, 1)), "the temperature");
    assert_eq!(named(Perceptron::new(Weights::Binary).ground_state(3.0, 2)), "the number of steps");
    let raised = spherical().with_cost(&Shortfall(&Poisson));
    assert_eq!(named(raised.ground_state(0.1, 1)), "the least cost of a pattern");
    assert!(spherical().with_margin(f64::INFINITY).is_err());
}
