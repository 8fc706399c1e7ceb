//! Saturating sensors and heavy tails, given as bare functions.

use onsager::channel::{self, Channel, Likelihood, Quantiser, activation};
use onsager::conformance::{check_channel, check_prior};
use onsager::experiment::Experiment;
use onsager::prior::{self, Density, GaussBernoulli, Prior, Sparse};
use onsager::{Model, Points};

use crate::assert_close;

const WHOLE_LINE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

fn clip(z: f64) -> f64 {
    z.clamp(-0.5, 0.5)
}

#[test]
fn straight_pieces_match_formulas_and_integrals() {
    let ln_clipped =
        |y: f64, z: f64| -50.0 * (y - clip(z)).powi(2) - 0.5 * (0.02 * std::f64::consts::PI).ln();
    let integral =
        Likelihood::continuous(ln_clipped, |z| (clip(z) - 0.85, clip(z) + 0.85)).unwrap();
    let steps = Quantiser::new(&[-0.5, 0.5], &[-1.0, 0.0, 1.0], 0.0).unwrap();
    type Case<'a> = (fn(f64) -> f64, f64, &'a dyn Channel);
    let cases: [Case; 4] = [
        (clip, 0.01, &integral.with_kinks([-0.5, 0.5])),
        (|z| z.max(0.0), 0.0, &channel::Relu::NOISELESS),
        (f64::abs, 0.0, &channel::Absolute::NOISELESS),
        (|z| z.round().clamp(-1.0, 1.0), 0.0, &steps),
    ];
    for (function, noise, truth) in cases {
        let adapter = activation(function, noise).unwrap();
        for (z, mean, variance) in
            [(-0.9, 0.3, 2.0), (0.2, 0.25, 1e-3), (0.8, -1.0, 0.1), (0.7, 4.0, 30.0)]
        {
            let [found, expected] =
                [&adapter, truth].map(|channel| channel.score(function(z), mean, variance));
            assert!(
                (found.ln_evidence - expected.ln_evidence).abs() < 1e-8,
                "{found:?} {expected:?}"
            );
            assert!((found.slope - expected.slope).abs() * variance.sqrt() < 1e-8);
            assert!((found.curvature - expected.curvature).abs() * variance < 1e-7);
        }
    }
}

#[test]
fn saturating_sensors_conform_and_recover_the_signal_without_noise() {
    let sensors: [fn(f64) -> f64; 3] = [clip, f64::tanh, |z| clip(z + z * z * z)];
    for sensor in sensors {
        let channel = activation(sensor, 0.0).unwrap();
        check_channel(&channel, 1.0).unwrap();
        assert!(channel.validate(0.3).is_ok() && channel.validate(1.5).is_err());
        let experiment =
            Experiment::new(Model::new(GaussBernoulli::new(0.2).unwrap(), channel), 400, 1.0)
                .unwrap();
        assert!(
            experiment.run().unwrap().mse().mean < 1e-18
                && experiment.predicted_mse().unwrap() == 0.0
        );
    }
    check_channel(&activation(clip, 1e-4).unwrap(), 1.0).unwrap();
    // Faint noise leaves two narrow peaks, of which neither may be lost.
    check_channel(&activation(|z| z * z, 1e-6).unwrap(), 1.0).unwrap();
    assert!(activation(f64::sin, 0.0).is_err() && activation(f64::sin, 0.1).is_ok());
}

#[test]
fn unbounded_densities_have_their_known_moments_and_posteriors() {
    let student = |freedom: f64| move |x: f64| -0.5 * (freedom + 1.0) * (x * x / freedom).ln_1p();
    for freedom in [2.3, 3.0, 10.0] {
        let moments = Density::new(student(freedom), WHOLE_LINE).unwrap().moments();
        assert_eq!(moments.mean, 0.0);
        assert_close(moments.variance, freedom / (freedom - 2.0), 1e-8);
    }
    let cauchy = Density::new(student(1.0), WHOLE_LINE).err().unwrap().to_string();
    assert!(cauchy.contains("variance"), "{cauchy}");
    assert!(
        Density::new(|_| 0.0, WHOLE_LINE).is_err()
            && Density::new(|_| f64::NAN, WHOLE_LINE).is_err()
    );

    let far = Density::new(|x: f64| -5e3 * (x - 330.0).powi(2), WHOLE_LINE).unwrap();
    let laplace =
        Density::new(|x: f64| -2.0 * x.abs(), Points::from(WHOLE_LINE).with(&[0.0])).unwrap();
    let cases: [(&dyn Prior, &dyn Prior); 3] = [
        (&far, &prior::Gaussian::new(330.0, 1e-4).unwrap()),
        (&laplace, &prior::Laplace::new(0.5).unwrap()),
        (
            &Density::new(|x| -0.5 * x, [0.0, f64::INFINITY]).unwrap(),
            &prior::Exponential::new(2.0).unwrap(),
        ),
    ];
    for (adapter, truth) in cases {
        check_prior(adapter).unwrap();
        for (seen, noise) in [(0.3, 1.0), (329.0, 0.1), (-40.0, 100.0)] {
            let [found, expected] = [adapter, truth].map(|prior| prior.posterior(seen, noise));
            assert_close(found.ln_evidence, expected.ln_evidence, 1e-8);
            assert_close(found.mean, expected.mean, 1e-7);
            assert_close(found.variance, expected.variance, 1e-6);
        }
    }
}

#[test]
fn heavy_tails_through_a_noisy_clip_follow_their_theory() {
    let student = Density::new(|x: f64| -3.0 * (x * x / 5.0).ln_1p(), WHOLE_LINE).unwrap();
    let model = Model::new(Sparse::new(0.2, student).unwrap(), activation(clip, 0.01).unwrap());
    let experiment = Experiment::new(model, 400, 1.5).unwrap().with_trials(12);
    let (found, predicted) = (experiment.run().unwrap().mse(), experiment.predicted_mse().unwrap());
    assert!(
        (found.mean - predicted).abs() < 3.5 * found.standard_error.unwrap(),
        "{found:?} {predicted}"
    );
}
