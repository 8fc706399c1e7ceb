//! Solving on matrices as users have them.

use onsager::denoiser::{ChannelDenoiser, Denoiser};
use onsager::experiment::Instance;
use onsager::fit::{Uncertainty, Withheld};
use onsager::operator::{Dense, Operator, Order, Shape};
use onsager::prior::{GaussBernoulli, Prior};
use onsager::rand::RngExt;
use onsager::rand_distr::StandardNormal;
use onsager::random::stream;
use onsager::solver::{Method, Problem, Solution, Solver};
use onsager::{Batch, DynModel, Message, Model, Moments, channel};

use crate::on_threads;

/// Maps a row's and a column's own uniform number, and an entry's normal one, to the entry.
pub type Recipe = fn(f64, f64, f64) -> f64;

pub fn matrix(shape: Shape, seed: u64, recipe: Recipe) -> Dense<'static> {
    let mut rng = stream(seed, u64::MAX);
    let columns: Vec<f64> = (0..shape.columns).map(|_| rng.random()).collect();
    Dense::from_rows(shape, |index, entries| {
        let mut rng = stream(seed, index as u64);
        let row = rng.random();
        for (entry, &column) in entries.iter_mut().zip(&columns) {
            *entry =
                recipe(row, column, rng.sample(StandardNormal)) / (shape.columns as f64).sqrt();
        }
    })
    .unwrap()
}

pub fn column_major(matrix: &Dense<'_>) -> Dense<'static> {
    let Shape { rows, columns } = matrix.shape();
    let entries: Vec<f64> =
        (0..rows * columns).map(|at| matrix.entries()[at % rows * columns + at / rows]).collect();
    Dense::new(entries, matrix.shape(), Order::ColumnMajor).unwrap()
}

pub fn distance(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| (left - right).abs()).fold(0.0, f64::max)
}

fn gamp() -> Solver {
    Solver::new().with_method(Method::Gamp)
}

fn solve(
    matrix: &dyn Operator,
    observations: &[f64],
    model: Model<impl Prior, impl channel::Channel>,
) -> Solution {
    gamp().solve(&Problem::bayesian(matrix, observations, model).unwrap()).unwrap()
}

#[test]
fn means_and_unequal_scales_cost_little() {
    let recipes: [Recipe; 9] = [
        |_, _, normal| f64::from(normal > 0.0),
        |_, _, normal| f64::from(normal > 1.6),
        |_, _, normal| normal + 0.07,
        |_, _, normal| normal + 1e3,
        |row, column, normal| normal + 10.0 * column + 3.0 * row,
        |row, _, normal| normal * 1e6_f64.powf(row),
        |_, column, normal| normal * 100_f64.powf(column),
        |row, column, normal| f64::from(normal > 0.0) * 100_f64.powf(row) * 10_f64.powf(column),
        |row, column, normal| {
            if row < 0.02 { 0.0 } else { 1e-40 * f64::from(normal > 2.0 * column) }
        },
    ];
    let prior = GaussBernoulli::new(0.2).unwrap();
    let model = Model::new(&prior, &channel::Gaussian::NOISELESS);
    for (index, recipe) in recipes.into_iter().enumerate() {
        let by_rows = matrix(Shape::new(550, 1000), index as u64, recipe);
        let by_columns = column_major(&by_rows);
        let instance = Instance::on_matrix(model, Box::new(by_rows), 0);
        for matrix in [&*instance.matrix, &by_columns] {
            let solution = solve(matrix, &instance.observations, model);
            let mse = instance.mse(&solution.estimate);
            assert!(
                solution.converged() && mse < 1e-16 && solution.iterations < 150,
                "{index}: {mse} after {}",
                solution.iterations
            );
        }
    }
}

/// A matrix that gives only its two products.
pub struct Opaque<'a>(pub &'a dyn Operator);

impl Operator for Opaque<'_> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.0.apply(x, out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.0.apply_transpose(s, out);
    }
}

/// A prior that asks for the whole vector.
struct Whole(GaussBernoulli, usize);

impl Denoiser for Whole {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        assert_eq!((first, mean.len()), (0, self.1));
        self.0.posteriors(message, Batch::new(mean, variance));
    }

    fn start(&self) -> Moments {
        self.0.moments()
    }

    fn is_separable(&self) -> bool {
        false
    }
}

#[test]
fn every_route_through_a_matrix_gives_the_same_estimate() {
    let (prior, channel) = (GaussBernoulli::new(0.2).unwrap(), channel::Probit::new(0.01).unwrap());
    let model = Model::new(&prior, &channel);
    // Entries that single precision holds exactly, with a mean.
    let by_rows =
        matrix(Shape::new(1203, 1024), 0, |_, _, normal| (4.0 * normal).round() / 4.0 + 0.25);
    let by_columns = column_major(&by_rows);
    let single: Vec<f32> = by_rows.entries().iter().map(|&entry| entry as f32).collect();
    let single = Dense::new(&single[..], by_rows.shape(), Order::RowMajor).unwrap();
    let instance = Instance::on_matrix(model, Box::new(by_rows), 0);
    let expected = solve(&*instance.matrix, &instance.observations, model).estimate;
    for threads in [1, 2, 5] {
        on_threads(threads, || {
            for matrix in [&by_columns as &dyn Operator, &single] {
                assert!(
                    distance(&solve(matrix, &instance.observations, model).estimate, &expected)
                        < 1e-9
                );
            }
        });
    }
    let output = ChannelDenoiser::new(&channel, &instance.observations).unwrap();
    let whole =
        gamp().solve(&Problem::new(&by_columns, Whole(prior, 1024), output).unwrap()).unwrap();
    assert!(distance(&whole.estimate, &expected) < 1e-9);
    // The size of the entries is only estimated here.
    assert!(
        distance(&solve(&Opaque(&single), &instance.observations, model).estimate, &expected)
            < 0.05
    );
}

#[test]
fn on_strongly_correlated_columns_gamp_gives_a_finite_iterate_and_no_error_bars() {
    let (prior, channel) =
        (GaussBernoulli::new(0.2).unwrap(), channel::Gaussian::new(1e-6).unwrap());
    let model = Model::new(&prior, &channel);
    let smooth = matrix(Shape::new(200, 400), 0, |row, column, normal| {
        (40.0 * row * column).sin() + 1e-3 * normal
    });
    let instance = Instance::on_matrix(model, Box::new(smooth), 0);
    let solution = gamp()
        .with_max_iterations(300)
        .solve(&Problem::bayesian(&*instance.matrix, &instance.observations, model).unwrap())
        .unwrap();
    assert!(!solution.converged() && instance.mse(&solution.estimate) < 0.5);
    assert_eq!(
        Uncertainty::of(&solution, &*instance.matrix, &instance.observations, model).unwrap(),
        Err(Withheld::NotConverged)
    );

    let mild = matrix(Shape::new(200, 400), 0, |row, column, normal| {
        (40.0 * row * column).sin() + 2.0 * normal
    });
    let instance = Instance::on_matrix(model, Box::new(mild), 0);
    let solution = solve(&*instance.matrix, &instance.observations, model);
    let uncertainty = Uncertainty::of(&solution, &*instance.matrix, &instance.observations, model);
    let uncertainty = uncertainty.unwrap().unwrap();
    crate::assert_close(uncertainty.expected_mse, instance.mse(&solution.estimate), 0.5);
    assert!(uncertainty.predicted_mse.is_err());
}

#[test]
fn tiny_and_lopsided_problems_give_finite_answers() {
    let prior = GaussBernoulli::new(0.5).unwrap();
    let channels: [&dyn channel::Channel; 3] =
        [&channel::Gaussian::NOISELESS, &channel::Probit::SIGN, &channel::Absolute::NOISELESS];
    let recipes: [Recipe; 3] =
        [|_, _, normal| normal, |_, _, _| 1.0, |row, _, normal| f64::from(normal + row > 0.0)];
    for (rows, columns) in [(1, 1), (1, 7), (7, 1), (2, 2), (3, 50), (300, 3), (9, 9)] {
        for (channel, recipe) in
            channels.into_iter().flat_map(|channel| recipes.map(|recipe| (channel, recipe)))
        {
            let (model, matrix) =
                (Model::new(&prior, channel), matrix(Shape::new(rows, columns), 1, recipe));
            if matrix.entries().iter().any(|&entry| entry != 0.0) {
                let instance = Instance::on_matrix(model, Box::new(matrix), 1);
                let solution = solve(&*instance.matrix, &instance.observations, model);
                let numbers = [
                    &solution.estimate,
                    &solution.variances,
                    &solution.scores,
                    &solution.evidence.mean,
                ];
                assert!(
                    numbers.into_iter().flatten().all(|number| number.is_finite()),
                    "{rows} x {columns}"
                );
            }
        }
    }
}

#[test]
fn single_precision_arithmetic_leaves_no_trace_in_the_result() {
    let prior = GaussBernoulli::new(0.2).unwrap();
    let channels: [&dyn channel::Channel; 3] = [
        &channel::Gaussian::NOISELESS,
        &channel::Gaussian::new(1e-3).unwrap(),
        &channel::Probit::SIGN,
    ];
    for (channel, order) in channels
        .into_iter()
        .flat_map(|channel| [(channel, Order::RowMajor), (channel, Order::ColumnMajor)])
    {
        let (model, shape) = (Model::new(&prior, channel), Shape::new(403, 701));
        let entries = onsager::ensemble::Iid::Gaussian
            .draw_dense::<f32>(shape, 0)
            .unwrap()
            .entries()
            .to_vec();
        let double = Dense::new(
            entries.iter().map(|&entry| f64::from(entry)).collect::<Vec<_>>(),
            shape,
            order,
        )
        .unwrap();
        let single = Dense::new(entries, shape, order).unwrap();
        let instance = Instance::on_matrix(model, Box::new(double), 0);
        let [found, expected] = [&single, &*instance.matrix].map(|matrix: &dyn Operator| {
            gamp()
                .with_tolerance(1e-11)
                .solve(&Problem::bayesian(matrix, &instance.observations, model).unwrap())
                .unwrap()
        });
        assert!(found.converged() && distance(&found.estimate, &expected.estimate) < 1e-9);
        assert!(
            found.iterations <= expected.iterations + 25,
            "{order:?}: {} and {}",
            found.iterations,
            expected.iterations
        );
    }
}

#[test]
fn a_falling_variance_is_waited_for() {
    let (matrix, channel) = (
        matrix(Shape::new(200, 100), 0, |_, _, normal| normal),
        channel::Gaussian::new(1e-4).unwrap(),
    );
    let solution =
        solve(&matrix, &[0.0; 200], Model::new(&onsager::prior::Gaussian::STANDARD, &channel));
    // Twice as many rows as columns leave the variance of the noise.
    crate::assert_close(solution.variances[0], 1e-4, 0.05);
}

#[test]
fn data_that_contradict_the_model_get_no_false_confidence() {
    let (prior, noise) =
        (onsager::prior::Gaussian::STANDARD, channel::Gaussian::new(0.01).unwrap());
    let tall = |seed| matrix(Shape::new(600, 100), seed, |_, _, normal| normal);
    let objection = |instance: &Instance, model: DynModel<'_>| {
        let problem = Problem::bayesian(&*instance.matrix, &instance.observations, model).unwrap();
        Uncertainty::of(
            &Solver::new().solve(&problem).unwrap(),
            &*instance.matrix,
            &instance.observations,
            model,
        )
        .unwrap()
        .err()
    };
    for seed in 0..6 {
        let model = DynModel::new(&prior, &channel::Probit::SIGN);
        let mut instance = Instance::on_matrix(model, Box::new(tall(seed)), seed);
        instance.observations[..30].iter_mut().for_each(|label| *label = -*label);
        assert_eq!(objection(&instance, model), Some(Withheld::NotConverged));
    }

    let model = DynModel::new(&prior, &noise);
    let instance = Instance::on_matrix(model, Box::new(tall(0)), 0);
    assert_eq!(objection(&instance, model), None);
    assert!(matches!(
        objection(&instance, Model::new(&prior, &channel::Gaussian::NOISELESS)),
        Some(Withheld::Misfit { .. })
    ));

    let logistic = DynModel::new(&prior, &channel::Logistic);
    let narrow = matrix(Shape::new(2000, 4), 0, |_, _, normal| normal);
    assert_eq!(objection(&Instance::on_matrix(logistic, Box::new(narrow), 0), logistic), None);

    let mut entries = tall(0).entries().to_vec();
    entries.chunks_mut(100).for_each(|row| row[70] = -row[3]);
    let twins = Dense::new(entries, Shape::new(600, 100), Order::RowMajor).unwrap();
    assert_eq!(objection(&Instance::on_matrix(model, Box::new(twins), 0), model), None);
}
