//! The estimator and its error bars, against enumeration, closed forms, refitting and simulation.

use std::ops::ControlFlow;

use onsager::channel::{self, Channel, Logistic};
use onsager::ensemble::Iid;
use onsager::experiment::Instance;
use onsager::fit::{Estimator, Fit, LearnedChannel, Uncertainty, Withheld};
use onsager::operator::{Dense, Operator, Order, Shape, Sparse};
use onsager::prior::{self, GaussBernoulli, Learn, Prior};
use onsager::rand::RngExt;
use onsager::rand_distr::StandardNormal;
use onsager::random::{Generator, stream};
use onsager::solver::{Method, Problem, Solver, Stop};
use onsager::{Error, Message, Model};

use crate::assert_close;

/// Rows whose columns `i` and `j` have the correlation `c^|i - j|`, and observations of them.
#[derive(Clone)]
struct Data {
    rows: Vec<Vec<f64>>,
    signal: Vec<f64>,
    y: Vec<f64>,
}

impl Data {
    fn draw((count, columns): (usize, usize), c: f64, model: Model<'_>, seed: u64) -> Self {
        let mut rng = stream(seed, 6);
        let signal: Vec<f64> = (0..columns).map(|_| model.prior.sample(&mut rng)).collect();
        let row = |_| {
            let mut last: f64 = rng.sample(StandardNormal);
            let entry = |_| {
                last = c * last + (1.0 - c * c).sqrt() * rng.sample::<f64, _>(StandardNormal);
                last / (columns as f64).sqrt()
            };
            (0..columns).map(entry).collect::<Vec<_>>()
        };
        let rows: Vec<_> = (0..count).map(row).collect();
        let y = rows.iter().map(|row| model.channel.sample(dot(row, &signal), &mut rng)).collect();
        Self { rows, signal, y }
    }

    /// Draws the observations again, each from its row and its projection.
    fn observe(&mut self, seed: u64, draw: impl Fn(&[f64], f64, &mut Generator) -> f64) {
        let mut rng = stream(seed, 7);
        self.y = self.rows.iter().map(|row| draw(row, dot(row, &self.signal), &mut rng)).collect();
    }

    fn matrix(&self) -> Dense<'static, f64> {
        let shape = Shape::new(self.rows.len(), self.rows[0].len());
        Dense::new(self.rows.concat(), shape, Order::RowMajor).unwrap()
    }

    fn fit<'a>(&self, estimator: &Estimator<'a>) -> Fit<'a> {
        let fit = estimator.fit(&self.matrix(), &self.y).unwrap();
        assert!(fit.converged(), "{fit:?}");
        fit
    }

    fn uncertainty(&self, fit: &Fit<'_>) -> Uncertainty {
        fit.assess(&self.matrix(), &self.y).unwrap().uncertainty.unwrap()
    }

    /// The log-evidence, mean and covariance under independent Gaussian priors of these `variances`,
    /// by conditioning on one row at a time.
    fn posterior(&self, variances: &[f64], noise: f64) -> (f64, Vec<f64>, Vec<Vec<f64>>) {
        let count = variances.len();
        let line = |at| (0..count).map(|other| f64::from(at == other) * variances[at]).collect();
        let mut covariance: Vec<Vec<f64>> = (0..count).map(line).collect();
        let (mut ln_evidence, mut mean) = (0.0, vec![0.0; count]);
        for (row, y) in self.rows.iter().zip(&self.y) {
            let gains: Vec<f64> = covariance.iter().map(|line| dot(line, row)).collect();
            let (spread, surprise) = (noise + dot(&gains, row), y - dot(row, &mean));
            ln_evidence -= 0.5 * (spread.ln() + surprise * surprise / spread);
            for ((mean, line), gain) in mean.iter_mut().zip(&mut covariance).zip(&gains) {
                *mean += gain * surprise / spread;
                line.iter_mut().zip(&gains).for_each(|(own, other)| *own -= gain * other / spread);
            }
        }
        (ln_evidence, mean, covariance)
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn noise(variance: f64) -> channel::Gaussian {
    channel::Gaussian::new(variance).unwrap()
}

fn sparse(density: f64, variance: f64) -> GaussBernoulli {
    GaussBernoulli::with_slab(density, prior::Gaussian::new(0.0, variance).unwrap()).unwrap()
}

fn using(method: Method) -> Estimator<'static> {
    Estimator::new().solver(Solver::new().method(method))
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "at {at}, {found} is not {expected}");
    }
}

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
        assert!(Solver::new().method(method).solve(&{ problem }.unwrap()).unwrap().converged());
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
fn gaussian_posteriors_are_exact_on_correlated_columns() {
    let (prior, channel) = (prior::Gaussian::STANDARD, noise(0.1));
    for shape in [(60, 20), (20, 50)] {
        let data = Data::draw(shape, 0.9, Model::new(&prior, &channel), 0);
        let (_, mean, covariance) = data.posterior(&vec![1.0; shape.1], 0.1);
        let errors: Vec<f64> = (0..shape.1).map(|at| covariance[at][at].sqrt()).collect();
        for method in [Method::Vamp, Method::Propagation] {
            let fit = data.fit(&using(method).prior(&prior).channel(&channel));
            let assessment = fit.assess(&data.matrix(), &data.y).unwrap();
            assert_eq!(fit.intercept, None);
            assert_near(&fit.coefficients, &mean, 1e-4);
            assert_near(&assessment.uncertainty.unwrap().standard_errors, &errors, 1e-4);

            let mut rest = data.clone();
            let (row, _) = (rest.rows.remove(0), rest.y.remove(0));
            let spread = |covariance: &[Vec<f64>]| {
                covariance.iter().zip(&row).map(|(line, entry)| entry * dot(line, &row)).sum()
            };
            let (_, refitted, wider) = rest.posterior(&vec![1.0; shape.1], 0.1);
            let left_out = assessment.leave_one_out.unwrap();
            let predicted = assessment.predictor.project(&data.matrix()).unwrap();
            assert_near(
                &[left_out.mean[0], left_out.variance[0], predicted.variance[0]],
                &[dot(&row, &refitted), spread(&wider), spread(&covariance)],
                1e-4,
            );
        }
    }
}

#[test]
fn a_sparse_posterior_agrees_with_enumeration() {
    let (prior, channel) = (sparse(0.5, 1.0), noise(0.1));
    for seed in 0..5 {
        let data = Data::draw((40, 8), 0.6, Model::new(&prior, &channel), seed);
        let (mut total, mut sums) = (0.0, [[0.0; 8]; 3]);
        for support in 0..256 {
            let variances: [f64; 8] = std::array::from_fn(|at| f64::from(support >> at & 1));
            let (ln_evidence, mean, covariance) = data.posterior(&variances, 0.1);
            total += ln_evidence.exp();
            for at in 0..8 {
                let terms = [variances[at], mean[at], mean[at].powi(2) + covariance[at][at]];
                (0..3).for_each(|kind| sums[kind][at] += ln_evidence.exp() * terms[kind]);
            }
        }
        let [inclusions, means, squares] = sums.map(|sums| sums.map(|sum| sum / total));
        let errors: Vec<f64> = (0..8).map(|at| (squares[at] - means[at].powi(2)).sqrt()).collect();
        let fit = data.fit(&using(Method::Propagation).prior(&prior).channel(&channel));
        let found = data.uncertainty(&fit);
        assert_near(&fit.coefficients, &means, 0.03);
        assert_near(&found.standard_errors, &errors, 0.06);
        assert_near(&found.inclusion_probabilities, &inclusions, 0.1);
    }
}

#[test]
fn with_nothing_given_the_error_is_near_the_true_models() {
    let (prior, channel) = (sparse(0.1, 1.0), noise(0.0025));
    let model = Model::new(&prior, &channel);
    let data = Instance::draw(model, &Iid::Gaussian, Shape::new(1000, 2000), 0).unwrap();
    let [fit, best] = [Estimator::new(), Estimator::new().prior(&prior).channel(&channel)]
        .map(|estimator| estimator.fit(&*data.matrix, &data.observations).unwrap());
    assert!(fit.converged() && fit.method == Method::Gamp);
    assert_close(data.mse(&fit.coefficients), data.mse(&best.coefficients), 0.05);
    assert_close(fit.prior.unwrap().density, 0.1, 0.2);
    let Some(LearnedChannel::Gaussian { variance }) = fit.channel else { panic!("a regression") };
    assert_close(variance, 0.0025, 0.2);
}

#[test]
fn intervals_cover_the_truth() {
    let (dense, few, channel) = (sparse(1.0, 4.0), sparse(0.2, 20.0), noise(0.25));
    let models: [(&GaussBernoulli, &dyn Channel); 3] =
        [(&dense, &channel), (&few, &channel), (&dense, &Logistic)];
    for (shape, c) in [((400, 60), 0.0), ((400, 60), 0.8), ((100, 140), 0.0), ((100, 140), 0.8)] {
        // Fewer labels than columns hardly determine the scale of the coefficients.
        for (prior, channel) in
            models.into_iter().filter(|own| shape.0 > shape.1 || own.1.is_additive())
        {
            let (mut hits, mut count) = ([0.0; 2], 0.0);
            for seed in 0..1500 / shape.1 as u64 {
                let data = Data::draw(shape, c, Model::new(prior, channel), seed);
                let fit = data.fit(&Estimator::new());
                let Uncertainty { standard_errors, debiased, .. } = data.uncertainty(&fit);
                for (at, truth) in data.signal.iter().enumerate() {
                    let covers = |mean: f64, error| f64::from((mean - truth).abs() < 1.96 * error);
                    hits[0] += covers(fit.coefficients[at], standard_errors[at]);
                    hits[1] += covers(debiased.mean[at], debiased.variance[at].sqrt());
                    count += 1.0;
                }
            }
            // An interval about a shrunken estimate all but always covers a zero.
            let most = if prior.density() < 1.0 { 0.99 } else { 0.97 };
            assert!(
                (0.92..most).contains(&(hits[0] / count)),
                "{shape:?}, {c}: {hits:?} of {count}"
            );
            assert_near(&[hits[1] / count], &[0.95], 0.02);
        }
    }
}

#[test]
fn leaving_one_out_agrees_with_refitting() {
    let (prior, channel) = (sparse(0.5, 8.0), noise(0.5));
    for (channel, shape) in [(&channel as &dyn Channel, (150, 15)), (&Logistic, (200, 8))] {
        let data = Data::draw(shape, 0.8, Model::new(&prior, channel), 1);
        let loss = |at: usize| {
            let mut rest = data.clone();
            let (row, y) = (rest.rows.remove(at), rest.y.remove(at));
            let fit = rest.fit(&Estimator::new());
            let row = Dense::new(row, Shape::new(1, shape.1), Order::RowMajor).unwrap();
            let predictor = fit.assess(&rest.matrix(), &rest.y).unwrap().predictor;
            let guess = predictor.predict(&row, &*fit.channel.unwrap().channel().unwrap());
            (y - guess.unwrap()[0].mean).powi(2)
        };
        let refitted = (0..shape.0).map(loss).sum::<f64>() / shape.0 as f64;
        let assessment = data.fit(&Estimator::new()).assess(&data.matrix(), &data.y).unwrap();
        assert_close(assessment.test_error.unwrap().mse, refitted, 0.03);
    }
}

/// The share of the coefficients whose 95% interval holds the truth, in the mean over some tables.
fn coverage(tables: u64, draw: impl Fn(u64) -> Data) -> f64 {
    let share = |data: Data| {
        let fit = data.fit(&Estimator::new());
        let errors = data.uncertainty(&fit).standard_errors;
        let covers =
            |&at: &usize| (fit.coefficients[at] - data.signal[at]).abs() < 1.96 * errors[at];
        (0..errors.len()).filter(covers).count() as f64 / errors.len() as f64
    };
    (0..tables).map(draw).map(share).sum::<f64>() / tables as f64
}

#[test]
fn intervals_allow_for_noise_that_grows_with_a_column() {
    let found = coverage(200, |seed| {
        let mut data = Data::draw((300, 1), 0.0, Model::new(&sparse(1.0, 9.0), &noise(1.0)), seed);
        data.observe(seed, |row, z, rng| noise(row[0].powi(4) + 0.1).sample(z, rng));
        data
    });
    // Even noise would give 62%.
    assert!((0.9..0.99).contains(&found), "{found}");
}

#[test]
fn faint_coefficients_beside_a_strong_one_are_not_taken_for_zeros() {
    let found = coverage(20, |seed| {
        let mut data =
            Data::draw((300, 30), 0.0, Model::new(&sparse(1.0, 0.075), &noise(1.0)), seed);
        data.signal[0] = 10.0;
        data.observe(seed, |_, z, rng| noise(1.0).sample(z, rng));
        data
    });
    assert!(found > 0.87, "{found}");
}

#[test]
fn rare_labels_do_not_collapse_the_prior() {
    let found = coverage(6, |seed| {
        let mut data = Data::draw((1200, 600), 0.0, Model::new(&sparse(1.0, 2.0), &Logistic), seed);
        data.observe(seed, |_, z, rng| Logistic.sample(z - 4.5, rng));
        data
    });
    assert!(found > 0.87, "{found}");
}

#[test]
fn gamp_is_as_unsure_as_propagation_of_a_rare_column_that_settles_its_labels() {
    let mut data = Data::draw((4000, 300), 0.0, Model::new(&sparse(1.0, 1.0), &Logistic), 0);
    data.rows.iter_mut().flatten().for_each(|entry| *entry = f64::from(*entry > 0.125));
    (0..300).for_each(|at| {
        data.signal[at] = if at < 20 { 6.0 * (-1_f64).powi(at as i32) } else { 0.0 }
    });
    data.observe(0, |_, z, rng| Logistic.sample(z, rng));
    let [fit, exact] = [Estimator::new(), using(Method::Propagation)].map(|own| data.fit(&own));
    assert_eq!(fit.method, Method::Gamp);
    let [found, expected] =
        [fit, exact].map(|fit| data.uncertainty(&fit).standard_errors[..20].iter().sum::<f64>());
    assert_close(found, expected, 0.25);
}

#[test]
fn the_test_error_holds_for_columns_that_rest_on_a_few_rows() {
    let (prior, channel) = (sparse(0.2, 4.0), noise(0.25));
    let (mut estimated, mut found) = (0.0, 0.0);
    for seed in 0..12 {
        let mut data = Data::draw((2300, 100), 0.0, Model::new(&prior, &channel), seed);
        data.rows.iter_mut().flatten().for_each(|entry| *entry = f64::from(*entry > 0.233));
        data.observe(seed, |_, z, rng| channel.sample(z, rng));
        let (rows, y) = (data.rows.split_off(300), data.y.split_off(300));
        let fit = data.fit(&Estimator::new());
        estimated += fit.assess(&data.matrix(), &data.y).unwrap().test_error.unwrap().mse;
        let miss =
            |(row, y): (&Vec<f64>, f64)| y - dot(row, &fit.coefficients) - fit.intercept.unwrap();
        found += rows.iter().zip(y).map(|pair| miss(pair).powi(2)).sum::<f64>() / 2000.0;
    }
    assert_close(estimated, found, 0.2);
}

#[test]
fn the_intercept_has_the_error_of_least_squares() {
    let mut data = Data::draw((2000, 1), 0.0, Model::new(&sparse(1.0, 25.0), &noise(1.0)), 0);
    data.rows.iter_mut().for_each(|row| row[0] += 3.0);
    let fit = data.fit(&Estimator::new());
    let error = data.uncertainty(&fit).intercept_standard_error.unwrap();
    assert_close(error, (10.0_f64 / 2000.0).sqrt(), 0.05);
    assert_near(&[fit.intercept.unwrap()], &[-3.0 * data.signal[0]], 3.0 * error);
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
            let means: Vec<f64> = changed.mean.iter().map(|mean| (mean - offset) / gain).collect();
            let variances: Vec<f64> =
                changed.variance.iter().map(|own| own / gain / gain).collect();
            assert_near(&means, &plain.mean, 1e-4);
            assert_near(&variances, &plain.variance, 1e-3);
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
fn duplicate_columns_share_their_coefficient_and_its_doubt() {
    let mut data = Data::draw((200, 6), 0.0, Model::new(&sparse(1.0, 9.0), &noise(0.01)), 0);
    data.rows.iter_mut().for_each(|row| row.push(row[0]));
    let fit = data.fit(&Estimator::new());
    assert_near(&[fit.coefficients[0] + fit.coefficients[6]], &data.signal[..1], 0.06);
    let errors = data.uncertainty(&fit).standard_errors;
    assert!(errors[0].min(errors[6]) > 20.0 * errors[1], "{errors:?}");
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
        let best = data.fit(&Estimator::new().prior(&prior).channel(channel));
        let fit = data.fit(&Estimator::new().channel(channel).without_intercept());
        assert!(fit.channel.is_none() && fit.prior.is_some() && fit.intercept.is_none());
        assert_near(&fit.coefficients, &best.coefficients, 0.3);
        match data.fit(&Estimator::new().prior(&prior)).channel.unwrap() {
            LearnedChannel::Gaussian { variance } if index == 0 => assert_close(variance, 0.3, 0.1),
            LearnedChannel::Probit { variance } => assert_close(variance, 0.3 / power, 0.3),
            _ => assert_eq!(index, 2),
        }
    }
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
    let short = estimator.solver(Solver::new().max_iterations(2)).fit(&matrix, &data.y).unwrap();
    assert_eq!((short.stop, short.iterations), (Stop::IterationLimit, 2));
    assert_eq!(short.assess(&matrix, &data.y).unwrap().uncertainty, Err(Withheld::NotConverged));
}
