//! Leave-one-out errors against refitting, and intervals against the truth.

use onsager::channel::{self, Channel};
use onsager::ensemble::{Ensemble, Iid, Toeplitz};
use onsager::experiment::Instance;
use onsager::fit::{LeaveOneOut, debias, tune};
use onsager::loss::{self, Loss, Square};
use onsager::operator::{Dense, Order, Shape};
use onsager::penalty::ElasticNet;
use onsager::solver::{Objective, Solver};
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
        let (penalty, solver) = (ElasticNet::new(l1, l2).unwrap(), Solver::new().tolerance(1e-10));
        let objective = Objective::new(&*data.matrix, &data.observations, loss, &penalty)
            .unwrap()
            .with_intercept();
        let solution = solver.minimise(&objective).unwrap();
        let refit = |row: usize| {
            let weights: Vec<f64> = (0..200).map(|other| f64::from(other != row)).collect();
            let without = objective.clone().with_sample_weights(&weights).unwrap();
            let refitted = solver.clone().starting_from(&solution).minimise(&without).unwrap();
            loss.value(data.observations[row], refitted.project(&*data.matrix).unwrap().mean[row])
        };
        let truth = (0..200).into_par_iter().map(refit).sum::<f64>() / 200.0;
        assert_close(LeaveOneOut::of(&objective, &solution).unwrap().loss, truth, tolerance);
    }
}

#[test]
fn the_tuned_strength_is_nearly_the_best() {
    let noise = channel::Gaussian::new(0.01).unwrap();
    let (data, lasso) = (
        draw(&Iid::Gaussian, &noise, Shape::new(400, 600), 1.0, 0),
        ElasticNet::lasso(1.0).unwrap(),
    );
    let objective = Objective::new(&*data.matrix, &data.observations, &Square, &lasso).unwrap();
    let tuned = tune(&Solver::new(), &objective, |_| ()).unwrap();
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
    for seed in 0..6000 / shape.columns as u64 {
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
    assert!(tallies[0][1] > 5900.0);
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
        for ensemble in [&Iid::Gaussian as &dyn Ensemble, &toeplitz] {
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
fn twin_and_constant_columns_get_no_interval() {
    let column = |step: usize| (0..60).map(move |row| (row * step % 17) as f64);
    let entries: Vec<f64> = column(3).chain(column(5)).chain(column(5)).chain([2.0; 60]).collect();
    let matrix = Dense::new(entries, Shape::new(60, 4), Order::ColumnMajor).unwrap();
    let (y, ridge) = (column(7).collect::<Vec<_>>(), ElasticNet::ridge(1.0).unwrap());
    let objective = Objective::new(&matrix, &y, &Square, &ridge).unwrap().with_intercept();
    let found = debias(&objective, &Solver::new().minimise(&objective).unwrap()).unwrap();
    assert_eq!(found.iter().map(Option::is_some).collect::<Vec<_>>(), [true, false, false, false]);
}
