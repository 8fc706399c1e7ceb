//! Bad input gets an error that names the place and the value.

use onsager::ensemble::{Ensemble, Iid};
use onsager::operator::{Dense, Order, Shape};
use onsager::solver::{Damping, Problem, Solver, Start};
use onsager::theory::{Bayes, Mismatched};
use onsager::{Model, Result, channel, prior};

#[track_caller]
fn assert_says<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

#[test]
fn bad_matrices() {
    let shape = Shape::new(2, 3);
    assert_says(Dense::new(vec![1.0; 5], shape, Order::RowMajor), "5 entries, but 6");
    assert_says(
        Dense::<f64>::new(vec![], Shape::new(0, 3), Order::RowMajor),
        "0 rows and 3 columns",
    );
    assert_says(
        Dense::new(vec![1.0, 1.0, 1.0, f64::NAN, 1.0, 1.0], shape, Order::RowMajor),
        "NaN at row 1, column 0",
    );
    assert_says(
        Dense::new(vec![1.0, 1.0, 1.0, f32::INFINITY, 1.0, 1.0], shape, Order::ColumnMajor),
        "inf at row 1, column 1",
    );
    assert_says(Dense::new(vec![1e200; 6], shape, Order::RowMajor), "1e200 at row 0, column 0");
    assert_says(Iid::Gaussian.draw(Shape::new(10_000_000, 10_000_000), 0), "needs 800000.0 GB");
}

#[test]
fn bad_problems() {
    let model = Model::new(&prior::Gaussian::STANDARD, &channel::Probit::SIGN);
    let [ones, zeros] = [1.0, 0.0]
        .map(|entry| Dense::new(vec![entry; 6], Shape::new(2, 3), Order::RowMajor).unwrap());
    assert_says(Problem::bayesian(&ones, &[1.0; 3], model), "3 observations, but 2 rows");
    assert_says(
        Problem::bayesian(&ones, &[1.0, 0.5], model),
        "observation 1 (counting from 0) is 0.5, but it must be -1 or +1",
    );
    assert_says(
        Problem::bayesian(&ones, &[f64::NAN, 1.0], model),
        "observation 0 (counting from 0) is NaN",
    );
    assert_says(
        Solver::new().solve(&Problem::bayesian(&zeros, &[1.0; 2], model).unwrap()),
        "mean square 0.0",
    );

    let problem = Problem::bayesian(&ones, &[1.0; 2], model).unwrap();
    assert_says(Solver::new().with_tolerance(f64::NAN).solve(&problem), "tolerance is NaN");
    assert_says(Solver::new().with_max_iterations(0).solve(&problem), "iterations is 0");
    assert_says(
        Solver::new().with_damping(Damping::Fixed(1.5)).solve(&problem),
        "damping factor is 1.5",
    );
    assert_says(
        Solver::new().with_start(Start::guess(vec![0.0; 2], 1.0)).solve(&problem),
        "2 coefficients in the start",
    );
}

#[test]
fn bad_parameters() {
    assert_says(prior::GaussBernoulli::new(1.5), "rho is 1.5");
    assert_says(prior::Gaussian::new(0.0, -1.0), "variance is -1.0");
    assert_says(prior::Uniform::new(2.0, 1.0), "is -1.0");
    assert_says(prior::Mixture::discrete(&[3.0, 3.0], &[1.0, 1.0]), "variance is 0.0");
    assert_says(channel::Gaussian::new(f64::INFINITY), "noise variance is inf");
    assert_says(channel::Quantiser::new(&[1.0, 0.0], &[0.0, 1.0, 2.0], 0.0), "a threshold is 0.0");

    let linear = Model::new(&prior::Gaussian::STANDARD, &channel::Gaussian::NOISELESS);
    assert_says(Bayes::new(linear).unwrap().at(-1.0), "alpha is -1.0");
    assert_says(
        Mismatched::new(linear, Model::new(linear.prior, &channel::Probit::SIGN)),
        "it must be -1 or +1",
    );
}
