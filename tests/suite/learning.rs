//! What the estimator learns, and from which tables.

use std::ops::ControlFlow;

use onsager::channel::{self, Channel, Logistic};
use onsager::ensemble::Iid;
use onsager::experiment::Instance;
use onsager::fit::{Estimator, LearnedChannel, Withheld};
use onsager::operator::{Dense, Operator, Order, Shape, Sparse};
use onsager::prior::{self, Learn, Prior};
use onsager::random::stream;
use onsager::solver::{Method, Problem, Solver, Stop};
use onsager::{Error, Message, Model};

use crate::assert_close;
use crate::tables::{Data, assert_near, dot, noise, sparse, using};

#[test]
fn every_solver_learns_the_teachers_parameters() {
    let (teacher, channel) = (sparse(0.2, 4.0), noise(0.02));
    let model = Model::new(&teacher, &channel);
    let data = Instance::draw(model, &Iid::Gaussian, Shape::new(900, 300), 0).unwrap();
    let count = data.signal.iter().filter(|&&x| x != 0.0).count() as f64;
    for method in [Method::Gamp, Method::Vamp, Method::Propagation] {
        let (mut prior, mut channel) = (sparse(0.6, 0.3), noise(1.0));
        let problem =
            Problem::learning(&*data.matrix, &data.observations, &mut prior, &mut channel);
        assert!(
            Solver::new().with_method(method).solve(&{ problem }.unwrap()).unwrap().converged()
        );
        assert_close(prior.density(), count / 300.0, 0.15);
        assert_close(prior.moments().power(), dot(&data.signal, &data.signal) / 300.0, 0.05);
        assert_close(channel.gaussian_noise().unwrap(), 0.02, 0.15);
    }
}

#[test]
fn each_prior_learns_from_noisy_draws() {
    fn check<P: Learn>(teacher: P, mut student: P) {
        let mut rng = stream(0, 0);
        let draw = |_| noise(0.1).sample(teacher.sample(&mut rng), &mut rng);
        let seen: Vec<f64> = (0..8000).map(draw).collect();
        (0..40).for_each(|_| student.learn(Message::shared(&seen, 0.1)));
        let summary = |prior: &P| {
            [prior.moments().mean, prior.moments().variance, prior.support().mass_at_zero()]
        };
        assert_near(&summary(&student), &summary(&teacher), 0.06);
        let before = summary(&student);
        student.learn(Message::shared(&[f64::NAN], 0.1));
        assert_eq!(summary(&student), before);
    }
    check(prior::Gaussian::new(2.0, 0.5).unwrap(), prior::Gaussian::STANDARD);
    check(prior::Rademacher::new(0.8).unwrap(), prior::Rademacher::FAIR);
    let laplace = |density| prior::Sparse::new(density, prior::Laplace::new(1.0).unwrap()).unwrap();
    check(laplace(0.2), laplace(0.7));
    let mixture = |weight, mean, variance| {
        let spike = prior::Component { weight: 1.0, mean: 0.0, variance: 0.0 };
        prior::Mixture::new(&[spike, prior::Component { weight, mean, variance }]).unwrap()
    };
    check(mixture(0.3, 2.0, 0.3), mixture(1.0, 0.5, 1.0));
}

#[test]
fn with_nothing_given_the_error_is_near_the_true_models() {
    let (prior, channel) = (sparse(0.1, 1.0), noise(0.0025));
    let model = Model::new(&prior, &channel);
    let data = Instance::draw(model, &Iid::Gaussian, Shape::new(1300, 2600), 0).unwrap();
    let [fit, best] = [Estimator::new(), Estimator::new().with_prior(prior).with_channel(channel)]
        .map(|estimator| estimator.fit(&*data.matrix, &data.observations).unwrap());
    assert!(fit.converged() && fit.method == Method::Gamp);
    assert_close(data.mse(&fit.coefficients), data.mse(&best.coefficients), 0.05);
    assert_close(fit.prior.unwrap().density, 0.1, 0.2);
    let Some(LearnedChannel::Gaussian { variance }) = fit.channel else { panic!("a regression") };
    assert_close(variance, 0.0025, 0.2);
}

#[test]
fn predictions_ignore_units_offsets_and_constant_columns() {
    let (prior, channel) = (sparse(0.3, 10.0), noise(0.2));
    let targets: [(&dyn Channel, f64, f64); 2] = [(&channel, 1e9, -3e12), (&Logistic, 1.0, 0.0)];
    for shape in [(120, 10), (40, 70)] {
        for (channel, gain, offset) in targets {
            let data = Data::draw(shape, 0.5, Model::new(&prior, channel), 2);
            let mut other = data.clone();
            for row in &mut other.rows {
                for (at, entry) in row.iter_mut().enumerate() {
                    *entry = (*entry + at as f64) * (-30.0_f64).powi(at as i32 % 9 - 4);
                }
                row.insert(3, 0.1);
            }
            other.y.iter_mut().for_each(|y| *y = gain * *y + offset);
            let [plain, changed] = [&data, &other].map(|data| {
                let assessment = data.fit(&Estimator::new()).assess(&data.matrix(), &data.y);
                assessment.unwrap().predictor.project(&data.matrix()).unwrap()
            });
            // Rounding can send the chains apart, by their Monte Carlo error.
            let gap = |at: usize| ((changed.mean[at] - offset) / gain - plain.mean[at]).powi(2);
            let [doubt, other] = [&plain, &changed].map(|own| own.variance.iter().sum::<f64>());
            assert!((0..shape.0).map(gap).sum::<f64>() < 0.1 * doubt);
            assert_close(other / gain / gain, doubt, 0.4);
        }
    }
}

#[test]
fn every_storage_gives_the_same_fit() {
    let mut data = Data::draw((300, 80), 0.0, Model::new(&sparse(0.2, 9.0), &noise(0.1)), 0);
    data.rows.iter_mut().flatten().for_each(|entry| *entry = entry.max(0.0));
    let (entries, shape) = (data.rows.concat(), Shape::new(300, 80));
    let triplets = entries.iter().enumerate().map(|(at, &entry)| (at / 80, at % 80, entry));
    let triplets: Vec<_> = triplets.filter(|triplet| triplet.2 != 0.0).collect();
    let by_columns: Vec<f64> = (0..24_000).map(|at| data.rows[at % 300][at / 300]).collect();
    let others: [&dyn Operator; 2] = [
        &Sparse::from_triplets(shape, triplets).unwrap(),
        &Dense::new(by_columns, shape, Order::ColumnMajor).unwrap(),
    ];
    for estimator in [Method::Gamp, Method::Vamp, Method::Propagation].map(using) {
        let expected = data.fit(&estimator).coefficients;
        for matrix in others {
            assert_near(&estimator.fit(matrix, &data.y).unwrap().coefficients, &expected, 1e-4);
        }
    }
}

#[test]
fn pure_noise_predicts_the_mean() {
    for shape in [(500, 10), (100, 400)] {
        let mut power = 0.0;
        for seed in 0..10 {
            let data = Data::draw(shape, 0.0, Model::new(&sparse(1.0, 1e-30), &noise(1.0)), seed);
            let fit = data.fit(&Estimator::new());
            power += dot(&fit.coefficients, &fit.coefficients) / shape.1 as f64 / 10.0;
            assert!(data.uncertainty(&fit).standard_errors.iter().all(|&error| error > 0.01));
        }
        assert!(power < 0.04, "{shape:?}: {power}");
    }
}

#[test]
fn exact_separable_and_tiny_data_converge() {
    let prior = sparse(0.15, 5.0);
    let channels: [&dyn Channel; 2] = [&channel::Gaussian::NOISELESS, &channel::Probit::SIGN];
    for shape in [(3, 1), (3, 40), (5, 5), (200, 12), (80, 120)] {
        for (channel, seed) in
            channels.into_iter().flat_map(|own| [0, 1, 2].map(|seed| (own, seed)))
        {
            let data = Data::draw(shape, 0.3, Model::new(&prior, channel), seed);
            if data.y.iter().all(|&y| y == data.y[0]) {
                continue;
            }
            let fit = data.fit(&Estimator::new());
            let assessment = fit.assess(&data.matrix(), &data.y).unwrap();
            assert!(assessment.test_error.unwrap().mse.is_finite());
            assessment.predictor.project(&data.matrix()).unwrap();
            if shape.0 > 50 && channel.is_additive() {
                assert_near(&fit.coefficients, &data.signal, 1e-4);
            }
        }
    }
}

#[test]
fn a_given_part_is_kept_and_the_other_is_learned() {
    let (prior, probit) = (sparse(1.0, 1.0), channel::Probit::new(0.3).unwrap());
    let channels: [&dyn Channel; 3] = [&noise(0.3), &probit, &channel::Relu::new(0.3).unwrap()];
    for (index, channel) in channels.into_iter().enumerate() {
        let data = Data::draw((1500, 60), 0.0, Model::new(&prior, channel), 0);
        let power = dot(&data.signal, &data.signal) / 60.0;
        let best = data.fit(&Estimator::new().with_prior(prior).with_channel(channel));
        let fit = data.fit(&Estimator::new().with_channel(channel).without_intercept());
        assert!(fit.channel.is_none() && fit.prior.is_some() && fit.intercept.is_none());
        assert_near(&fit.coefficients, &best.coefficients, 0.3);
        match data.fit(&Estimator::new().with_prior(prior)).channel.unwrap() {
            LearnedChannel::Gaussian { variance } if index == 0 => assert_close(variance, 0.3, 0.1),
            LearnedChannel::Probit { variance } => assert_close(variance, 0.3 / power, 0.3),
            _ => assert_eq!(index, 2),
        }
    }
}

#[test]
fn the_estimator_learns_a_users_prior() {
    let data = Data::draw((600, 300), 0.3, Model::new(sparse(0.2, 9.0), noise(0.05)), 0);
    let mut prior = sparse(0.7, 1.0);
    let fit = Estimator::new().fit_learning(&data.matrix(), &data.y, &mut prior).unwrap();
    assert_close(
        prior.density(),
        data.signal.iter().filter(|&&x| x != 0.0).count() as f64 / 300.0,
        0.2,
    );
    assert_close(prior.moments().power(), dot(&data.signal, &data.signal) / 300.0, 0.1);
    assert!(fit.converged() && data.uncertainty(&fit).expected_mse < 0.03);
}

#[test]
fn precise_ill_conditioned_data_are_fitted_precisely() {
    // Differences of heights along a chain, which rise by far more than the noise.
    let heights: Vec<f64> = (0..150).map(|at| 10.0 * f64::from(at) + f64::from(at).sin()).collect();
    let row = |index: usize| {
        let (from, to) = (index % 149, (index % 149 + 1 + index * index % 7).min(149));
        (0..150).map(|at| f64::from(at == from) - f64::from(at == to)).collect()
    };
    let mut data = Data { rows: (0..450).map(row).collect(), signal: heights, y: Vec::new() };
    data.observe(0, |_, z, rng| noise(1e-6).sample(z, rng));
    assert!(data.mse(&data.fit(&Estimator::new())) < 1e-6);
}

#[cfg(feature = "cli")]
#[test]
fn a_fit_outlives_its_data_and_can_be_saved() {
    let data = Data::draw((60, 8), 0.3, Model::new(sparse(0.5, 9.0), noise(0.1)), 0);
    let copy = data.clone();
    let fit = std::thread::spawn(move || copy.fit(&Estimator::new())).join().unwrap();
    let opened: onsager::fit::Fit =
        serde_json::from_str(&serde_json::to_string(&fit).unwrap()).unwrap();
    let [own, other] =
        [&fit, &opened].map(|fit| (fit.predictor(), data.uncertainty(fit).confidence_intervals()));
    assert_eq!(own, other);
}

#[test]
fn bad_targets_and_short_runs_say_so() {
    let data = Data::draw((30, 4), 0.0, Model::new(&sparse(1.0, 1.0), &noise(0.1)), 0);
    let (matrix, estimator) = (data.matrix(), Estimator::new());
    for y in [[2.5; 30], [1.0; 30]] {
        assert!(matches!(estimator.fit(&matrix, &y), Err(Error::Target { .. })));
    }
    assert!(matches!(estimator.fit(&matrix, &[f64::NAN; 30]), Err(Error::Element { .. })));
    assert!(matches!(estimator.fit(&matrix, &data.y[1..]), Err(Error::Length { .. })));

    let broken = estimator.fit_observed(&matrix, &data.y, |_| ControlFlow::Break(())).unwrap();
    assert_eq!((broken.stop, broken.iterations), (Stop::Interrupted, 1));
    let short =
        estimator.with_solver(Solver::new().with_max_iterations(2)).fit(&matrix, &data.y).unwrap();
    assert_eq!((short.stop, short.iterations), (Stop::IterationLimit, 2));
    assert_eq!(short.assess(&matrix, &data.y).unwrap().uncertainty, Err(Withheld::NotConverged));
}
