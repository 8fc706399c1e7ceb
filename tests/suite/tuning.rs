//! The choice of strength: its honesty, and its indifference to units.

use onsager::fit::{LeaveOneOut, debias, tune, tune_among, validate};
use onsager::loss::{self, Loss, Square};
use onsager::operator::{Dense, Operator, Order, Shape, Sparse};
use onsager::penalty::{Bounded, ElasticNet, Mcp, Penalty};
use onsager::rand::RngExt;
use onsager::rand_distr::{Distribution, Poisson};
use onsager::solver::{Objective, Solver};
use onsager::{Model, channel, prior};
use rayon::prelude::*;

use crate::assert_close;
use crate::tables::{Data, assert_near, dot, noise, sparse};

fn penalties() -> [ElasticNet; 2] {
    [ElasticNet::lasso(1.0), ElasticNet::ridge(1.0)].map(Result::unwrap)
}

/// Over many tables, the mean of the reported test loss, of the least that was tried, and of the
/// loss on new rows.
fn reported_and_true(draw: impl Fn(u64) -> Data + Sync, loss: &dyn Loss, rows: usize) -> [f64; 3] {
    const TABLES: u64 = 120;
    let trial = |seed| {
        let (mut data, penalties) = (draw(seed), penalties());
        let (fresh, matrix) = (data.split_off(rows), data.matrix());
        let objective =
            |penalty| <Objective>::new(&matrix, &data.y, loss, penalty).unwrap().with_intercept();
        let tuned = tune_among(
            &Solver::new(),
            &[objective(&penalties[0]), objective(&penalties[1])],
            |_| (),
        )
        .unwrap();
        let cost = |(row, &y): (&Vec<f64>, _)| {
            loss.value(y, dot(row, &tuned.solution.estimate) + tuned.solution.intercept)
        };
        let truth = fresh.rows.iter().zip(&fresh.y).map(cost).sum::<f64>() / fresh.y.len() as f64;
        let least = tuned.tried.iter().map(|point| point.loss).fold(f64::INFINITY, f64::min);
        [tuned.leave_one_out.unwrap().loss, least, truth]
    };
    let trials: Vec<_> = (0..TABLES).into_par_iter().map(trial).collect();
    [0, 1, 2].map(|part| trials.iter().map(|own| own[part]).sum::<f64>() / TABLES as f64)
}

#[test]
fn the_test_loss_allows_for_the_choice() {
    let draw = |variance, channel: &dyn channel::Channel, seed| {
        Data::draw((240, 80), 0.0, Model::new(&sparse(0.05, variance), channel), seed)
    };
    // A mean over the tables has a standard error of up to 3%.
    for (variance, channel, loss) in [
        (1e-12, &channel::Logistic as &dyn channel::Channel, &loss::Logistic as &dyn Loss),
        (1e-12, &noise(1.0), &Square),
        (60.0, &noise(1.0), &Square),
    ] {
        let [reported, least, truth] =
            reported_and_true(|seed| draw(variance, channel, seed), loss, 40);
        assert_close(reported, truth, 0.07);
        assert!(least < 0.95 * reported, "{least} {reported}");
    }
}

#[test]
fn coin_flips_are_not_called_noiseless() {
    let lasso = ElasticNet::lasso(2.0).unwrap();
    for seed in 0..10 {
        let data =
            Data::draw((50, 300), 0.0, Model::new(&sparse(0.1, 1e-12), &channel::Logistic), seed);
        let matrix = data.matrix();
        let objective =
            Objective::new(&matrix, &data.y, &loss::Logistic, &lasso).unwrap().with_intercept();
        debias(&objective, &Solver::new().minimise(&objective).unwrap()).unwrap();
    }
}

#[test]
fn a_standardised_objective_is_that_of_scaled_columns() {
    let data = Data::draw((60, 6), 0.5, Model::new(&prior::Gaussian::STANDARD, &noise(0.1)), 0);
    let (units, weights) =
        ([1.0, 1e-5, 40.0, 1e6, 0.1, 3.0], Vec::from_iter((0..60).map(|row| f64::from(row % 3))));
    let column = |at: usize| data.rows.iter().map(move |row| row[at]);
    let average = |values: Vec<f64>| dot(&values, &weights) / 60.0;
    let deviation = |at| {
        (average(column(at).map(|x| x * x).collect()) - average(column(at).collect()).powi(2))
            .sqrt()
    };
    let table = |entry: &dyn Fn(usize, f64) -> f64| {
        let entries = Vec::from_iter((0..6).flat_map(|at| column(at).map(move |x| entry(at, x))));
        Dense::new(entries, Shape::new(60, 6), Order::ColumnMajor).unwrap()
    };
    let (raw, scaled) = (table(&|at, x| units[at] * (x + 1e5)), table(&|at, x| x / deviation(at)));
    let solve = |matrix, penalty: &dyn Penalty, is_grouped: bool, is_raw: bool| {
        let mut objective = <Objective>::new(matrix, &data.y, &Square, penalty).unwrap();
        objective = objective.with_intercept().with_sample_weights(&weights).unwrap();
        objective = if is_raw { objective.standardised() } else { objective };
        objective = if is_grouped {
            objective.with_groups(&[0, 0, 1, 1, 2, 2]).unwrap()
        } else {
            objective
        };
        Solver::new().with_tolerance(1e-12).minimise(&objective).unwrap().estimate
    };
    let (net, mcps) = (
        ElasticNet::new(5.0, 8.0).unwrap(),
        [3.0, 0.05].map(|gamma| Mcp::new(9.0, gamma).unwrap()),
    );
    let cases: [([&dyn Penalty; 2], _); 3] =
        [([&net; 2], false), ([&net; 2], true), ([&mcps[0], &mcps[1]], false)];
    for ([of_raw, of_scaled], is_grouped) in cases {
        let found = solve(&raw, of_raw, is_grouped, true);
        let found = Vec::from_iter((0..6).map(|at| found[at] * units[at] * deviation(at)));
        assert_near(&found, &solve(&scaled, of_scaled, is_grouped, false), 1e-5);
    }
    // Bounds stay in the columns' own units.
    let found = solve(
        &raw,
        &Bounded::new(ElasticNet::lasso(0.01).unwrap(), -0.003, 0.003).unwrap(),
        false,
        true,
    );
    assert_eq!(
        found.iter().map(|x| x.abs() == 0.003).collect::<Vec<_>>(),
        [true, true, true, false, true, true]
    );
}

/// The mean squared residual of least squares.
fn residual(columns: &[Vec<f64>], y: &[f64]) -> f64 {
    let matrix =
        Dense::new(columns.concat(), Shape::new(y.len(), columns.len()), Order::ColumnMajor)
            .unwrap();
    let objective =
        Objective::new(&matrix, y, &Square, &ElasticNet::NONE).unwrap().with_intercept();
    let found = Solver::new().minimise(&objective).unwrap();
    assert!(found.converged(), "{found:?}");
    2.0 * objective.value(&found.estimate, found.intercept).unwrap() / y.len() as f64
}

#[test]
fn offsets_and_powers_cost_least_squares_no_accuracy() {
    let y = Data::draw((82, 1), 0.0, Model::new(&sparse(1.0, 1e-9), &noise(1.0)), 0).y;
    let steps = |offset: f64| vec![Vec::from_iter((0..82).map(|at| offset + f64::from(at)))];
    assert_close(residual(&steps(1.7e12), &y), residual(&steps(0.0), &y), 1e-6);
    // Powers of a variable and of its shift span the same space.
    let powers = |shift: f64| {
        let power =
            |order| (0..82).map(|at| (shift + 6.0 * f64::from(at) / 81.0).powi(order)).collect();
        Vec::from_iter((1..=10).map(power))
    };
    assert_close(residual(&powers(-9.0), &y), residual(&powers(-3.0), &y), 1e-5);
}

#[test]
fn tuning_reaches_precise_data_and_large_counts() {
    let [lasso, ridge] = penalties();
    let mut data =
        Data::draw((100, 60), 0.9, Model::new(&prior::Gaussian::STANDARD, &noise(1e-9)), 0);
    let matrix = data.matrix();
    for penalty in [&lasso, &ridge] {
        let objective =
            Objective::new(&matrix, &data.y, &Square, penalty).unwrap().with_intercept();
        let tuned = tune(&Solver::new(), &objective.standardised(), |_| ()).unwrap();
        assert_near(&tuned.solution.estimate, &data.signal, 2e-3);
    }
    let size = 60_f64.sqrt();
    data.observe(0, |row, _, rng| {
        Poisson::new((size * (5.0 * row[0] - 3.0 * row[30])).exp()).unwrap().sample(rng)
    });
    let objective =
        Objective::new(&matrix, &data.y, &loss::Poisson, &lasso).unwrap().with_intercept();
    let found = tune(&Solver::new(), &objective.standardised(), |_| ()).unwrap().solution.estimate;
    assert_near(&[found[0] / size, found[30] / size], &[5.0, -3.0], 0.3);
}

#[test]
fn a_weighted_ridge_with_a_free_column_is_tuned_exactly() {
    let [_, ridge] = penalties();
    for (rows, columns) in [(30, 12), (20, 45)] {
        let data = Data::draw(
            (rows, columns),
            0.5,
            Model::new(&prior::Gaussian::STANDARD, &noise(0.2)),
            0,
        );
        let (matrix, weights) =
            (data.matrix(), Vec::from_iter((0..rows).map(|row| (row % 4) as f64)));
        let objective = Objective::new(&matrix, &data.y, &Square, &ridge).unwrap().with_intercept();
        let objective = objective
            .with_penalty_weights(&Vec::from_iter((0..columns).map(|at| at as f64)))
            .unwrap();
        let objective = objective.with_sample_weights(&weights).unwrap().standardised();
        let point = validate(&Solver::new(), &objective, &[0.7, 1e-9]).unwrap()[0];
        let loss = |row: usize| {
            let others = Vec::from_iter((0..rows).map(|at| weights[at] * f64::from(at != row)));
            let without =
                objective.clone().with_sample_weights(others).unwrap().with_strength(0.7).unwrap();
            let found = Solver::new().with_tolerance(1e-13).minimise(&without).unwrap();
            weights[row]
                * Square.value(data.y[row], dot(&data.rows[row], &found.estimate) + found.intercept)
        };
        assert_close(
            point.loss,
            (0..rows).map(loss).sum::<f64>() / weights.iter().sum::<f64>(),
            1e-5,
        );
    }
}

#[test]
fn paths_agree_on_sparse_and_compressed_matrices() {
    let (shape, [lasso, _]) = (Shape::new(400, 60), penalties());
    let mut data = Data::draw((400, 60), 0.5, Model::new(&sparse(0.3, 50.0), &noise(1.0)), 0);
    let rng = &mut onsager::random::stream(0, 0);
    for row in &mut data.rows {
        row.iter_mut().skip(1).for_each(|entry| *entry *= f64::from(rng.random_bool(0.08)));
        row[0] += 1e9;
    }
    let entries = (0..400 * 60).map(|at| (at / 60, at % 60, data.rows[at / 60][at % 60]));
    let matrices: [&dyn Operator; 2] = [
        &data.matrix(),
        &Sparse::from_triplets(shape, entries.filter(|entry| entry.2 != 0.0)).unwrap(),
    ];
    let (labels, weights) = (
        Vec::from_iter(data.y.iter().map(|y| y.signum())),
        Vec::from_iter((0..400).map(|row| f64::from(row % 3))),
    );
    for (loss, y) in [(&Square as &dyn Loss, &data.y), (&loss::Logistic, &labels)] {
        for matrix in matrices {
            let objective = Objective::new(matrix, y, loss, &lasso).unwrap().with_intercept();
            let objective = objective.with_sample_weights(&weights).unwrap();
            let strengths = objective.strengths_down_to(20, 0.01).unwrap();
            let last = Solver::new()
                .with_tolerance(1e-10)
                .path(&objective, &strengths)
                .unwrap()
                .pop()
                .unwrap();
            let newton =
                Solver::new().with_method(onsager::solver::Method::Newton).with_tolerance(1e-10);
            let objective = objective.with_strength(strengths[19]).unwrap();
            let alone = newton.minimise(&objective).unwrap();
            assert!(last.converged() && alone.converged());
            assert_close(
                objective.value(&last.estimate, last.intercept).unwrap(),
                alone.objective.unwrap(),
                1e-7,
            );
            assert_near(&last.scores, &alone.scores, 1e-3);
        }
    }
}

#[test]
fn a_search_outlasts_a_flat_start_and_a_plateau() {
    let ([_, ridge], mcp) = (penalties(), Mcp::new(1.0, 3.0).unwrap());
    for seed in 0..12 {
        let mut data =
            Data::draw((50, 4), 0.0, Model::new(&prior::Gaussian::STANDARD, &noise(1.0)), seed);
        data.signal = vec![30.0, 2.0, -2.0, 0.0];
        data.observe(seed, |_, z, rng| z + rng.random_range(-0.2..0.2));
        let matrix = data.matrix();
        for (loss, penalty) in
            [(&loss::Absolute as &dyn Loss, &ridge as &dyn Penalty), (&Square, &mcp)]
        {
            let objective =
                Objective::new(&matrix, &data.y, loss, penalty).unwrap().with_intercept();
            let tuned = tune(&Solver::new(), &objective.standardised(), |_| ()).unwrap();
            assert_near(&tuned.solution.estimate, &data.signal, 0.3);
        }
    }
}

#[test]
fn a_row_that_is_left_out_has_no_say_in_the_columns_scales() {
    // If the fit does not depend on a row, its prediction is linear in that row.
    let penalty = Mcp::new(10.0, 30.0).unwrap();
    let [none, once, twice] = [0.0, 30.0, 60.0].map(|factor| {
        let mut data = Data::draw((80, 6), 0.0, Model::new(&sparse(1.0, 6.0), &noise(0.1)), 0);
        data.rows[0].iter_mut().for_each(|entry| *entry *= factor);
        let matrix = data.matrix();
        let objective = Objective::new(&matrix, &data.y, &Square, &penalty).unwrap();
        let objective = objective.with_intercept().standardised();
        let found = LeaveOneOut::of(&objective, &Solver::new().minimise(&objective).unwrap());
        found.unwrap().projections.mean[0]
    });
    assert!((once - none).abs() > 1.0);
    assert_close(twice - once, once - none, 1e-3);
}
