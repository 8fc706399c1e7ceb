//! Leave-one-out errors against refitting, and intervals against the truth.

use onsager::channel::{self, Channel};
use onsager::ensemble::{Ensemble, Iid, Toeplitz};
use onsager::experiment::Instance;
use onsager::fit::{LeaveOneOut, Link, Predictor, debias, tune};
use onsager::loss::{self, Loss, Square};
use onsager::operator::{Dense, Operator, Order, Shape, Side};
use onsager::penalty::ElasticNet;
use onsager::solver::{Beliefs, Objective, Solver};
use onsager::{Model, prior};

use rayon::prelude::*;

use crate::assert_close;

fn draw(
    ensemble: &dyn Ensemble,
    channel: &dyn Channel,
    shape: Shape,
    variance: f64,
    seed: u64,
) -> Instance {
    let prior = prior::GaussBernoulli::with_slab(0.1, prior::Gaussian::new(0.0, variance).unwrap())
        .unwrap();
    Instance::draw(Model::new(&prior, channel), ensemble, shape, seed).unwrap()
}

#[test]
fn leaving_one_out_agrees_with_refitting() {
    let (noise, huber) = (channel::Gaussian::new(0.05).unwrap(), loss::Huber::new(0.2).unwrap());
    let cases: [(&dyn Channel, &dyn Loss, _, _, _); 7] = [
        (&noise, &Square, (0.0, 0.3), 300, 1e-4),
        (&noise, &Square, (0.0, 0.3), 20, 1e-4),
        (&noise, &Square, (0.2, 0.0), 300, 0.03),
        (&noise, &huber, (0.1, 0.1), 100, 0.03),
        (&channel::Logistic, &loss::Logistic, (0.0, 0.3), 100, 0.03),
        (&channel::Logistic, &loss::Hinge, (0.0, 0.3), 100, 0.03),
        (&noise, &loss::Absolute, (0.5, 0.0), 50, 0.03),
    ];
    for (channel, loss, (l1, l2), columns, tolerance) in cases {
        let data = draw(&Toeplitz::new(0.8).unwrap(), channel, Shape::new(200, columns), 4.0, 0);
        let penalty = ElasticNet::new(l1, l2).unwrap();
        assert_agrees_with_refitting(&*data.matrix, &data.observations, loss, &penalty, tolerance);
    }
}

#[track_caller]
fn assert_agrees_with_refitting(
    matrix: &dyn Operator,
    y: &[f64],
    loss: &dyn Loss,
    penalty: &ElasticNet,
    tolerance: f64,
) {
    let (solver, rows) = (Solver::new().with_tolerance(1e-10), y.len());
    let objective = Objective::new(matrix, y, loss, penalty).unwrap().with_intercept();
    let solution = solver.minimise(&objective).unwrap();
    let refit = |row: usize| {
        let weights: Vec<f64> = (0..rows).map(|other| f64::from(other != row)).collect();
        let without = objective.clone().with_sample_weights(&weights).unwrap();
        let refitted = solver.clone().with_start(&solution).minimise(&without).unwrap();
        loss.value(y[row], refitted.project(matrix).unwrap().mean[row])
    };
    let truth = (0..rows).into_par_iter().map(refit).sum::<f64>() / rows as f64;
    assert_close(LeaveOneOut::of(&objective, &solution).unwrap().loss, truth, tolerance);
}

#[test]
fn a_link_gives_the_hinge_probabilities_that_hold_on_new_rows() {
    let (rows, columns, ridge) = (2000, 50, ElasticNet::ridge(100.0).unwrap());
    let data = draw(&Iid::Gaussian, &channel::Logistic, Shape::new(2 * rows, columns), 40.0, 0);
    let (matrix, y) = (&*data.matrix, &data.observations);
    let weights: Vec<f64> = (0..2 * rows).map(|row| f64::from(row < rows)).collect();
    let objective = Objective::new(matrix, y, &loss::Hinge, &ridge).unwrap();
    let objective = objective.with_sample_weights(&weights).unwrap();
    let solution = Solver::new().minimise(&objective).unwrap();
    let left_out = LeaveOneOut::of(&objective, &solution).unwrap();
    let projections = Predictor::certain(solution.estimate, 0.0).project(matrix).unwrap();

    let [plain, fitted] = [1.0, left_out.log_odds_gain(&objective).unwrap()].map(|gain| {
        let link = Link::new(&channel::Logistic, gain).unwrap();
        let labels = link.predict(&projections).unwrap();
        let surprise = |row: usize| -(0.5 + 0.5 * y[row] * labels[row].mean).ln();
        let measured = (rows..2 * rows).map(surprise).sum::<f64>() / rows as f64;
        let expected = left_out.test_error(&objective, link).unwrap().log_loss.unwrap();
        assert_close(expected, measured, 0.08);
        measured
    });
    assert!(fitted < 0.95 * plain, "{fitted} {plain}");
    assert!(Link::new(&channel::Logistic, f64::NAN).is_err());
}

#[test]
fn a_link_scales_the_mean_and_the_deviation() {
    let noise = channel::Gaussian::new(0.5).unwrap();
    let projections = Beliefs { mean: vec![2.0], variance: vec![1.0] };
    let found = Link::new(&noise, 3.0).unwrap().predict(&projections).unwrap();
    assert_eq!((found[0].mean, found[0].variance), (6.0, 9.5));
}

#[test]
fn the_tuned_strength_is_nearly_the_best() {
    let noise = channel::Gaussian::new(0.01).unwrap();
    let (data, lasso) = (
        draw(&Iid::Gaussian, &noise, Shape::new(400, 600), 1.0, 0),
        ElasticNet::lasso(1.0).unwrap(),
    );
    let objective = Objective::new(&*data.matrix, &data.observations, &Square, &lasso).unwrap();
    let mut seen = Vec::new();
    let tuned = tune(&Solver::new(), &objective, |point| seen.push(*point)).unwrap();
    assert_eq!(tuned.tried, seen);
    let least = seen.iter().min_by(|one, other| one.loss.total_cmp(&other.loss)).unwrap();
    assert_eq!(least.strength, tuned.strength);
    // The lasso has a parameter for each non-zero coefficient.
    let support = tuned.solution.estimate.iter().filter(|&&x| x != 0.0).count();
    assert_close(tuned.leave_one_out.as_ref().unwrap().parameters, support as f64, 0.05);
    let path = Solver::new().path(&objective, &objective.strengths(40).unwrap()).unwrap();
    let best =
        path.iter().map(|solution| data.mse(&solution.estimate)).fold(f64::INFINITY, f64::min);
    assert!(data.mse(&tuned.solution.estimate) < 1.15 * best);
    // A new row's error is the noise plus the estimate's.
    assert_close(
        2.0 * tuned.leave_one_out.unwrap().loss,
        0.01 + data.mse(&tuned.solution.estimate),
        0.2,
    );
}

/// The share of 95% intervals that hold the truth, among all coefficients and the non-zero ones.
fn coverage(
    ensemble: &dyn Ensemble,
    channel: &dyn Channel,
    loss: &dyn Loss,
    shape: Shape,
    (variance, l1): (f64, f64),
) -> [f64; 2] {
    let (penalty, mut tallies) = (ElasticNet::lasso(l1).unwrap(), [[0.0; 2]; 2]);
    for seed in 0..4800 / shape.columns as u64 {
        let data = draw(ensemble, channel, shape, variance, seed);
        let objective = Objective::new(&*data.matrix, &data.observations, loss, &penalty)
            .unwrap()
            .with_intercept();
        let found = debias(&objective, &Solver::new().minimise(&objective).unwrap()).unwrap();
        for (found, truth) in found.into_iter().flatten().zip(data.signal) {
            let covers = (found.estimate - truth).abs() < 1.96 * found.standard_error;
            for tally in &mut tallies[..1 + usize::from(truth != 0.0)] {
                *tally = [tally[0] + f64::from(covers), tally[1] + 1.0];
            }
        }
    }
    assert!(tallies[0][1] > 4700.0);
    tallies.map(|[covered, count]| covered / count)
}

#[test]
fn intervals_cover_as_often_as_they_claim() {
    let (noise, toeplitz) = (channel::Gaussian::new(0.02).unwrap(), Toeplitz::new(0.8).unwrap());
    let cases: [(&dyn Channel, &dyn Loss, _, _); 6] = [
        (&noise, &Square, (250, 400), (1.0, 0.15)),
        (&noise, &Square, (120, 30), (1.0, 0.3)),
        (&noise, &loss::Absolute, (400, 100), (1.0, 1.0)),
        (&channel::Logistic, &loss::Logistic, (600, 100), (20.0, 1.0)),
        (&channel::Logistic, &loss::Logistic, (450, 400), (20.0, 0.6)),
        (&channel::Logistic, &loss::Hinge, (600, 100), (20.0, 1.0)),
    ];
    for (channel, loss, (rows, columns), sizes) in cases {
        // A loss with corners is slower, and meets only the harder design.
        let ensembles = [&toeplitz as &dyn Ensemble, &Iid::Gaussian];
        for &ensemble in &ensembles[..if loss.kinks(1.0).is_empty() { 2 } else { 1 }] {
            let [all, non_zero] =
                coverage(ensemble, channel, loss, Shape::new(rows, columns), sizes);
            assert!(
                (0.93..0.97).contains(&all) && non_zero > 0.87,
                "{rows} x {columns}: {all} {non_zero}"
            );
        }
    }
}

#[test]
fn rows_of_weight_zero_change_no_interval() {
    let (noise, lasso) = (channel::Gaussian::new(0.02).unwrap(), ElasticNet::lasso(0.3).unwrap());
    let cases: [(&dyn Loss, _, _); 2] = [(&Square, 100, 120), (&loss::Absolute, 300, 20)];
    for (loss, rows, columns) in cases {
        let data = draw(&Iid::Gaussian, &noise, Shape::new(rows + 40, columns), 1.0, 0);
        let mut entries = vec![0.0; (rows + 40) * columns];
        data.matrix.copy_lines(Side::Rows, &(0..rows + 40).collect::<Vec<_>>(), &mut entries);
        // The extra rows are wild, and the first column varies only among them.
        entries[rows * columns..].iter_mut().for_each(|entry| *entry = 10.0 * *entry + 1.0);
        entries[..rows * columns].iter_mut().step_by(columns).for_each(|entry| *entry = 0.1);
        let [without, with] = [rows, rows + 40].map(|count| {
            let shape = Shape::new(count, columns);
            let matrix = Dense::new(&entries[..count * columns], shape, Order::RowMajor).unwrap();
            let weights: Vec<f64> = (0..count).map(|row| f64::from(row < rows)).collect();
            let objective = Objective::new(&matrix, &data.observations[..count], loss, &lasso);
            let objective =
                objective.unwrap().with_intercept().with_sample_weights(&weights).unwrap();
            let solution = Solver::new().with_tolerance(1e-10).minimise(&objective).unwrap();
            debias(&objective, &solution).unwrap()
        });
        assert_eq!((without[0], with[0]), (None, None));
        for (without, with) in without.into_iter().zip(with).skip(1) {
            let (without, with) = (without.unwrap(), with.unwrap());
            assert_close(with.standard_error, without.standard_error, 1e-3);
            assert!((with.estimate - without.estimate).abs() < 1e-2 * without.standard_error);
        }
    }
}

#[test]
fn twin_and_constant_columns_get_no_interval() {
    let column = |step: usize| (0..60).map(move |row| (row * step % 17) as f64);
    let entries: Vec<f64> = column(3).chain(column(5)).chain(column(5)).chain([2.0; 60]).collect();
    let matrix = Dense::new(entries, Shape::new(60, 4), Order::ColumnMajor).unwrap();
    let (y, ridge) = (column(7).collect::<Vec<_>>(), ElasticNet::ridge(1.0).unwrap());
    let objective = Objective::new(&matrix, &y, &Square, &ridge).unwrap().with_intercept();
    let found = debias(&objective, &Solver::new().minimise(&objective).unwrap()).unwrap();
    assert_eq!(found.iter().map(Option::is_some).collect::<Vec<_>>(), [true, false, false, false]);
}

#[test]
fn leaving_one_out_holds_where_newtons_step_has_no_bound() {
    let data =
        draw(&Iid::Gaussian, &channel::Gaussian::new(0.05).unwrap(), Shape::new(60, 100), 4.0, 0);
    let mut entries = vec![0.0; 6000];
    data.matrix.copy_lines(Side::Rows, &(0..60).collect::<Vec<_>>(), &mut entries);
    let rare: Vec<f64> = entries.iter().map(|&entry| f64::from(entry > 0.2)).collect();
    let rare = Dense::new(rare, Shape::new(60, 100), Order::RowMajor).unwrap();
    let labels: Vec<f64> = data.observations.iter().map(|y| y.signum()).collect();
    let cases: [(&dyn Operator, &dyn Loss, _, _); 2] = [
        (&rare, &Square, &data.observations, (0.4, 0.0)),
        (&*data.matrix, &loss::Hinge, &labels, (0.0, 1e-3)),
    ];
    for (matrix, loss, y, (l1, l2)) in cases {
        let penalty = ElasticNet::new(l1, l2).unwrap();
        assert_agrees_with_refitting(matrix, y, loss, &penalty, 0.1);
    }
}

#[test]
fn a_column_with_two_ones_is_not_found_significant_by_chance() {
    let (noise, mut found) = (channel::Gaussian::new(1.0).unwrap(), 0);
    for seed in 0..300 {
        let y = draw(&Iid::Gaussian, &noise, Shape::new(60, 1), 1e-9, seed).observations;
        let column: Vec<f64> = (0..60).map(|row| f64::from(row < 2)).collect();
        let matrix = Dense::new(column, Shape::new(60, 1), Order::ColumnMajor).unwrap();
        let objective =
            Objective::new(&matrix, &y, &Square, &ElasticNet::NONE).unwrap().with_intercept();
        let intervals = debias(&objective, &Solver::new().minimise(&objective).unwrap()).unwrap();
        found += usize::from(intervals[0].unwrap().p_value() < 0.05);
    }
    assert!(found <= 24, "{found} of 300");
}

#[test]
fn a_fit_through_every_row_is_cross_validated() {
    let data =
        draw(&Iid::Gaussian, &channel::Gaussian::new(0.05).unwrap(), Shape::new(150, 250), 1.0, 0);
    let lasso = ElasticNet::lasso(1e-3).unwrap();
    let objective =
        Objective::new(&*data.matrix, &data.observations, &loss::Absolute, &lasso).unwrap();
    let solution = Solver::new().minimise(&objective).unwrap();
    // The mean size of a Gaussian error, which 150 rows measure to 6%.
    let truth = (std::f64::consts::FRAC_2_PI * (0.05 + data.mse(&solution.estimate))).sqrt();
    assert_close(LeaveOneOut::of(&objective, &solution).unwrap().loss, truth, 0.2);
}

/// Data whose columns are in large units if they are noise, and in small ones if they matter.
fn in_mixed_units(
    channel: &dyn Channel,
    shape: Shape,
    seed: u64,
) -> (Dense<'static, f64>, Vec<f64>) {
    let mut rng = onsager::random::stream(seed, 0);
    let mut entries = Iid::Gaussian.draw_dense::<f64>(shape, seed).unwrap().entries().to_vec();
    let observe = |row: &mut [f64]| {
        row[1..].iter_mut().for_each(|entry| *entry *= 1e3);
        channel.sample(3.0 * (shape.columns as f64).sqrt() * row[0], &mut rng)
    };
    let y = entries.chunks_mut(shape.columns).map(observe).collect();
    (Dense::new(entries, shape, Order::RowMajor).unwrap(), y)
}

#[test]
fn tuning_waits_for_a_column_in_small_units() {
    let (noise, lasso) = (channel::Gaussian::new(1.0).unwrap(), ElasticNet::lasso(1.0).unwrap());
    for seed in 0..3 {
        let (matrix, y) = in_mixed_units(&noise, Shape::new(100, 20), seed);
        let objective = Objective::new(&matrix, &y, &Square, &lasso).unwrap().with_intercept();
        let tuned = tune(&Solver::new(), &objective, |_| ()).unwrap();
        assert_close(tuned.solution.estimate[0], 3.0 * 20_f64.sqrt(), 0.15);
    }
}

#[test]
fn leaving_one_out_holds_where_only_corners_stop_a_coefficient() {
    let (matrix, y) = in_mixed_units(&channel::Logistic, Shape::new(150, 2), 0);
    for strength in [300.0, 30.0, 3.0] {
        let ridge = ElasticNet::ridge(strength).unwrap();
        assert_agrees_with_refitting(&matrix, &y, &loss::Hinge, &ridge, 0.1);
    }
}

#[test]
fn a_tuned_ridge_has_the_loss_of_refitting_without_each_row() {
    let (prior, noise) = (onsager::prior::Gaussian::STANDARD, crate::tables::noise(0.3));
    let ridge = ElasticNet::ridge(2.0).unwrap();
    for (shape, has_intercept) in
        [((90, 70), true), ((40, 1), false), ((70, 90), true), ((9, 9), false)]
    {
        let mut data =
            crate::tables::Data::draw(shape, 0.7, onsager::Model::new(&prior, &noise), 0);
        data.rows.iter_mut().flatten().for_each(|entry| *entry += 0.3);
        let matrix = data.matrix();
        let plain = Objective::new(&matrix, &data.y, &onsager::loss::Square, &ridge).unwrap();
        let objective = if has_intercept { plain.with_intercept() } else { plain };
        let tuned = tune(&Solver::new(), &objective, |_| ()).unwrap();
        let newton =
            Solver::new().with_method(onsager::solver::Method::Newton).with_tolerance(1e-12);
        for point in [tuned.tried[0], tuned.tried[tuned.tried.len() - 1]] {
            let loss = |row: usize| {
                let weights: Vec<f64> = (0..shape.0).map(|at| f64::from(at != row)).collect();
                let without = objective.clone().with_sample_weights(&weights).unwrap();
                let found =
                    newton.minimise(&without.with_strength(point.strength).unwrap()).unwrap();
                0.5 * (data.y[row]
                    - found.intercept
                    - crate::tables::dot(&data.rows[row], &found.estimate))
                .powi(2)
            };
            assert_close(point.loss, (0..shape.0).map(loss).sum::<f64>() / shape.0 as f64, 1e-6);
        }
        let least = tuned.tried.iter().map(|point| point.loss).fold(f64::INFINITY, f64::min);
        let best = objective.clone().with_strength(tuned.strength).unwrap();
        assert_close(LeaveOneOut::of(&best, &tuned.solution).unwrap().loss, least, 1e-3);
    }
}

#[test]
fn an_offset_in_the_target_does_not_change_the_best_strength() {
    let (prior, noise) = (prior::Gaussian::STANDARD, crate::tables::noise(0.2));
    for (seed, penalty) in (0..10)
        .zip([ElasticNet::ridge(1.0), ElasticNet::lasso(1.0)].map(Result::unwrap).iter().cycle())
    {
        let data = crate::tables::Data::draw((200, 5), 0.0, Model::new(&prior, &noise), seed);
        let [plain, shifted] = [0.0, 1e7].map(|offset| {
            let (matrix, y): (_, Vec<f64>) =
                (data.matrix(), data.y.iter().map(|y| y + offset).collect());
            let objective = Objective::new(&matrix, &y, &Square, penalty).unwrap().with_intercept();
            tune(&Solver::new(), &objective, |_| ()).unwrap()
        });
        assert!(shifted.solution.converged());
        assert_close(shifted.strength, plain.strength, 1e-6);
    }
}

#[test]
fn a_signal_that_is_the_difference_of_two_alike_columns_is_found() {
    let (prior, noise) = (prior::Gaussian::STANDARD, crate::tables::noise(1e-3));
    let mut data = crate::tables::Data::draw((1300, 20), 0.0, Model::new(&prior, &noise), 0);
    data.observe(0, |row, _, rng| noise.sample(row[1], rng));
    data.rows.iter_mut().for_each(|row| row[1] = row[0] + 0.01 * row[1]);
    let fresh = data.split_off(300);
    assert_close(fresh.mse(&data.fit(&onsager::fit::Estimator::new())), 1e-3, 0.2);

    let (matrix, ridge) = (data.matrix(), ElasticNet::ridge(1.0).unwrap());
    let objective = Objective::new(&matrix, &data.y, &Square, &ridge).unwrap().with_intercept();
    let tuned = tune(&Solver::new(), &objective, |_| ()).unwrap();
    let free =
        Objective::new(&matrix, &data.y, &Square, &ElasticNet::NONE).unwrap().with_intercept();
    let least_squares = LeaveOneOut::of(&free, &Solver::new().minimise(&free).unwrap()).unwrap();
    let least = tuned.tried.iter().map(|point| point.loss).fold(f64::INFINITY, f64::min);
    assert_close(least, least_squares.loss, 0.01);
}
