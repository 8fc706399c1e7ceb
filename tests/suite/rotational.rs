//! Spectra, and the theory of rotationally invariant matrices.

use onsager::channel::{self, Absolute, Channel, Door, Probit, Relu};
use onsager::ensemble::{
    Ensemble, Iid, RandomFeatures, Rotational, Spectrum, Subsampled, Toeplitz,
};
use onsager::operator::Shape;
use onsager::prior::{self, GaussBernoulli, Prior, Rademacher};
use onsager::random::stream;
use onsager::theory::Bayes;
use onsager::{DynModel, Error, Model};
use rayon::prelude::*;

use crate::{assert_close, models};

#[test]
fn marchenko_pastur_has_its_known_transforms() {
    for alpha in [1e-3, 0.5, 1.0, 1.0001, 3.0, 1e3_f64] {
        let spectrum = Spectrum::marchenko_pastur(alpha).unwrap();
        assert_close(spectrum.mean_square(), alpha * (1.0 + alpha), 1e-12);
        for z in [-1e-9, -0.3, -1e3] {
            let stieltjes = spectrum.stieltjes(z).unwrap();
            assert_close(1.0 / stieltjes + z, alpha / (1.0 + stieltjes), 1e-7);
            assert_close(
                spectrum.r_transform(-0.9 * stieltjes).unwrap(),
                alpha / (1.0 + 0.9 * stieltjes),
                1e-9,
            );
        }
    }
    assert!(Spectrum::row_orthogonal(2.0).unwrap().r_transform(-1.5).is_err());
}

#[test]
fn each_ensemble_has_the_spectrum_that_it_declares() {
    let ensembles: [&dyn Ensemble; 8] = [
        &Iid::Rademacher,
        &Rotational::ROW_ORTHOGONAL,
        &Rotational::geometric(100.0).unwrap(),
        &Rotational::from_quantiles(
            |level| if level < 0.25 { 0.0 } else { 2.0 * level },
            onsager::ensemble::Quantiles::Even,
        ),
        &Subsampled::Dct,
        &RandomFeatures::Relu,
        &RandomFeatures::Sign,
        &RandomFeatures::Tanh,
    ];
    for (index, ensemble) in ensembles.into_iter().enumerate() {
        for shape in [Shape::new(300, 500), Shape::new(800, 500)] {
            let measured = Spectrum::of(&*ensemble.draw(shape, 0).unwrap()).unwrap();
            let declared = ensemble.spectrum(shape.alpha()).unwrap();
            assert_close(measured.rank(), declared.rank(), 1e-9);
            for z in [-0.02, -1.0] {
                let ratio = measured.stieltjes(z).unwrap() / declared.stieltjes(z).unwrap();
                assert!(
                    (ratio - 1.0).abs() < 0.03,
                    "ensemble {index}, {shape:?}, z = {z}: {ratio}"
                );
            }
        }
    }
}

#[test]
fn marchenko_pastur_gives_the_theory_of_independent_entries() {
    let (sparse, door) = (GaussBernoulli::new(0.2).unwrap(), Door::new(0.67449, 0.0).unwrap());
    let cases: [(&dyn Prior, &dyn Channel, f64); 6] = [
        (&sparse, &channel::Gaussian::new(1e-6).unwrap(), 0.33),
        (&prior::Laplace::new(1.0).unwrap(), &channel::Gaussian::new(0.1).unwrap(), 1.0),
        (&prior::Exponential::new(1.0).unwrap(), &channel::Logistic, 4.0),
        (&Rademacher::FAIR, &Probit::SIGN, 1.2),
        (&Rademacher::FAIR, &door, 1.5),
        (&sparse, &Relu::new(1e-3).unwrap(), 0.5),
    ];
    for (prior, channel, alpha) in cases {
        let model = Model::new(prior, channel);
        let theories =
            [Bayes::rotational(model, Spectrum::marchenko_pastur), Bayes::new(model).unwrap()];
        let [found, expected] = theories.each_ref().map(|theory| {
            let (at, thresholds) = (theory.at(alpha).unwrap(), theory.thresholds().unwrap());
            let thresholds = [thresholds.critical, thresholds.information, thresholds.algorithmic]
                .map(|alpha| alpha.unwrap_or(-1.0));
            (
                [
                    at.algorithm.mse,
                    at.algorithm.test_mse,
                    at.optimum.mse,
                    at.free_entropy,
                    at.mutual_information,
                ],
                thresholds,
            )
        });
        found
            .0
            .into_iter()
            .zip(expected.0)
            .for_each(|(found, expected)| assert_close(found, expected, 1e-8));
        found
            .1
            .into_iter()
            .zip(expected.1)
            .for_each(|(found, expected)| assert_close(found, expected, 1e-7));
    }
}

/// Equation 2.57 at the Bayes optimum: each coefficient is seen with precision `R(-mse / D) / D`.
#[test]
fn the_fixed_point_satisfies_the_replica_equations_and_ends_the_evolution() {
    let (prior, channel) =
        (GaussBernoulli::new(0.2).unwrap(), channel::Gaussian::new(0.01).unwrap());
    let ensembles: [&dyn Ensemble; 3] = [
        &Rotational::uniform(0.0, 2.0).unwrap(),
        &Rotational::geometric(1e3).unwrap(),
        &RandomFeatures::Tanh,
    ];
    for (ensemble, alpha) in
        ensembles.into_iter().flat_map(|ensemble| [(ensemble, 0.5), (ensemble, 1.7)])
    {
        let theory = Bayes::for_ensemble(Model::new(&prior, &channel), ensemble).unwrap();
        let point = theory.at(alpha).unwrap().fixed_points[0];
        assert_close(
            point.precision,
            ensemble.spectrum(alpha).unwrap().r_transform(-point.mse / 0.01).unwrap() / 0.01,
            1e-8,
        );
        assert_close(theory.evolution(alpha).unwrap().nth(200).unwrap().unwrap(), point.mse, 1e-8);
        assert_close(
            theory.potential(alpha, point.overlap, point.precision).unwrap(),
            point.free_entropy,
            1e-9,
        );
    }
}

#[test]
fn a_gaussian_signal_has_the_information_of_a_log_determinant() {
    let channel = channel::Gaussian::new(0.3).unwrap();
    let eigenvalues = [0.0, 0.01, 2.0, 50.0];
    for shape in [Shape::new(4, 10), Shape::new(4, 4), Shape::new(9, 4)] {
        let theory = Bayes::rotational(Model::new(&prior::Gaussian::STANDARD, &channel), |_| {
            Spectrum::from_eigenvalues(shape, &eigenvalues)
        });
        let at = theory.at(shape.alpha()).unwrap();
        let mean = |term: fn(f64) -> f64| {
            eigenvalues.iter().map(|eigenvalue| term(eigenvalue / 0.3)).sum::<f64>()
                / shape.columns as f64
        };
        assert_close(at.mutual_information, mean(|ratio| 0.5 * ratio.ln_1p()), 1e-8);
        assert_close(at.optimum.mse, 1.0 - mean(|ratio| ratio / (1.0 + ratio)), 1e-8);
    }
}

#[test]
fn values_match_the_reference_and_noiseless_transitions_ignore_the_spectrum() {
    let (prior, probit) = (GaussBernoulli::new(0.3).unwrap(), Probit::new(0.05).unwrap());
    let uniform = Rotational::uniform(0.5, 2.0).unwrap();
    for (ensemble, mse) in [(&Rotational::ROW_ORTHOGONAL, 0.0715031875), (&uniform, 0.0674251833)] {
        let theory = Bayes::for_ensemble(Model::new(&prior, &probit), ensemble).unwrap();
        assert_close(theory.algorithm_mse(2.0).unwrap(), mse, 1e-7);
        assert_close(theory.evolution(2.0).unwrap().nth(100).unwrap().unwrap(), mse, 1e-7);
    }
    let sparse = GaussBernoulli::new(0.2).unwrap();
    let thresholds = |model: DynModel<'_>, ensemble: &dyn Ensemble| {
        Bayes::for_ensemble(model, ensemble).unwrap().thresholds()
    };
    let noiseless = DynModel::new(&sparse, &channel::Gaussian::NOISELESS);
    assert_close(thresholds(noiseless, &uniform).unwrap().algorithmic.unwrap(), 0.355410828, 1e-7);
    // Equation 11 gains the factor `1 - 1 / alpha` for orthonormal columns.
    let phase_retrieval = DynModel::new(&prior::Gaussian::STANDARD, &Absolute::NOISELESS);
    assert_close(
        thresholds(phase_retrieval, &Rotational::ROW_ORTHOGONAL).unwrap().critical.unwrap(),
        1.5,
        1e-8,
    );
    let toeplitz = Toeplitz::new(0.5).unwrap();
    for ensemble in [&Subsampled::HaarWavelet as &dyn Ensemble, &toeplitz] {
        assert!(matches!(thresholds(noiseless, ensemble), Err(Error::NoTheory { .. })));
    }
}

#[test]
fn random_models_have_sound_errors_on_any_spectrum() {
    (0..300).into_par_iter().for_each(|seed| {
        let mut rng = stream(seed, 2);
        let (prior, prior_name) = models::prior(seed as usize % models::PRIOR_FAMILIES, &mut rng);
        let (channel, channel_name) =
            models::channel(seed as usize % 7, prior.moments().power().sqrt(), &mut rng);
        let (alpha, spread) =
            (models::log_uniform(&mut rng, 1e-2, 1e2), models::log_uniform(&mut rng, 1.0, 1e6));
        let ensemble = match seed % 3 {
            0 => Rotational::ROW_ORTHOGONAL,
            1 => Rotational::uniform(1.0 / spread, 2.0).unwrap(),
            _ => Rotational::geometric(spread).unwrap(),
        };
        let context = format!("{prior_name}, {channel_name}, {ensemble:?}, alpha {alpha}");
        let at = Bayes::for_ensemble(Model::new(&*prior, &*channel), &ensemble)
            .unwrap()
            .at(alpha)
            .expect(&context);
        let errors =
            [0.0, at.optimum.mse, at.algorithm.mse, prior.moments().variance * (1.0 + 1e-9)];
        assert!(errors.is_sorted() && at.mutual_information >= 0.0, "{context}: {at:?}");
    });
}

#[test]
fn a_search_for_a_threshold_that_does_not_exist_ends() {
    let (ensemble, channel) = (Rotational::geometric(4e4).unwrap(), Relu::new(2.15).unwrap());
    let theory = Bayes::for_ensemble(Model::new(&Rademacher::FAIR, &channel), &ensemble).unwrap();
    assert_eq!(theory.thresholds().unwrap().algorithmic, None);
}
