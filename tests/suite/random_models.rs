//! The theory over thousands of random models.

use onsager::random::stream;
use onsager::theory::Bayes;
use onsager::{Model, Result, channel};
use rayon::prelude::*;

use crate::models;

#[test]
fn every_model_has_sound_errors_that_never_rise_with_alpha() {
    (0..450).into_par_iter().for_each(|seed| {
        let mut rng = stream(seed, 0);
        let (prior, prior_name) = models::prior(seed as usize % models::PRIOR_FAMILIES, &mut rng);
        let (channel, channel_name) = models::channel(
            seed as usize % models::CHANNEL_FAMILIES,
            prior.moments().power().sqrt(),
            &mut rng,
        );
        let alpha = models::log_uniform(&mut rng, 1e-3, 1e3 / 1.3);
        let context = format!("{prior_name}, {channel_name}, alpha {alpha}");
        let compute = || -> Result<_> {
            let theory = Bayes::new(Model::new(&*prior, &*channel))?;
            Ok((theory.thresholds()?, theory.at(alpha)?, theory.at(1.3 * alpha)?))
        };
        let (thresholds, fewer, more) = compute().expect(&context);

        assert!(
            thresholds.information <= thresholds.algorithmic
                && thresholds.information.is_none_or(|alpha| alpha >= 0.0),
            "{context}"
        );
        assert!(more.optimum.mse <= fewer.optimum.mse * (1.0 + 1e-9), "{context}");
        assert!(
            more.mutual_information >= fewer.mutual_information * (1.0 - 1e-7)
                && fewer.mutual_information >= 0.0,
            "{context}"
        );
        let errors =
            [0.0, fewer.optimum.mse, fewer.algorithm.mse, prior.moments().variance * (1.0 + 1e-9)];
        assert!(
            errors.is_sorted() && fewer.algorithm.test_mse >= 0.0 && !fewer.free_entropy.is_nan(),
            "{context}"
        );
    });
}

/// `dI / d(1/D) = (alpha / 2) mmse / (1 + mmse / D)`, for Gaussian noise of variance `D`.
#[test]
fn the_information_grows_with_the_signal_to_noise_ratio_as_the_mmse_says() {
    (0..400).into_par_iter().for_each(|seed| {
        let mut rng = stream(seed, 1);
        let (prior, name) = models::prior(seed as usize % models::PRIOR_FAMILIES, &mut rng);
        let (noise, alpha) =
            (models::log_uniform(&mut rng, 1e-8, 1e3), models::log_uniform(&mut rng, 1e-3, 1e3));
        let at = |ratio: f64| {
            let channel = channel::Gaussian::new(noise / ratio).unwrap();
            Bayes::new(Model::new(&*prior, &channel)).unwrap().at(alpha).unwrap()
        };
        let (below, here, above) = (at(0.999), at(1.0), at(1.001));
        let found = (above.mutual_information - below.mutual_information) / 0.002;
        let expected = 0.5 * alpha * here.optimum.mse / (noise + here.optimum.mse);
        let allowed = 1e-3 * expected + 1e-6 * here.mutual_information;
        assert!(
            (found - expected).abs() < allowed,
            "{name}, noise {noise}, alpha {alpha}: {found} is not {expected}"
        );
    });
}
