//! The theory against closed forms, published values and its own identities.

use std::f64::consts::PI;

use onsager::channel::{self, Absolute, Channel, Door, Likelihood, Probit, Relu, activation};
use onsager::prior::{self, Density, GaussBernoulli, Prior, Rademacher, Sparse};
use onsager::theory::{Bayes, Mismatched, MismatchedPoint, Phase};
use onsager::{Error, Model};

use crate::assert_close;

const GAUSSIAN: prior::Gaussian = prior::Gaussian::STANDARD;

fn noise(variance: f64) -> channel::Gaussian {
    channel::Gaussian::new(variance).unwrap()
}

fn sparse(density: f64) -> GaussBernoulli {
    GaussBernoulli::new(density).unwrap()
}

fn bayes<'a>(prior: &'a dyn Prior, channel: &'a dyn Channel) -> Bayes<'a> {
    Bayes::new(Model::new(prior, channel)).unwrap()
}

#[track_caller]
fn assert_thresholds(prior: &dyn Prior, channel: &dyn Channel, expected: [Option<f64>; 3]) {
    let found = bayes(prior, channel).thresholds().unwrap();
    for (found, expected) in
        [found.critical, found.information, found.algorithmic].into_iter().zip(expected)
    {
        assert_eq!(found.is_some(), expected.is_some(), "{found:?} is not {expected:?}");
        assert_close(found.unwrap_or(0.0), expected.unwrap_or(0.0), 1e-6);
    }
}

/// The values come from an independent implementation in SciPy. Barbier et al. print their first digits.
#[test]
fn thresholds_match_the_reference() {
    assert_thresholds(&sparse(0.2), &noise(0.0), [None, Some(0.2), Some(0.355410828)]);
    assert_thresholds(&sparse(0.2), &noise(1e-6), [None, Some(0.283728236), Some(0.35542473)]);
    assert_thresholds(&sparse(0.5), &Relu::NOISELESS, [None, Some(1.0), Some(1.21067329)]);
    assert_thresholds(
        &sparse(0.1),
        &Absolute::NOISELESS,
        [Some(0.5), Some(0.1), Some(0.521044945)],
    );
    assert_thresholds(&GAUSSIAN, &Absolute::NOISELESS, [Some(0.5), Some(1.0), Some(1.12847141)]);
    assert_thresholds(&Rademacher::FAIR, &Probit::SIGN, [None, Some(1.24468399), Some(1.49263182)]);
    assert_thresholds(
        &Rademacher::FAIR,
        &Door::new(0.67449, 0.0).unwrap(),
        [Some(1.36045876), Some(1.0), Some(1.5664326)],
    );
    assert_thresholds(
        &Rademacher::FAIR,
        &Door::new(1.0, 0.0).unwrap(),
        [Some(0.924958041), Some(1.10982949), Some(1.29513081)],
    );
}

#[test]
fn smooth_models_have_no_transition_and_counting_gives_the_rest() {
    assert_thresholds(&GAUSSIAN, &noise(0.1), [None; 3]);
    assert_thresholds(&sparse(0.2), &Probit::SIGN, [None; 3]);
    assert_thresholds(&GAUSSIAN, &noise(0.0), [None, Some(1.0), Some(1.0)]);
    assert_eq!(bayes(&Rademacher::FAIR, &noise(0.0)).thresholds().unwrap().information, Some(0.0));
    let erasing = channel::Outliers::new(0.0, 0.2, 1.0).unwrap();
    assert_close(
        bayes(&sparse(0.2), &erasing).thresholds().unwrap().information.unwrap(),
        0.25,
        1e-7,
    );
}

#[test]
fn models_given_only_by_densities_have_the_same_thresholds() {
    let slab = Density::new(|x: f64| -0.5 * x * x, [-8.5, 0.0, 8.5]).unwrap();
    let linear = activation(|z| z, 1e-6).unwrap();
    assert_thresholds(
        &Sparse::new(0.2, slab).unwrap(),
        &linear,
        [None, Some(0.283728236), Some(0.35542473)],
    );
    let sign = Likelihood::discrete(|y, z| f64::from(y * z > 0.0).ln(), [-1.0, 1.0])
        .unwrap()
        .with_kinks([0.0]);
    assert_thresholds(&Rademacher::FAIR, &sign, [None, Some(1.24468399), Some(1.49263182)]);
}

#[test]
fn errors_and_information_match_the_reference() {
    let probit = Probit::new(0.05).unwrap();
    // The algorithm's mse and test error, the MMSE, the free entropy and the mutual information.
    type Case<'a> = (&'a dyn Prior, &'a dyn Channel, f64, [f64; 5]);
    let cases: [Case<'_>; 5] = [
        (
            &sparse(0.2),
            &noise(1e-6),
            0.33,
            [0.06132999, 0.06133099, 1.71854933e-6, 0.0899781892, 1.72133134],
        ),
        (
            &Rademacher::FAIR,
            &Probit::SIGN,
            1.4,
            [0.21030096, 0.420473387, 0.0, -std::f64::consts::LN_2, std::f64::consts::LN_2],
        ),
        (
            &sparse(0.3),
            &probit,
            2.0,
            [0.0669034696, 0.536018588, 0.0669034696, -1.06438872, 0.522520554],
        ),
        (
            &GAUSSIAN,
            &channel::Logistic,
            4.0,
            [0.575831619, 0.927365227, 0.575831619, -2.6860782, 0.288325319],
        ),
        (
            &GAUSSIAN,
            &Probit::SIGN,
            3.0,
            [0.157394124, 0.362040828, 0.157394124, -1.3558882, 1.3558882],
        ),
    ];
    for (prior, channel, alpha, expected) in cases {
        let at = bayes(prior, channel).at(alpha).unwrap();
        let found = [
            at.algorithm.mse,
            at.algorithm.test_mse,
            at.optimum.mse,
            at.free_entropy,
            at.mutual_information,
        ];
        found
            .into_iter()
            .zip(expected)
            .for_each(|(found, expected)| assert_close(found, expected, 1e-7));
    }
}

/// With Gaussian signal and noise, the error solves a quadratic and the information is a log-determinant.
#[test]
fn the_linear_gaussian_model_matches_its_closed_form() {
    for (variance, alpha) in [(0.1, 1.0), (1e-9, 0.5), (1e-9, 7.0), (1e3, 1e-3), (1e9, 2.0_f64)] {
        let linear = alpha + variance - 1.0;
        let root = (linear * linear + 4.0 * variance).sqrt();
        let mmse =
            if linear > 0.0 { 2.0 * variance / (root + linear) } else { 0.5 * (root - linear) };
        let precision = alpha / (variance + mmse);
        let information =
            0.5 * (precision.ln_1p() + alpha * (mmse / variance).ln_1p() - precision * mmse);
        let at = bayes(&GAUSSIAN, &noise(variance)).at(alpha).unwrap();
        assert_close(at.optimum.mse, mmse, 1e-8);
        assert_close(at.mutual_information, information, 1e-7);
        assert_close(at.matrix_mmse, 1.0 - (1.0 - mmse).powi(2), 1e-6);
    }
}

#[test]
fn the_perceptron_errs_by_its_angle() {
    let errors = bayes(&sparse(0.2), &Probit::SIGN).at(1.0).unwrap().optimum;
    assert_close(
        errors.classification_error.unwrap(),
        (1.0 - errors.mse / 0.2).sqrt().acos() / PI,
        1e-8,
    );
    assert_close(errors.angle, PI * errors.classification_error.unwrap(), 1e-8);
}

#[test]
fn the_door_passes_through_every_phase() {
    let door = Door::new(0.67449, 0.0).unwrap();
    let theory = bayes(&Rademacher::FAIR, &door);
    let at = [0.9, 1.2, 1.5, 1.6].map(|alpha| theory.at(alpha).unwrap());
    assert_eq!(
        at.each_ref().map(|at| at.phase),
        [Phase::NonInformative, Phase::Hard, Phase::Hard, Phase::ExactRecovery]
    );
    assert_eq!(
        at[2].fixed_points.iter().map(|point| point.is_stable).collect::<Vec<_>>(),
        [false, true, false, true]
    );
    assert_eq!((at[1].algorithm.mse, at[3].algorithm.test_mse), (1.0, 0.0));
    assert_eq!(bayes(&GAUSSIAN, &noise(0.1)).at(1.0).unwrap().phase, Phase::Easy);
}

#[test]
fn fixed_points_are_stationary_points_of_the_potential_and_limits_of_the_evolution() {
    let (prior, channel, alpha) = (sparse(0.2), Relu::new(1e-8).unwrap(), 0.55);
    let theory = bayes(&prior, &channel);
    let at = theory.at(alpha).unwrap();
    assert_eq!(at.fixed_points.len(), 3);
    for point in &at.fixed_points {
        let potential = |error: f64, precision: f64| {
            theory.potential(alpha, 0.2 - point.mse * error, point.precision * precision).unwrap()
        };
        assert_close(potential(1.0, 1.0), point.free_entropy, 1e-7);
        assert!(
            (potential(1.001, 1.0) - potential(0.999, 1.0)).abs()
                + (potential(1.0, 1.001) - potential(1.0, 0.999)).abs()
                < 1e-8
        );
    }
    assert_close(
        theory.evolution(alpha).unwrap().nth(300).unwrap().unwrap(),
        at.algorithm.mse,
        1e-7,
    );
}

#[test]
fn a_mismatched_student_who_is_right_is_optimal() {
    let (door, poisson) = (Door::new(1.0, 0.01).unwrap(), channel::Poisson::new(2.0).unwrap());
    let cases: [(&dyn Prior, &dyn Channel, f64); 5] = [
        (&sparse(0.2), &noise(0.01), 0.5),
        (&sparse(0.2), &noise(0.0), 0.5),
        (&prior::Exponential::new(1.0).unwrap(), &Probit::SIGN, 2.0),
        (&Rademacher::FAIR, &door, 1.2),
        (&sparse(0.3), &poisson, 1.0),
    ];
    for (prior, channel, alpha) in cases {
        let model = Model::new(prior, channel);
        let (found, expected) = (
            Mismatched::new(model, model).unwrap().at(alpha).unwrap(),
            bayes(prior, channel).at(alpha).unwrap().algorithm,
        );
        assert_close(found.errors.mse, expected.mse, 1e-6);
        assert_close(found.errors.test_mse, expected.test_mse, 1e-6);
        assert_close(found.errors.angle, expected.angle, 1e-6);
        assert!(found.is_stable);
    }
}

/// A Gaussian student is ridge regression, whose error follows from the Marchenko-Pastur law.
#[test]
fn a_gaussian_student_matches_ridge_regression() {
    let (alpha, truth, assumed) = (0.7, 0.05, 0.4_f64);
    let linear = alpha + assumed - 1.0;
    let variance = 0.5 * ((linear * linear + 4.0 * assumed).sqrt() - linear);
    let kept = 1.0 - variance;
    let mse =
        (0.3 * variance * variance + kept * kept * truth / alpha) / (1.0 - kept * kept / alpha);
    let (prior, channels) = (sparse(0.3), [noise(truth), noise(assumed)]);
    let point =
        Mismatched::new(Model::new(&prior, &channels[0]), Model::new(&GAUSSIAN, &channels[1]))
            .unwrap()
            .at(alpha)
            .unwrap();
    assert_close(point.errors.mse, mse, 1e-7);
    assert_close(point.errors.test_mse, mse + truth, 1e-7);
    assert_close(point.variance, variance, 1e-7);
}

fn atoms(values: [f64; 2]) -> prior::Mixture {
    prior::Mixture::discrete(&values, &[1.0; 2]).unwrap()
}

fn mismatched(priors: [&dyn Prior; 2], channel: &dyn Channel, alpha: f64) -> MismatchedPoint {
    let [teacher, student] = priors.map(|prior| Model::new(prior, channel));
    Mismatched::new(teacher, student).unwrap().at(alpha).unwrap()
}

#[test]
fn a_student_can_grow_certain_of_a_wrong_estimate() {
    // It takes the sign of `x` plus noise of variance `mse / alpha`.
    let point = mismatched([&GAUSSIAN, &atoms([-0.4, 0.4])], &noise(0.0), 3.0);
    let step = |mse: f64, _| 1.16 - 0.8 * (2.0 / PI / (1.0 + mse / 3.0)).sqrt();
    assert_close(point.errors.mse, (0..50).fold(1.0, step), 1e-8);
    assert!(point.variance == 0.0 && !point.is_stable);

    // From state evolution by quasi-Monte Carlo.
    let priors = [0.118, 0.0383].map(|size| atoms([-size, size]));
    let point = mismatched([&priors[0], &priors[1]], &Relu::NOISELESS, 1.14);
    assert_close(point.errors.mse, 0.009276, 2e-4);
}

/// Its precision is negative and it learns nothing, so it picks an atom at random.
#[test]
fn a_student_whose_precision_sinks_to_zero_has_a_fixed_point() {
    let (teacher, student) = (prior::Gaussian::new(0.0, 0.0256).unwrap(), atoms([0.0, 0.111]));
    let point = mismatched([&teacher, &student], &Door::new(0.21, 0.0).unwrap(), 1.44);
    assert_close(point.errors.mse, 0.0256 + 0.5 * 0.111 * 0.111, 1e-6);
    let point = mismatched([&GAUSSIAN, &atoms([-0.3, 0.3])], &Absolute::NOISELESS, 0.3);
    assert_close(point.errors.mse, 1.09, 1e-6);
}

/// The value solves the equations at zero variance, where the spike is a delta function.
#[test]
fn the_spike_in_the_middle_of_a_door_counts() {
    let (teacher, student) = (prior::Laplace::new(3.28), prior::Exponential::new(0.961));
    let door = Door::new(2.3, 0.0).unwrap();
    let point = mismatched([&teacher.unwrap(), &student.unwrap()], &door, 6.08);
    assert_close(point.errors.mse, 29.559441, 1e-7);
}

#[test]
fn a_student_with_a_false_mean_still_finds_a_signal_up_to_its_sign() {
    let student = prior::Gaussian::new(1.0, 1.6).unwrap();
    assert_eq!(mismatched([&GAUSSIAN, &student], &Absolute::NOISELESS, 4.0).errors.mse, 0.0);
}

#[test]
fn an_integral_that_cannot_be_done_is_an_error() {
    let rough = Density::new(|x: f64| (1e9 * x).sin(), [-1.0, 1.0]);
    assert!(matches!(rough, Err(Error::Integral { .. })));
    let broken = Likelihood::discrete(
        |_, z: f64| if z > 1.0 { f64::NAN } else { -(2.0_f64.ln()) },
        [-1.0, 1.0],
    )
    .unwrap();
    assert!(matches!(Bayes::new(Model::new(&GAUSSIAN, &broken)), Err(Error::Integral { .. })));
}
