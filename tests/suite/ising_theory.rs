//! The theory of learning Ising networks.

use onsager::Error;
use onsager::ising::theory::{Learning, Prediction};
use onsager::ising::{Graph, PseudoLikelihood, Screening, Signs};
use onsager::loss::{Exact, Loss, Square, SquaredHinge};

use crate::assert_close;

const CUBIC: Graph = Graph::Regular { degree: 3 };
const POISSON: Graph = Graph::ErdosRenyi { degree: 4.0 };

fn theory(graph: Graph, coupling: f64, loss: &dyn Loss) -> Learning<'_> {
    Learning::new(graph, coupling, Signs::Random, loss).unwrap()
}

#[track_caller]
fn assert_predicts(found: &Prediction, [rss, noise, bias]: [f64; 3], tolerance: f64) {
    assert_close(found.rss, rss, tolerance);
    assert_close(found.noise, noise, tolerance);
    assert_close(found.bias.unwrap(), bias, tolerance);
}

#[test]
fn regular_graphs_have_the_reference_values() {
    let cases: [(_, _, _, &dyn Loss, _); 6] = [
        (3, 0.4, 5.0, &PseudoLikelihood, [1.26065951, 0.786513612, 1.39804241]),
        (3, 0.2, 10.0, &PseudoLikelihood, [0.17724796, 0.156495791, 1.11975466]),
        (4, 0.2, 50.0, &PseudoLikelihood, [0.0288539139, 0.024764887, 1.0214375]),
        (3, 0.4, 5.0, &Screening, [1.7227419, 1.04630543, 1.55310946]),
        (3, 0.2, 10.0, &Screening, [0.188009932, 0.165531133, 1.13990461]),
        (4, 0.2, 50.0, &Screening, [0.029366755, 0.0251889119, 1.02418592]),
    ];
    for (degree, coupling, alpha, loss, expected) in cases {
        let found = theory(Graph::Regular { degree }, coupling, loss).at(alpha).unwrap();
        assert_predicts(&found, expected, 1e-7);
        assert_eq!(found.truncation, None);
    }
}

#[test]
fn the_sum_over_degrees_stops_at_the_first_that_is_separable() {
    let found = theory(POISSON, 0.4, &PseudoLikelihood).at(10.0).unwrap();
    assert_close(found.rss, 0.497436505, 1e-3);
    let cut = found.truncation.unwrap();
    assert_close(found.spins.iter().map(|spin| spin.share).sum::<f64>() + cut.weight, 1.0, 1e-13);
    let least = |degree| {
        Learning::around_spin(&vec![0.4; degree], 1.0, &PseudoLikelihood).unwrap().least_alpha()
    };
    assert!(least(cut.degree - 1) < 10.0 && least(cut.degree) > 10.0);
}

#[test]
fn the_square_loss_is_linear_regression() {
    let (couplings, alpha) = ([0.7, -0.2, 0.2, 1.1_f64], 1.5);
    // The spin's row of the inverse correlation matrix (1.132) gives the regression.
    let diagonal = 1.0 + couplings.iter().map(|coupling| coupling.sinh().powi(2)).sum::<f64>();
    let found = Learning::around_spin(&couplings, 1.3, &Square).unwrap().at(alpha).unwrap();
    let means = couplings.map(|coupling| coupling.sinh() * coupling.cosh() / diagonal);
    let noise = 1.0 / diagonal / (alpha - 1.0);
    let mut rss = 1.3 * noise;
    for ((bias, coupling), mean) in found.spins[0].biases.iter().zip(couplings).zip(means) {
        assert_close(bias * coupling, mean, 1e-9);
        rss += (mean - coupling).powi(2);
    }
    assert_close(found.rss, rss, 1e-9);
    assert_close(found.susceptibility, 1.0 / (alpha - 1.0), 1e-9);

    let (power, bias) = (0.64, 1.0 / 1.64);
    let noise = bias / (alpha - 1.0);
    let rss = power * (1.0 - bias) * (1.0 - bias) + noise * (1.0 + power);
    let dense = theory(Graph::Complete, 0.8, &Square).at(alpha).unwrap();
    assert_predicts(&dense, [rss, noise, bias], 1e-9);
}

#[test]
fn many_samples_give_the_classical_variances() {
    let (coupling, alpha) = (0.5_f64, 1e9);
    let total = (2.0 * coupling.cosh()).powi(3);
    // Over the states, with the weight `e^h`: `E[sech^2 h]`, and `E[e^-2h] / E[e^-h]^2`.
    let fisher = (2.0 / (3.0 * coupling).cosh() + 6.0 / coupling.cosh()) / total;
    let sandwich = coupling.cosh().powi(6);
    let cases: [(&dyn Loss, f64); 2] = [(&PseudoLikelihood, 1.0 / fisher), (&Screening, sandwich)];
    for (loss, variance) in cases {
        let noise = variance / alpha;
        let rss = noise * (1.0 + 3.0 * coupling.sinh().powi(2));
        assert_predicts(&theory(CUBIC, coupling, loss).at(alpha).unwrap(), [rss, noise, 1.0], 1e-7);
    }
}

#[test]
fn equal_couplings_are_a_case_of_unequal_ones() {
    let precision = 1.0 + 3.0 * 0.4_f64.sinh().powi(2);
    let equal = theory(CUBIC, 0.4, &Screening);
    let unequal = Learning::around_spin(&[0.4, -0.4 - 1e-9, 0.4 - 1e-9], precision, &Screening);
    let (unequal, expected) = (unequal.unwrap(), equal.at(4.0).unwrap());
    assert_close(unequal.least_alpha(), equal.least_alpha(), 1e-8);
    let expected = [expected.rss, expected.noise, expected.bias.unwrap()];
    assert_predicts(&unequal.at(4.0).unwrap(), expected, 1e-7);
}

#[test]
fn a_high_degree_tends_to_the_dense_teacher() {
    let dense = theory(Graph::Complete, 0.7, &PseudoLikelihood).at(5.0).unwrap();
    let sparse = theory(Graph::Regular { degree: 400 }, 0.7 / 20.0, &PseudoLikelihood);
    assert_predicts(&sparse.at(5.0).unwrap(), [dense.rss, dense.noise, dense.bias.unwrap()], 1e-3);
}

#[test]
fn the_error_diverges_at_the_least_alpha() {
    for loss in [&PseudoLikelihood as &dyn Loss, &Screening, &SquaredHinge] {
        for graph in [CUBIC, Graph::Complete] {
            let theory = theory(graph, 0.4, loss);
            let least = theory.least_alpha();
            let [near, nearer] = [1.01, 1.0001].map(|ratio| theory.at(ratio * least).unwrap().rss);
            assert!(nearer > 30.0 * near, "{near} and {nearer}");
            assert_eq!(theory.at(least), Err(Error::TooFewSamples { alpha: least, least }));
        }
    }
    let free = theory(CUBIC, 0.0, &PseudoLikelihood);
    assert_eq!((free.least_alpha(), free.at(3.0).unwrap().bias), (2.0, None));
}

#[test]
fn only_a_paramagnet_has_a_theory() {
    let limits = [
        (CUBIC, Signs::Random, 0.5_f64.sqrt().atanh()),
        (CUBIC, Signs::Positive, 0.5_f64.atanh()),
        (CUBIC, Signs::Positive, -0.5_f64.sqrt().atanh()),
        (POISSON, Signs::Random, 0.5_f64.atanh()),
        (POISSON, Signs::Positive, 0.25_f64.atanh()),
        (Graph::Square, Signs::Positive, -(1.0_f64 / 3.0).atanh()),
        (Graph::Complete, Signs::Random, 1.0),
    ];
    for (graph, signs, limit) in limits {
        let build = |ratio: f64| Learning::new(graph, ratio * limit, signs, &Screening);
        assert_eq!(build(0.999).unwrap().is_approximate(), graph == Graph::Square);
        assert!(matches!(build(1.001), Err(Error::NotParamagnetic { .. })), "{graph:?} {signs:?}");
    }
}

#[test]
fn bad_input_is_refused() {
    let refusal = |graph, coupling, loss| Learning::new(graph, coupling, Signs::Random, loss).err();
    assert!(matches!(refusal(CUBIC, 0.4, &Exact), Some(Error::NoTheory { .. })));
    let negative = Graph::ErdosRenyi { degree: -1.0 };
    let huge = Graph::Regular { degree: usize::MAX };
    for (graph, coupling) in [(CUBIC, f64::NAN), (negative, 0.1), (huge, 0.0)] {
        assert!(matches!(refusal(graph, coupling, &Square), Some(Error::Parameter { .. })));
    }
    for alpha in [-1.0, f64::NAN, f64::INFINITY] {
        assert!(matches!(theory(CUBIC, 0.4, &Square).at(alpha), Err(Error::Parameter { .. })));
    }
    let many: Vec<f64> = (1..=40).map(|rank| 0.01 * f64::from(rank)).collect();
    for (couplings, precision) in [(&[0.0][..], 1.0), (&[0.3], 0.5), (&many, 1.0)] {
        assert!(Learning::around_spin(couplings, precision, &Square).is_err());
    }
}
