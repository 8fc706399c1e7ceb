//! The estimator on tables with errors in them, against fits to the rows that have none.

use std::ops::ControlFlow;

use onsager::Model;
use onsager::channel::{Channel, Logistic};
use onsager::fit::{Estimator, Fit, LearnedChannel};
use onsager::operator::{Dense, Operator, Order, Shape, Sparse};
use onsager::rand::RngExt;
use onsager::random::Generator;
use onsager::solver::Stop;

use crate::assert_close;
use crate::tables::{Data, assert_near, noise, sparse};

fn table(shape: (usize, usize), channel: &dyn Channel, seed: u64) -> Data {
    let mut data = Data::draw(shape, 0.3, Model::new(&sparse(0.2, 5.0), channel), seed);
    data.signal[0] = 1.5 * (shape.1 as f64).sqrt();
    data.observe(seed, |_, z, rng| channel.sample(z, rng));
    data
}

#[track_caller]
fn assert_is_fit_without(fit: &Fit<'_>, data: &Data, rows: &[usize]) {
    let mut clean = data.clone();
    for &row in rows.iter().rev() {
        clean.rows.remove(row);
        clean.y.remove(row);
    }
    let expected = clean.fit(&Estimator::new());
    assert_eq!(fit.wild_rows, rows);
    assert_near(&fit.coefficients, &expected.coefficients, 1e-4);
    let errors = data.uncertainty(fit).standard_errors;
    assert_near(&errors, &clean.uncertainty(&expected).standard_errors, 1e-4);
}

#[test]
fn wild_observations_are_left_out_and_named() {
    let many: Vec<_> = (0..14).map(|at| (20 * at + 1, 8.0)).collect();
    let masked = [(3, 1e12), (40, -1e6), (41, 30.0)];
    for (shape, errors) in [((30, 3), &[(7, 50.0)][..]), ((300, 20), &many), ((90, 120), &masked)] {
        for seed in 0..4 {
            let mut data = table(shape, &noise(0.05), seed);
            errors.iter().for_each(|&(row, error)| data.y[row] += error);
            let rows: Vec<usize> = errors.iter().map(|error| error.0).collect();
            assert_is_fit_without(&data.fit(&Estimator::new()), &data, &rows);
            assert!(data.fit(&Estimator::new().with_wild_rows()).wild_rows.is_empty());
        }
    }
}

#[test]
fn every_storage_leaves_out_the_same_rows() {
    let mut data = table((200, 10), &noise(0.05), 0);
    data.y[5] -= 999.0;
    let shape = Shape::new(200, 10);
    let triplets = (0..2000).map(|at| (at / 10, at % 10, data.rows[at / 10][at % 10]));
    let by_columns: Vec<f64> = (0..2000).map(|at| data.rows[at % 200][at / 200]).collect();
    let matrices: [&dyn Operator; 2] = [
        &Sparse::from_triplets(shape, triplets.collect::<Vec<_>>()).unwrap(),
        &Dense::new(by_columns, shape, Order::ColumnMajor).unwrap(),
    ];
    for matrix in matrices {
        let fit = Estimator::new().fit(matrix, &data.y).unwrap();
        assert_is_fit_without(&fit, &data, &[5]);

        // The test error is of new rows like these, of which one in 200 is wild.
        let found = fit.assess(matrix, &data.y).unwrap();
        assert_close(found.test_error.unwrap().mse, 999.0 * 999.0 / 200.0, 0.01);
        assert_close(found.test_error_without_wild_rows.unwrap().mse, 0.05, 0.3);
        assert_near(&found.leave_one_out.unwrap().mean[5..6], &[data.y[5] + 999.0], 1.0);
    }
}

#[test]
fn a_lone_wild_cell_does_not_remove_its_column() {
    for channel in [&noise(0.05) as &dyn Channel, &Logistic] {
        for seed in 0..4 {
            let mut data = table((300, 10), channel, seed);
            data.rows[17][0] = 999.0;
            assert_is_fit_without(&data.fit(&Estimator::new()), &data, &[17]);
        }
    }
}

#[test]
fn intervals_allow_for_wild_cells_that_are_kept() {
    // New rows may hold this code too, and a fit without it would predict them wildly.
    let codes = [(3, -999.0), (90, -999.0), (200, -999.0)];
    for (cells, named) in [(&codes[..], 3), (&[(3, 4.0)], 0)] {
        for seed in 0..4 {
            let mut data = table((300, 10), &noise(1.0), seed);
            cells.iter().for_each(|&(row, entry)| data.rows[row][0] = entry);
            let fit = data.fit(&Estimator::new());
            let error = data.uncertainty(&fit).standard_errors[0];
            assert_near(&fit.coefficients[..1], &data.signal[..1], 2.5 * error);
            assert_eq!(fit.wild_cells.len(), named);
            for (found, &(row, _)) in fit.wild_cells.iter().zip(cells) {
                assert_eq!((found.row, found.column), (row, 0));
                assert_close(found.coefficient_without, data.signal[0], 0.15);
            }
        }
    }
}

#[test]
fn clean_tables_keep_their_rows() {
    for (shape, variance) in [((12, 2), 0.1), ((40, 60), 0.1), ((500, 5), 0.1), ((100, 8), 0.0)] {
        for seed in 0..25 {
            let fit = table(shape, &noise(variance), seed).fit(&Estimator::new());
            assert!(fit.wild_rows.is_empty() && fit.wild_cells.is_empty(), "{shape:?}, {seed}");
        }
    }
}

#[test]
fn skewed_targets_are_predicted_no_worse() {
    type Draw = fn(f64, f64, f64) -> f64;
    let targets: [Draw; 3] = [
        |z, noise, _| (0.4 * z + noise).exp(),
        |z, noise, chance| if chance < 0.02 * z.max(0.0) { 50.0 + noise } else { 0.0 },
        |z, noise, chance| noise + if chance < 0.05 * z.max(0.0) { 50.0 } else { 0.0 },
    ];
    for target in targets {
        let mut errors = [0.0; 2];
        for seed in 0..10 {
            let mut data = table((6000, 5), &noise(1.0), seed);
            data.observe(seed, |_, z, rng| target(z, noise(1.0).sample(0.0, rng), rng.random()));
            let fresh = data.split_off(2000);
            errors[0] += fresh.mse(&data.fit(&Estimator::new()));
            errors[1] += fresh.mse(&data.fit(&Estimator::new().with_wild_rows()));
        }
        assert!(errors[0] < 1.01 * errors[1], "{errors:?}");
    }
}

#[test]
fn an_observer_can_break_off_a_refit() {
    let mut data = table((100, 5), &noise(0.05), 0);
    data.y[0] = 1e3;
    let mut left = data.fit(&Estimator::new().with_wild_rows()).iterations + 1;
    let broken = Estimator::new().fit_observed(&data.matrix(), &data.y, |_| {
        left -= 1;
        if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!((broken.unwrap().stop, left), (Stop::Interrupted, 0));
}

/// A table whose last column marks its first `members`, who gain 20 by it.
fn with_group(rows: usize, members: usize, seed: u64) -> Data {
    let mut data = table((rows, 3), &noise(1.0), seed);
    data.rows.iter_mut().enumerate().for_each(|(at, row)| row[2] = f64::from(at < members));
    data.signal[2] = 20.0;
    data.observe(seed, |_, z, rng| noise(1.0).sample(z, rng));
    data
}

#[test]
fn an_error_in_a_small_group_spares_the_rest_of_it() {
    for (seed, (rows, members)) in (0..).zip([(200, 4), (1000, 10), (1000, 30)]) {
        let mut data = with_group(rows, members, seed);
        data.y[0] = 2000.0;
        assert_is_fit_without(&data.fit(&Estimator::new()), &data, &[0]);
    }
    let mut data = with_group(200, 30, 0);
    data.rows[50][2] = 999.0;
    assert_is_fit_without(&data.fit(&Estimator::new()), &data, &[50]);
}

#[test]
fn large_residuals_that_a_column_explains_are_kept() {
    type Gain = fn(&[f64], &mut Generator) -> f64;
    let gains: [Gain; 3] = [
        |row, rng| row[2] * noise(900.0).sample(0.0, rng),
        |row, rng| row[2] * 50.0 * f64::from(rng.random::<bool>()),
        |row, _| 40.0 * f64::from(row[0] > 1.0),
    ];
    for (gain, seed) in gains.into_iter().flat_map(|gain| (0..5).map(move |seed| (gain, seed))) {
        let mut data = with_group(300, 20, seed);
        data.observe(seed, |row, z, rng| noise(1.0).sample(z + gain(row, rng), rng));
        assert_eq!(data.fit(&Estimator::new()).wild_rows, []);
        data.y[100] = 1e5;
        assert_eq!(data.fit(&Estimator::new()).wild_rows, [100]);
    }
}

#[test]
fn an_error_among_ratings_is_left_out_and_one_among_signs_leaves_a_regression() {
    let mut data = table((200, 3), &noise(1.0), 0);
    data.y.iter_mut().for_each(|y| *y = (5.0 + *y).round().clamp(1.0, 5.0));
    data.y[9] = 999.0;
    assert_is_fit_without(&data.fit(&Estimator::new()), &data, &[9]);

    let mut data = table((200, 3), &Logistic, 0);
    data.y[9] = -999.0;
    assert!(matches!(data.fit(&Estimator::new()).channel, Some(LearnedChannel::Gaussian { .. })));
}

#[test]
fn skewed_columns_that_obey_the_model_are_seldom_called_wild() {
    let is_named = |&seed: &u64| {
        let mut data = table((300, 4), &noise(1.0), seed);
        data.rows.iter_mut().flatten().for_each(|entry| *entry = (4.0 * *entry).exp());
        data.observe(seed, |_, z, rng| noise(1.0).sample(z, rng));
        !data.fit(&Estimator::new()).wild_cells.is_empty()
    };
    assert!((0..40).filter(is_named).count() <= 4);
}

#[test]
fn a_typo_is_found_beside_codes_in_other_columns_and_in_a_rare_dummy() {
    let mut data = table((200, 7), &noise(1.0), 0);
    data.signal[4..].fill(0.0);
    data.observe(0, |_, z, rng| noise(1.0).sample(z, rng));
    (0..24).for_each(|at| data.rows[100 + at][4 + at % 3] = -999.0);
    data.rows[9][0] = 1000.0;
    assert_eq!(data.fit(&Estimator::new()).wild_rows, [9]);

    // No row of an even sample is in the group.
    let mut data = with_group(640, 20, 0);
    data.rows[0][2] = 0.0;
    data.observe(0, |_, z, rng| noise(1.0).sample(z, rng));
    data.rows[5][2] = 1000.0;
    assert_is_fit_without(&data.fit(&Estimator::new()), &data, &[5]);

    // Codes that are kept hide the group's effect, but its rows are no wilder for that.
    (100..103).for_each(|row| data.rows[row][2] = -999.0);
    assert_eq!(data.fit(&Estimator::new()).wild_rows, []);
}
