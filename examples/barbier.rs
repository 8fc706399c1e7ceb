//! Figures 1 and 2 of Barbier, Krzakala, Macris, Miolane and Zdeborova (PNAS, 2019).
//!
//! Run it with `cargo run --release --example barbier [FOLDER]`.

mod figures;

use std::time::Instant;

use figures::{Fallible, grid, save};
use onsager::channel::{Absolute, Channel, Door, Gaussian, Probit, Relu};
use onsager::ensemble::Iid;
use onsager::experiment::{Average, Instance};
use onsager::operator::{Operator, Shape};
use onsager::plot::{Chart, side_by_side};
use onsager::prior::{GaussBernoulli, Rademacher};
use onsager::random::{derive_seed, stream};
use onsager::solver::{Problem, Solver};
use onsager::theory::{Bayes, Thresholds};
use onsager::{Model, Result};
use rayon::prelude::*;

const UNKNOWNS: usize = 2000;
const TRIALS: u64 = 6;

fn main() -> Fallible {
    let clock = Instant::now();
    let diagrams = phase_diagrams()?;
    println!("computed the phase diagrams in {:.2?}", clock.elapsed());
    save("barbier-1.svg", side_by_side(&diagrams)?)?;

    let (sparse, door) = (GaussBernoulli::new(0.2)?, Door::new(0.67449, 0.0)?);
    let curves = [
        learning_curve("Binary perceptron", Model::new(&Rademacher::FAIR, &Probit::SIGN))?,
        learning_curve("Sparse perceptron, rho = 0.2", Model::new(&sparse, &Probit::SIGN))?,
        learning_curve("Door, k = 0.67449", Model::new(&Rademacher::FAIR, &door))?,
    ];
    save("barbier-2.svg", side_by_side(&curves)?)
}

/// The thresholds along a line of 100 models.
fn scan(
    from: f64,
    to: f64,
    thresholds: impl Fn(f64) -> Result<Thresholds> + Sync,
) -> Result<Vec<(f64, Thresholds)>> {
    grid(from, to, 100)
        .into_par_iter()
        .map(|parameter| Ok((parameter, thresholds(parameter)?)))
        .collect()
}

fn line(
    scan: &[(f64, Thresholds)],
    threshold: impl Fn(&Thresholds) -> Option<f64>,
) -> Vec<(f64, f64)> {
    scan.iter()
        .map(|(parameter, thresholds)| (*parameter, threshold(thresholds).unwrap_or(f64::NAN)))
        .collect()
}

fn diagram(title: &str, parameter: &str, scan: &[(f64, Thresholds)]) -> Chart {
    let chart = Chart::new(title, parameter, "alpha")
        .line("information-theoretic", line(scan, |found| found.information))
        .line("GAMP", line(scan, |found| found.algorithmic));
    if scan[0].1.critical.is_some() {
        chart.dashed("learning begins", line(scan, |found| found.critical))
    } else {
        chart
    }
}

fn phase_diagrams() -> Result<[Chart; 3]> {
    let sparse = |channel: &dyn Channel| {
        scan(0.01, 1.0, |density| {
            Bayes::new(Model::new(&GaussBernoulli::new(density)?, channel))?.thresholds()
        })
    };
    let linear = sparse(&Gaussian::NOISELESS)?;
    let door = scan(0.3, 2.0, |k| {
        Bayes::new(Model::new(&Rademacher::FAIR, &Door::new(k, 0.0)?))?.thresholds()
    })?;
    Ok([
        diagram("Absolute value", "rho", &sparse(&Absolute::NOISELESS)?)
            .dashed("GAMP, with the signs", line(&linear, |found| found.algorithmic)),
        diagram("ReLU", "rho", &sparse(&Relu::NOISELESS)?).dashed(
            "GAMP, on positive outputs only",
            line(&linear, |found| Some(2.0 * found.algorithmic?)),
        ),
        diagram("Door, with binary weights", "k", &door).y_range(0.0, 4.0),
    ])
}

fn learning_curve(title: &str, model: Model<'_>) -> Result<Chart> {
    let theory = Bayes::new(model)?;
    let at = |alpha| Ok((alpha, theory.at(alpha)?));
    let predicted = grid(0.01, 2.0, 400).into_par_iter().map(at).collect::<Result<Vec<_>>>()?;
    let measure = |alpha| {
        let errors =
            (0..TRIALS).map(|seed| test_error(model, alpha, seed)).collect::<Result<Vec<_>>>()?;
        let average = Average::of(&errors);
        Ok((alpha, average.mean, average.standard_error.unwrap_or(0.0)))
    };
    Ok(Chart::new(title, "alpha", "squared error on a new row")
        .dashed("best possible", predicted.iter().map(|(alpha, at)| (*alpha, at.optimum.test_mse)))
        .line(
            "state evolution",
            predicted.iter().map(|(alpha, at)| (*alpha, at.algorithm.test_mse)),
        )
        .points_with_errors(
            format!("GAMP, N = {UNKNOWNS}"),
            grid(0.2, 2.0, 10).into_iter().map(measure).collect::<Result<Vec<_>>>()?,
        ))
}

/// The squared error of GAMP's predictions for fresh rows.
fn test_error(model: Model<'_>, alpha: f64, seed: u64) -> Result<f64> {
    let data = Instance::draw(
        model,
        &Iid::Gaussian,
        Shape::new((alpha * UNKNOWNS as f64).round() as usize, UNKNOWNS),
        seed,
    )?;
    let solution = Solver::new().max_iterations(300).solve(&Problem::bayesian(
        &*data.matrix,
        &data.observations,
        model,
    )?)?;

    let rows = Iid::Gaussian.draw_dense::<f32>(Shape::new(2000, UNKNOWNS), derive_seed(seed, 2))?;
    let (mut projections, mut rng) = (vec![0.0; 2000], stream(seed, 3));
    rows.apply(&data.signal, &mut projections);
    let predictions = solution.predict(&rows, model.channel)?;
    let errors = predictions
        .iter()
        .zip(projections)
        .map(|(guess, z)| (guess.mean - model.channel.sample(z, &mut rng)).powi(2));
    Ok(Average::of(&errors.collect::<Vec<_>>()).mean)
}
