//! The estimator's error bars and test errors, against enumeration, closed forms, refitting and
//! simulation.

use onsager::Model;
use onsager::channel::{Channel, Logistic};
use onsager::fit::Estimator;
use onsager::operator::{Dense, Order, Shape};
use onsager::prior;
use onsager::solver::Method;

use crate::assert_close;
use crate::tables::{Data, assert_near, coverage, dot, noise, sparse, using};

#[test]
fn gaussian_posteriors_are_exact_on_correlated_columns() {
    let (prior, channel) = (prior::Gaussian::STANDARD, noise(0.1));
    for shape in [(60, 20), (20, 50)] {
        let data = Data::draw(shape, 0.9, Model::new(&prior, &channel), 0);
        let (_, mean, covariance) = data.posterior(&vec![1.0; shape.1], 0.1);
        let errors: Vec<f64> = (0..shape.1).map(|at| covariance[at][at].sqrt()).collect();
        for method in [Method::Vamp, Method::Propagation] {
            let fit = data.fit(&using(method).with_prior(prior).with_channel(channel));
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
        let fit = data.fit(&using(Method::Propagation).with_prior(prior).with_channel(channel));
        let found = data.uncertainty(&fit);
        assert_near(&fit.coefficients, &means, 0.03);
        assert_near(&found.standard_errors, &errors, 0.06);
        assert_near(&found.inclusion_probabilities, &inclusions, 0.1);
    }
}

#[test]
fn leaving_one_out_agrees_with_refitting() {
    let (prior, channel) = (sparse(0.5, 8.0), noise(0.5));
    for (channel, shape) in [(&channel as &dyn Channel, (100, 15)), (&Logistic, (100, 8))] {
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

#[test]
fn intervals_allow_for_noise_that_grows_with_a_column() {
    let found = coverage(120, |seed| {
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
fn confidence_intervals_cover_effects_that_rare_labels_barely_show() {
    let mut hits = 0;
    for seed in 0..3 {
        let mut data = Data::draw((1200, 600), 0.0, Model::new(&sparse(1.0, 2.0), &Logistic), seed);
        data.observe(seed, |_, z, rng| Logistic.sample(z - 4.5, rng));
        let intervals = data.uncertainty(&data.fit(&Estimator::new())).confidence_intervals();
        let pairs = intervals.iter().zip(&data.signal);
        hits += pairs.filter(|([lower, upper], truth)| lower < truth && truth < &upper).count();
    }
    assert_near(&[hits as f64 / 1800.0], &[0.95], 0.025);
}

#[test]
fn intervals_cover_rare_columns_that_settle_their_labels_on_a_large_table() {
    let mut data = Data::draw((4000, 520), 0.0, Model::new(&sparse(1.0, 1.0), &Logistic), 0);
    data.rows.iter_mut().flatten().for_each(|entry| *entry = f64::from(*entry > 0.095));
    (0..520).for_each(|at| {
        data.signal[at] = if at < 20 { 6.0 * (-1_f64).powi(at as i32) } else { 0.0 }
    });
    data.observe(0, |_, z, rng| Logistic.sample(z, rng));
    let [found, by_gamp] =
        [Method::Automatic, Method::Gamp].map(|own| data.uncertainty(&data.fit(&using(own))));
    let covers = |&at: &usize| {
        (found.credible_intervals[at][0]..found.credible_intervals[at][1])
            .contains(&data.signal[at])
    };
    assert!((0..20).filter(covers).count() >= 16);
    let [own, other] = [found, by_gamp].map(|own| own.standard_errors[..20].iter().sum::<f64>());
    assert_close(other, own, 0.5);
}

#[test]
fn the_test_error_holds_for_columns_that_rest_on_a_few_rows() {
    let (prior, channel) = (sparse(0.2, 4.0), noise(0.25));
    let (mut estimated, mut found) = (0.0, 0.0);
    for seed in 0..12 {
        let mut data = Data::draw((2300, 100), 0.0, Model::new(&prior, &channel), seed);
        data.rows.iter_mut().flatten().for_each(|entry| *entry = f64::from(*entry > 0.233));
        data.observe(seed, |_, z, rng| channel.sample(z, rng));
        let fresh = data.split_off(300);
        let fit = data.fit(&Estimator::new());
        estimated += fit.assess(&data.matrix(), &data.y).unwrap().test_error.unwrap().mse;
        found += fresh.mse(&fit);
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
fn duplicate_columns_share_their_coefficient_and_its_doubt() {
    let mut data = Data::draw((200, 6), 0.0, Model::new(&sparse(1.0, 9.0), &noise(0.01)), 0);
    data.rows.iter_mut().for_each(|row| row.push(row[0]));
    let fit = data.fit(&Estimator::new());
    assert_near(&[fit.coefficients[0] + fit.coefficients[6]], &data.signal[..1], 0.06);
    let errors = data.uncertainty(&fit).standard_errors;
    assert!(errors[0].min(errors[6]) > 20.0 * errors[1], "{errors:?}");
}

#[test]
fn the_test_error_of_a_sparse_fit_to_few_rows_is_not_too_low() {
    let (prior, channel) = (sparse(0.1, 10.0), noise(0.09));
    let errors = |seed| {
        let mut data = Data::draw((1060, 120), 0.8, Model::new(&prior, &channel), seed);
        let fresh = data.split_off(60);
        let fit = data.fit(&Estimator::new());
        let found = fit.assess(&data.matrix(), &data.y).unwrap();
        [fresh.mse(&fit), found.test_error.unwrap().mse]
    };
    let errors: Vec<_> = (0..60).map(errors).collect();
    let [found, estimated] = [0, 1].map(|kind| errors.iter().map(|each| each[kind]).sum::<f64>());
    assert_close(estimated, found, 0.1);
}

#[test]
fn debiased_intervals_cover_faint_effects_on_labels_that_one_column_all_but_settles() {
    let mut hits = 0;
    for seed in 0..40 {
        let mut data = Data::draw((300, 30), 0.0, Model::new(&sparse(1.0, 1.0), &Logistic), seed);
        data.signal[0] = 22.0;
        data.observe(seed, |_, z, rng| Logistic.sample(z, rng));
        let found = data.uncertainty(&data.fit(&Estimator::new())).debiased;
        let covers = |&at: &usize| {
            (found.mean[at] - data.signal[at]).abs() < 1.96 * found.variance[at].sqrt()
        };
        hits += (0..30).filter(covers).count();
    }
    assert_near(&[hits as f64 / 1200.0], &[0.95], 0.02);
}
