//! GAMP on banded matrices, against textbook message passing and the coupled state evolution.

use onsager::channel::{Gaussian, Probit};
use onsager::ensemble::{Coupled, Iid};
use onsager::experiment::{Experiment, Instance};
use onsager::operator::{Dense, Operator, Order, Shape, Side, Sparse};
use onsager::prior::{self, GaussBernoulli, Prior};
use onsager::rand::RngExt;
use onsager::random::stream;
use onsager::solver::{Method, Problem, Solver};
use onsager::theory::{Bayes, SpatialCoupling};
use onsager::{Error, Model};

use crate::assert_close;

/// Message passing with a variance for each entry, under Gaussian noise.
fn textbook(matrix: &Dense<'_, f64>, y: &[f64], prior: &dyn Prior, noise: f64) -> Vec<f64> {
    let shape @ Shape { rows, columns } = matrix.shape();
    let squares: Vec<f64> = matrix.entries().iter().map(|entry| entry * entry).collect();
    let squares = Dense::new(squares, shape, Order::RowMajor).unwrap();
    let times = |matrix: &Dense<'_, f64>, side: Side, input: &[f64]| {
        let mut out = vec![0.0; shape.count(side)];
        matrix.multiply(side, input, &mut out);
        out
    };
    let (mut x, mut variances) = (vec![0.0; columns], vec![prior.moments().variance; columns]);
    let mut scores = vec![0.0; rows];
    for _ in 0..300 {
        let (spreads, fits) =
            (times(&squares, Side::Rows, &variances), times(matrix, Side::Rows, &x));
        let weights: Vec<f64> = spreads.iter().map(|spread| (spread + noise).recip()).collect();
        (0..rows).for_each(|at| {
            scores[at] = (y[at] - fits[at] + spreads[at] * scores[at]) * weights[at]
        });
        let (precisions, pulls) =
            (times(&squares, Side::Columns, &weights), times(matrix, Side::Columns, &scores));
        for at in 0..columns {
            let found = prior.posterior(x[at] + pulls[at] / precisions[at], precisions[at].recip());
            (x[at], variances[at]) = (found.mean, found.variance);
        }
    }
    x
}

#[test]
fn a_band_is_solved_below_the_threshold_however_it_is_stored() {
    const NOISE: f64 = 1e-8;
    let prior = GaussBernoulli::new(0.4).unwrap();
    let (model, shape) = (Model::new(prior, Gaussian::new(NOISE).unwrap()), Shape::new(1360, 2400));
    assert!(Bayes::new(model).unwrap().algorithm_mse(shape.alpha()).unwrap() > 0.05);
    let instance =
        Instance::draw(model, &Coupled::new(8, 2, 0.05, 1.5).unwrap(), shape, 0).unwrap();
    let mut entries = vec![0.0; 1360 * 2400];
    instance.matrix.copy_lines(Side::Rows, &Vec::from_iter(0..1360), &mut entries);
    let plain = Dense::new(&entries[..], shape, Order::RowMajor).unwrap();
    let expected = instance.mse(&textbook(&plain, &instance.observations, &prior, NOISE));
    assert!(expected < 30.0 * NOISE, "{expected}");

    // With its rows out of order, nothing shows that it is a band.
    let source = |row: usize| row * 501 % 1360;
    let entry = |row: usize, column: usize| entries[source(row) * 2400 + column];
    let by_columns: Vec<f32> =
        (0..entries.len()).map(|at| entry(at % 1360, at / 1360) as f32).collect();
    let triplets = (0..entries.len()).map(|at| (at / 2400, at % 2400, entry(at / 2400, at % 2400)));
    let sparse = Sparse::from_triplets(shape, triplets.filter(|own| own.2 != 0.0)).unwrap();
    let shuffled: Vec<f64> = (0..1360).map(|row| instance.observations[source(row)]).collect();
    let cases: [(&dyn Operator, &[f64]); 3] = [
        (&plain, &instance.observations),
        (&Dense::new(by_columns, shape, Order::ColumnMajor).unwrap(), &shuffled),
        (&sparse, &shuffled),
    ];
    for (matrix, y) in cases {
        let solution = Solver::new().solve(&Problem::bayesian(matrix, y, model).unwrap()).unwrap();
        assert!(solution.converged() && solution.method == Method::Gamp);
        assert_close(instance.mse(&solution.estimate), expected, 0.05);
    }
}

#[test]
fn simulations_follow_the_coupled_state_evolution() {
    let (prior, ensemble) =
        (GaussBernoulli::new(0.2).unwrap(), Coupled::new(6, 1, 0.2, 3.0).unwrap());
    for (channel, alpha) in [
        (&Gaussian::new(0.01).unwrap() as &dyn onsager::channel::Channel, 0.5),
        (&Probit::new(0.02).unwrap(), 1.0),
    ] {
        let experiment = Experiment::new(Model::new(prior, channel), 1200, alpha).unwrap();
        let experiment = experiment.with_ensemble(ensemble).with_trials(10);
        let (found, predicted) =
            (experiment.run().unwrap().mse(), experiment.predicted_mse().unwrap());
        assert!(
            (found.mean - predicted).abs() < 3.5 * found.standard_error.unwrap(),
            "{found:?} {predicted}"
        );
        assert_close(*experiment.predicted_trace(300).unwrap().last().unwrap(), predicted, 1e-6);
    }
}

#[test]
fn one_block_is_a_matrix_of_independent_entries() {
    let model = Model::new(GaussBernoulli::new(0.3).unwrap(), Probit::SIGN);
    let found = SpatialCoupling::new(model, Coupled::new(1, 0, 0.0, 2.0).unwrap())
        .unwrap()
        .at(1.2)
        .unwrap();
    let expected = Bayes::for_ensemble(model, Iid::Gaussian).unwrap().at(1.2).unwrap().algorithm;
    assert_close(found.mse, expected.mse, 1e-7);
    assert_close(found.classification_error.unwrap(), expected.classification_error.unwrap(), 1e-7);

    assert!(Coupled::new(0, 1, 0.1, 1.0).is_err() && Coupled::new(4, 1, -0.1, 1.0).is_err());
    let cramped =
        Instance::draw(model, &Coupled::new(9, 1, 0.1, 1.0).unwrap(), Shape::new(20, 8), 0);
    assert!(matches!(cramped, Err(Error::Parameter { .. })));
}

#[test]
fn a_narrow_band_is_recovered_exactly() {
    let (model, shape) =
        (Model::new(GaussBernoulli::new(0.2).unwrap(), Gaussian::NOISELESS), Shape::new(600, 1000));
    for seed in 0..3 {
        let instance =
            Instance::draw(model, &Coupled::new(200, 6, 1.0, 1.0).unwrap(), shape, seed).unwrap();
        let solution = crate::gamp::solve(&Solver::new(), &instance, model);
        // The last block is seen by too few rows to be found.
        let errors = solution
            .estimate
            .iter()
            .zip(&instance.signal)
            .take(900)
            .map(|(found, truth)| (found - truth).powi(2));
        assert!(errors.sum::<f64>() < 1e-10, "{seed}");
    }
}

#[test]
fn a_very_sparse_matrix_is_not_taken_for_a_band() {
    let (shape, mut rng) = (Shape::new(2000, 4000), stream(0, 0));
    let entry = |at: usize| {
        (at / 10, rng.random_range(0..4000), 0.3 * prior::Gaussian::STANDARD.sample(&mut rng))
    };
    let matrix = Sparse::from_triplets(shape, (0..20_000).map(entry).collect::<Vec<_>>()).unwrap();
    let model = Model::new(GaussBernoulli::new(0.1).unwrap(), Gaussian::new(1e-3).unwrap());
    let solution =
        crate::gamp::solve(&Solver::new(), &Instance::on_matrix(model, Box::new(matrix), 0), model);
    assert!(solution.converged() && solution.method == Method::Gamp);
}
