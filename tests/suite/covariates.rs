//! Covariates, and rows that are unlike the others.

use onsager::Model;
use onsager::channel::{Channel, Logistic, Outliers, Poisson};
use onsager::fit::{Estimator, Fit, LearnedChannel, OutlierNoise};
use onsager::operator::Joined;
use onsager::solver::Method;

use crate::assert_close;
use crate::tables::{Data, assert_near, dot, noise, sparse, using};

#[test]
fn a_covariate_is_not_shrunk() {
    let mut data = Data::draw((400, 40), 0.0, Model::new(sparse(1.0, 1e-30), noise(1.0)), 0);
    data.signal[3] = 0.5;
    data.observe(0, |_, z, rng| noise(1.0).sample(z, rng));
    let (column, ones): (Vec<f64>, _) = (data.rows.iter().map(|row| row[3]).collect(), [1.0; 400]);
    let centred =
        |other: &[f64]| dot(&column, other) - dot(&column, &ones) * dot(other, &ones) / 400.0;
    let (least_squares, error) = (centred(&data.y) / centred(&column), centred(&column).powf(-0.5));
    for method in [Method::Automatic, Method::Gamp, Method::Vamp] {
        let fit = data.fit(&using(method).with_covariates(&[3]));
        let found = data.uncertainty(&fit);
        assert_near(
            &[fit.coefficients[3], found.standard_errors[3]],
            &[least_squares, error],
            0.2 * error,
        );
        assert_eq!(found.inclusion_probabilities[3], 1.0);
    }
    assert!(data.fit(&Estimator::new()).coefficients[3].abs() < 0.7 * least_squares.abs());
    let refused = Estimator::new().with_covariates(&[40]).fit(&data.matrix(), &data.y);
    assert!(refused.unwrap_err().to_string().contains("covariate"));
}

#[test]
fn a_covariate_takes_up_what_it_confounds() {
    let channels: [&dyn Channel; 2] = [&noise(1.0), &Logistic];
    for channel in channels {
        let mut data = Data::draw((400, 30), 0.0, Model::new(sparse(1.0, 1e-30), channel), 0);
        data.rows.iter_mut().for_each(|row| row[0] += row[29]);
        data.signal[29] = 10.0;
        data.observe(0, |_, z, rng| channel.sample(z, rng));
        let [mut columns, mut batch] = [data.clone(), data.clone()];
        batch.rows = columns.rows.iter_mut().map(|row| row.split_off(29)).collect();
        assert_eq!(
            columns.uncertainty(&columns.fit(&Estimator::new())).credible_sets.unwrap(),
            [[0]]
        );

        let joined = Joined::new(columns.matrix(), batch.matrix()).unwrap();
        let fit = Estimator::new().with_covariates(&[29]).fit(&joined, &data.y).unwrap();
        let found = fit.assess(&joined, &data.y).unwrap().uncertainty.unwrap();
        assert!(found.credible_sets.unwrap().is_empty() && found.inclusion_probabilities[0] < 0.5);
        assert_near(&[fit.coefficients[29]], &[10.0], 3.5 * found.standard_errors[29]);
    }
}

#[test]
fn a_batch_of_one_row_spoils_nothing() {
    let channels: [(&dyn Channel, _); 3] =
        [(&noise(1.0), (100, 350)), (&Logistic, (100, 10)), (&Logistic, (800, 10))];
    for (channel, shape) in channels {
        let mut data = Data::draw(shape, 0.0, Model::new(sparse(0.3, 3.0), channel), 0);
        let plain = data.fit(&Estimator::new()).assess(&data.matrix(), &data.y).unwrap();
        data.rows.iter_mut().enumerate().for_each(|(at, row)| row.push(f64::from(at == 7)));
        let fit = data.fit(&Estimator::new().with_covariates(&[shape.1]));
        let found = fit.assess(&data.matrix(), &data.y).unwrap();
        assert_close(found.test_error.unwrap().mse, plain.test_error.unwrap().mse, 0.1);
        assert!(found.predictor.project(&data.matrix()).unwrap().variance[0] < 3.0);
    }
}

#[test]
fn a_column_whose_rows_share_one_label_has_no_bound_on_its_effect() {
    let mut data = Data::draw((3000, 10), 0.0, Model::new(sparse(0.3, 3.0), Logistic), 0);
    data.rows.iter_mut().enumerate().for_each(|(at, row)| row[1] = f64::from(at < 200));
    data.y[..200].fill(-1.0);
    for covariates in [&[1][..], &[]] {
        let found = data.uncertainty(&data.fit(&Estimator::new().with_covariates(covariates)));
        let [lower, _] = found.credible_intervals[1];
        // The likelihood is within 10% of its greatest from here down.
        assert!(lower < -(2000_f64.ln()) && found.inclusion_probabilities[1] > 0.95, "{lower}");
    }
}

#[test]
fn a_skewed_target_keeps_its_mean() {
    let mut data = Data::draw((300, 8), 0.3, Model::new(sparse(1.0, 0.5), noise(1.0)), 0);
    data.observe(0, |_, z, rng| noise(4.0).sample(z, rng).exp());
    let fit = data.fit(&Estimator::new());
    let predicted = fit.predictor().project(&data.matrix()).unwrap().mean;
    assert_close(predicted.iter().sum(), data.y.iter().sum(), 1e-6);
}

#[test]
fn unusual_rows_are_named() {
    let mut data = Data::draw((200, 5), 0.3, Model::new(sparse(1.0, 5.0), noise(1.0)), 0);
    (data.rows[50][2], data.signal[2]) = (8.0, 3.0);
    data.observe(0, |_, z, rng| noise(1.0).sample(z, rng));
    data.y[11] += 12.0;
    let found = data.fit(&Estimator::new()).assess(&data.matrix(), &data.y).unwrap();
    assert_eq!([found.outlying_rows, found.high_leverage_rows], [[11], [50]]);
}

#[test]
fn the_law_of_outliers_is_learned() {
    let channel = Outliers::new(0.25, 0.1, 100.0).unwrap();
    let data = Data::draw((1500, 30), 0.5, Model::new(sparse(0.3, 5.0), channel), 0);
    let fit = data.fit(&Estimator::new().with_outliers(OutlierNoise::default()));
    let Some(LearnedChannel::Outliers { variance, fraction, outlier_variance }) = fit.channel
    else {
        panic!("{fit:?}")
    };
    assert_near(&[variance / 0.25, fraction / 0.1, outlier_variance / 100.0], &[1.0; 3], 0.3);
    let miss =
        |fit: &Fit| (0..30).map(|at| (fit.coefficients[at] - data.signal[at]).powi(2)).sum::<f64>();
    assert!(miss(&fit) < 0.2 * miss(&data.fit(&Estimator::new())));

    let noise = OutlierNoise { fraction: Some(0.2), ..OutlierNoise::default() };
    let channel = data.fit(&Estimator::new().with_outliers(noise)).channel;
    assert!(matches!(channel, Some(LearnedChannel::Outliers { fraction: 0.2, .. })));
}

#[test]
fn tied_values_leave_the_law_of_outliers_finite() {
    for seed in 0..4 {
        let mut data = Data::draw((100, 10), 0.0, Model::new(sparse(1.0, 1.0), noise(1.0)), seed);
        data.y.iter_mut().enumerate().for_each(|(at, y)| *y = f64::from(at >= 70) * y.exp());
        let fit = data.fit(&Estimator::new().with_outliers(OutlierNoise::default()));
        let guess =
            fit.predictor().predict(&data.matrix(), &*fit.channel.unwrap().channel().unwrap());
        assert_close(guess.unwrap()[0].variance, dot(&data.y, &data.y) / 100.0, 0.5);
    }
}

#[test]
fn small_and_large_counts_find_their_effects() {
    for size in [0.5, 2.0] {
        let channel = Poisson::new(1.0).unwrap();
        let mut data = Data::draw((300, 100), 0.5, Model::new(sparse(1.0, 1e-30), channel), 0);
        (data.signal[10], data.signal[60]) = (10.0 * size, -8.0 * size);
        data.observe(0, |_, z, rng| channel.sample(z, rng));
        let fit = data.fit(&Estimator::new().with_channel(channel));
        let found = data.uncertainty(&fit);
        assert_eq!(
            (fit.method, found.credible_sets.unwrap()),
            (Method::Sampling, vec![vec![10], vec![60]])
        );
        for at in [10, 60] {
            assert_near(
                &[fit.coefficients[at]],
                &[data.signal[at]],
                3.5 * found.standard_errors[at],
            );
        }
    }
}
